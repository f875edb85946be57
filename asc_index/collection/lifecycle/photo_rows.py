"""The rows of whole photos, in the engine's annex: see `Catalog.photo_in_row` for which."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import (
    END,
    NUMBERS,
    SCENE_LEVEL,
    SHARPNESS,
    SIZE,
    START,
    local_seconds,
    photo_number,
    photo_row,
)
from asc_index.engine import Writer
from asc_index.geometry import Locator


class WholePhotoRows:
    """One transaction's changes, which `flush` hands to the engine."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._writer = catalog, catalog.writer
        self._changed: set[bytes] = set()

    def renew(self, photo: bytes) -> None:
        """Have a photo's row follow a change of its copies."""
        self._changed.add(photo)

    def renew_all(self) -> None:
        catalog = self._catalog
        self._changed |= {*catalog.held_photos(), *catalog.overviews.keys()}
        if annex := self._writer.annex:
            annex.remove(np.setdiff1d(annex.ids(), np.array([*map(photo_row, self._changed)], int)))

    def keep_overview(self, photo: bytes, overview: bytes) -> None:
        """So that the pass for words need not decode the photo again."""
        annex = self._writer.annex
        is_described = annex and annex.has_side_vector([photo_row(photo)])[0]
        if overview and self._catalog.wants_words and not is_described:
            self._catalog.overviews[photo] = overview
            self.renew(photo)

    def drop_scene(self, photo: bytes) -> None:
        """Drop all that was made of the whole picture."""
        self._catalog.overviews.discard(photo)
        if (annex := self._writer.annex) and annex.side:
            annex.side.remove([row := photo_row(photo)])
            if annex.contains([row])[0]:
                annex.set_numbers(SCENE_LEVEL, [row], [math.nan])

    def flush(self) -> None:
        catalog = self._catalog
        if self._writer.annex is None:  # an older release's index gains all its rows at once
            self.renew_all()
        changed, self._changed = self._changed, set()
        if not changed:
            return
        for photo in changed if len(catalog.overviews) else ():
            if not catalog.has_copies(photo):
                catalog.overviews.discard(photo)
        photos = {row: catalog.photo_in_row(row) for row in map(photo_row, changed)}
        held = {row: photo for row, photo in photos.items() if photo}
        rows, numbers = np.array(list(held), np.int64), self._numbers(list(held.values()))
        is_new = np.ones(len(rows), bool)
        if annex := self._writer.annex:
            annex.remove(sorted(photos.keys() - held.keys()))
            is_new = ~annex.contains(rows)
            for name, values in known_columns(annex, numbers).items() if not is_new.all() else ():
                annex.set_numbers(name, rows[~is_new], values[~is_new])
        new = {name: values[is_new] for name, values in numbers.items()}
        self._writer.add_to_annex(rows[is_new], known_columns(annex, new))

    def _numbers(self, photos: Sequence[bytes]) -> dict[str, np.ndarray]:
        entries = [self._catalog.photos[photo] for photo in photos]
        areas = [next(filter(None, map(math.prod, each.sizes)), 0) for each in entries]
        return photo_facts(self._catalog, photos) | {
            **span_columns([each.whole for each in entries]),
            SIZE: np.sqrt(areas),
            SHARPNESS: np.array([each.sharpness for each in entries], float),
        }


def photo_facts(catalog: Catalog, photos: Sequence[bytes]) -> dict[str, np.ndarray]:
    """The columns that a photo's row shares with those of its faces."""
    table = np.empty((len(photos), len(NUMBERS)))
    for row, photo in enumerate(photos):
        known = catalog.metadata_of(photo)
        table[row] = (
            local_seconds(known.taken) if known.taken else math.nan,
            local_seconds(known.taken_end) if known.taken_end else math.nan,
            *(known.location or (math.nan, math.nan)),
            photo_number(photo),
        )
    return dict(zip(NUMBERS, table.T, strict=True))


def span_columns(places: Sequence[Locator]) -> dict[str, np.ndarray]:
    times = [place.span[:2] if place.span else (math.nan, math.nan) for place in places]
    return dict(zip((START, END), np.reshape(times, (-1, 2)).T, strict=True))


def known_columns(rows: Writer | None, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One of which nothing is known is not started."""
    started = rows.number_names if rows else ()
    return {
        n: values for n, values in columns.items() if n in started or not np.isnan(values).all()
    }


def put_scenes(
    catalog: Catalog, scenes: Mapping[bytes, np.ndarray], levels: np.ndarray, recipe: dict[str, Any]
) -> None:
    """Give photos their vectors and levels. Those of another recipe are dropped."""
    WholePhotoRows(catalog).flush()
    if not (annex := catalog.writer.annex):
        return
    if catalog.scenes_recipe != recipe:
        annex.drop_side_vectors()
        catalog.meta["scenes_recipe"] = recipe
    rows = list(map(photo_row, scenes))
    annex.set_side_vectors(rows, list(scenes.values()))
    annex.set_numbers(SCENE_LEVEL, rows, levels)
    for photo in scenes:
        catalog.overviews.discard(photo)


def drop_overviews(catalog: Catalog) -> None:
    """No pass for words is to come."""
    for key in catalog.writer.keys(catalog.overviews.name):
        catalog.overviews.discard(key)
