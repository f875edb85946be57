"""Rectangles in a picture, and places in a photo."""

import math
from collections.abc import Sequence
from typing import NamedTuple

SAME_SPOT = 0.3  # the least overlap of two boxes around one face; detectors frame it differently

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


class Locator(NamedTuple):
    """Where a face is in its photo. Without a box, it stands for a whole page."""

    page: int  # counted from 0
    box: Box = Box(0, 0, 0, 0)

    def co_occurs(self, other: "Locator") -> bool:
        """Whether two places in one photo are seen together."""
        return self.page == other.page

    def overlap(self, other: "Locator") -> float:
        return self.box.overlap(other.box) if self.co_occurs(other) else 0.0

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
