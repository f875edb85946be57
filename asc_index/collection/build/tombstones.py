"""Keep what was forgotten out of the edited versions of its photo."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from asc_index.collection.build.describe import Described
from asc_index.collection.build.matching.face_pairs import Place, fills_page, same_spot
from asc_index.collection.build.matching.fingerprints import (
    SAME_FILE,
    Likeness,
    mapped,
    picture_distances,
    tombstone_of,
    turn_between,
    turned,
)
from asc_index.collection.catalog import census
from asc_index.collection.catalog.records import PhotoEntry, Tombstone
from asc_index.collection.catalog.tables import Catalog
from asc_index.geometry import Box


class ErasedPhotos:
    """The photos of which something was forgotten. This build found the `vanished` ones gone."""

    def __init__(self, catalog: Catalog, vanished: Container[bytes]) -> None:
        pictures = dict(catalog.census.listed(census.ERASED))
        self._photos, self._pictures = list(pictures), b"".join(pictures.values())
        self._vanished = {photo: catalog.photos[photo] for photo in pictures if photo in vanished}

    def like(self, new: Described) -> list[bytes]:
        """Those of which a new photo may be a version: the same picture, or a part of it."""
        alike = []
        if new.picture and self._photos:
            is_same = picture_distances(new.picture, self._pictures).min(axis=1) <= SAME_FILE
            alike = [self._photos[row] for row in np.flatnonzero(is_same)]
        # The next shot of a burst can have the same face, but it has the same size too.
        shapes = list(map(sorted, new.record.sizes))
        cut = {p: old for p, old in self._vanished.items() if [*map(sorted, old.sizes)] != shapes}
        for likeness in (Likeness(face.crop) for face in new.record.faces if cut):
            alike += [
                photo
                for photo, old in cut.items()
                if any(each.detail and likeness.margin(each) >= 0 for each in old.tombstones)
            ]
        return list(dict.fromkeys(alike))


@dataclass
class Tombstones:
    """What was forgotten of a photo, gathered from its earlier versions."""

    described: Described
    tombstones: tuple[Tombstone, ...]
    adrift: tuple[Tombstone, ...] = ()
    is_whole: bool = False  # the photo itself was forgotten

    def inherit(self, source: bytes, entry: PhotoEntry, is_predecessor: bool = True) -> None:
        if not (entry.forgotten or entry.tombstones or entry.adrift):
            return
        faces, sizes = self.described.record.faces, self.described.record.sizes
        likenesses = {face: Likeness(face.crop) for face in faces}
        turn = turn_between(entry.picture, self.described.picture)
        placed, adrift = [], []
        is_seen, is_other_picture = False, False
        for old in (*entry.tombstones, *entry.adrift):
            spot = self._spot(source, entry, old, turn) if old in entry.tombstones else None
            spots = [spot]
            if not entry.picture and not old.detail:  # format 1 kept less, so guess the place
                spots = [self._spot(source, entry, old, each) for each in range(8)]
            there = [f for f in faces if any(at and same_spot(at, f) for at in spots)]
            is_borne_out = (source, old.page) in self.described.maps
            if same := [f for f in faces if likenesses[f].margin(old, f in there) >= 0]:
                is_seen = True
                placed += [tombstone_of(face.page, face.box, face.crop) for face in same]
            elif spot and (is_borne_out or all(fills_page(face, sizes) for face in there)):
                placed.append(old._replace(box=spot.box))
            else:
                adrift.append(old)
                is_other_picture |= spot is not None  # another face is in its place
        if is_other_picture and not is_predecessor:
            return
        self.tombstones = tuple(dict.fromkeys((*self.tombstones, *placed)))
        self.adrift = tuple(dict.fromkeys((*self.adrift, *adrift)))
        looks_the_same = turn is not None and not is_other_picture
        cannot_tell = not (entry.picture or faces)
        self.is_whole |= entry.forgotten and (is_seen or looks_the_same or cannot_tell)

    def _spot(
        self, source: bytes, entry: PhotoEntry, old: Tombstone, turn: int | None
    ) -> Place | None:
        """Where a forgotten face would now be, by the faces that were found or by a whole turn."""
        sizes = self.described.record.sizes
        if old.page >= len(sizes):
            return None
        matrix = self.described.maps.get((source, old.page))
        if matrix is None and turn is not None:
            old_size = entry.sizes[old.page] if old.page < len(entry.sizes) else sizes[old.page]
            matrix = turned(turn, old_size, sizes[old.page])
        if matrix is None:
            return None
        box = mapped(matrix, old.box).intersection(Box(0, 0, *sizes[old.page]))
        return Place(old.page, box) if box.area else None
