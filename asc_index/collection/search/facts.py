"""What an index knows of its faces that bears on who they are."""

from zlib import crc32

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.names import comparable_name
from asc_index.collection.catalog.numbers import PHOTO, TAKEN, photo_number, year_of
from asc_index.ranking.gallery import UNNAMED, YOUTH, Facts


def facts_of(catalog: Catalog, ids: np.ndarray) -> Facts:
    """Of live faces. A person's number comes from the name, so that all shards agree on it."""
    facts = unnamed_facts_of(catalog, ids)
    if len(catalog.named):
        for row, tag in catalog.tags_among(ids.tolist()):
            if tag.confirmed and (name := catalog.person_name(tag.person or 0)):
                facts.people[row] = crc32(comparable_name(name).encode()) + 1
    return facts


def unnamed_facts_of(catalog: Catalog, ids: np.ndarray) -> Facts:
    """All but what the user has said."""
    rows = catalog.transaction
    years, youth = year_of(rows.numbers(TAKEN, ids)), np.zeros((len(ids), len(YOUTH)), np.float32)
    if (is_dated := ~np.isnan(years)).any():
        known = dict(zip(rows.attribute_names, rows.probabilities(ids[is_dated]).T, strict=True))
        for column, name in enumerate(YOUTH):
            youth[is_dated, column] = np.nan_to_num(known.get(name, 0))
    pictures = np.array(catalog.pictures_of(ids.tolist()), np.int64)
    return Facts(ids, rows.vectors(ids), pictures, np.full(len(ids), UNNAMED), years, youth)


def photos_of(catalog: Catalog, faces: np.ndarray) -> np.ndarray:
    """For each face, the start of its photo's digest, which old indexes keep in no column."""
    photos = catalog.reader.numbers(PHOTO, faces)
    if (lacking := np.isnan(photos)).any():
        digests = (catalog.live_face(face).photo for face in faces[lacking].tolist())
        photos[lacking] = list(map(photo_number, digests))
    return photos.astype(np.int64)
