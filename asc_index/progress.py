"""How a long job says how far it has come."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import TypeVar

Item = TypeVar("Item")
# Called with the steps done, and their total. Only within a video is the first not a whole number.
Progress = Callable[[float, int], None]


def no_progress(done: float, total: int) -> None:
    """The default for a job that nobody watches."""


def stepper(progress: Progress | None, total: int) -> Callable[[], None]:
    """A function to call after each of `total` steps."""
    done = count(1)
    return lambda: progress(next(done), total) if progress else None


def counted(items: Iterable[Item], progress: Progress | None, total: int) -> Iterator[Item]:
    """The items, each a step that is done when the next is asked for."""
    step = stepper(progress, total)
    for item in items:
        yield item
        step()
