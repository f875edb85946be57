"""The `paper` preset: from a found face to its codewords, and from those to a query."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from asc_index.engine import CodewordQuery
from asc_index.pipeline.preset import Setup
from asc_index.presets.paper.recipe import DICTIONARIES_FILE, has_recipe
from asc_index.presets.paper.weights import weigh_query

if TYPE_CHECKING:
    from asc_index.pipeline.records import FoundFace
    from asc_index.presets.paper.dictionaries import PatchDictionaries


class PaperDescriber:
    """The coder, the weigher and the learner. Threads may share it."""

    learned_file = DICTIONARIES_FILE

    def __init__(self, setup: Setup, attribute_names: Sequence[str]) -> None:
        setup.settings.paper.check_attributes(attribute_names)
        self._setup = setup
        self._settings = setup.settings
        self._paper = setup.settings.paper
        self._names = tuple(attribute_names)

    @property
    def codeword_count(self) -> int:
        return self._paper.codeword_count

    @property
    def needs_learning(self) -> bool:
        if DICTIONARIES_FILE not in self._setup.models:
            return True
        return not has_recipe(self._setup.arrays(DICTIONARIES_FILE), self._settings)

    def codewords(self, face: "FoundFace", probabilities: np.ndarray) -> np.ndarray:
        """The atoms that code a prepared face's patches: uint32, ascending."""
        from asc_index.presets.paper.dictionaries import segment_scores
        from asc_index.presets.paper.patches import aligned_face, face_histograms

        learned, descriptor = self._dictionaries, self._settings.descriptor
        counts = face_histograms(aligned_face(face), descriptor, mirrored=learned.is_mirrored)
        scores = segment_scores(self._paper, self._names, [probabilities])
        return learned.codewords(self._paper, learned.reduction.apply(counts[:, None]), scores)[0]

    def query(
        self,
        codewords: Sequence[np.ndarray],
        probabilities: np.ndarray | None,
        prefer: Mapping[str, float],
    ) -> CodewordQuery:
        """Score a face by its weighted share of the examples' codewords, from 0 to 1."""
        weights = weigh_query(self._paper, self._names, probabilities, prefer)
        words, repeats = np.unique(np.concatenate(codewords), return_counts=True)
        worth = repeats * weights.segments[words // self._paper.atoms % self._paper.segments]
        shares = (worth / worth.sum()).astype(np.float32)
        return CodewordQuery(words, shares, weights.signature, self._paper.threshold)

    def attribute_weights(
        self, probabilities: np.ndarray | None, prefer: Mapping[str, float]
    ) -> dict[str, float]:
        """The engine's `weights`: agreement with the example's attributes, and the preferences."""
        return weigh_query(self._paper, self._names, probabilities, prefer).attributes

    def patches_of(self, words: np.ndarray) -> np.ndarray:
        """The patch that each codeword describes."""
        return words // (self._paper.atoms * self._paper.segments)

    @cached_property
    def _dictionaries(self) -> "PatchDictionaries":
        from asc_index.presets.paper.dictionaries import PatchDictionaries

        return PatchDictionaries.from_arrays(self._setup.arrays(DICTIONARIES_FILE), self._settings)

    def learn(self, faces: Iterable[tuple["FoundFace", np.ndarray]]) -> dict[str, bytes]:
        from asc_index.presets.paper.learner import (
            MOST_FACES,
            Learner,
            check_learnable,
            learn_dictionaries,
        )
        from asc_index.presets.paper.patches import aligned_face

        check_learnable(self._settings, self._names)
        seen = [(aligned_face(face), known) for face, known in islice(faces, MOST_FACES)]
        learner = Learner().for_own_faces(len(seen), self._paper.atoms)
        return {DICTIONARIES_FILE: learn_dictionaries(self._settings, seen, self._names, learner)}
