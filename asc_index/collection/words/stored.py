"""Where faces' vectors are kept: in the engine, or in memory if the index cannot take them."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asc_index.collection.catalog.catalog import Catalog, writing
from asc_index.collection.lifecycle.rows import put_words
from asc_index.engine import Engine
from asc_index.errors import StoreError
from asc_index.geometry import Locator
from asc_index.words.files import WEIGHTS
from asc_index.words.heads import FACE_HEIGHTS

_RECIPE = {"weights": WEIGHTS.sha256, "face_heights": FACE_HEIGHTS}
_MOST_HELD = 20_000
_SEARCH_PATIENCE = 0.5  # seconds that a search waits for another commit


class Origin(NamedTuple):
    """All that decides a face's vector. An id outlives an edit of its photo, and this does not."""

    photo: bytes
    locator: Locator


class WordVector(NamedTuple):
    face: int
    place: Origin
    vector: np.ndarray
    is_stand_in: bool = False  # made from the stored crop, and no match for the real one


_held: OrderedDict[int, WordVector] = OrderedDict()
_held_lock = threading.Lock()


def origin_of(catalog: Catalog, face: int) -> Origin | None:
    return Origin(*catalog.face(face)[:2]) if catalog.has_face(face) else None


def is_comparable(catalog: Catalog) -> bool:
    """Whether the engine's vectors are this model's. If not, they count as absent."""
    return catalog.words_recipe == _RECIPE


def is_stored(catalog: Catalog, ids: np.ndarray) -> np.ndarray:
    return catalog.transaction.has_side_vector(ids) & is_comparable(catalog)


def store(engine: Engine, batch: Sequence[WordVector]) -> int:
    """Commit the vectors of those faces that have not changed meanwhile, and count them."""

    def commit(catalog: Catalog) -> int:
        live = set(catalog.searchable(each.face for each in batch).tolist())
        vectors = {
            each.face: each.vector
            for each in batch
            if each.face in live and origin_of(catalog, each.face) == each.place
        }
        put_words(catalog, vectors, _RECIPE)
        return len(vectors)

    count = writing(engine, commit)
    engine.maintain()
    return count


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
            _held[each.face] = each
            _held.move_to_end(each.face)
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
        if origin_of(catalog, each.face) == each.place
    }
