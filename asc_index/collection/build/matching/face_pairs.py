"""Decide which faces of a photo that was described again are the ones already known."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from asc_index.collection.build.matching.fingerprints import Likeness
from asc_index.collection.catalog.records import Tombstone
from asc_index.geometry import Box

SAME_SPOT = 0.3  # the least overlap of two boxes around one face; detectors frame it differently
# Some programs frame the whole head: their box holds most of ours, and is a few times as large.
_HELD_SHARE, _LEAST_OVERLAP = 0.8, 0.12

Sizes = Sequence[tuple[int, int]]


class Placed(Protocol):
    @property
    def page(self) -> int: ...

    @property
    def box(self) -> Box: ...


class Place(NamedTuple):
    page: int
    box: Box


class EarlierFace(NamedTuple):
    face: int
    page: int
    box: Box
    drawn: bool
    crop: bytes  # empty if it is damaged
    must_survive: bool  # it is described even if the detector now misses it


def overlap(one: Placed, other: Placed) -> float:
    return one.box.overlap(other.box) if one.page == other.page else 0.0


def same_spot(one: Placed, other: Placed) -> bool:
    return overlap(one, other) >= SAME_SPOT


def fills_page(place: Placed, sizes: Sizes) -> bool:
    """Whether this is the box that `cropped` gives to a page's one face."""
    return place.page < len(sizes) and place.box == (0, 0, *sizes[place.page])


def match_by_place(
    known: Sequence[Placed], faces: Sequence[Placed], sizes: Sizes = ()
) -> dict[int, int]:
    """Pair the faces of the same pixels. Maps positions in `faces` to positions in `known`.

    Given the pages' sizes, a box that fills its page pairs with the face in the middle.
    """

    def is_central(face: Placed, whole: Placed) -> bool:
        middle = Box(whole.box.width // 2, whole.box.height // 2, 1, 1)
        return fills_page(whole, sizes) and overlap(face, Place(whole.page, middle)) > 0

    return _pair_best_first(
        (shared, new, old)
        for old, one in enumerate(known)
        for new, other in enumerate(faces)
        if (shared := overlap(one, other))
        and (shared >= SAME_SPOT or is_central(one, other) or is_central(other, one))
    )


def match_by_likeness(known: Sequence[Tombstone], faces: Sequence[EarlierFace]) -> dict[int, int]:
    """Pair the faces of a rewritten file with those of which only fingerprints are known.

    The place alone would not do: another portrait saved under the same name has its face there too.
    """
    pairs = []
    for new, face in enumerate(faces if known else ()):
        if not face.crop:
            continue
        likeness = Likeness(face.crop)
        for old, each in enumerate(known):
            shared = overlap(each, face)
            if (margin := likeness.margin(each, shared >= SAME_SPOT)) >= 0:
                pairs.append((margin + shared, new, old))
    return _pair_best_first(pairs)


def match_boxes(boxes: Sequence[Box], faces: Sequence[Box]) -> dict[int, int]:
    """Pair another program's boxes with the faces that they frame, by their positions."""

    def is_held(one: Box, other: Box) -> bool:
        return one.intersection(other).area >= _HELD_SHARE * min(one.area, other.area)

    return _pair_best_first(
        (shared, number, place)
        for number, box in enumerate(boxes)
        for place, face in enumerate(faces)
        if (shared := box.overlap(face)) >= SAME_SPOT
        or (shared >= _LEAST_OVERLAP and is_held(box, face))
    )


def _pair_best_first(pairs: Iterable[tuple[float, int, int]]) -> dict[int, int]:
    matches: dict[int, int] = {}
    taken = set()
    for _, new, old in sorted(pairs, reverse=True):
        if new not in matches and old not in taken:
            matches[new] = old
            taken.add(old)
    return matches
