"""The faces that stand for an index, from which a search learns how alike its strangers are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asc_index.attributes.names import resolve
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import PHOTO, START
from asc_index.engine import Reader, tie_order
from asc_index.ranking.calibration import SAMPLE, Sample

_MOST_OF_A_VIDEO = 8  # or one long film of a few people would stand for the whole index


class ShardSample(NamedTuple):
    ids: np.ndarray
    sample: Sample


_NO_SAMPLE = ShardSample(np.empty(0, np.int64), Sample(*np.empty((2, 0, 0), np.float32)))


def draw_sample(catalog: Catalog) -> ShardSample:
    """An index of codewords has none."""
    reader = catalog.reader
    if not reader.spec.holds_vectors:
        return _NO_SAMPLE
    ids = _without_floods(reader, reader.ids())  # ranking them would need compiled code
    if len(ids) > SAMPLE:
        ids = ids[np.argpartition(tie_order(ids), SAMPLE)[:SAMPLE]]
    ids = ids[np.argsort(tie_order(ids))]
    beside = np.array([_companion(catalog, face) for face in ids.tolist()], np.int64)
    faces = reader.vectors(ids)
    companions, has_one = np.zeros_like(faces), (beside != ids) & reader.contains(beside)
    companions[has_one] = reader.vectors(beside[has_one])
    return ShardSample(ids, Sample(faces, companions))


def fair_order(reader: Reader, unsure_of: str | None = None) -> np.ndarray:
    """All faces, in an order that favours none; or first those of which an attribute is unsure."""
    ids = reader.ids()
    ids = ids[np.argsort(tie_order(ids))]
    if unsure_of is None:
        return ids
    column = list(reader.attribute_names).index(resolve(unsure_of, reader.attribute_names))
    return ids[np.argsort(np.abs(reader.probabilities(ids)[:, column] - 0.5), kind="stable")]


def merged_sample(parts: Sequence[ShardSample]) -> Sample:
    """The sample that one index of all these shards' faces would give."""
    if len(parts) == 1:
        return parts[0].sample
    ids = np.concatenate([part.ids for part in parts])
    first = np.unique(tie_order(ids), return_index=True)[1][:SAMPLE]
    faces = np.concatenate([part.sample.faces for part in parts])
    return Sample(faces[first], np.concatenate([part.sample.companions for part in parts])[first])


def _without_floods(reader: Reader, ids: np.ndarray) -> np.ndarray:
    if START not in reader.number_names:
        return ids
    is_filmed = ~np.isnan(reader.numbers(START, ids))
    videos = reader.numbers(PHOTO, filmed := ids[is_filmed])
    order = np.lexsort((tie_order(filmed), videos))
    places = np.arange(len(order)) - videos[order].searchsorted(videos[order])
    return np.concatenate([ids[~is_filmed], filmed[order[places < _MOST_OF_A_VIDEO]]])


def _companion(catalog: Catalog, face: int) -> int:
    """The next face of the same photo, or moment of a video; the face itself if it is alone."""
    photo, place = catalog.live_face(face)[:2]
    faces = catalog.photo(photo).faces
    after = faces.index(face) + 1
    return next(
        other
        for other in (*faces[after:], *faces[:after])
        if not place.span or catalog.live_face(other).locator.co_occurs(place)
    )
