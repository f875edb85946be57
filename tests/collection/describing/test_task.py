import os
import shutil

import pytest

from asc_index.collection.catalog.stamps import NO_STAMP
from asc_index.collection.describing import task as tasks
from asc_index.collection.media.files import CHANGED_WHILE_READ, content_of
from asc_index.pipeline import Pipeline, Settings, gather_models


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(Settings("lop"), gather_models(Settings("lop")))


@pytest.fixture
def task(hopper, tmp_path):
    path = str(shutil.copy(hopper, tmp_path))
    os.utime(path, (1e9, 1e9))
    content = content_of(path, 0)
    assert content.stamp != NO_STAMP
    return tasks.Task(path, content.photo, stamp=content.stamp)


def test_an_untouched_file_is_not_hashed_again(pipeline, task, monkeypatch):
    monkeypatch.delattr(tasks, "digest_of")
    assert len(tasks.run_task(pipeline, task).record.faces) == 1


def test_a_touched_file_is_judged_by_its_content(pipeline, task):
    os.utime(task.path)
    assert len(tasks.run_task(pipeline, task).record.faces) == 1
    with open(task.path, "ab") as file:
        file.write(b"more")
    assert tasks.run_task(pipeline, task) == CHANGED_WHILE_READ
