"""Train the landmark regressor."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from asc_index.faces.align import transform_points
from asc_index.faces.gradients import even_tones
from asc_index.faces.regression import JUDGED_FACE, RegressionLandmarker, Stage, observe
from asc_index.faces.shape import five_points, window_of
from asc_index.faces.window import Window
from asc_index.presets.lop import LANDMARKS_FILE
from asc_index.training.landmarks_labels import (
    LabelledPhoto,
    Progress,
    label_photos,
    mean_shape_of,
    write_model,
)
from asc_index.training.landmarks_samples import Sample, jittered, varied_samples

STAGE_FACES = (20, 26, 34, 46, 64, 88)
_RANK = 56
_RIDGE = 2.0
_ROUNDS = 4
_STARTS = 2


def train_landmarks(
    photos: Path, teacher: Path, out: Path, progress: Progress | None = None
) -> Path:
    """Write landmarks.npz into `out`, given a folder of photos and dlib's 68-point predictor."""
    landmarker = learn_landmarker(label_photos(photos, teacher, progress), progress)
    return write_model(out, LANDMARKS_FILE, landmarker.to_bytes())


def learn_landmarker(
    photos: Sequence[LabelledPhoto], progress: Progress | None = None, seed: int = 0
) -> RegressionLandmarker:
    """Learn each stage on what the stages before it leave wrong, then the judge of fits."""
    rng = np.random.default_rng(seed)
    mean_shape = mean_shape_of(photos)
    samples = list(varied_samples(photos, mean_shape, _ROUNDS, rng))
    runs = samples * _STARTS
    starts = (jittered(run.window, rng.choice((0.7, 1.4, 2.0)), rng) for run in runs)
    shapes = np.array([transform_points(start.matrix, mean_shape) for start in starts])
    stages = []
    for face in STAGE_FACES:
        stages.append(_learn_stage(runs, shapes, mean_shape, face))
        if progress:
            progress(len(stages), len(STAGE_FACES))
    unjudged = RegressionLandmarker(mean_shape, tuple(stages), np.zeros(stages[0].encoder.shape[1]))
    judge = _learn_judge(unjudged, _trials(photos, samples[::_ROUNDS], mean_shape, rng))
    return RegressionLandmarker(mean_shape, tuple(stages), judge)


def _learn_stage(
    runs: Sequence[Sample], shapes: np.ndarray, mean_shape: np.ndarray, face: int
) -> Stage:
    """Fit one stage by reduced-rank ridge regression, and move `shapes` by it."""
    windows = [window_of(shape, mean_shape) for shape in shapes]
    rows, moves = [], []
    for run, shape, window in zip(runs, shapes, windows, strict=True):
        row, seen = observe(run.grey, shape, window, face)
        rows.append(row)
        moves.append((window.to_units(run.landmarks) - seen).ravel())
    features, targets = np.array(rows), np.array(moves, np.float32)
    del rows

    # Runs that have lost the face, and the teacher's own blunders, would dominate least squares.
    misses = np.linalg.norm(targets, axis=1)
    weights = np.minimum(1, 2.5 * np.median(misses) / np.maximum(misses, 1e-9))
    matrix = ridge_regression(zip(features, targets, weights, strict=True), _RIDGE)
    predicted = features @ matrix
    decoder = np.linalg.eigh(predicted.T @ predicted)[1][:, -_RANK:]
    encoder = (matrix @ decoder).T.astype(np.float16).astype(np.float32)
    stage = Stage(face, np.ascontiguousarray(encoder), np.ascontiguousarray(decoder))
    for shape, window, move in zip(shapes, windows, stage.correction(features), strict=True):
        shape += move @ window.matrix[:, :2].T
    return stage


def ridge_regression(
    examples: Iterable[tuple[np.ndarray, np.ndarray, float]], penalty: float
) -> np.ndarray:
    """The (features, targets) matrix for examples of (features, targets, weight)."""
    gram: np.ndarray | float = 0.0
    moments: np.ndarray | float = 0.0
    examples = iter(examples)
    while batch := list(islice(examples, 4096)):  # float32 is exact enough within a batch
        features, targets, weights = (
            np.array(part, np.float32) for part in zip(*batch, strict=True)
        )
        roots = np.sqrt(weights)[:, None]
        features *= roots
        gram = gram + (features.T @ features).astype(np.float64)
        moments = moments + (features.T @ (targets * roots)).astype(np.float64)
    gram = gram + penalty * np.eye(features.shape[1])
    return np.linalg.solve(gram, moments).astype(np.float32)


def _trials(
    photos: Sequence[LabelledPhoto],
    samples: Sequence[Sample],
    mean_shape: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[tuple[np.ndarray, Window, np.ndarray]]:
    """Starts that succeed and starts that fail, each with its picture and its true faces."""
    for sample in samples:
        truth = sample.landmarks[None]
        yield sample.grey, jittered(sample.window, 1, rng), truth
        turn = np.pi / 2 * rng.integers(4)
        yield sample.grey, jittered(sample.window.moved(0, 0, turn=turn), 4, rng), truth
    for photo in photos:
        height, width = photo.grey.shape
        size = min(height, width) * np.exp(rng.uniform(-2, -0.5))
        start = Window(rng.uniform(0, width), rng.uniform(0, height), size, rng.uniform(0, 7))
        yield even_tones(photo.grey), start, photo.landmarks


def _learn_judge(
    landmarker: RegressionLandmarker, trials: Iterable[tuple[np.ndarray, Window, np.ndarray]]
) -> np.ndarray:
    """Logistic regression that tells fits that ended on a face from those that ended far off."""
    from sklearn.linear_model import LogisticRegression

    rows, labels = [], []
    for grey, start, faces in trials:
        fit = landmarker.fit(grey, start)
        gaps = (five_points(fit.landmarks) - five_points(face) for face in faces)
        miss = min((np.linalg.norm(gap, axis=1).mean() for gap in gaps), default=np.inf)
        if not 0.05 < miss / fit.window.size < 0.1:
            rows.append(observe(grey, fit.landmarks, fit.window, JUDGED_FACE)[0])
            labels.append(miss / fit.window.size <= 0.05)
    features = np.array(rows)
    centre = features.mean(axis=0)
    model = LogisticRegression(C=0.5, max_iter=200, tol=1e-3).fit(features - centre, labels)
    judge = model.coef_[0].copy()
    judge[-1] += model.intercept_[0] - judge @ centre  # the last feature is the constant 1
    return judge.astype(np.float32)
