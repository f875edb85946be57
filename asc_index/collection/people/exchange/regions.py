"""Between the regions of a packet and the boxes of a photo as displayed."""

import math
from collections.abc import Sequence
from statistics import fmean

from asc_index.collection.catalog.records import PhotoEntry
from asc_index.collection.media.files import open_regular
from asc_index.collection.media.originals import CHANGED_SINCE
from asc_index.collection.people.exchange.xmp import Area, Packet, Region
from asc_index.collection.tracing.face_pairs import pair_boxes
from asc_index.errors import ImageError, InputError
from asc_index.geometry import Box
from asc_index.imaging import open_pages
from asc_index.imaging.page import blaming

Size = tuple[int, int]

_SAME_SHAPE = 0.04  # RAW converters disagree about a few rows at the sensor's edge
_FACE_SHAPE, _CLEARLY_ODDER = 1.15, 0.2  # a region's usual height over width; a log of such ratios


def orientation_of(path: str, entry: PhotoEntry) -> int:
    """That of an indexed photo, whose size must not have changed."""
    with blaming(path), open_regular(path) as file:
        page = next(open_pages(file, path, entry.orientation))
    if page.size != entry.sizes[0]:
        raise ImageError(path, CHANGED_SINCE)
    return page.orientation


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


def place_regions(
    packet: Packet, displayed: Size, orientation: int, faces: Sequence[Box]
) -> tuple[list[tuple[Region, Box]], int]:
    """The box of each MWG face region, and the orientation that they turn out to be measured in.

    The standard measures on the stored pixels, and some programs on the picture as displayed. The
    stated size does not tell: Lightroom gives the displayed size with stored coordinates.
    """
    regions = [region for region in packet.faces() if region.area]
    stored, stated = stored_size(displayed, orientation), packet.size
    fits_as_stored = stated is None or _same_shape(stated, stored)
    turn = orientation
    if not (orientation > 4 and any(region.is_sideways for region in regions)):
        turn = _best_turn(regions, displayed, (orientation, 1), faces, by_shape=not fits_as_stored)
    placed = _placed(regions, displayed, turn)
    if stated and regions and not fits_as_stored:
        is_explained = max(orientation, packet.orientation) > 4
        is_explained |= len(pair_boxes([box for _, box in placed], faces)) == len(regions)
        if not (is_explained and _same_shape(stated, stored[::-1])):
            raise InputError(
                f"its regions were measured on {stated[0]:g} x {stated[1]:g} pixels, and the "
                f"photo has {stored[0]} x {stored[1]}: it was cropped or turned since"
            )
    return placed, turn


def place_microsoft_regions(
    packet: Packet, displayed: Size, orientation: int, faces: Sequence[Box]
) -> list[tuple[Region, Box]]:
    """They state no size, and are mostly measured on the picture as displayed."""
    regions = [region for region in packet.microsoft_faces() if region.area]
    turn = _best_turn(regions, displayed, (1, orientation), faces, by_shape=True)
    return _placed(regions, displayed, turn)


def named_boxes(
    packet: Packet, displayed: Size, orientation: int, faces: Sequence[Box]
) -> list[tuple[Region, Box]]:
    """The faces that regions of either kind name. Programs that write both say everything twice."""
    placed = [
        each for each in place_regions(packet, displayed, orientation, faces)[0] if each[0].name
    ]
    names, boxes = {region.name for region, _ in placed}, [box for _, box in placed]
    twins = place_microsoft_regions(packet, displayed, orientation, [*faces, *boxes])
    return placed + [
        (region, box)
        for region, box in twins
        if region.name and region.name not in names and not pair_boxes([box], boxes)
    ]


def _placed(regions: Sequence[Region], displayed: Size, turn: int) -> list[tuple[Region, Box]]:
    return [(region, box_of(region.area, displayed, turn)) for region in regions if region.area]


def _best_turn(
    regions: Sequence[Region],
    displayed: Size,
    turns: tuple[int, int],
    faces: Sequence[Box],
    by_shape: bool,
) -> int:
    """The first, unless the second frames more faces or, failing any, gives far likelier shapes."""
    readings = [[box for _, box in _placed(regions, displayed, turn)] for turn in turns]
    usual, other = (len(pair_boxes(boxes, faces)) for boxes in readings)
    if usual or other or not (by_shape and regions):
        return turns[other > usual]
    odd, other_odd = (fmean(map(_oddness, boxes)) for boxes in readings)
    return turns[other_odd + _CLEARLY_ODDER < odd]


def _oddness(box: Box) -> float:
    return abs(math.log(max(box.height, 1) / max(box.width, 1) / _FACE_SHAPE))


def _same_shape(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return abs(one[0] / one[1] * other[1] / other[0] - 1) <= _SAME_SHAPE
