"""Rectangles in a picture."""

import math
from collections.abc import Sequence
from typing import NamedTuple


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


def central_face(boxes: Sequence[Box], size: tuple[int, int]) -> int | None:
    """Which box a photo's label is about: the one nearest the centre, if there is any."""
    centre = size[0] / 2, size[1] / 2
    distances = [math.dist(box.centre, centre) for box in boxes]
    return distances.index(min(distances)) if distances else None
