"""Decide which face of a photo is meant by a name that came without a box."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.people.cluster.groups import clusters_of
from asc_index.collection.people.cluster.snapshot import NOBODY, take_snapshot
from asc_index.collection.search.person_search import kinship_of
from asc_index.engine import Engine
from asc_index.ranking.assignment import Options, are_told_apart, naming_chances

_LIKELY, _SURE = 0.52, 0.95  # two names that always come together have half a chance for each face
_KNOWN_FACES = 32  # of each person's confirmed ones, from photos that list no names


class Placement(NamedTuple):
    photo: bytes
    name: str
    face: int | None  # None if the name fits no face of the photo
    is_sure: bool  # confirm it; otherwise it is only suggested


class _Mention(NamedTuple):
    photo: bytes
    name: str
    faces: list[int]  # those of the photo that it may mean
    is_alone: bool  # the photo's only name, and it has only one face


def place_names(
    engine: Engine, profile: Profile, names: Mapping[bytes, Sequence[str]]
) -> list[Placement]:
    """One placement for each name of each photo. It only reads."""
    with reading(engine) as catalog:
        people = {name: person for person, name in catalog.names().items()}
        mentions = [m for photo in names for m in _mentions(catalog, photo, names[photo], people)]
    if profile.pipeline.has_vectors and any(each.faces for each in mentions):
        found = _recognised(engine, profile, mentions, people)
    else:
        found = {n: (m.faces[0], True) for n, m in enumerate(mentions) if m.is_alone and m.faces}
    return [
        Placement(m.photo, m.name, *found.get(n, (None, False))) for n, m in enumerate(mentions)
    ]


def _mentions(
    catalog: Catalog, photo: bytes, names: Sequence[str], people: Mapping[str, int]
) -> list[_Mention]:
    faces = catalog.searchable(catalog.photo(photo).faces if catalog.has_photo(photo) else ())
    tags = {face: catalog.tag(face) for face in faces.tolist()}
    free = [face for face, tag in tags.items() if not (tag.confirmed and catalog.name_of(face))]
    return [
        _Mention(
            photo,
            name,
            [face for face in free if people.get(name) not in tags[face].rejected],
            len(names) == len(faces) == 1,
        )
        for name in names
    ]


def _recognised(
    engine: Engine, profile: Profile, mentions: Sequence[_Mention], people: Mapping[str, int]
) -> dict[int, tuple[int, bool]]:
    """By the number of each mention that fits a face: that face, and whether it is sure."""
    numbers = {name: n for n, name in enumerate(sorted({*people, *(m.name for m in mentions)}))}
    rows = [(face, numbers[m.name], n) for n, m in enumerate(mentions) for face in m.faces]
    with reading(engine) as catalog:
        for name, person in people.items():
            confirmed = (face for face, is_confirmed in catalog.members_of(person) if is_confirmed)
            for face in islice(confirmed, _KNOWN_FACES):
                rows.append((face, numbers[name], len(mentions) + len(rows)))
        ids, names, told = np.array(rows, np.int64).T
        snapshot = take_snapshot(catalog, np.unique(ids), lambda: None)
        kinship = kinship_of(catalog, profile)
    is_live = np.isin(ids, snapshot.ids)
    faces, names, told = snapshot.ids.searchsorted(ids[is_live]), names[is_live], told[is_live]
    alone = [n for n, each in enumerate(mentions) if each.is_alone]
    options = Options(faces, names, told, told >= len(mentions), np.isin(told, alone))

    # Earlier suggestions are no evidence: only what the user confirmed is held fixed.
    fixed = np.full(len(snapshot.ids), NOBODY)
    fixed[faces[options.is_known]] = snapshot.before[faces[options.is_known]]
    clusters = clusters_of(engine, profile, replace(snapshot, fixed=fixed), kinship)
    chances = naming_chances(options, snapshot.faces.vectors.astype("f4"), clusters, kinship)
    is_sure = (chances >= _SURE) & (options.is_alone | are_told_apart(options, clusters))
    chosen = np.flatnonzero((chances >= _LIKELY) & ~options.is_known)
    columns = (each[chosen].tolist() for each in (told, snapshot.ids[faces], is_sure))
    return {number: (face, sure) for number, face, sure in zip(*columns, strict=True)}
