"""What small copies of a video's frames tell with no network: cuts, and where a head has gone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from asc_index.geometry import SAME_SPOT, Box
from asc_index.imaging import Page, to_grey
from asc_index.pipeline.records import FoundFace

_SIDE = 480  # pixels
# The share of colours that are new: in a frame after a cut, and around a head that has gone.
_CUT, _GONE = 0.3, 0.55
_FOLLOWED = 0.8  # the correlation at which a head is still there, although the detector missed it
_BLUR = 6 * np.eye(8) + np.eye(8, k=1) + np.eye(8, k=-1)


@dataclass(eq=False)
class SmallFrame:
    since: float  # when what it shows is taken to have begun
    scale: float
    rgb: np.ndarray
    taken: list[Box]  # by faces, at full size

    @classmethod
    def of(cls, page: Page, since: float, faces: Sequence[FoundFace]) -> Self:
        small = page.view(scale := min(_SIDE / max(page.size), 1))
        return cls(since, scale, small, [face.box for face in faces])

    @cached_property
    def colours(self) -> np.ndarray:
        return colours_of(self.rgb[::4, ::4])

    def _part(self, box: Box, zoom: float) -> tuple[np.ndarray, Box]:
        """The pixels around a full-size box, and where they lie in this copy."""
        box = box.scaled(self.scale)
        x, y = (round(side * (zoom - 1) / 2) + 1 for side in box[2:])
        wider = Box(box.left - x, box.top - y, box.width + 2 * x, box.height + 2 * y)
        at = wider.intersection(Box(0, 0, *self.rgb.shape[1::-1]))
        return self.rgb[at.top : at.bottom, at.left : at.right], at

    def has_lost(self, source: "SmallFrame", box: Box) -> bool:
        """Whether more has changed around a head than a hand could hide."""
        before, now = (colours_of(each._part(box, 3)[0]) for each in (source, self))
        return differ(before, now, _GONE)

    def follow(self, source: "SmallFrame", box: Box) -> Box | None:
        """Take the place to which a head in another sample has moved, if it is here and free."""
        (pattern, head), (window, near) = source._part(box, 1.4), self._part(box, 3)
        if self.rgb.shape != source.rgb.shape or not head.area or to_grey(pattern).std() < 2:
            return None
        scores = cv2.matchTemplate(to_grey(window), to_grey(pattern), cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(scores)
        moved = box._replace(
            left=box.left + round((near.left + x - head.left) / self.scale),
            top=box.top + round((near.top + y - head.top) / self.scale),
        )
        if best < _FOLLOWED or any(moved.overlap(each) >= SAME_SPOT for each in self.taken):
            return None
        self.taken.append(moved)
        return moved


def colours_of(rgb: np.ndarray) -> np.ndarray:
    """A histogram. It is blurred, so that a change of exposure moves little of it."""
    counts = cv2.calcHist([np.ascontiguousarray(rgb)], [0, 1, 2], None, [8] * 3, [0, 256] * 3)
    for _ in range(3):
        counts = np.tensordot(counts, _BLUR, (0, 0))
    return np.asarray(counts / max(counts.sum(), 1))


def differ(one: np.ndarray, other: np.ndarray, least: float = _CUT) -> bool:
    """Whether two histograms are of different shots."""
    return bool(np.abs(one - other).sum() / 2 > least)
