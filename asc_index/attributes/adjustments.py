"""What an index adds to an attribute's classifier: SigLIP's opinion, and the user's corrections."""

from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from asc_index.attributes.logistic import fit_wide_logistic, sigmoid
from asc_index.modelstore.archive import pack_arrays, unpack_arrays

# Prior deviations of a correction's weights: for appearance features, for unit vectors, and for
# the likeness to one marked face.
_APPEARANCE_STEP, _WORDS_STEP, _LIKENESS_STEP = 0.07, 5.0, 10.0
_UNLIKE = 0.3  # a cosine of appearance features that one stranger in a hundred reaches
_SUSPECT = 0.1  # a face this much more like a marked one may share its mistake
_MOST_REMEMBERED = 200  # marked faces: those that the classifier got most wrong
_BACKGROUND_WEIGHT = 600  # all unmarked faces together count as this many marks


def _nothing() -> np.ndarray:
    return np.empty(0, np.float32)


class FaceFeatures(NamedTuple):
    """What an index holds of n faces."""

    appearance: np.ndarray  # (n, features)
    described: np.ndarray  # (n,): whether a face has a SigLIP vector
    vectors: np.ndarray  # (described faces, width)


@dataclass(frozen=True, eq=False)
class Adjustment:
    """Terms to add to a classifier's logits. Empty weights add nothing."""

    words: np.ndarray = field(default_factory=_nothing)
    words_bias: float = 0.0
    share: float = 1.0  # of the classifier's own logit, in a face that has a SigLIP vector
    appearance: np.ndarray = field(default_factory=_nothing)  # weights for `_widened`
    remembered: np.ndarray = field(default_factory=_nothing)  # marked faces' appearance

    def apply(self, logits: np.ndarray, faces: FaceFeatures) -> np.ndarray:
        """An unknown (NaN) logit stays unknown, unless it has no share."""
        logits = logits.astype(np.float32)
        if self.words.size and faces.described.any():
            own = self.share * logits[faces.described] if self.share else 0
            logits[faces.described] = own + faces.vectors @ self.words + self.words_bias
        if self.appearance.size:
            logits += _widened(faces.appearance, self.remembered) @ self.appearance
        return logits

    def corrected(self, logits: np.ndarray, faces: FaceFeatures, marks: np.ndarray) -> Self:
        """Fit it to `marks`, which are 1, 0, or NaN for a fair sample of the other faces.

        Users mark only mistakes, mostly of one kind. So the sample is held to what is said of it
        now, and a correction moves the faces that are like the marked ones, not the threshold.
        """
        before = self.apply(logits, faces)
        known, is_marked = np.isfinite(before), np.isfinite(marks)
        if not (known & is_marked).any():
            return self
        reads_words = bool(self.words.size) and faces.described.sum() > 1
        targets = np.where(is_marked, marks, sigmoid(np.nan_to_num(before)))
        wrong = np.flatnonzero(known & is_marked)
        wrong = wrong[np.argsort(-np.abs(targets - sigmoid(before))[wrong])[:_MOST_REMEMBERED]]
        remembered = faces.appearance[wrong]
        widened = _widened(faces.appearance, remembered)
        width = widened.shape[1]
        features = np.zeros((len(marks), width + reads_words * len(self.words)), np.float32)
        features[:, :width] = widened
        if reads_words:
            centre = faces.vectors.mean(axis=0)
            features[faces.described, width:] = _WORDS_STEP * (faces.vectors - centre)
        is_alike = (widened[:, -len(remembered) :] > _LIKENESS_STEP * _SUSPECT).any(axis=1)
        counts = np.where(is_marked, 1, ~is_alike * min(_BACKGROUND_WEIGHT / known.sum(), 1))
        steps = fit_wide_logistic(features[known], targets[known], before[known], counts[known])
        adjusted = replace(self, appearance=steps[:width], remembered=remembered)
        if not reads_words:
            return adjusted
        turn = _WORDS_STEP * steps[width:]
        return replace(
            adjusted, words=self.words + turn, words_bias=float(self.words_bias - centre @ turn)
        )

    def to_bytes(self) -> bytes:
        return pack_arrays(asdict(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = unpack_arrays(data, "an attribute's adjustment")
        bias, share = float(arrays["words_bias"]), float(arrays["share"])
        return cls(arrays["words"], bias, share, arrays["appearance"], arrays["remembered"])


def _widened(appearance: np.ndarray, remembered: np.ndarray) -> np.ndarray:
    """The features, then each face's likeness to the remembered ones.

    A mistake mostly recurs with the same person or in the same shoot, where a linear term that is
    small enough to harm nobody else would not reach.
    """
    ours, theirs = (
        each / np.linalg.norm(each, axis=1, keepdims=True).clip(min=1e-6)
        for each in (appearance, remembered)
    )
    likeness = (ours @ theirs.T - _UNLIKE).clip(min=0)
    return np.hstack([_APPEARANCE_STEP * appearance, _LIKENESS_STEP * likeness])
