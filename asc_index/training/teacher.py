"""SigLIP labels the training photos that the table leaves open."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asc_index.attributes.logistic import fit_wide_logistic, sigmoid
from asc_index.errors import InputError
from asc_index.geometry import Box
from asc_index.imaging import open_pages, read_picture
from asc_index.progress import Progress
from asc_index.training.sampling import on_every_core
from asc_index.training.teacher_phrases import PHRASES
from asc_index.words.heads import cut_head, fit_head
from asc_index.words.model import WordModel

FEWEST_CHECKED = 5  # faces on each side of an attribute
_AGAINST = 0.75  # the weight of the phrases against an attribute
# Prior deviations: of the phrases' standardised score, of the bias, and along any other direction.
_PHRASE_STEP, _BIAS_STEP, _VECTOR_STEP = 3, 10, 7
_TEMPERATURE = 1.5  # softer labels also tell the student which faces come near
# Of the teacher's and the student's logits in a face that has both. They err on different faces.
_TEACHER_SHARE, _STUDENT_SHARE = 0.6, 0.5


class Teacher(NamedTuple):
    """A linear classifier of SigLIP's vectors for each attribute."""

    names: Sequence[str]
    weights: np.ndarray  # (attributes, width)
    biases: np.ndarray

    def labels(self, vectors: np.ndarray, given: np.ndarray) -> np.ndarray:
        """`given`, with a probability in each empty cell."""
        own = sigmoid((vectors @ self.weights.T + self.biases) / _TEMPERATURE)
        return np.where(np.isnan(given), own, given).astype(np.float32)

    def arrays(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        """What `AttributeModel.with_words` reads."""
        kept = list(map(self.names.index, names))
        terms = [(_TEACHER_SHARE * bias, _STUDENT_SHARE) for bias in self.biases[kept]]
        return {
            "words_weights": (_TEACHER_SHARE * self.weights[kept]).astype(np.float16),
            "words_terms": np.array(terms, np.float32),
        }


def describe_heads(
    model: WordModel, photos: Sequence[Path], boxes: Mapping[int, Box], progress: Progress | None
) -> np.ndarray:
    """A photo whose place has no box is read whole, since its labels still teach the teacher."""

    def describe(place: int) -> np.ndarray:
        if place in boxes:
            return model.describe([cut_head(next(open_pages(photos[place])), boxes[place])])
        return model.describe([fit_head(read_picture(photos[place]))])

    return np.concatenate(on_every_core(describe, range(len(photos)), progress))


def fit_teacher(
    model: WordModel, vectors: np.ndarray, names: Sequence[str], given: np.ndarray
) -> Teacher:
    """Start from each attribute's phrases; faces given as 1 or 0 set its threshold, and mend it.

    Phrases alone rank hats well and mustaches badly, and never say where to cut.
    """
    centre = vectors.mean(axis=0)
    weights, biases = [], []
    for name, labels in zip(names, given.T, strict=True):
        if min((labels == 0).sum(), (labels == 1).sum()) < FEWEST_CHECKED:
            raise InputError(
                f"the teacher needs {FEWEST_CHECKED} faces that have {name} and "
                f"{FEWEST_CHECKED} that don't: fill in more of that column"
            )
        direction = _direction(model, name)
        direction *= _PHRASE_STEP / max((vectors @ direction).std(), 1e-6)
        is_checked = np.isin(labels, (0, 1))
        checked = vectors[is_checked] - centre
        terms = checked @ direction, np.full(len(checked), _BIAS_STEP), _VECTOR_STEP * checked
        steps = fit_wide_logistic(np.column_stack(terms), labels[is_checked])
        weights.append(steps[0] * direction + _VECTOR_STEP * steps[2:])
        biases.append(_BIAS_STEP * steps[1] - centre @ weights[-1])
    return Teacher(names, np.array(weights), np.array(biases))


def _direction(model: WordModel, name: str) -> np.ndarray:
    sides = PHRASES.get(name, ([f"a person, {name.replace('_', ' ')}"], ["a person"]))
    for_it, against = (model.texts([f"a photo of {text}" for text in side]) for side in sides)
    return for_it.mean(axis=0) - _AGAINST * against.mean(axis=0)
