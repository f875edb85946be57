"""The labelled face of each training photo, measured on every core."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from asc_index.errors import ImageError
from asc_index.evaluation import datasets
from asc_index.geometry import Box, central_face
from asc_index.imaging import open_pages
from asc_index.machine import in_threads
from asc_index.modelstore.cache import replacing
from asc_index.pipeline import Pipeline
from asc_index.pipeline.records import FoundFace
from asc_index.progress import Progress, counted

Item = TypeVar("Item")
Result = TypeVar("Result")


def list_photos(folder: Path) -> list[Path]:
    """The files that `build` would read. The bundled models depend on their order."""
    return sorted(folder / name for name in datasets.list_photos(folder))


def write_model(out: Path, name: str, data: bytes) -> Path:
    """Put a model file in place in one step, so that a stopped run leaves the old one whole."""
    with replacing(out / name) as file:
        file.write(data)
    return out / name


def measure_photos(
    pipeline: Pipeline,
    photos: Sequence[Path],
    measure: Callable[[FoundFace], Result],
    progress: Progress | None = None,
) -> tuple[np.ndarray, list[Result]]:
    """The places of the photos that show a face, and `measure` of each one's prepared face."""
    pipeline.check_ready()

    def measure_photo(photo: Path) -> Result | None:
        face = labelled_face(pipeline, photo)
        return None if face is None else measure(pipeline.prepare(face))

    results = on_every_core(measure_photo, photos, progress)
    places = [place for place, result in enumerate(results) if result is not None]
    return np.array(places, int), [result for result in results if result is not None]


def on_every_core(
    function: Callable[[Item], Result], items: Sequence[Item], progress: Progress | None = None
) -> list[Result]:
    return list(counted(in_threads(function, items), progress, len(items)))


def labelled_face(pipeline: Pipeline, photo: Path) -> FoundFace | None:
    """The central face, unless it is far enough out to be a bystander, whom no label describes."""
    try:
        page = next(open_pages(photo))
        faces = pipeline.finder.find(page)
    except ImageError:
        return None
    if (place := central_face([face.box for face in faces], page.size)) is None:
        return None
    offset = math.dist(faces[place].box.centre, Box(0, 0, *page.size).centre)
    return faces[place] if offset <= math.hypot(*page.size) / 4 else None


def folds_of(people: np.ndarray, count: int) -> np.ndarray:
    """A fold for each face, which keeps a person's faces together and the folds' sizes close."""
    _, person, photos = np.unique(people, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-photos, kind="stable"))[person] % count


def photo_folds(paths: Sequence[Path], count: int) -> np.ndarray:
    """A small folder usually holds one person, who must not be on both sides of a split.

    A large one is cut into runs, since like photos have like names.
    """
    folders = np.array([str(path.parent) for path in paths])
    _, firsts, folder = np.unique(folders, return_index=True, return_inverse=True)
    runs = (np.arange(len(paths)) - firsts[folder]) // max(len(paths) // (4 * count), 1)
    return folds_of(folder * len(paths) + runs, count)
