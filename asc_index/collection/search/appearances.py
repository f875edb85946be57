"""The other times at which a hit's person is seen in its video."""

from collections.abc import Sequence

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.search.hits import Appearance


def appearances_of(
    catalog: Catalog, faces: Sequence[int], matches: set[int] | None
) -> dict[int, tuple[Appearance, ...]]:
    """For those of the faces that are here. Without an example's `matches`, the groups decide."""
    found = {}
    for face in catalog.searchable(faces).tolist():
        entry, person = catalog.live_face(face), catalog.tag(face).person
        others = catalog.photo(entry.photo).faces
        if matches is None:
            theirs = [o for o in others if person is not None and catalog.tag(o).person == person]
        else:
            theirs = [other for other in others if other in matches]
        places = {other: catalog.live_face(other).locator for other in (face, *theirs)}
        spans = sorted(
            (place.span, other)
            for other, place in places.items()
            # Whoever is beside the hit is somebody else, however alike they look.
            if place.span and (other == face or not place.co_occurs(entry.locator))
        )
        found[face] = tuple(Appearance(other, *span) for span, other in spans)
    return found
