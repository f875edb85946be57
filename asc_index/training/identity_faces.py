"""The faces that an identity model is trained on: as they are, and in poor conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from asc_index.collection.tracing.face_pairs import pair_boxes
from asc_index.evaluation.datasets import Dataset
from asc_index.evaluation.families import Albums
from asc_index.geometry import central_face
from asc_index.imaging import open_pages, read_picture
from asc_index.pipeline import FoundFace, Pipeline
from asc_index.progress import Progress
from asc_index.training.conditions import CONDITIONS
from asc_index.training.sampling import labelled_face, on_every_core

UNNAMED = -1  # the source of faces that are each taken for another person
_VARIED_EVERY = 4  # one named person in so many is also seen in each condition
_VARIED_PHOTOS = 6  # of one person, at most

Measure = Callable[[FoundFace], tuple[np.ndarray, float]]  # a prepared face's features and quality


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
    datasets: Sequence[Dataset],
    unnamed: Sequence[Path],
    measure: Measure,
    progress: Progress | None = None,
) -> TrainingFaces:
    """The central face of each photo. Each data set is a source."""
    groups = [np.unique(each.people, return_inverse=True)[1] for each in datasets]
    starts = np.cumsum([0, *(each.max() + 1 for each in groups)])
    groups.append(np.arange(len(unnamed)))
    paths = [*(path for each in datasets for path in each.paths), *unnamed]
    people = np.concatenate([each + start for each, start in zip(groups, starts, strict=True)])
    sources = np.repeat([*range(len(datasets)), UNNAMED], list(map(len, groups)))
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


def measure_albums(
    pipeline: Pipeline, albums: Albums, measure: Measure, progress: Progress | None = None
) -> TrainingFaces:
    """Every labelled face that is found. Each album is a source."""
    paths = albums.dataset.paths

    def measure_photo(photo: int) -> list[tuple[np.ndarray, float, str, int]]:
        found, labels = pipeline.finder.find(next(open_pages(paths[photo]))), albums.labels[photo]
        pairs = pair_boxes([each.box for each in labels], [face.box for face in found])
        return [
            (*measure(pipeline.prepare(found[face])), labels[label].person, photo)
            for label, face in pairs.items()
        ]

    pipeline.check_ready()
    rows = [
        row for rows in on_every_core(measure_photo, range(len(paths)), progress) for row in rows
    ]
    features, qualities, names, photos = (np.array([row[n] for row in rows]) for n in range(4))
    sources = np.unique([str(path.parent) for path in paths], return_inverse=True)[1][photos]
    numbers = np.unique(names, return_inverse=True)[1] * (sources.max() + 1) + sources
    people = np.unique(numbers, return_inverse=True)[1]
    return TrainingFaces(features, qualities, people, sources, np.zeros_like(people), photos)
