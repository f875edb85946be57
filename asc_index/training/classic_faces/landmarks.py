"""Train the landmark regressor."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from asc_index.faces.align import transform_points
from asc_index.faces.gradients import even_tones
from asc_index.faces.regression import JUDGED_FACE, RegressionLandmarker, Stage, observe
from asc_index.faces.shape import five_points, window_of
from asc_index.faces.window import Window
from asc_index.presets.lop import LANDMARKS_FILE
from asc_index.progress import Progress, counted
from asc_index.training.classic_faces.dlib_labels import LabelledPhoto, label_photos, mean_shape_of
from asc_index.training.classic_faces.varied_faces import VariedFace, jittered, varied_samples
from asc_index.training.sampling import write_model

STAGE_FACES = (20, 26, 34, 46, 64, 88)
_RANK = 56
_RIDGE = 2.0
_ROUNDS = 4
_STARTS = 2
_BATCH = 4096  # examples, within which float32 sums are exact enough


def train_landmarks(
    folder: Path, teacher: Path, out: Path, progress: Progress | None = None
) -> Path:
    """Write landmarks.npz into `out`, given a folder of photos and dlib's 68-point predictor.

    Each stage is learned on what the stages before it leave wrong, and then the judge of fits.
    """
    photos, rng = label_photos(folder, teacher, progress), np.random.default_rng(0)
    mean_shape = mean_shape_of(photos)
    samples = list(varied_samples(photos, mean_shape, _ROUNDS, rng))
    runs = samples * _STARTS
    starts = (jittered(run.window, rng.choice((0.7, 1.4, 2.0)), rng) for run in runs)
    shapes = np.array([transform_points(start.matrix, mean_shape) for start in starts])
    faces = counted(STAGE_FACES, progress, len(STAGE_FACES))
    stages = tuple(_learn_stage(runs, shapes, mean_shape, face) for face in faces)
    unjudged = RegressionLandmarker(mean_shape, stages, np.zeros(stages[0].encoder.shape[1]))
    judge = _learn_judge(unjudged, _trials(photos, samples[::_ROUNDS], mean_shape, rng))
    return write_model(out, LANDMARKS_FILE, replace(unjudged, judge=judge).to_bytes())


def _learn_stage(
    runs: Sequence[VariedFace], shapes: np.ndarray, mean_shape: np.ndarray, face: int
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
    matrix = ridge_regression(features, targets, weights, _RIDGE)
    predicted = features @ matrix
    decoder = np.linalg.eigh(predicted.T @ predicted)[1][:, -_RANK:]
    encoder = (matrix @ decoder).T.astype(np.float16).astype(np.float32)
    stage = Stage(face, np.ascontiguousarray(encoder), np.ascontiguousarray(decoder))
    for shape, window, move in zip(shapes, windows, stage.correction(features), strict=True):
        shape += move @ window.matrix[:, :2].T
    return stage


def ridge_regression(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float
) -> np.ndarray:
    """The (features, targets) matrix for weighted examples, one a row."""
    width = features.shape[1]
    gram, moments = np.zeros((width, width)), np.zeros((width, targets.shape[1]))
    for start in range(0, len(features), _BATCH):
        some = slice(start, start + _BATCH)
        roots = np.sqrt(weights[some, None])
        batch = features[some] * roots
        gram += batch.T @ batch
        moments += batch.T @ (targets[some] * roots)
    gram += penalty * np.eye(width)
    return np.linalg.solve(gram, moments).astype(np.float32)


def _trials(
    photos: Sequence[LabelledPhoto],
    samples: Sequence[VariedFace],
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
    # Half weights double the penalty, without the parameter C that scikit-learn is retiring.
    model = LogisticRegression(max_iter=200, tol=1e-3).fit(features - centre, labels, 0.5)
    judge = model.coef_[0].copy()
    judge[-1] += model.intercept_[0] - judge @ centre  # the last feature is the constant 1
    return judge.astype(np.float32)
