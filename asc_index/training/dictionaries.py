"""Train dictionaries-paper.npz: the `paper` preset's reduction and dictionaries for each patch."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from asc_index.evaluation.datasets import spread_sample
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.models import ModelsDir
from asc_index.pipeline.records import FoundFace
from asc_index.pipeline.registry import PUBLISHED_METHOD
from asc_index.presets.paper.learner import (
    MOST_FACES,
    Learner,
    check_learnable,
    learn_dictionaries,
)
from asc_index.presets.paper.patches import aligned_face
from asc_index.presets.paper.recipe import DICTIONARIES_FILE
from asc_index.training.landmarks_labels import write_model
from asc_index.training.sampling import Progress, list_photos, measure_photos


def train_dictionaries(
    photos: str | os.PathLike[str],
    out: str | os.PathLike[str],
    settings: Settings | None = None,
    models_dir: ModelsDir = None,
    *,
    learner: str = "own",
    rounds: int = Learner.rounds,
    seed: int = 0,
    progress: Progress | None = None,
) -> Path:
    """Write the model file into `out`, from the central face of each photo. No labels are needed.

    `learner` is "own" or "spams". `progress` counts photos, and then patches.
    """
    settings = replace(settings or Settings(), preset=PUBLISHED_METHOD)
    method = Learner(learner, rounds, seed)
    pipeline = Pipeline(settings, gather_models(settings, models_dir, missing_ok=True), models_dir)
    check_learnable(settings, pipeline.attribute_names)

    def measure(face: FoundFace) -> tuple[np.ndarray, np.ndarray]:
        return aligned_face(face), pipeline.attribute_probabilities(face)

    listed = list_photos(photos)
    sample = [listed[place] for place in spread_sample(len(listed), MOST_FACES)]
    _, seen = measure_photos(pipeline, sample, measure, progress)
    model = learn_dictionaries(settings, seen, pipeline.attribute_names, method, progress)
    return write_model(Path(out), DICTIONARIES_FILE, model)
