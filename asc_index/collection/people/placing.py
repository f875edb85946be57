"""Decide which face of a photo is meant by a name that came without a box."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.profile import Profile
from asc_index.engine import Engine
from asc_index.ranking.vector import VectorRanker

_SURE = 0.9


class Placement(NamedTuple):
    photo: bytes
    name: str
    face: int | None  # None if the name fits no face of the photo
    is_sure: bool  # confirm it; otherwise it is only suggested


def place_names(
    engine: Engine, profile: Profile, names: Mapping[bytes, Sequence[str]]
) -> list[Placement]:
    """One placement for each name of each photo. It only reads.

    A person is known by their confirmed faces, and by the photos that have one face and one name.
    """
    ranker, placements = profile.pipeline.ranker, []
    with reading(engine) as catalog:
        faces = {photo: catalog.searchable(catalog.photo(photo).faces).tolist() for photo in names}
        lone = {faces[p][0]: own[0] for p, own in names.items() if len(own) == len(faces[p]) == 1}
        known, least = {}, 0.0
        if isinstance(ranker, VectorRanker):
            known = _means(catalog, lone)
            least = ranker.calibration.cosine_at(_SURE, catalog.reader.size)
        for photo, own in names.items():
            free = [
                f for f in faces[photo] if not (catalog.tag(f).confirmed and catalog.name_of(f))
            ]
            found = dict(_recognised(catalog, free, known, least))
            sure = {name: face for face, name in found.items() if name in own}
            left = [face for face in free if face not in found]
            for name in own:
                face = sure.get(name)
                is_last = len(left) == len(own) - len(sure) == 1
                if face is None and is_last and (left[0] in lone or known):
                    face = left[0]
                placements.append(Placement(photo, name, face, name in sure or face in lone))
    return placements


def _means(catalog: Catalog, lone: Mapping[int, str]) -> dict[str, np.ndarray]:
    examples = defaultdict(list)
    for face, name in lone.items():
        examples[name].append(face)
    for person, name in catalog.names().items():
        confirmed = catalog.searchable(f for f, flag in catalog.members_of(person) if flag)
        if len(confirmed):
            examples[name] = confirmed.tolist()
    return {name: np.mean(catalog.descriptions(own), axis=0) for name, own in examples.items()}


def _recognised(
    catalog: Catalog, faces: Sequence[int], known: Mapping[str, np.ndarray], least: float
) -> Iterator[tuple[int, str]]:
    """The faces that plainly match someone, each with the likest name."""
    for face in faces if known else ():
        (vector,) = catalog.descriptions([face])
        cosine, name = max((float(vector @ mean), name) for name, mean in known.items())
        if cosine >= least:
            yield face, name
