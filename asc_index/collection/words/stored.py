"""Where vectors are kept: in the engine, or in memory if the index cannot take them.

An id here is a face's, or that of a photo's row.
"""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from asc_index.collection.catalog.catalog import Catalog, writing
from asc_index.collection.catalog.numbers import FIRST_PHOTO_ROW, SCENE_LEVEL
from asc_index.collection.catalog.records import Tombstone
from asc_index.collection.lifecycle.photo_rows import put_scenes
from asc_index.collection.lifecycle.rows import put_words
from asc_index.engine import Engine
from asc_index.errors import StoreError
from asc_index.geometry import Locator
from asc_index.words import scenes
from asc_index.words.files import WEIGHTS
from asc_index.words.heads import FACE_HEIGHTS

_RECIPE = {"weights": WEIGHTS.sha256, "face_heights": FACE_HEIGHTS}
_SCENES_RECIPE = {"weights": WEIGHTS.sha256, "version": scenes.VERSION}
_MOST_HELD = 20_000
_SEARCH_PATIENCE = 0.5  # seconds that a search waits for another commit


class Origin(NamedTuple):
    """All that decides a vector. A face's id outlives an edit of its photo, and this does not."""

    photo: bytes
    locator: Locator
    erased: tuple[Tombstone, ...] = ()  # of a whole photo, as is the next
    orientation: int | None = None


class WordVector(NamedTuple):
    id: int
    place: Origin
    vector: np.ndarray
    is_stand_in: bool = False  # made from the stored crop, and no match for the real one


_held: OrderedDict[int, WordVector] = OrderedDict()
_held_lock = threading.Lock()


def origin_of(catalog: Catalog, id: int) -> Origin | None:
    if id < FIRST_PHOTO_ROW:
        return Origin(*catalog.face(id)[:2]) if catalog.has_face(id) else None
    if (photo := catalog.photo_in_row(id)) is None:
        return None
    entry = catalog.photo(photo)
    return Origin(photo, entry.whole, entry.tombstones, entry.orientation)


def is_comparable(catalog: Catalog) -> bool:
    """Whether the engine's vectors are this model's. If not, they count as absent."""
    return catalog.words_recipe == _RECIPE


def is_stored(catalog: Catalog, ids: np.ndarray) -> np.ndarray:
    found = catalog.transaction.has_side_vector(ids) & is_comparable(catalog)
    return np.asarray(found | ~np.isnan(stored_levels(catalog, ids)))


def stored_levels(catalog: Catalog, rows: np.ndarray) -> np.ndarray:
    """The levels of photos that have this model's vector; NaN for the others."""
    levels, annex = np.full(len(rows), np.nan), catalog.transaction.annex
    if annex and catalog.scenes_recipe == _SCENES_RECIPE:
        has_vector = annex.has_side_vector(rows)
        levels[has_vector] = annex.numbers(SCENE_LEVEL, rows[has_vector])
    return levels


def store(engine: Engine, batch: Sequence[WordVector]) -> list[int]:
    """Commit the vectors of what has not changed meanwhile, and return its ids."""

    def commit(catalog: Catalog) -> list[int]:
        live = compress(batch, catalog.has_rows(np.array([each.id for each in batch], np.int64)))
        same = [each for each in live if origin_of(catalog, each.id) == each.place]
        if faces := {each.id: each.vector for each in same if each.id < FIRST_PHOTO_ROW}:
            put_words(catalog, faces, _RECIPE)
        if photos := {each.place.photo: each.vector for each in same if each.id not in faces}:
            levels = scenes.scene_levels(np.stack(list(photos.values())))
            put_scenes(catalog, photos, levels, _SCENES_RECIPE)
        return [each.id for each in same]

    kept = writing(engine, commit)
    engine.maintain()
    return kept


def store_or_hold(engine: Engine, batch: Sequence[WordVector]) -> None:
    """What the index should not take, or cannot now, is kept for this process's searches."""
    waiting = [each for each in batch if each.is_stand_in]
    if real := [each for each in batch if not each.is_stand_in]:
        try:
            with engine.lock(_SEARCH_PATIENCE):
                store(engine, real)
        except StoreError:  # read-only, locked or full
            waiting += real
    with _held_lock:
        for each in waiting:
            _held[each.id] = each
            _held.move_to_end(each.id)
        while len(_held) > _MOST_HELD:
            _held.popitem(last=False)


def held(catalog: Catalog, ids: np.ndarray) -> dict[int, WordVector]:
    """The vectors in memory, by position in `ids`."""
    with _held_lock:
        positions = np.flatnonzero(np.isin(ids, list(_held))).tolist()
        found = {position: _held[int(ids[position])] for position in positions}
    return {
        position: each
        for position, each in found.items()
        if origin_of(catalog, each.id) == each.place
    }
