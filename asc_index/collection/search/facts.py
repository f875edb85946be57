"""What an index knows of its faces that bears on who they are."""

from functools import cache
from zlib import crc32

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.names import comparable_name
from asc_index.collection.catalog.numbers import PHOTO, TAKEN, photo_number, year_of
from asc_index.ranking.gallery import UNNAMED, Facts

# With that probability of an attribute, a face is at most so many years old.
_YOUTH = {"child": (0.8, 16), "baby": (0.7, 7)}


def facts_of(catalog: Catalog, ids: np.ndarray) -> Facts:
    """Of live faces. A person's number comes from the name, so that all shards agree on it."""
    facts = unnamed_facts_of(catalog, ids)

    @cache
    def number(person: int) -> int:
        name = catalog.person_name(person)
        return crc32(comparable_name(name).encode()) + 1 if name else UNNAMED

    if catalog.has_names():
        for row, tag in catalog.tags_among(ids.tolist()):
            if tag.confirmed:
                facts.people[row] = number(tag.person)
    return facts


def unnamed_facts_of(catalog: Catalog, ids: np.ndarray) -> Facts:
    """All but what the user has said."""
    rows = catalog.transaction
    years, oldest = year_of(rows.numbers(TAKEN, ids)), np.full(len(ids), np.inf)
    if not np.isnan(years).all():
        columns = rows.probabilities(ids, [*_YOUTH]).T
        for chances, (least, age) in zip(columns, _YOUTH.values(), strict=True):
            oldest[chances > least] = age
    pictures = np.array(catalog.pictures_of(ids.tolist()), np.int64)
    return Facts(ids, rows.vectors(ids), pictures, np.full(len(ids), UNNAMED), years, oldest)


def photos_of(catalog: Catalog, faces: np.ndarray) -> np.ndarray:
    """For each face, the start of its photo's digest, which old indexes keep in no column."""
    photos = catalog.reader.numbers(PHOTO, faces)
    if (lacking := np.isnan(photos)).any():
        digests = (catalog.live_face(face).photo for face in faces[lacking].tolist())
        photos[lacking] = list(map(photo_number, digests))
    return photos.astype(np.int64)
