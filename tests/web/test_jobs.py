import logging
import threading
import time

import anyio
import httpx
import pytest

from asc_index import IndexLockedError, InputError
from asc_index.web.jobs import Jobs
from asc_index.web.service import DECODES_AT_ONCE, Service


def endless(progress):
    while True:
        progress(1, 2)
        time.sleep(0.005)


def test_a_job_is_stopped_through_its_progress_and_runs_once_at_a_time():
    ended = []
    jobs = Jobs(ended.append)
    jobs.start("build", endless)
    with pytest.raises(IndexLockedError):
        jobs.start("build", endless)
    jobs.stop_all()
    assert [status.state for status in ended] == ["stopped"]
    assert jobs.start("build", lambda progress: 7).wait(10)
    assert jobs.statuses()["build"].result == 7


@pytest.mark.parametrize("error", [InputError("no such folder"), KeyError("no such folder")])
def test_a_failed_job_says_why(error):
    def fail(progress):
        raise error

    job = Jobs(lambda status: None).start("export", fail)
    assert job.wait(10)
    assert job.status.state == "failed"
    assert "no such folder" in job.status.error


def test_only_a_few_pictures_are_decoded_at_once():
    service = Service(None, 1, print, None)
    service.warm.set()
    inside, counts = [], []
    full = threading.Barrier(DECODES_AT_ONCE, timeout=10)

    def decode():
        inside.append(None)
        full.wait()
        time.sleep(0.02)
        counts.append(len(inside))
        inside.pop()

    async def crowd():
        async with anyio.create_task_group() as tasks:
            for _ in range(4 * DECODES_AT_ONCE):
                tasks.start_soon(service.decode, decode)

    thread = threading.Thread(target=anyio.run, args=(crowd,))  # a browser test may hold this loop
    thread.start()
    thread.join()
    assert max(counts) == DECODES_AT_ONCE


def test_a_request_that_a_stop_cuts_short_prints_no_traceback(
    running, own_index, monkeypatch, capfd
):
    monkeypatch.setattr("asc_index.web.server._LAST_REQUEST_SECONDS", 0.1)
    asked, stopped = threading.Event(), threading.Event()
    with running(own_index) as server:
        # The first thing that the server logs is that it gives the request up.
        log = logging.getLogger("uvicorn.error")
        monkeypatch.setattr(log, "filters", [*log.filters, lambda record: not stopped.set()])
        monkeypatch.setattr(server.index, "crop", lambda face: (asked.set(), stopped.wait(60)))
        with pytest.raises(httpx.TimeoutException):
            server.api.get("faces/1/crop", timeout=0.05)
        assert asked.wait(60)
    messages = capfd.readouterr().err
    assert "Cancel 1 running task" in messages and "Traceback" not in messages
