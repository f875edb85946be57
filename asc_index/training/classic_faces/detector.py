"""Train the cascade that proposes faces to the HOG detector."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from asc_index.faces.cascade import DENSE_TREES, REJECTED, Cascade
from asc_index.faces.channels import FEATURES
from asc_index.presets.lop import DETECTOR_FILE
from asc_index.progress import Progress, stepper
from asc_index.training.classic_faces.detector_boosting import (
    Tree,
    example_weights,
    grow_tree,
    leaf_indices,
)
from asc_index.training.classic_faces.detector_examples import face_examples, false_examples
from asc_index.training.classic_faces.dlib_labels import label_photos, mean_shape_of
from asc_index.training.sampling import write_model

# Each round adds trees against fresh mistakes, then gives up this share of the training faces.
ROUNDS = ((DENSE_TREES, 0.015), (32, 0.004), (64, 0.003), (128, 0.002), (256, 0.001), (256, 0.001))
_VARIANTS = 10  # of each face
_DRAWS = 16_000
_UNDER_FLOOR = 0.05


def train_detector(
    folder: Path, teacher: Path, out: Path, progress: Progress | None = None
) -> Path:
    """Write detector.npz into `out`, given a folder of photos and dlib's 68-point predictor."""
    photos, rng = label_photos(folder, teacher, progress), np.random.default_rng(0)
    step = stepper(progress, sum(count for count, _ in ROUNDS))
    mean_shape = mean_shape_of(photos)
    faces = face_examples(photos, mean_shape, _VARIANTS, rng)
    face_sums = np.zeros(len(faces), np.int32)
    trees: list[Tree] = []
    floors: list[int] = []
    cascade = None
    for count, loss in ROUNDS:
        others, other_sums = false_examples(photos, mean_shape, cascade, len(faces), rng)
        if cascade and len(others) < len(faces) / 100:
            break  # these photos have no more mistakes to learn from
        values = np.ascontiguousarray(np.concatenate([faces, others]).T)
        is_face = np.arange(values.shape[1]) < len(faces)
        sums = np.concatenate([face_sums, other_sums])
        history = []
        for _ in range(count):
            # The dense trees decide the speed, so they get to choose among all features.
            candidates = np.sort(rng.permutation(FEATURES)[: FEATURES // (5 if cascade else 1)])
            weights = example_weights(sums, is_face)
            tree, gains = grow_tree(values, is_face, weights, candidates, _DRAWS, rng)
            trees.append(tree)
            sums += gains
            history.append(sums[is_face])
            step()

        kept = history[-1] >= np.quantile(history[-1], loss)
        floors += [past[kept].min() if cascade else REJECTED for past in history[:-1]]
        floors.append(history[-1][kept].min())
        faces, face_sums = faces[kept], history[-1][kept]
        features, thresholds, leaves = (np.array(part) for part in zip(*trees, strict=True))
        cascade = Cascade(features, thresholds, leaves, np.array(floors, np.int16))
    assert cascade is not None
    cascade = _tightened(cascade, face_examples(photos, mean_shape, 1, rng))
    return write_model(out, DETECTOR_FILE, cascade.to_bytes())


def _tightened(cascade: Cascade, faces: np.ndarray) -> Cascade:
    """Raise each floor to the score that only a small share of fresh face windows stay under.

    Loose floors give training varied mistakes, but are slow. A face has several windows, and
    these examples are harder than most photos, so far fewer faces are lost than windows.
    """
    values = np.ascontiguousarray(faces.T)
    sums = np.zeros(len(faces), np.int32)
    floors = cascade.floors.copy()
    for index, tree in enumerate(map(Tree, cascade.features, cascade.thresholds, cascade.leaves)):
        sums += tree.leaves[leaf_indices(tree.features, tree.thresholds, values)]
        floors[index] = max(floors[index], np.quantile(sums, _UNDER_FLOOR))
    return replace(cascade, floors=floors)
