"""Train flaws.npz from photos of people, and a table of those with shut eyes or blur."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import f1_score

from asc_index.attributes.flaws import detail, eye_strip, eyes_logit, grey_crop
from asc_index.attributes.logistic import fit_logistic
from asc_index.attributes.names import FLAW_ATTRIBUTES
from asc_index.attributes.nonhuman import features_id
from asc_index.errors import InputError
from asc_index.modelstore.archive import pack_arrays
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.models import ModelsDir, locate_model
from asc_index.pipeline.preset import FLAWS_FILE, find_preset
from asc_index.pipeline.records import FaceRecord
from asc_index.pipeline.registry import ALWAYS_AT_HAND, preset_names
from asc_index.progress import Progress
from asc_index.tables import read_attribute_table
from asc_index.training import flawed_crops
from asc_index.training.convnet import fit_convnet
from asc_index.training.sampling import (
    labelled_face,
    list_photos,
    on_every_core,
    photo_folds,
    write_model,
)

_FOLDS = 4
_FEWEST = 10  # faces on each side of an attribute
# In a batch: eyes labelled shut, labelled open, any open ones, and shut by each way of drawing.
_SHUT, _OPEN, _USUAL, _LOWERED, _PAINTED = 12, 11, 32, 7, 2
_MOST_DRAWN = 3000
# Eyes are called shut from a chance of a third, since F1 is highest at half of its own value.
_SHUT_ODDS = 0.5
_FREE_STEP, _APPEARANCE_STEP = 10, 0.1  # prior deviations of weights


@dataclass(frozen=True)
class FlawScore:
    """The F1 of held-out faces, on the attribute's rare side."""

    name: str
    faces: int
    f1: float


def train_flaws(
    table: Path,
    folders: Sequence[Path],
    out: Path,
    settings: Settings,
    *,
    steps: int,
    models: ModelsDir = None,
    progress: Progress | None = None,
) -> tuple[Path, list[FlawScore]]:
    """Write the classifiers of `eyes_open` and `blurry` into `out`. They serve every preset.

    Eyes without a label are taken to be open, as nearly all are. A label of 0.5 leaves a face out.
    """
    paths = [path for folder in folders for path in list_photos(folder)]
    rows = read_attribute_table(table)
    if not (rows.values < 0).any():
        rows = replace(rows, labels=rows.values)
    labels = rows.labels_for(paths, FLAW_ATTRIBUTES)
    pipeline = Pipeline(settings, gather_models(settings, models, missing_ok=True), models)
    pipeline.check_ready()
    described = on_every_core(lambda path: _described(pipeline, path), paths, progress)
    places = [place for place, face in enumerate(described) if face]
    faces, labels = list(filter(None, described)), labels[places]
    for name, column in zip(FLAW_ATTRIBUTES, labels.T, strict=True):
        if min((column == 0).sum(), (column == 1).sum()) < _FEWEST:
            raise InputError(
                f"{table}: training needs {_FEWEST} faces with {name}, and as many without"
            )
    is_held_out = photo_folds([paths[place] for place in places], _FOLDS) == 0
    crops, appearance = [face.crop for face in faces], np.array([x.appearance for x in faces])
    greys, rng = np.array([grey_crop(crop) for crop in crops]), np.random.default_rng(0)
    drawn = _drawn_shut(crops, greys, labels[:, 0], models, rng)
    network, eyes = _learn_eyes(greys, drawn, labels[:, 0], is_held_out, steps, rng, progress)
    arrays, blur = _learn_blur(greys, appearance, labels[:, 1], is_held_out)
    arrays |= {f"eyes_{n}": each for n, each in enumerate(network)}
    arrays["features"] = [features_id(pipeline.models.get(str(pipeline.preset.attributes), b""))]
    arrays["replaces"] = _attribute_models(models)
    return write_model(out, FLAWS_FILE, pack_arrays(arrays)), [eyes, blur]


def _described(pipeline: Pipeline, photo: Path) -> FaceRecord | None:
    face = labelled_face(pipeline, photo)
    return pipeline.describe_face(face) if face else None


def _attribute_models(models: ModelsDir) -> list[str]:
    names = filter(None, (find_preset(preset).attributes for preset in preset_names()))
    paths = filter(None, (locate_model(name, models) for name in names))
    return sorted({features_id(path.read_bytes()) for path in paths})


def _drawn_shut(
    crops: Sequence[bytes],
    greys: np.ndarray,
    labels: np.ndarray,
    models: ModelsDir,
    rng: np.random.Generator,
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """By their places, some faces with their lids lowered, and painted."""
    settings = Settings(ALWAYS_AT_HAND)
    finder = Pipeline(settings, gather_models(settings, models, missing_ok=True), models).finder
    drawn = {}
    for place in rng.permutation(np.flatnonzero(np.nan_to_num(labels, nan=1) == 1))[:_MOST_DRAWN]:
        face = greys[place], flawed_crops.eye_outlines(finder, crops[place]), rng
        drawn[place] = flawed_crops.lids_lowered(*face), flawed_crops.lids_painted(*face)
    return drawn


def _learn_eyes(
    greys: np.ndarray,
    drawn: dict[int, tuple[np.ndarray, np.ndarray]],
    labels: np.ndarray,
    is_held_out: np.ndarray,
    steps: int,
    rng: np.random.Generator,
    progress: Progress | None,
) -> tuple[list[np.ndarray], FlawScore]:
    """Batches are rich in shut eyes. A first network's held-out logits show how to undo that."""
    is_open = np.nan_to_num(labels, nan=1) == 1

    def fit(used: np.ndarray) -> list[np.ndarray]:
        lowered, painted = zip(*(pair for place, pair in drawn.items() if used[place]), strict=True)
        pools = (
            (greys[used & (labels == 0)], _SHUT, 0),
            (greys[used & (labels == 1)], _OPEN, 1),
            (greys[used & is_open], _USUAL, 1),
            (np.array(lowered), _LOWERED, 0),
            (np.array(painted), _PAINTED, 0),
        )
        draws = [(pool, target) for pool, count, target in pools if len(pool) for _ in range(count)]

        def batch() -> tuple[np.ndarray, np.ndarray]:
            faces = (flawed_crops.posed(pool[rng.integers(len(pool))], rng) for pool, _ in draws)
            return np.array(list(map(eye_strip, faces))), np.array([each for _, each in draws])

        return fit_convnet(batch, steps, rng, progress)

    first, judged = fit(~is_held_out), is_held_out & (is_open | (labels == 0))
    terms = np.array([(eyes_logit(first, grey), 1) for grey in greys[judged]])
    slope, bias = fit_logistic(terms, is_open[judged])
    bias += np.log(_SHUT_ODDS)
    *layers, weights, biases = fit(np.ones(len(labels), bool))
    network = [*layers, (slope * weights).astype("f4"), (slope * biases + bias).astype("f4")]
    return network, _score("eyes_open", ~is_open[judged], terms @ (slope, bias) < 0)


def _learn_blur(
    greys: np.ndarray, appearance: np.ndarray, labels: np.ndarray, is_held_out: np.ndarray
) -> tuple[dict[str, ArrayLike], FlawScore]:
    """Each labelled face is also seen in other light, and each sharp one blurred.

    Those copies have no appearance features, which are therefore weighed in a second step.
    """
    places, rng = np.flatnonzero(np.isin(labels, (0, 1))), np.random.default_rng(0)
    examples = [(n, greys[n], labels[n]) for n in places]
    examples += [(n, flawed_crops.relit(greys[n], rng), labels[n]) for n in places]
    examples += [(n, flawed_crops.blurred(greys[n], rng), 1) for n in places if not labels[n]]
    sources, faces, targets = map(np.array, zip(*examples, strict=True))
    terms = np.array([(*detail(face), 1) for face in faces])
    plain, looks = terms[: len(places)], appearance[places].astype(np.float32)

    def fit(used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        alone = fit_logistic(terms[used[sources]], targets[used[sources]], ridge=0.01)
        second = np.column_stack([plain @ alone, plain[:, -1], looks])
        priors = np.r_[_FREE_STEP, _FREE_STEP, np.full(looks.shape[1], _APPEARANCE_STEP)]
        rows = used[places]
        steps = priors * fit_logistic(priors * second[rows], labels[places][rows], ridge=1)
        both = np.r_[steps[0] * alone, steps[2:]]
        both[len(alone) - 1] += steps[1]
        return alone.astype(np.float32), both.astype(np.float32)

    said, judged = np.hstack([plain, looks]) @ fit(~is_held_out)[1] > 0, is_held_out[places]
    score = _score("blurry", labels[places][judged] == 1, said[judged])
    alone, both = fit(np.ones(len(labels), bool))
    return {"blur": alone, "blur_with_appearance": both}, score


def _score(name: str, is_flawed: np.ndarray, said: np.ndarray) -> FlawScore:
    f1 = f1_score(is_flawed, said, zero_division=0) if said.size else 0
    return FlawScore(name, int(is_flawed.sum()), float(f1))
