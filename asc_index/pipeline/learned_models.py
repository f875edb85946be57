"""Models for settings that the bundled ones do not cover."""

import contextlib
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from asc_index.errors import ImageError
from asc_index.pipeline.models import ModelsDir
from asc_index.pipeline.settings import Settings
from asc_index.pipeline.stages import Pipeline

if TYPE_CHECKING:
    from asc_index.pipeline.records import FoundFace

_SAMPLED_PHOTOS = 3000


def needs_fitting(settings: Settings, models: Mapping[str, bytes]) -> bool:
    """Whether these settings need a model that must first be learned from some photos."""
    return Pipeline(settings, models).learner is not None


def fit_models(
    settings: Settings,
    models: Mapping[str, bytes],
    photos: Sequence[str | os.PathLike[str]],
    models_dir: ModelsDir = None,
) -> dict[str, bytes]:
    """Return `models` with those that the settings lack learned from a sample of `photos`."""
    pipeline = Pipeline(settings, models, models_dir)
    if pipeline.learner is None:
        return dict(models)
    sample = random.Random(0).sample(sorted(photos, key=str), min(len(photos), _SAMPLED_PHOTOS))
    faces = _faces_with_attributes(pipeline, sample)
    return {**models, **pipeline.learner.learn(faces)}


def _faces_with_attributes(
    pipeline: Pipeline, photos: Sequence[str | os.PathLike[str]]
) -> Iterator[tuple["FoundFace", np.ndarray]]:
    from asc_index.imaging import tried_pages

    for photo in photos:
        with contextlib.suppress(ImageError):  # the build that follows reports it
            for found in pipeline.finder.find(next(tried_pages(photo))):
                face = pipeline.prepare(found)
                yield face, pipeline.attribute_probabilities(face)
