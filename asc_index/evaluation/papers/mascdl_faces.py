"""The faces of a data set, found once and kept in the forms that the MASCDL experiments read."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from asc_index.attributes.weights import attribute_scores
from asc_index.errors import ImageError
from asc_index.evaluation.rankings import Rankings, order_by_score
from asc_index.geometry import central_face
from asc_index.imaging import open_pages, to_grey
from asc_index.imaging.binning import bin_face
from asc_index.machine import in_threads
from asc_index.pipeline import FoundFace, Pipeline
from asc_index.pipeline.face_views import thumbnail
from asc_index.pipeline.settings import BINNINGS
from asc_index.presets.paper.patches import aligned_face
from asc_index.progress import Progress, counted


@dataclass(eq=False)
class TrialFace:
    photo: int
    is_central: bool
    aligned: np.ndarray
    probabilities: np.ndarray
    appearance: np.ndarray
    crop: bytes
    binned: dict[str, np.ndarray]  # the aligned face under each binning, if asked for
    darkened: dict[str, np.ndarray]  # the same after `darken`; only for a query's face


@dataclass(frozen=True, eq=False)
class Experiment:
    """The faces to search, the queries, and the faces to learn from."""

    pipeline: Pipeline
    people: Sequence[str]  # of each photo
    queries: np.ndarray  # photos
    faces: Sequence[TrialFace]
    training: Sequence[TrialFace]
    names: tuple[str, ...]  # of the faces' attributes
    learns_from_gallery: bool = False
    seed: int = 0
    workers: int | None = None

    @cached_property
    def photos(self) -> np.ndarray:
        return np.array([face.photo for face in self.faces])

    @cached_property
    def query_faces(self) -> np.ndarray:
        """The place of each query's central face, if it has one."""
        is_central = [face.is_central for face in self.faces]
        return np.flatnonzero(np.isin(self.photos, self.queries) & is_central)

    def judge(self, scores: Iterable[np.ndarray]) -> Rankings:
        """From all faces' scores for each of `query_faces`. Other queries find nothing."""
        rows, random = iter(scores), np.random.default_rng(self.seed)
        has_face = np.isin(self.queries, self.photos)
        orders = (order_by_score(next(rows), random, self.photos) if it else () for it in has_face)
        return Rankings.collect(self.people, self.queries, orders, seed=self.seed)

    def by_attributes(self, names: Sequence[str]) -> Rankings:
        """ATTR: by the distance between two faces' attribute scores."""
        scores = attribute_scores([face.probabilities for face in self.faces])
        scores = scores[:, [self.names.index(name) for name in names]]
        return self.judge(2 * scores[self.query_faces] @ scores.T - (scores**2).sum(axis=1))


def darken(grey: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A sixteenth of the light, with its shot noise, and read noise of 2 grey levels."""
    noisy = random.poisson(grey / 16) + random.normal(0, 2, grey.shape)
    return noisy.round().clip(0, 255).astype(np.uint8)


def read_faces(
    pipeline: Pipeline,
    paths: Sequence[Path],
    queries: Collection[int] = (),
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> tuple[list[TrialFace], list[ImageError]]:
    """Find every face. Given `queries`, also keep what the comparison of binnings needs."""

    def describe(photo: int, found: FoundFace, is_central: bool) -> TrialFace:
        prepared = pipeline.prepare(found)
        read = pipeline.read_attributes(prepared, pipeline.regions(prepared))
        grey, random = to_grey(found.pixels), np.random.default_rng([seed, photo])
        binned = _under_each_binning(found, grey) if queries else {}
        is_query = is_central and photo in queries
        darkened = _under_each_binning(found, darken(grey, random)) if is_query else {}
        aligned = aligned_face(prepared)
        return TrialFace(photo, is_central, aligned, *read, thumbnail(found), binned, darkened)

    def read_photo(photo: int) -> list[TrialFace] | ImageError:
        faces: list[TrialFace] = []
        try:
            for page in open_pages(paths[photo]):
                found = pipeline.finder.find(page)
                central = None if faces else central_face([f.box for f in found], page.size)
                faces += [describe(photo, f, n == central) for n, f in enumerate(found)]
        except ImageError as error:
            return error
        return faces

    faces, unreadable = [], []
    for result in counted(in_threads(read_photo, range(len(paths)), workers), progress, len(paths)):
        if isinstance(result, ImageError):
            unreadable.append(result)
        else:
            faces += result
    return faces, unreadable


def _under_each_binning(found: FoundFace, grey: np.ndarray) -> dict[str, np.ndarray]:
    plain, views = aligned_face(replace(found, pixels=grey)), {}
    for mode in BINNINGS:
        pixels = bin_face(grey, found.inner_box, mode)
        views[mode] = plain if pixels is grey else aligned_face(replace(found, pixels=pixels))
    return views
