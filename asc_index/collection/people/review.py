"""Lists of faces for the user to check: a person's, the rejected, and the ungrouped."""

from collections.abc import Collection

import numpy as np

from asc_index.collection.annotations.results import (
    Member,
    MemberList,
    Rejected,
    RejectedList,
)
from asc_index.collection.annotations.roster import page_bounds, typical_first
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.lifecycle.erase import Offers
from asc_index.collection.people.questions import faces_in_question
from asc_index.collection.search.person_search import PersonSearch
from asc_index.ranking.calibration import MATCH


def member_page(
    catalog: Catalog,
    profile: Profile,
    person: int,
    offset: int,
    limit: int | None,
    confirmed: bool | None,
) -> MemberList:
    """The confirmed faces, most typical first, and then the suggestions, likeliest first."""
    members = [each for each in catalog.members_of(person) if confirmed in (None, each[1])]
    sure = catalog.searchable(face for face, is_confirmed in members if is_confirmed)
    suggested = catalog.searchable(face for face, is_confirmed in members if not is_confirmed)
    total, chances = len(sure) + len(suggested), {}
    start, stop = page_bounds(offset, limit, total)
    if stop > len(sure):  # the page reaches the suggestions
        chances = PersonSearch(catalog, profile).suggestions(person, suggested.tolist())
    # Those of `chances` come first, since it has equal ones in the order of their scores.
    candidates = dict.fromkeys((*chances, *suggested.tolist()))
    by_chance = sorted(candidates, key=lambda face: -chances.get(face, 0))
    listed = [*typical_first(catalog, sure).tolist(), *by_chance][start:stop]
    faces = (Member(f, place < len(sure), chances.get(f)) for place, f in enumerate(listed, start))
    return MemberList(total, tuple(faces))


def ungrouped_page(catalog: Catalog, offset: int, limit: int | None) -> MemberList:
    faces = catalog.ungrouped_faces()
    chosen = faces[slice(*page_bounds(offset, limit, len(faces)))].tolist()
    return MemberList(len(faces), tuple(Member(face, False) for face in chosen))


def rejected_page(
    catalog: Catalog, who: int | None, offset: int, limit: int | None
) -> RejectedList:
    """Faces that have since been confirmed as someone else are settled, and left out."""
    people, faces = catalog.all_rejections()
    pairs = [
        (face, person)
        for face, person in zip(faces.tolist(), people.tolist(), strict=True)
        if who in (None, person) and not catalog.tag(face).confirmed
    ]
    chosen = pairs[slice(*page_bounds(offset, limit, len(pairs)))]
    return RejectedList(
        len(pairs), tuple(Rejected(f, p, catalog.person_name(p)) for f, p in chosen)
    )


def likely_page(
    catalog: Catalog, profile: Profile, person: int, offset: int, limit: int | None
) -> MemberList:
    search = PersonSearch(catalog, profile)
    likely = _matches_among(catalog, search, person, catalog.ungrouped_faces())
    return MemberList(len(likely), tuple(likely[slice(*page_bounds(offset, limit, len(likely)))]))


def offers(catalog: Catalog, profile: Profile, people: Collection[int]) -> Offers:
    """For forgetting people: the lone faces that match them, and all that a question is about."""
    search, lone = PersonSearch(catalog, profile), catalog.ungrouped_faces()
    likely = (each.face for p in people for each in _matches_among(catalog, search, p, lone))
    return Offers(frozenset(likely), frozenset(faces_in_question(catalog, profile, people)))


def _matches_among(
    catalog: Catalog, search: PersonSearch, person: int, faces: np.ndarray
) -> list[Member]:
    """Those of the faces that match a person and were not rejected, the likeliest first."""
    if not (examples := search.examples_of(person)):
        return []
    ranking, depth = search.ranking_by(examples), 128
    among = np.setdiff1d(faces, catalog.faces_rejected_as(person))
    while True:
        chances = search.chances(ranking, among, depth)
        likely = [Member(face, False, p) for face, p in chances.items() if p >= MATCH]
        if 2 * len(likely) < depth:
            return likely
        depth *= 4
