"""Decide which faces of a photo that was described again are the ones already known."""

from collections.abc import Sequence
from typing import NamedTuple

from asc_index.collection.catalog.records import Tombstone
from asc_index.collection.tracing.fingerprints import Likeness
from asc_index.geometry import SAME_SPOT, Box, Locator, Sizes, pair_best_first

# Some programs frame the whole head: their box holds most of ours, and is a few times as large.
_HELD_SHARE, _LEAST_OVERLAP = 0.8, 0.12


class EarlierFace(NamedTuple):
    face: int
    locator: Locator
    drawn: bool
    crop: bytes  # empty if it is damaged
    must_survive: bool  # it is described even if the detector now misses it


def pair_by_place(
    known: Sequence[Locator], faces: Sequence[Locator], sizes: Sizes = ()
) -> dict[int, int]:
    """Pair the faces of the same pixels. Maps positions in `faces` to positions in `known`.

    Given the pages' sizes, a box that fills its page pairs with the face in the middle.
    """

    def is_central(face: Locator, whole: Locator) -> bool:
        middle = Box(whole.box.width // 2, whole.box.height // 2, 1, 1)
        return whole.fills_page(sizes) and face.overlap(whole._replace(box=middle)) > 0

    return pair_best_first(
        (shared, new, old)
        for old, one in enumerate(known)
        for new, other in enumerate(faces)
        if (shared := one.overlap(other))
        and (shared >= SAME_SPOT or is_central(one, other) or is_central(other, one))
    )


def pair_by_likeness(known: Sequence[Tombstone], faces: Sequence[EarlierFace]) -> dict[int, int]:
    """Pair the faces of a rewritten file with those of which only fingerprints are known.

    The place alone would not do: another portrait saved under the same name has its face there too.
    """
    pairs = []
    for new, face in enumerate(faces if known else ()):
        if not face.crop:
            continue
        likeness = Likeness(face.crop)
        for old, each in enumerate(known):
            shared = each.locator.overlap(face.locator)
            if (margin := likeness.margin(each, shared >= SAME_SPOT)) >= 0:
                pairs.append((margin + shared, new, old))
    return pair_best_first(pairs)


def pair_boxes(boxes: Sequence[Box], faces: Sequence[Box]) -> dict[int, int]:
    """Pair another program's boxes with the faces that they frame, by their positions."""

    def is_held(one: Box, other: Box) -> bool:
        return one.intersection(other).area >= _HELD_SHARE * min(one.area, other.area)

    return pair_best_first(
        (shared, number, place)
        for number, box in enumerate(boxes)
        for place, face in enumerate(faces)
        if (shared := box.overlap(face)) >= SAME_SPOT
        or (shared >= _LEAST_OVERLAP and is_held(box, face))
    )
