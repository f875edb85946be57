"""What a worker keeps between calls."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar


class Closable(Protocol):
    def close(self) -> None: ...


Thing = TypeVar("Thing", bound=Closable)


@dataclass
class _Kept(Generic[Thing]):
    thing: Thing
    users: int = 0
    last_used: float = field(default_factory=time.monotonic)


class Keeper(Generic[Thing]):
    """Open things by name. An idle one is closed, since a killed client says no goodbye."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._kept: dict[str, _Kept[Thing]] = {}
        self._lock = threading.Lock()

    def __contains__(self, name: str) -> bool:
        return name in self._kept

    @contextmanager
    def using(self, name: str, make: Callable[[], Thing]) -> Iterator[Thing]:
        """Lend the thing of this name, calling `make` if none is kept."""
        with self._lock:
            if name not in self._kept:
                self._kept[name] = _Kept(make())
                self._close_when_idle(name, self._kept[name], self._idle_seconds)
            kept = self._kept[name]
            kept.users += 1
        try:
            yield kept.thing
        finally:
            with self._lock:
                kept.users -= 1
                kept.last_used = time.monotonic()

    def discard(self, name: str) -> None:
        """Close a thing now, even if it is in use."""
        with self._lock:
            kept = self._kept.pop(name, None)
        if kept is not None:
            kept.thing.close()

    def _close_when_idle(self, name: str, kept: _Kept[Thing], delay: float) -> None:
        def look() -> None:
            with self._lock:
                if self._kept.get(name) is not kept:
                    return
                idle = 0.0 if kept.users else time.monotonic() - kept.last_used
                if idle < self._idle_seconds:
                    self._close_when_idle(name, kept, self._idle_seconds - idle)
                    return
                del self._kept[name]
            kept.thing.close()

        timer = threading.Timer(delay, look)
        timer.daemon = True
        timer.start()
