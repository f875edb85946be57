"""Give faces what a file claims of them, drawing those that the detector missed."""

from collections.abc import Callable
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from asc_index.collection.annotations.editing import Editing
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.lifecycle.drawn_boxes import describe_box, store_drawn
from asc_index.collection.lifecycle.faces import Lifecycle
from asc_index.collection.report import Failure
from asc_index.engine import Engine
from asc_index.errors import ImageError, InputError, NotFoundError
from asc_index.geometry import Box, Locator
from asc_index.pipeline.records import FaceRecord

Said = TypeVar("Said")

_BOXES_A_COMMIT = 64


class Claim(NamedTuple, Generic[Said]):
    source: str  # the file, or line, to blame
    face: int
    said: Said


class MissedFace(NamedTuple):
    source: str
    photo: bytes
    locator: Locator


def faces_on(catalog: Catalog, photo: bytes, page: int | None) -> list[tuple[int | None, Box]]:
    """The faces of one page, or of all, with their boxes. A forgotten one has no id."""
    entry = catalog.photo(photo)
    places: list[tuple[int | None, Locator]] = [(f, catalog.face(f).locator) for f in entry.faces]
    places += [(None, each.locator) for each in entry.tombstones]
    return [(face, place.box) for face, place in places if page in (None, place.page)]


class Import(Generic[Said]):
    """One import, which is one edit. What the user has said otherwise stays, unless `overwrite`."""

    def __init__(self, engine: Engine, profile: Profile, overwrite: bool) -> None:
        self.engine, self.profile, self.overwrite = engine, profile, overwrite
        self.claims: list[Claim[Said]] = []
        self.missed: dict[MissedFace, Said] = {}
        self.editing = Editing(engine, "import")
        self.skipped: dict[Failure, None] = {}  # each once, since a commit may be run again

    def skip(self, source: str, reason: str) -> None:
        self.skipped[Failure(source, reason)] = None

    def draw_missed(self, on_box: Callable[[], None]) -> int:
        """Turn the missed boxes into faces with their claims, and count them."""
        before, missed = len(self.claims), list(self.missed)
        for start in range(0, len(missed), _BOXES_A_COMMIT):
            records = {}
            for each in missed[start : start + _BOXES_A_COMMIT]:
                on_box()
                try:
                    records[each] = describe_box(
                        self.engine, self.profile, each.photo, each.locator
                    )
                except (ImageError, InputError, NotFoundError) as error:
                    self.skip(each.source, str(error))
            self.claims += self.editing.commit(partial(self._store, records))
        if missed:
            self.engine.maintain()
        return len(self.claims) - before

    def _store(self, records: dict[MissedFace, FaceRecord], catalog: Catalog) -> list[Claim[Said]]:
        life, claims = Lifecycle(catalog), []
        for missed, record in records.items():
            try:
                face = store_drawn(life, self.profile.epoch, missed.photo, record)
                claims.append(Claim(missed.source, face, self.missed[missed]))
            except (InputError, NotFoundError) as error:
                self.skip(missed.source, str(error))
        life.flush()
        return claims
