"""Train dictionaries-paper.npz: the `paper` preset's reduction and dictionaries for each patch."""

from pathlib import Path

import numpy as np

from asc_index.evaluation.datasets import spread_sample
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.models import ModelsDir
from asc_index.pipeline.records import FoundFace
from asc_index.presets.paper.learner import (
    MOST_FACES,
    DictionaryLearner,
    check_learnable,
    learn_dictionaries,
)
from asc_index.presets.paper.patches import aligned_face
from asc_index.presets.paper.recipe import DICTIONARIES_FILE
from asc_index.progress import Progress
from asc_index.training.sampling import list_photos, measure_photos, write_model


def train_dictionaries(
    photos: Path,
    out: Path,
    settings: Settings,
    *,
    models: ModelsDir = None,
    learner: str = "own",
    rounds: int = DictionaryLearner.rounds,
    seed: int = 0,
    progress: Progress | None = None,
) -> Path:
    """Write the model file into `out`, from the central face of each photo. No labels are needed.

    `learner` is "own" or "spams". `progress` counts photos, and then patches.
    """
    method = DictionaryLearner(learner, rounds, seed)
    pipeline = Pipeline(settings, gather_models(settings, models, missing_ok=True), models)
    settings.paper.check_attributes(pipeline.attribute_names)
    check_learnable(settings)

    def measure(face: FoundFace) -> tuple[np.ndarray, np.ndarray]:
        return aligned_face(face), pipeline.attribute_probabilities(face)

    sample = spread_sample(list_photos(photos), MOST_FACES)
    _, seen = measure_photos(pipeline, sample, measure, progress)
    model = learn_dictionaries(settings, seen, pipeline.attribute_names, method, progress)
    return write_model(out, DICTIONARIES_FILE, model)
