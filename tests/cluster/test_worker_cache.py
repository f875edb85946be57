import threading

from asc_index.cluster.worker_cache import WorkerCache


class Resource:
    def __init__(self):
        self.closed = threading.Event()

    def close(self):
        self.closed.set()


def test_a_resource_is_made_once_and_closed_on_request():
    cache = WorkerCache(idle_seconds=1000)
    with cache.using("a", Resource) as first, cache.using("a", Resource) as second:
        assert first is second
    assert "a" in cache and not first.closed.is_set()
    cache.discard("a")
    assert "a" not in cache and first.closed.is_set()


def test_a_resource_is_closed_when_idle_and_never_in_use():
    cache = WorkerCache(idle_seconds=0.02)
    with cache.using("a", Resource) as resource:
        assert not resource.closed.wait(0.1)
    assert resource.closed.wait(10)
    with cache.using("a", Resource) as fresh:
        assert fresh is not resource
