"""What a worker says of one photo or video, and is told of its earlier versions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from asc_index.collection.catalog.records import PhotoEntry
from asc_index.collection.tracing.face_pairs import EarlierFace
from asc_index.collection.tracing.fingerprints import PICTURE_SIDE, picture_hash
from asc_index.geometry import Locator
from asc_index.imaging import Page
from asc_index.imaging.overview import sharpness, small_view, squeezed
from asc_index.pipeline.records import FaceRecord, PhotoRecord

OnStep = Callable[[float], None]  # a sign of life, with the share of a video that has been read


class Version(NamedTuple):
    """An earlier state of a photo, whose faces are to be found again."""

    photo: bytes
    entry: PhotoEntry
    faces: tuple[EarlierFace, ...]


@dataclass
class Described:
    record: PhotoRecord
    orientation: int | None = None
    picture: bytes = b""  # the hash of the first page
    overview: bytes = b""  # a small picture of it, from which its scene is described
    sharpness: float | None = None  # of that
    # By id: where each earlier face is now, and those that must survive but were not detected.
    places: dict[int, Locator] = field(default_factory=dict)
    undetected: dict[int, FaceRecord] = field(default_factory=dict)
    # By earlier photo and page: the map to this one, where faces bear it out.
    maps: dict[tuple[bytes, int], np.ndarray] = field(default_factory=dict)
    duration: float | None = None  # of a video, in seconds

    def look_at(self, page: Page) -> None:
        """Take the page that stands for the whole."""
        view = small_view(page)
        # Smoothed as it always was, since stored hashes must go on matching.
        scale = min(4 * PICTURE_SIDE / min(view.shape[:2]), 1)
        size = [max(round(side * scale), 1) for side in view.shape[1::-1]]
        tiny = Image.fromarray(view).resize(size, Image.Resampling.HAMMING)
        self.picture, self.overview = picture_hash(np.asarray(tiny)), squeezed(view)
        self.sharpness = round(sharpness(self.overview), 3)
