"""The `paper` preset: from a found face to its codewords."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from asc_index.pipeline.preset import Setup
from asc_index.pipeline.records import FoundFace
from asc_index.presets.paper.recipe import DICTIONARIES_FILE, has_recipe

if TYPE_CHECKING:
    from asc_index.presets.paper.dictionaries import PatchDictionaries


class PaperDescriber:
    """The coder and the learner. Threads may share it."""

    learned_file = DICTIONARIES_FILE

    def __init__(self, setup: Setup, attribute_names: tuple[str, ...]) -> None:
        self._setup = setup
        self._settings = setup.settings
        self._paper = setup.settings.paper
        self._names = attribute_names
        self.codeword_count = self._paper.codeword_count

    @property
    def needs_learning(self) -> bool:
        if DICTIONARIES_FILE not in self._setup.models:
            return True
        return not has_recipe(self._setup.arrays(DICTIONARIES_FILE), self._settings)

    def codewords(self, face: FoundFace, probabilities: np.ndarray) -> np.ndarray:
        """The atoms that code a prepared face's patches: uint32, ascending."""
        from asc_index.presets.paper.dictionaries import segment_scores
        from asc_index.presets.paper.patches import aligned_face, face_histograms

        learned, descriptor = self._dictionaries, self._settings.descriptor
        counts = face_histograms(aligned_face(face), descriptor, mirrored=learned.is_mirrored)
        scores = segment_scores(self._paper, self._names, [probabilities])
        return learned.codewords(self._paper, learned.reduction.apply(counts[:, None]), scores)[0]

    def patches_of(self, words: np.ndarray) -> np.ndarray:
        """The patch that each codeword describes."""
        return words // (self._paper.atoms * self._paper.segments)

    @cached_property
    def _dictionaries(self) -> "PatchDictionaries":
        from asc_index.presets.paper.dictionaries import PatchDictionaries

        return PatchDictionaries.from_arrays(self._setup.arrays(DICTIONARIES_FILE), self._settings)

    def learn(self, faces: Iterable[tuple[FoundFace, np.ndarray]]) -> dict[str, bytes]:
        from asc_index.presets.paper.learner import (
            MOST_FACES,
            DictionaryLearner,
            check_learnable,
            learn_dictionaries,
        )
        from asc_index.presets.paper.patches import aligned_face

        check_learnable(self._settings)
        seen = [(aligned_face(face), known) for face, known in islice(faces, MOST_FACES)]
        learner = DictionaryLearner().for_own_faces(len(seen), self._paper.atoms)
        return {DICTIONARIES_FILE: learn_dictionaries(self._settings, seen, self._names, learner)}
