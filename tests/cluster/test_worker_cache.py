import threading

from asc_index.cluster.worker_cache import Keeper


class Thing:
    def __init__(self):
        self.closed = threading.Event()

    def close(self):
        self.closed.set()


def test_a_thing_is_made_once_and_closed_on_request():
    keeper = Keeper(idle_seconds=1000)
    with keeper.using("a", Thing) as first, keeper.using("a", Thing) as second:
        assert first is second
    assert "a" in keeper and not first.closed.is_set()
    keeper.discard("a")
    assert "a" not in keeper and first.closed.is_set()


def test_a_thing_is_closed_when_idle_and_never_in_use():
    keeper = Keeper(idle_seconds=0.02)
    with keeper.using("a", Thing) as thing:
        assert not thing.closed.wait(0.1)
    assert thing.closed.wait(10)
    with keeper.using("a", Thing) as fresh:
        assert fresh is not thing
