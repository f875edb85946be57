"""Whose request this is: the owner's, or that of someone who holds a shared link."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from asc_index.collection.annotations.history import signed_by
from asc_index.collection.sharing.shares import Share

_holder: ContextVar[Share | None] = ContextVar("holder", default=None)


def holder() -> Share | None:
    """None for the owner. A job's own thread does not know, so ask before starting one."""
    return _holder.get()


@contextmanager
def acting_for(share: Share) -> Iterator[None]:
    before = _holder.set(share)
    try:
        with signed_by(share.name):
            yield
    finally:
        _holder.reset(before)
