"""Commit while other processes may be editing, or grouping."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar, cast

import numpy as np

from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.history import Recording
from asc_index.engine import Engine, Writer
from asc_index.errors import IndexLockedError

Result = TypeVar("Result")
Items = TypeVar("Items", bound=Sequence[Any] | np.ndarray)

EDIT_PATIENCE = 5.0  # seconds: longer than a batch of a job, far shorter than a build
JOB_PATIENCE = 60.0
FACES_A_COMMIT = 10_000
_RETRY_SECONDS = 0.01


def commit(
    engine: Engine,
    change: Callable[[Catalog], Result],
    recording: Recording | None = None,
    patience: float = EDIT_PATIENCE,
) -> Result:
    """One transaction, for which it waits a while if another process is writing.

    The commits of one `recording` are undone together.
    """

    def noted(writer: Writer) -> Result:
        catalog = Catalog(writer)
        with recording.part(catalog) if recording else nullcontext():
            return change(catalog)

    deadline = time.monotonic() + patience
    while True:
        try:
            return engine.write(noted)
        except IndexLockedError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(_RETRY_SECONDS)


def require_writable(engine: Engine) -> None:
    """Fail before a long job, not after it, if the index is read-only or being built."""
    commit(engine, lambda catalog: None)


def in_turns(items: Items) -> Iterator[Items]:
    """Batches to commit, with pauses in which a waiting edit gets the lock."""
    for start in range(0, len(items), FACES_A_COMMIT):
        if start:
            time.sleep(3 * _RETRY_SECONDS)
        yield cast(Items, items[start : start + FACES_A_COMMIT])
