"""Between the regions of a packet and the boxes of a photo as displayed."""

from collections.abc import Sequence

from asc_index.collection.build.describe import SAME_SPOT
from asc_index.collection.build.face_pairs import pair_best_first
from asc_index.collection.people.exchange.xmp import Area, Packet, Region
from asc_index.errors import InputError
from asc_index.geometry import Box

Size = tuple[int, int]

_SAME_SHAPE = 0.04  # RAW converters disagree about a few rows at the sensor's edge
# Some programs frame the whole head: their box holds most of ours, and is a few times as large.
_HELD_SHARE, _LEAST_OVERLAP = 0.8, 0.12


def stored_size(displayed: Size, orientation: int) -> Size:
    return displayed[::-1] if orientation > 4 else displayed


def area_of(box: Box, displayed: Size, orientation: int) -> Area:
    width, height = displayed
    box = box.intersection(Box(0, 0, width, height))
    x, y = box.centre
    area = _mirrored(
        Area(x / width, y / height, box.width / width, box.height / height), orientation
    )
    return _transposed(area, orientation)


def box_of(area: Area, displayed: Size, orientation: int) -> Box:
    width, height = displayed
    x, y, w, h = _mirrored(_transposed(area, orientation), orientation)
    sides = (x - w / 2) * width, (y - h / 2) * height, w * width, h * height
    return Box(*map(round, sides))


def _mirrored(area: Area, orientation: int) -> Area:
    x = 1 - area.x if orientation in (2, 3, 6, 7) else area.x
    y = 1 - area.y if orientation in (3, 4, 7, 8) else area.y
    return Area(x, y, area.w, area.h)


def _transposed(area: Area, orientation: int) -> Area:
    return Area(area.y, area.x, area.h, area.w) if orientation > 4 else area


def match_boxes(boxes: Sequence[Box], faces: Sequence[Box]) -> dict[int, int]:
    """Pair boxes with the faces that they frame, by their positions in the two lists."""
    return pair_best_first(
        (overlap, number, place)
        for number, box in enumerate(boxes)
        for place, face in enumerate(faces)
        if (overlap := box.overlap(face)) >= SAME_SPOT
        or (
            overlap >= _LEAST_OVERLAP
            and box.intersection(face).area >= _HELD_SHARE * min(box.area, face.area)
        )
    )


def place_regions(
    packet: Packet, displayed: Size, orientation: int, faces: Sequence[Box]
) -> tuple[list[tuple[Region, Box]], int]:
    """The box of each face region, and the orientation that they turn out to be measured in.

    Some programs measure on the picture as displayed, against the standard, and the stated size
    does not tell reliably. That reading is taken only where it finds more of the known faces, or
    where nothing but the stated size speaks.
    """
    regions = [(region, region.area) for region in packet.faces() if region.area]
    stored, stated = stored_size(displayed, orientation), packet.size
    readings = {
        turn: [(region, box_of(area, displayed, turn)) for region, area in regions]
        for turn in (orientation, 1)
    }
    hits = {
        turn: len(match_boxes([box for _, box in reading], faces))
        for turn, reading in readings.items()
    }
    fits_as_stored = stated is None or _same_shape(stated, stored)
    is_upright = hits[1] > hits[orientation] or (not hits[orientation] and not fits_as_stored)
    turn = 1 if is_upright else orientation
    if stated and regions and not fits_as_stored:
        is_explained = orientation > 4 or hits[turn] == len(regions)
        if not (is_explained and _same_shape(stated, stored[::-1])):
            raise InputError(
                f"its regions were measured on {stated[0]:g} x {stated[1]:g} pixels, and the "
                f"photo has {stored[0]} x {stored[1]}: it was cropped or turned since"
            )
    return readings[turn], turn


def _same_shape(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return abs(one[0] / one[1] * other[1] / other[0] - 1) <= _SAME_SHAPE
