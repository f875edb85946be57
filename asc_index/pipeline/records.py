"""What a pipeline says of a photo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from asc_index.geometry import SAME_MOMENT, Box, Locator, Span
from asc_index.ranking.ranker import Example


@dataclass(frozen=True, eq=False)
class FoundFace:
    """A face with its surroundings. Points are (x, y) in `pixels`."""

    box: Box  # in full-size pixels of the page, and inside it
    confidence: float  # from 0 to 1; 1 for a face that the user pointed out
    pixels: np.ndarray  # RGB, turned by quarter turns to be nearest upright
    landmarks: np.ndarray  # float32: (68, 2), or (5, 2) in a preset that places no more
    to_page: np.ndarray  # (2, 3): from `pixels` to the full-size page
    inner_box: Box  # the face in `pixels`
    visible: Box  # the part of `pixels` inside the page; beyond it, the page's edge is repeated

    @property
    def five_points(self) -> np.ndarray:
        """(5, 2): the viewer's left eye, right eye, nose tip, left and right mouth corner."""
        from asc_index.faces.shape import five_points  # loads OpenCV

        return self.landmarks if len(self.landmarks) == 5 else five_points(self.landmarks)


@dataclass(frozen=True, eq=False)
class FaceRecord:
    """One described face. Compact presets fill `vector`; `paper` fills `codewords`."""

    page: int  # counted from 0
    box: Box  # in full-size pixels of the page as displayed
    vector: np.ndarray | None  # (dim,) float32, of length 1
    codewords: np.ndarray | None  # (n,) uint32, ascending
    attributes: np.ndarray  # float32 probabilities in the pipeline's order; NaN where unknown
    appearance: np.ndarray  # float16 features, from which attributes can be taught
    crop: bytes  # a small upright JPEG
    quality: float = 1.0  # see `Embeddings.qualities`
    # In a video: when it is seen, its box in each sample, and see `FaceEntry.moment`.
    span: Span | None = None
    trail: tuple[tuple[float, Box], ...] = ()
    moment: int = 0
    sharpness: float | None = None  # of `crop`; a worker measures it, to spare the one writer

    @property
    def locator(self) -> Locator:
        return Locator(self.page, self.box, self.span)

    def overlap(self, place: Locator) -> float:
        """As `Locator.overlap`, but a track is compared by where it was at the place's time."""
        time = place.span.time if place.span else -1
        boxes = [box for at, box in self.trail if abs(at - time) <= 1.4 * SAME_MOMENT]
        if boxes:
            return max(map(place.box.overlap, boxes))
        return self.locator.overlap(place)

    def during(self, span: Span | None) -> "FaceRecord":
        """The face of a frame as a face of its video."""
        return replace(self, span=span, moment=round(1000 * span.time)) if span else self

    @property
    def description(self) -> np.ndarray:
        """Whichever of `vector` and `codewords` it has."""
        return np.asarray(self.codewords if self.vector is None else self.vector)

    @property
    def example(self) -> Example:
        """The face as a search takes it."""
        return Example(self.description, self.attributes)


@dataclass(frozen=True)
class PhotoRecord:
    """Every face of a photo."""

    sizes: tuple[tuple[int, int], ...]  # (width, height) of each page as displayed
    faces: tuple[FaceRecord, ...]

    def with_page(
        self, number: int, size: tuple[int, int], faces: Sequence[FaceRecord]
    ) -> "PhotoRecord":
        skipped = [(0, 0)] * (number - len(self.sizes))  # a PDF's pages of text
        return PhotoRecord((*self.sizes, *skipped, size), (*self.faces, *faces))
