"""Batching, limits and blame, with workers that echo each task in place of a cluster."""

import asyncio
import os
from concurrent.futures import Future

import pytest

from asc_index.cluster import delivery
from asc_index.cluster.connection import WorkersDiedError
from asc_index.collection.describing.task import Task
from asc_index.collection.media.files import CHANGED_WHILE_READ, Unreadable


class EchoWorkers:
    threads = 2

    def __init__(self, sees=lambda path: True, deadly=None):
        self.sees, self.deadly = sees, deadly
        self.out = []
        self.most_batches = self.most_photos = self.most_bytes = 0

    async def describe(self, tasks, priority=0):
        self.out.append(tasks)
        everything = [task for batch in self.out for task in batch]
        self.most_batches = max(self.most_batches, len(self.out))
        self.most_photos = max(self.most_photos, len(everything))
        self.most_bytes = max(self.most_bytes, sum(len(task.data or b"") for task in everything))
        await asyncio.sleep(0.002)
        self.out.remove(tasks)
        if any(task.path == self.deadly for task in everything):  # neighbours die with it
            raise WorkersDiedError("4 workers died")
        unseen = Unreadable("no such file", lasting=False)
        return [task if task.data is not None or self.sees(task.path) else unseen for task in tasks]


def deliver(workers, sizes, bytes_in_flight=1 << 30):
    """The outcome for each path of `sizes`."""
    tasks = [delivery.PendingTask(Task(path, b""), size, Future()) for path, size in sizes.items()]

    async def run():
        under_test = delivery.Delivery(workers, bytes_in_flight)
        for pending in tasks:
            under_test.add(pending)
        running = asyncio.create_task(under_test.run())
        outcomes = asyncio.gather(*(asyncio.wrap_future(pending.outcome) for pending in tasks))
        await asyncio.wait_for(outcomes, 30)
        running.cancel()
        return outcomes.result()

    return dict(zip(sizes, asyncio.run(run()), strict=True))


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{number}.jpg" for number in range(60)]
    return {str(path): path.write_bytes(os.urandom(100 + 10 * n)) for n, path in enumerate(paths)}


def test_small_photos_go_in_a_bounded_number_of_batches():
    workers = EchoWorkers()
    outcomes = deliver(workers, {f"{n}.jpg": 10 for n in range(1000)})
    assert all(outcome.path == path for path, outcome in outcomes.items())
    assert workers.most_batches == delivery.BATCHES_PER_THREAD * workers.threads
    assert workers.most_photos == workers.most_batches * delivery.BATCH_PHOTOS


def test_large_photos_go_alone():
    workers = EchoWorkers()
    deliver(workers, {f"{n}.jpg": delivery.BATCH_BYTES for n in range(100)})
    assert workers.most_photos == workers.most_batches


def test_content_is_sent_only_for_the_files_that_a_worker_cannot_see(files):
    seen = set(list(files)[::2])
    for path, outcome in deliver(EchoWorkers(seen.__contains__), files).items():
        with open(path, "rb") as file:
            assert outcome.data == (None if path in seen else file.read())


@pytest.mark.parametrize("allowance", [1, 700, 2000])
def test_bytes_in_flight_stay_within_the_allowance_or_one_file(files, allowance):
    workers = EchoWorkers(lambda path: False)
    outcomes = deliver(workers, files, allowance)
    assert {path: len(outcome.data) for path, outcome in outcomes.items()} == files
    assert workers.most_bytes <= max(allowance, *files.values())


def test_a_file_that_cannot_be_sent_fails_alone(files):
    gone, grown, huge, sound = list(files)[:4]
    os.remove(gone)
    sizes = files | {grown: 5, huge: delivery.LARGEST_SENT + 1}
    outcomes = deliver(EchoWorkers(lambda path: False), sizes)
    assert not outcomes[gone].lasting
    assert outcomes[grown] == CHANGED_WHILE_READ
    assert "over 1 GB is not sent" in outcomes[huge].reason
    assert outcomes[sound].data


def test_of_the_files_on_dying_workers_only_the_cause_is_blamed():
    outcomes = deliver(EchoWorkers(deadly="7.jpg"), {f"{n}.jpg": 10 for n in range(50)})
    blamed = {path: each for path, each in outcomes.items() if isinstance(each, Unreadable)}
    assert blamed == {"7.jpg": Unreadable("4 workers died while reading it", lasting=False)}
