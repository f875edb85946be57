"""Learning an index's dictionary from its vectors, and posting vectors under their atoms."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from asc_index.coding import Dictionary, atom_parts, attribute_penalties, learn_dictionary
from asc_index.engine.search.probe import nearest_atoms
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.dictionary import StoredDictionary
from asc_index.engine.storage.manifest import DictionaryInfo
from asc_index.engine.storage.postings import ATOMS_A_ROW, Postings
from asc_index.engine.storage.rows import decode_probabilities
from asc_index.engine.upkeep.sketches import learn_codebook, sketch_residuals
from asc_index.machine import in_threads

_SIGMA = 10.0  # a sure attribute raises the penalty of the wrong part by a fifth
_CANDIDATES = 10
_WEAKEST = 0.15  # of the first coefficient: a weaker posting finds too little for its bytes
_ROUNDS = 4
_TRAINING_CANDIDATES = 3
_KEPT_VARIANCE = 0.999
_COVARIANCE_ROWS = 20_000
_CODEBOOK_ROWS = 4096


class TrainingRows(NamedTuple):
    vectors: np.ndarray  # (n, dim), of length 1
    probabilities: np.ndarray  # (n, partition attributes)

    @classmethod
    def read(cls, contents: Contents, ids: np.ndarray, partition: list[str]) -> "TrainingRows":
        """An attribute that has been dropped counts as unknown."""
        codes = np.empty((len(ids), len(partition)), np.uint16)
        for segment, places, rows in contents.find(ids):
            codes[places] = segment.columns(map(contents.manifest.columns.get, partition), rows)
        return cls(contents.vectors(ids), decode_probabilities(codes))

    def part(self, rows: slice | np.ndarray) -> "TrainingRows":
        return TrainingRows(self.vectors[rows], self.probabilities[rows])


class AtomCoder:
    """Thread-safe. A row is posted under the strongest atoms of its sparse code, which the lasso
    picks so that they explain different parts of it."""

    def __init__(self, stored: StoredDictionary, info: DictionaryInfo) -> None:
        self.stored = stored
        self.info = info
        self.atoms = stored.atoms()
        self._centres = self.atoms * stored.lengths[:, None]
        self._lasso = Dictionary(self.atoms, atom_parts(info.atoms, len(info.partition)))

    def project(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.stored.mean) @ self.stored.basis

    def codewords(self, sample: TrainingRows) -> np.ndarray:
        """Each row's atoms, strongest first, with -1 past the last. Every row has at least one."""
        return self._codewords(self.project(sample.vectors), _penalties(sample))

    def _codewords(self, projected: np.ndarray, weights: np.ndarray) -> np.ndarray:
        directions, stored = _unit(projected), self.stored
        nearest = nearest_atoms(directions, stored.atom_groups, stored.atom_scales, _CANDIDATES)
        codes = self._lasso.encode(directions, self.info.lam, weights, candidates=nearest)
        atoms, values = codes.atoms[:, :ATOMS_A_ROW], codes.values[:, :ATOMS_A_ROW]
        atoms[values < _WEAKEST * values[:, :1]] = -1
        atoms[:, 0] = np.where(atoms[:, 0] < 0, nearest[:, 0], atoms[:, 0])
        return atoms

    def post(self, sample: TrainingRows, first_row: int = 0) -> tuple[Postings, np.ndarray]:
        """The postings of `sample`, and the squared error of each row's first posting."""
        centred = sample.vectors - self.stored.mean
        projected = centred @ self.stored.basis
        outside = (_energy(centred) - _energy(projected)).clip(min=0)
        codewords = self._codewords(projected, _penalties(sample))
        rows, order = np.divmod(np.flatnonzero(codewords >= 0), codewords.shape[1])
        atoms = codewords[rows, order]
        sketches, (scales, biases, errors) = sketch_residuals(
            projected, rows, self._centres, atoms, self.stored.codebook, self.stored.bounds
        )
        postings = Postings.of(
            atoms, rows + first_row, scales, biases - outside[rows] / 2, sketches
        )
        return postings, errors[order == 0].clip(min=0) + outside


def learn(
    training: TrainingRows,
    held_out: TrainingRows,
    number: int,
    atom_count: int,
    partition: list[str],
    threads: int,
) -> AtomCoder:
    """Learn axes, atoms and sketches. `held_out` tells how well they serve rows not yet seen."""
    rng = np.random.default_rng(0)
    sketch_bytes = max(8, 4 * round(training.vectors.shape[1] / 32))
    mean = training.vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    basis = _principal_axes(training.vectors[:_COVARIANCE_ROWS] - mean, 2 * sketch_bytes)
    projected = training.vectors @ basis - mean @ basis
    directions, weights = _unit(projected), _penalties(training)
    parts = atom_parts(atom_count, len(partition))

    # With lambda at the usual third-best correlation, a code has a few atoms in any dimension. The
    # best would not do, as in a small index it is often that of the row's own person.
    drawn = learn_dictionary(directions, parts, 1.0, weights, rounds=0)
    correlations = _unit((held_out.vectors - mean) @ basis) @ drawn.T
    lam = float(np.clip(np.median(np.partition(correlations, -3)[:, -3]), 0.05, 0.6))
    nearest = functools.partial(_nearest, threads)
    atoms = learn_dictionary(directions, parts, lam, weights, rounds=_ROUNDS, shortlist=nearest)

    rank = basis.shape[1]
    info = DictionaryInfo(number, atom_count, rank, sketch_bytes, partition, lam)
    stored = StoredDictionary(
        mean,
        basis,
        *StoredDictionary.group_atoms(atoms),
        lengths=np.zeros(atom_count, np.float32),
        codebook=np.zeros((rank, 16), np.float32),
        bounds=np.zeros(2 * sketch_bytes + 1, np.int64),
    )
    coder = AtomCoder(stored, info)
    codewords = coder.codewords(training.part(slice(8 * atom_count)))
    rows, order = np.nonzero(codewords >= 0)
    used = codewords[rows, order]
    coefficients = np.einsum("ij,ij->i", projected[rows], coder.atoms[used])
    # One more row of the usual coefficient stands in for the atoms that the sample missed.
    sums = np.bincount(used, coefficients, atom_count) + coefficients.mean() / 100
    lengths = (sums / (np.bincount(used, minlength=atom_count) + 1 / 100)).astype(np.float32)
    some = rng.permutation(len(rows))[:_CODEBOOK_ROWS]
    residuals = projected[rows[some]] - coder.atoms[used[some]] * lengths[used[some], None]
    columns = np.ascontiguousarray(_unit(residuals).T)
    codebook, bounds = learn_codebook(columns, 2 * sketch_bytes, rng)
    stored = dataclasses.replace(stored, lengths=lengths, codebook=codebook, bounds=bounds)
    coder = AtomCoder(stored, info)
    info.misfit_error = 1.5 * float(np.quantile(coder.post(held_out)[1], 0.99))
    return coder


def _nearest(threads: int, directions: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    groups, scales = StoredDictionary.group_atoms(atoms)

    def find(part: np.ndarray) -> np.ndarray:
        return nearest_atoms(part, groups, scales, _TRAINING_CANDIDATES)

    parts = np.array_split(directions, threads)
    return np.concatenate([*in_threads(find, parts, threads, uses_blas=False)])


def _principal_axes(centred: np.ndarray, at_least: int) -> np.ndarray:
    """An even number of them, the last perhaps zero, that hold nearly all of the variance."""
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    explained = variances[::-1].clip(min=0).cumsum()
    rank = max(at_least, int(np.searchsorted(explained, _KEPT_VARIANCE * explained[-1])) + 1)
    if len(centred) < 4 * len(axes):  # too few rows to tell which axes are idle
        rank = len(axes)
    rank = min(rank, len(axes))
    padded = np.pad(axes[:, ::-1], ((0, 0), (0, 1)))
    return padded[:, : rank + rank % 2].astype(np.float32, order="C")


def _penalties(sample: TrainingRows) -> np.ndarray:
    return attribute_penalties(2 * sample.probabilities - 1, _SIGMA)


def _energy(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(_energy(rows)).clip(min=1e-12)[:, None]
