"""The manual's examples run. Each page starts from the same prepared folder."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from loopback_cluster import LoopbackCluster

from asc_index import ModelError

pytest_plugins = ["tests.sample_home"]

TOP = Path(__file__).parents[1]
SCHEDULER = "tcp://10.0.0.1:8786"  # as the manual writes it; a loopback address takes its place


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


PAGES = {
    path.relative_to(TOP).as_posix(): found
    for path in (TOP / "README.md", *sorted(TOP.glob("docs/**/*.md")))
    if (found := blocks(path.read_text(encoding="utf-8"), "python"))
}


@pytest.fixture
def scheduler(home, tmp_path):
    with LoopbackCluster(tmp_path) as cluster:
        cluster.start_scheduler()
        cluster.await_workers(
            cluster.start_worker(environment={"ASC_INDEX": str(home / "faces.asc")})
        )
        yield cluster.address


def readers_own():
    """The names that an example leaves to its reader."""
    random = np.random.default_rng(0)
    batch = random.integers(0, 256, (3, 64, 56), np.uint8)
    return {
        "grey": batch[0],
        "batch": batch,
        "my_embeddings": lambda paths: random.normal(size=(len(paths), 8)),
    }


@pytest.mark.parametrize("page", PAGES)
def test_a_page_s_python_runs(page, home, request):
    """A page's blocks share their names, as a reader's session would."""
    names = readers_own()
    for number, code in enumerate(PAGES[page], start=1):
        assert "://" not in code.replace(SCHEDULER, ""), "an example may not use the network"
        if SCHEDULER in code:
            code = code.replace(SCHEDULER, request.getfixturevalue("scheduler"))
        if 'Index.create("faces.asc"' in code:
            shutil.rmtree("faces.asc")
        try:
            exec(compile(code, f"{page}, example {number}", "exec"), names)
        except ModelError as error:
            if "models fetch" not in str(error):
                raise
            pytest.skip(f"example {number} needs a download: {error}")
