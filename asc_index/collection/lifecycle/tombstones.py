"""Keep what was forgotten out of the edited versions of its photo."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace

import numpy as np

from asc_index.collection.catalog import census
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import OUTDATED, PhotoEntry, Tombstone
from asc_index.collection.describing.described import Described
from asc_index.collection.lifecycle.photo_rows import WholePhotoRows
from asc_index.collection.tracing.fingerprints import (
    SAME_FILE,
    Likeness,
    mapped,
    picture_distances,
    tombstone_of,
    turn_between,
    turned,
)
from asc_index.geometry import Box, Locator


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
        """Keep out the faces that are themselves found again. A backdrop proves nothing."""
        if not (entry.forgotten or entry.has_erasures):
            return
        faces, sizes = self.described.record.faces, self.described.record.sizes
        likenesses = {face: Likeness(face.crop) for face in faces}
        turn = turn_between(entry.picture, self.described.picture)
        placed, adrift, seen = [], [], set()
        for old in (*entry.tombstones, *entry.adrift):
            spot = self._spot(source, entry, old, turn) if old in entry.tombstones else None
            spots, is_borne_out = [spot], (source, old.locator.page) in self.described.maps
            if not (entry.picture or old.detail):  # format 1 kept less, so guess the place
                spots = [self._spot(source, entry, old, each) for each in range(8)]
            there = [f for f in faces if any(at and at.is_same_spot(f.locator) for at in spots)]
            expected = there if is_predecessor else ()
            same = [face for face in faces if likenesses[face].margin(old, face in expected) >= 0]
            if spot and is_predecessor and not old.locator.fills_page(entry.sizes):
                # The crop of a whole page cannot be compared with that of a face in it.
                same += [
                    face
                    for face in faces
                    if face.locator.fills_page(sizes) and face.locator.overlap(spot)
                ]
            seen.update(same)
            placed += [tombstone_of(face.locator, face.crop) for face in same]
            if not same and spot and is_borne_out and not there:
                placed.append(old._replace(locator=spot))
            elif not same:
                adrift.append(old)
        if seen or is_predecessor:
            self.tombstones = tuple(dict.fromkeys((*self.tombstones, *placed)))
            self.adrift = tuple(dict.fromkeys((*self.adrift, *adrift)))
        if faces:  # one of them may be a poster on the wall
            is_same_photo = 2 * len(seen) > len(faces)
        else:
            looks_the_same = turn is not None or not entry.picture
            is_same_photo = looks_the_same and (is_predecessor or not entry.tombstones)
        self.is_whole |= entry.forgotten and is_same_photo

    def _spot(
        self, source: bytes, entry: PhotoEntry, old: Tombstone, turn: int | None
    ) -> Locator | None:
        """Where a forgotten face would now be, by the faces that were found or by a whole turn."""
        sizes, (page, box, span) = self.described.record.sizes, old.locator
        if page >= len(sizes):
            return None
        matrix = self.described.maps.get((source, page))
        if matrix is None and turn is not None:
            old_size = entry.sizes[page] if page < len(entry.sizes) else sizes[page]
            matrix = turned(turn, old_size, sizes[page])
        if matrix is None:
            return None
        box = mapped(matrix, box).intersection(Box(0, 0, *sizes[page]))
        return Locator(page, box, span if self.described.duration else None) if box.area else None


def keep_out(
    catalog: Catalog, photo: bytes, tombstones: Iterable[Tombstone], is_whole: bool
) -> None:
    """Take over another index's tombstones where there was no face to erase."""
    entry = catalog.photos.get(photo) or PhotoEntry((), (), OUTDATED, forgotten=is_whole)
    spots = [each.locator for each in entry.tombstones]
    new = [each for each in tombstones if not any(map(each.locator.is_same_spot, spots))]
    catalog.photos[photo] = replace(entry, tombstones=(*entry.tombstones, *new))
    if new and not entry.faces:
        (rows := WholePhotoRows(catalog)).renew(photo)
        rows.flush()
