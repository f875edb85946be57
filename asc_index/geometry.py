"""Rectangles in a picture, and places in a photo or a video."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

SAME_SPOT = 0.3  # the least overlap of two boxes around one face; detectors frame it differently
SAME_MOMENT = 0.5  # seconds

Sizes = Sequence[tuple[int, int]]  # (width, height) of each page as displayed


class Box(NamedTuple):
    """A rectangle in pixels, measured from the top left corner of the picture as displayed."""

    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.left + self.width / 2, self.top + self.height / 2

    def intersection(self, other: "Box") -> "Box":
        """The part that both share; its area is 0 if they do not meet."""
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box(left, top, max(right - left, 0), max(bottom - top, 0))

    def overlap(self, other: "Box") -> float:
        """Intersection over union, from 0 to 1."""
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0

    def scaled(self, factor: float) -> "Box":
        """The same rectangle in a picture resized by `factor`."""
        return Box(*(round(value * factor) for value in self))


class Span(NamedTuple):
    """A stretch of a video, in seconds from its start."""

    start: float
    end: float
    time: float  # of the frame that stands for it

    @classmethod
    def whole(cls, duration: float) -> "Span":
        return cls(0.0, duration, round(duration / 2, 3))

    @classmethod
    def around(cls, time: float) -> "Span":
        """For what is known of one frame only."""
        time = round(time, 3)
        return cls(round(max(time - SAME_MOMENT, 0), 3), round(time + SAME_MOMENT, 3), time)

    def overlap(self, other: "Span") -> float:
        """Intersection over union, from 0 to 1."""
        shared = min(self.end, other.end) - max(self.start, other.start)
        whole = max(self.end, other.end) - min(self.start, other.start)
        return shared / whole if shared > 0 else 0.0


class Locator(NamedTuple):
    """Where a face is in its photo. Without a box, it stands for a whole page.

    A video has one page. There, the box belongs to the frame at the span's `time`.
    """

    page: int  # counted from 0
    box: Box = Box(0, 0, 0, 0)
    span: Span | None = None

    def co_occurs(self, other: "Locator") -> bool:
        """Whether two places in one photo are seen together."""
        if self.span and other.span:
            return self.span.overlap(other.span) > 0
        return self.page == other.page

    def overlap(self, other: "Locator") -> float:
        """Boxes of different frames count only as far as their spans agree, since people move."""
        shared = self.box.overlap(other.box) if self.co_occurs(other) else 0.0
        if self.span and other.span and abs(self.span.time - other.span.time) > SAME_MOMENT:
            return shared * self.span.overlap(other.span)
        return shared

    def is_same_spot(self, other: "Locator") -> bool:
        return self.overlap(other) >= SAME_SPOT

    def fills_page(self, sizes: Sizes) -> bool:
        """Whether this is the box that `cropped` gives to a page's one face."""
        return self.page < len(sizes) and self.box == (0, 0, *sizes[self.page])


def central_face(boxes: Sequence[Box], size: tuple[int, int]) -> int | None:
    """Which box a photo's label is about: the one nearest the centre, if there is any."""
    centre = size[0] / 2, size[1] / 2
    distances = [math.dist(box.centre, centre) for box in boxes]
    return distances.index(min(distances)) if distances else None


def pair_best_first(pairs: Iterable[tuple[float, int, int]]) -> dict[int, int]:
    """One to one, from the scores of pairs of a new and an old face. Maps new to old."""
    matches: dict[int, int] = {}
    taken = set()
    for _, new, old in sorted(pairs, reverse=True):
        if new not in matches and old not in taken:
            matches[new] = old
            taken.add(old)
    return matches
