"""Many settings of the `paper` preset, tried on faces that are found and reduced once.

The preset's own learner, coder and ranker do the work, and the engine does the search.
"""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from asc_index.descriptors import PATCH_COUNT, chi_square
from asc_index.engine import Engine, EngineSpec, is_index
from asc_index.evaluation.papers.mascdl_faces import Experiment, TrialFace
from asc_index.evaluation.rankings import Rankings
from asc_index.machine import in_threads
from asc_index.pipeline.paper_settings import PaperSettings
from asc_index.presets.paper import ranker_for
from asc_index.presets.paper.dictionaries import PatchDictionaries, Reduction, segment_scores
from asc_index.presets.paper.learner import DictionaryLearner, enough_faces, learn_reduction
from asc_index.presets.paper.patches import histograms_by_patch
from asc_index.ranking.ranker import Example

_FACES_AT_ONCE = 64


class Trials:
    """One descriptor on some of the patches. Each way of coding gets an index in `folder`."""

    def __init__(self, experiment: Experiment, descriptor: str, patches: int, folder: str) -> None:
        self.experiment = experiment
        self.descriptor = descriptor
        # Steps of 38 reach every patch, and move on by a component, a row and a column or so.
        self.patches = sorted((17 + 38 * step) % PATCH_COUNT for step in range(patches))
        self._usual = experiment.pipeline.settings.paper
        self._folder = Path(tempfile.mkdtemp(dir=folder))
        self._learned: dict[str, PatchDictionaries] = {}

    def run(
        self, paper: PaperSettings, divided: bool = True, binning: str = "", darkened: bool = False
    ) -> Rankings:
        asked = self.experiment.query_faces
        return self.experiment.judge(self.scores(paper, asked, {}, divided, binning, darkened))

    def scores(
        self,
        paper: PaperSettings,
        asked: Iterable[int],
        prefer: Mapping[str, float],
        divided: bool = True,
        binning: str = "",
        darkened: bool = False,
    ) -> Iterator[np.ndarray]:
        """All faces' scores for each of `asked`. Unless `divided`, coding sees no attribute."""
        faces, names, asked = self.experiment.faces, self.experiment.names, list(asked)
        path = self._folder / f"{_learning(paper, divided)}-{paper.lam}-{binning}"
        if not is_index(path):
            vectors = self._reduced(f.binned[binning] for f in faces) if binning else self._gallery
            words = self._codewords(paper, divided, faces, vectors)
            known = np.array([face.probabilities for face in faces])
            count = len(self.patches) * paper.segments * paper.atoms
            with Engine.create(path, EngineSpec(codeword_count=count, attributes=names)) as engine:
                engine.write(lambda writer: writer.add(range(len(faces)), None, words, known))
        setup = self.experiment.pipeline.setup
        ranker = ranker_for(replace(setup, settings=replace(setup.settings, paper=paper)), names)
        queries = [faces[place] for place in asked]
        with Engine.open(path) as engine, engine.read() as reader:
            if darkened:
                vectors = self._reduced(face.darkened[binning] for face in queries)
                own = self._codewords(paper, divided, queries, vectors)
            else:
                own = reader.codewords(asked)
            for face, codewords in zip(queries, own, strict=True):
                ranking = ranker.ranking([Example(codewords, face.probabilities)], (), prefer)
                ids, found = ranking.candidates(
                    reader, len(faces), {"weights": ranking.weights}, {}
                )
                yield np.bincount(ids, found, len(faces))

    def by_histograms(self) -> Rankings:
        """By the chi-square distance between the patches' histograms, with nothing learned."""
        experiment, asked = self.experiment, self.experiment.query_faces
        counts = self._histograms(face.aligned for face in experiment.faces)
        distances = in_threads(lambda c: chi_square(c[asked], c), counts, experiment.workers)
        return experiment.judge(-np.asarray(sum(distances)))

    def _codewords(
        self, paper: PaperSettings, divided: bool, faces: Sequence[TrialFace], vectors: np.ndarray
    ) -> list[np.ndarray]:
        if (key := _learning(paper, divided)) not in self._learned:
            self._learned[key] = self._learn(replace(paper, lam=self._usual.lam), divided)
        code, scores = self._learned[key].codewords, self._sides(paper, divided, faces)
        blocks = (slice(n, n + _FACES_AT_ONCE) for n in range(0, len(faces), _FACES_AT_ONCE))
        workers = self.experiment.workers
        coded = in_threads(
            lambda some: code(paper, vectors[:, some], scores[some]), blocks, workers
        )
        return [words for block in coded for words in block]

    def _learn(self, paper: PaperSettings, divided: bool) -> PatchDictionaries:
        experiment, (reductions, vectors, sources) = self.experiment, self._training
        learner = DictionaryLearner(seed=experiment.seed)
        if experiment.learns_from_gallery:
            learner = learner.for_own_faces(len(experiment.training), paper.atoms)
        scores = self._sides(paper, divided, experiment.training)[sources]
        atoms = in_threads(lambda x: learner.atoms(x, scores, paper), vectors, experiment.workers)
        return PatchDictionaries(Reduction.stack(reductions), np.stack(list(atoms)))

    def _sides(self, paper: PaperSettings, divided: bool, faces: Sequence[TrialFace]) -> np.ndarray:
        known = [face.probabilities for face in faces]
        return segment_scores(paper, self.experiment.names, known) * divided

    def _histograms(self, aligned: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return histograms_by_patch(list(aligned), self.descriptor, self.patches)

    def _reduced(self, aligned: Iterable[np.ndarray]) -> np.ndarray:
        return np.stack(list(map(Reduction.apply, self._training[0], self._histograms(aligned))))

    @cached_property
    def _gallery(self) -> np.ndarray:
        return self._reduced(face.aligned for face in self.experiment.faces)

    @cached_property
    def _training(self) -> tuple[Sequence[Reduction], Sequence[np.ndarray], np.ndarray]:
        """Each patch's reduction and training vectors, and the training face behind each row."""
        experiment = self.experiment
        sizes = self._usual.dimensions, len(experiment.training)
        aligned, sources = enough_faces([f.aligned for f in experiment.training], experiment.seed)
        patches = zip(self.patches, self._histograms(aligned), strict=True)
        pairs = in_threads(lambda p: learn_reduction(*p, *sizes), patches, experiment.workers)
        reductions, vectors = zip(*pairs, strict=True)
        return reductions, vectors, sources


def _learning(paper: PaperSettings, divided: bool) -> str:
    """Equal for settings that share their dictionaries."""
    partition = paper.segment_attributes if divided else ()
    sides = [*partition, paper.softness] if partition else []
    return "-".join(map(str, [paper.atoms, paper.segments, *sides]))
