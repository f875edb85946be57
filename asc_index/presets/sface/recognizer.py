"""The user's own network in SFace's place.

SFace still reads each face: for its attributes, its quality and how common it is, and to tell which
faces of the collection are strangers, from which the other network's cosines are calibrated.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from asc_index.engine.spec import MAX_DIM, MIN_DIM
from asc_index.modelstore.archive import pack_arrays
from asc_index.modelstore.arrays import numbers
from asc_index.pipeline.preset import Embeddings, Setup
from asc_index.pipeline.records import FoundFace
from asc_index.presets.sface.embedder import CARRIED, SFaceEmbedder, carrying
from asc_index.presets.sface.recognizer_file import Recognizer, pinned_file
from asc_index.ranking.calibration import Calibration
from asc_index.ranking.gallery import unit

LEVELS_FILE = "recognizer.npz"
_MOST_FACES = 200
_USUAL_STRANGERS = (0.03, 0.08)  # the mean and deviation of their cosines, in networks of this kind
_SFACE_DEVIATION = 0.09
_PRIOR_PAIRS = 0.05  # what the usual mean counts for; the usual deviation counts for _PRIOR_FACES
_PRIOR_FACES = 10


class RecognizerEmbedder:
    """A vector is the network's, and then the penalty that SFace gives the face."""

    grid = None
    learned_file = LEVELS_FILE

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._sface = SFaceEmbedder(setup)
        self.dim = min(max(setup.recipe["recognizer"]["length"] + 1, MIN_DIM), MAX_DIM)

    def aligned(self, face: FoundFace) -> np.ndarray:
        return self._sface.aligned(face)

    def embed(self, faces: Sequence[FoundFace]) -> Embeddings:
        theirs, ours = self._both(faces)
        penalties = self._sface.calibration.penalties(ours.vectors)
        return ours._replace(vectors=carrying(theirs, penalties))

    @property
    def needs_learning(self) -> bool:
        return LEVELS_FILE not in self._setup.models

    def learn(self, faces: Iterable[tuple[FoundFace, np.ndarray]]) -> dict[str, bytes]:
        """The mean and deviation of the network's cosines between those whom SFace tells apart."""
        seen = [self._both([face]) for face, _ in islice(faces, _MOST_FACES)]
        mean, deviation = _USUAL_STRANGERS
        if len(seen) > 1:
            theirs = np.concatenate([each for each, _ in seen])
            ours = np.concatenate([each.vectors for _, each in seen])
            known = ours @ ours.T
            apart = np.triu(known < self._sface.calibration.cosine_at(0.01, 100), 1)
            if count := int(apart.sum()):
                cosines, trust = (theirs @ theirs.T)[apart], count / (count + _PRIOR_FACES**2)
                # Look-alikes were left out, so both networks are measured on the same pairs.
                ratio = cosines.std() / max(known[apart].std(), 0.01)
                own_mean = cosines.mean() - ratio * known[apart].mean()
                mean += (own_mean - mean) * count / (count + _PRIOR_PAIRS)
                deviation = trust * ratio * _SFACE_DEVIATION + (1 - trust) * deviation * (1 - mean)
        return {LEVELS_FILE: pack_arrays({"strangers": [mean, deviation]})}

    @cached_property
    def calibration(self) -> Calibration:
        """SFace's, moved and stretched until the strangers of both networks coincide."""
        mean, deviation = _USUAL_STRANGERS
        if not self.needs_learning:
            mean, deviation = numbers(self._setup.arrays(LEVELS_FILE), "strangers", 2).tolist()
        # However widely strangers spread, a face must still match itself.
        slope = max(_SFACE_DEVIATION / max(deviation, 1e-6), 0.8 / max(1 - mean, 1e-6))
        # The last number holds the whole penalty, so it is read as a lack of quality.
        axis = np.zeros(self.dim + 1, np.float32)
        axis[-2:] = -1 / CARRIED, 1
        moved = self._sface.calibration.rescaled(slope, -slope * mean)
        cohort = np.empty((0, self.dim), np.float32)
        return replace(moved, cohort=cohort, quality_axis=axis, quality_gain=1.0)

    def _both(self, faces: Sequence[FoundFace]) -> tuple[np.ndarray, Embeddings]:
        chips = np.stack([self.aligned(face) for face in faces])
        both = self._network.run(np.concatenate([chips, chips[:, :, ::-1]]))
        vectors = np.zeros((len(faces), self.dim - 1), np.float32)
        kept = (both[: len(faces)] + both[len(faces) :])[:, : self.dim - 1]
        vectors[:, : kept.shape[1]] = kept
        return unit(vectors), self._sface.embed(faces)

    @cached_property
    def _network(self) -> Recognizer:
        (file,) = pinned_file(self._setup)
        return Recognizer(file.verified_path(self._setup.folder), self._setup.device)
