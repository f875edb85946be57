"""The commits of one run, which a dry run only rehearses."""

from collections.abc import Callable, Container
from contextlib import suppress

from asc_index.collection.catalog.catalog import Catalog, reading, writing
from asc_index.collection.indexing.recorder import Recorder
from asc_index.collection.report import BuildReport
from asc_index.engine import Engine

Change = Callable[[Recorder], None]


class _RollBackError(Exception):
    pass


class Commits:
    """Each takes the writer's lock anew, so that the user's edits come in between."""

    def __init__(
        self, engine: Engine, epoch: int, vanished: Container[bytes], dry_run: bool
    ) -> None:
        self.engine, self.dry_run = engine, dry_run
        self.report = BuildReport()
        self.new_photos: set[bytes] = set()
        self._epoch, self._vanished = epoch, vanished
        self._rehearsed: list[Change] = []
        with reading(engine) as catalog:  # else no earlier photo can have become a new one
            self._notes_new_photos = bool(len(catalog.faces))

    def commit(self, change: Change) -> None:
        if self.dry_run:
            self._rehearsed.append(change)
            return
        recorder = writing(self.engine, lambda catalog: self._apply(catalog, [change]))
        self.report.include(recorder.report)
        if self._notes_new_photos:
            self.new_photos |= recorder.new_photos
        self.engine.maintain()

    def rehearse(self) -> None:
        """Count a dry run by making all of its changes in a transaction that is never committed."""

        def count_and_roll_back(catalog: Catalog) -> None:
            self.report.include(self._apply(catalog, self._rehearsed).report)
            raise _RollBackError

        with suppress(_RollBackError):
            writing(self.engine, count_and_roll_back)
        self.report.faceless = 0  # nothing was described

    def _apply(self, catalog: Catalog, changes: list[Change]) -> Recorder:
        recorder = Recorder(catalog, self._epoch, self._vanished)
        for change in changes:
            change(recorder)
        recorder.life.flush()
        return recorder
