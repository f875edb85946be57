"""The faces of a data set, found once and kept in the forms that the MASCDL experiments read."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asc_index.errors import ImageError
from asc_index.imaging import open_pages, to_grey
from asc_index.imaging.binning import bin_face
from asc_index.pipeline import Pipeline
from asc_index.pipeline.face_views import thumbnail
from asc_index.pipeline.records import FoundFace
from asc_index.presets.paper.learner import in_threads
from asc_index.presets.paper.patches import aligned_face

BINNINGS = ("off", "auto", "digital", "sensor")


class Face(NamedTuple):
    photo: int
    aligned: np.ndarray
    probabilities: np.ndarray
    appearance: np.ndarray
    crop: bytes
    binned: dict[str, np.ndarray]  # the aligned face under each binning, if asked for
    darkened: dict[str, np.ndarray]  # the same after `darken`; only for a query's face


@dataclass(frozen=True)
class Faces:
    """All faces of some photos."""

    all: list[Face]
    central: dict[int, int]  # for each photo with a face, the place in `all` of its central one
    unreadable: list[ImageError]

    @property
    def aligned(self) -> list[np.ndarray]:
        return [face.aligned for face in self.all]

    def only_central(self) -> "Faces":
        kept = [self.all[place] for place in self.central.values()]
        return Faces(kept, {face.photo: place for place, face in enumerate(kept)}, self.unreadable)


def darken(grey: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A sixteenth of the light, with its shot noise, and read noise of 2 grey levels."""
    noisy = random.poisson(grey / 16) + random.normal(0, 2, grey.shape)
    return noisy.round().clip(0, 255).astype(np.uint8)


def read_faces(
    pipeline: Pipeline,
    paths: Sequence[Path],
    queries: Collection[int] = (),
    seed: int = 0,
    on_photo: Callable[[], None] = lambda: None,
) -> Faces:
    """Find every face. Given `queries`, also keep what the comparison of binnings needs."""

    def describe(photo: int, found: FoundFace, is_query: bool) -> Face:
        prepared = pipeline.prepare(found)
        read = pipeline.read_attributes(prepared, pipeline.regions(prepared))
        grey, random = to_grey(found.pixels), np.random.default_rng([seed, photo])
        binned = _under_each_binning(found, grey) if queries else {}
        darkened = _under_each_binning(found, darken(grey, random)) if is_query else {}
        return Face(photo, aligned_face(prepared), *read, thumbnail(found), binned, darkened)

    def read_photo(photo: int) -> list[Face] | ImageError:
        faces: list[Face] = []
        try:
            for page in open_pages(paths[photo]):
                centre, found = (page.size[0] / 2, page.size[1] / 2), pipeline.finder.find(page)
                for face in sorted(found, key=lambda face: math.dist(face.box.centre, centre)):
                    faces.append(describe(photo, face, not faces and photo in queries))
        except ImageError as error:
            return error
        return faces

    result = Faces([], {}, [])
    for faces in in_threads(read_photo, range(len(paths))):
        if isinstance(faces, ImageError):
            result.unreadable.append(faces)
        elif faces:
            result.central[faces[0].photo] = len(result.all)
            result.all.extend(faces)
        on_photo()
    return result


def _under_each_binning(found: FoundFace, grey: np.ndarray) -> dict[str, np.ndarray]:
    plain, views = aligned_face(replace(found, pixels=grey)), {}
    for mode in BINNINGS:
        pixels = bin_face(grey, found.inner_box, mode)
        views[mode] = plain if pixels is grey else aligned_face(replace(found, pixels=pixels))
    return views
