"""What a worker keeps between calls."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar


class Closable(Protocol):
    def close(self) -> None: ...


Resource = TypeVar("Resource", bound=Closable)


@dataclass
class _Entry(Generic[Resource]):
    resource: Resource
    users: int = 0
    last_used: float = field(default_factory=time.monotonic)


class WorkerCache(Generic[Resource]):
    """Open resources by name. An idle one is closed, since a killed client says no goodbye."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._entries: dict[str, _Entry[Resource]] = {}
        self._lock = threading.Lock()

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    @contextmanager
    def using(self, name: str, make: Callable[[], Resource]) -> Iterator[Resource]:
        """Lend the resource of this name, calling `make` if none is kept."""
        with self._lock:
            if name not in self._entries:
                self._entries[name] = _Entry(make())
                self._close_when_idle(name, self._entries[name], self._idle_seconds)
            entry = self._entries[name]
            entry.users += 1
        try:
            yield entry.resource
        finally:
            with self._lock:
                entry.users -= 1
                entry.last_used = time.monotonic()

    def discard(self, name: str) -> None:
        """Close a resource now, even if it is in use."""
        with self._lock:
            entry = self._entries.pop(name, None)
        if entry is not None:
            entry.resource.close()

    def _close_when_idle(self, name: str, entry: _Entry[Resource], delay: float) -> None:
        def look() -> None:
            with self._lock:
                if self._entries.get(name) is not entry:
                    return
                idle = 0.0 if entry.users else time.monotonic() - entry.last_used
                if idle < self._idle_seconds:
                    self._close_when_idle(name, entry, self._idle_seconds - idle)
                    return
                del self._entries[name]
            entry.resource.close()

        timer = threading.Timer(delay, look)
        timer.daemon = True
        timer.start()
