"""The faces that an identity model is trained on: as they are, and in poor conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from asc_index.geometry import central_face
from asc_index.imaging import open_pages, read_picture
from asc_index.pipeline import FoundFace, Pipeline
from asc_index.progress import Progress
from asc_index.training.conditions import CONDITIONS
from asc_index.training.sampling import labelled_face, on_every_core

UNNAMED = -1  # the source of faces that are each taken for another person
_VARIED_EVERY = 4  # one named person in so many is also seen in each condition
_VARIED_PHOTOS = 6  # of one person, at most


@dataclass(frozen=True, eq=False)
class TrainingFaces:
    """Each array has a row a face."""

    features: np.ndarray
    qualities: np.ndarray
    people: np.ndarray
    sources: np.ndarray  # which data set; one person may be in two of them
    conditions: np.ndarray  # 0 for the photo as it is, else a place in CONDITIONS, from 1
    photos: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "TrainingFaces":
        return TrainingFaces(*(getattr(self, each.name)[rows] for each in fields(self)))

    @property
    def are_plain(self) -> np.ndarray:
        """Which are of named people, and as they were photographed."""
        return (self.conditions == 0) & (self.sources != UNNAMED)


def measure_faces(
    pipeline: Pipeline,
    paths: Sequence[Path],
    people: np.ndarray,
    sources: np.ndarray,
    measure: Callable[[FoundFace], tuple[np.ndarray, float]],
    progress: Progress | None = None,
) -> TrainingFaces:
    """`measure` gives a prepared face's features and quality."""
    order = np.argsort(people, kind="stable")
    places = np.empty_like(order)  # of each photo among its person's
    places[order] = np.arange(len(order)) - np.searchsorted(people[order], people[order])
    is_varied = (sources != UNNAMED) & (people % _VARIED_EVERY == 0) & (places < _VARIED_PHOTOS)

    def measure_photo(photo: int) -> list[tuple[np.ndarray, float, int, int]]:
        face = labelled_face(pipeline, paths[photo])
        seen = [] if face is None else [(face, 0)]
        if face is not None and is_varied[photo]:
            rgb, rng = read_picture(paths[photo]), np.random.default_rng(photo)
            for number, condition in enumerate(CONDITIONS, 1):
                page = next(open_pages(condition(rgb, face.box, rng)))
                found = pipeline.finder.find(page) or [pipeline.finder.fitter.in_crop(page)]
                seen.append((found[central_face([f.box for f in found], page.size) or 0], number))
        return [(*measure(pipeline.prepare(each)), number, photo) for each, number in seen]

    pipeline.check_ready()
    rows = [
        row for rows in on_every_core(measure_photo, range(len(paths)), progress) for row in rows
    ]
    features, qualities, conditions, photos = (np.array([row[n] for row in rows]) for n in range(4))
    photos = photos.astype(int)
    return TrainingFaces(features, qualities, people[photos], sources[photos], conditions, photos)
