"""Learning the `paper` preset's dictionaries, for `train` and for a first build alike."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from scipy.linalg import eigh

from asc_index.coding import learn_dictionary, learn_dictionary_with_spams
from asc_index.descriptors import PATCH_COUNT, find_descriptor
from asc_index.errors import InputError, MissingExtraError, NoFaceError
from asc_index.faces.align import warp
from asc_index.machine import in_threads
from asc_index.pipeline.paper_settings import PaperSettings
from asc_index.pipeline.settings import Settings
from asc_index.presets.paper.dictionaries import (
    PatchDictionaries,
    Reduction,
    segment_penalties,
    segment_scores,
)
from asc_index.presets.paper.patches import SIDE, histograms_by_patch, is_on_right
from asc_index.progress import Progress, counted

LEARNERS = {"own": learn_dictionary, "spams": learn_dictionary_with_spams}
MOST_FACES = 20_000
_MOST_GIGABYTES = 4  # the paper's largest K, unreduced, in three segments
_FEWEST_FACES = 1000  # to tell a patch's principal axes
# A face that equals an atom gets that codeword alone, and shares nothing with its person's others.
_BLEND = 4
_SKIPPED_AXES = 2  # a patch varies most by what says little of the person
_VARIANCE_FLOOR = 1e-3  # of the largest, so that whitening does not magnify rounding


@dataclass(frozen=True)
class DictionaryLearner:
    """How atoms are learned. More rounds fit the faces better, but retrieve no better."""

    name: str = "own"
    rounds: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        if self.name not in LEARNERS:
            raise InputError(f"unknown learner {self.name!r}: choose from {', '.join(LEARNERS)}")
        if min(self.rounds, self.seed) < 0:
            raise InputError("the number of rounds and the seed must be 0 or more")
        if self.name == "spams" and importlib.util.find_spec("spams") is None:
            raise MissingExtraError("Learning with SPAMS", "spams")  # before any photo is read

    def for_own_faces(self, faces: int, atoms: int) -> "DictionaryLearner":
        """For the faces that will be searched: stop before atoms settle on single ones of them."""
        return replace(self, rounds=min(self.rounds, faces // (2 * atoms)))

    def atoms(self, vectors: np.ndarray, scores: np.ndarray, paper: PaperSettings) -> np.ndarray:
        """(segments, atoms, dimensions), from one patch's vectors and (faces, segments) scores."""
        learn = partial(LEARNERS[self.name], rounds=self.rounds, blend=_BLEND)
        segments = (segment_penalties(paper, own) for own in scores.T)
        return np.stack(
            [
                learn(vectors, parts, paper.lam, weights, seed=self.seed * 1000 + number)
                for number, (parts, weights) in enumerate(segments)
            ]
        )


def check_learnable(settings: Settings) -> None:
    """Refuse settings that cannot work, before any photo is read."""
    paper, bins = settings.paper, find_descriptor(settings.descriptor).bins
    gigabytes = 4 * paper.codeword_count * min(paper.dimensions or bins, bins) / 1e9
    if gigabytes > _MOST_GIGABYTES:
        raise InputError(
            f"these dictionaries would take {gigabytes:.1f} GB, and the limit is "
            f"{_MOST_GIGABYTES} GB: set fewer atoms, dimensions or partition attributes"
        )


def learn_dictionaries(
    settings: Settings,
    seen: Sequence[tuple[np.ndarray, np.ndarray]],
    attribute_names: Sequence[str],
    learner: DictionaryLearner,
    progress: Progress | None = None,
) -> bytes:
    """The model file, from aligned faces with their attribute probabilities."""
    paper = settings.paper
    if not seen:
        raise NoFaceError(
            "no face was found from which to learn the dictionaries for these settings"
        )
    aligned, sources = enough_faces([face for face, _ in seen], learner.seed)
    scores = segment_scores(paper, attribute_names, [known for _, known in seen])[sources]

    def learn_patch(patch: tuple[int, np.ndarray]) -> tuple[Reduction, np.ndarray]:
        reduction, vectors = learn_reduction(*patch, paper.dimensions, len(seen))
        return reduction, learner.atoms(vectors, scores, paper)

    patches = enumerate(histograms_by_patch(aligned, settings.descriptor, range(PATCH_COUNT)))
    learned = counted(in_threads(learn_patch, patches), progress, PATCH_COUNT)
    reductions, atoms = zip(*learned, strict=True)
    return PatchDictionaries(Reduction.stack(reductions), np.stack(atoms)).to_bytes(settings)


def learn_reduction(
    patch: int, counts: np.ndarray, dimensions: int, originals: int
) -> tuple[Reduction, np.ndarray]:
    """Whitened PCA of the square roots of a patch's (faces, bins) counts, and their vectors.

    With mirror images added, a patch on the right says what its twin on the left does. So the
    two take the principal axes in turns, if there are enough bins, and `originals` among the
    copies that `enough_faces` made. In a few faces, all but the first axes are noise.
    """
    roots = np.sqrt(counts)
    mean, bins, basis = roots.mean(axis=0), roots.shape[1], np.empty(0, np.float32)
    if dimensions:
        roots -= mean
        kept = np.arange(min(dimensions, bins))
        if 2 * dimensions + _SKIPPED_AXES <= bins // 2 and originals >= _FEWEST_FACES:
            kept = 2 * kept + _SKIPPED_AXES + is_on_right(patch)
        largest = bins - 1 - kept[-1], bins - 1
        variances, axes = eigh(roots.T @ roots / len(roots), subset_by_index=largest)
        spreads = np.sqrt(variances.clip(min=max(_VARIANCE_FLOOR * variances[-1], 1e-6)))
        basis = np.ascontiguousarray((axes / spreads)[:, -1 - kept])
    reduction = Reduction(mean, basis)
    return reduction, reduction.apply(counts)


def enough_faces(faces: Sequence[np.ndarray], seed: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Add moved copies to a small collection: far enough that no axis stands for one photo.

    Returns all the faces, and which of the given ones each came from.
    """
    rng = np.random.default_rng(seed)
    sources = np.arange(max(len(faces), _FEWEST_FACES)) % len(faces)
    varied = list(faces)
    for source in sources[len(faces) :]:
        angle, scale = rng.uniform(-18, 18), rng.uniform(0.82, 1.18)
        matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), angle, scale)
        matrix[:, 2] = matrix[:, 2] + rng.uniform(-9, 9, 2)
        varied.append(warp(faces[source], matrix, SIDE))
    return varied, sources
