"""The learned part of the `paper` preset: for each patch, a reduction and its dictionaries."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from asc_index.attributes.weights import attribute_scores
from asc_index.coding import Dictionary, atom_parts, attribute_penalties
from asc_index.descriptors import find_descriptor
from asc_index.errors import ModelError
from asc_index.modelstore.archive import ModelArrays, pack_arrays
from asc_index.modelstore.arrays import dequantised, numbers, quantised
from asc_index.pipeline.paper_settings import PATCHES, PaperSettings
from asc_index.pipeline.settings import Settings
from asc_index.presets.paper.recipe import dictionary_recipe, has_recipe


@dataclass(frozen=True, eq=False)
class Reduction:
    """From histograms to the unit vectors that are coded. Arrays may lead with a patch axis."""

    mean: np.ndarray  # (bins,), of the counts' square roots
    basis: np.ndarray  # (bins, dimensions): whitened principal axes; empty to keep every bin

    @classmethod
    def stack(cls, patches: Sequence["Reduction"]) -> "Reduction":
        return cls(np.stack([p.mean for p in patches]), np.stack([p.basis for p in patches]))

    def apply(self, counts: np.ndarray) -> np.ndarray:
        """(faces, bins) to (faces, dimensions)."""
        centred = np.sqrt(counts) - self.mean[..., None, :]
        return _unit(centred @ self.basis if self.basis.size else centred)


@dataclass(frozen=True, eq=False)
class PatchDictionaries:
    reduction: Reduction  # of all patches
    atoms: np.ndarray  # (patches, segments, atoms, dimensions)
    is_mirrored: bool = True  # see `face_histograms`; the first release's files were not

    def codewords(
        self, paper: PaperSettings, vectors: np.ndarray, scores: np.ndarray
    ) -> list[np.ndarray]:
        """Each face's ascending codewords: `(patch * segments + segment) * atoms + atom`.

        `vectors` is (patches, faces, dimensions), and `scores` is (faces, segments).
        """
        count = len(vectors) * paper.segments
        rows = vectors.repeat(paper.segments, axis=0).reshape(count * len(scores), -1)
        weights = segment_penalties(paper, np.tile(scores.T, (len(vectors), 1)))[1]
        groups = np.arange(count).repeat(len(scores))
        atoms = self._coder.encode(rows, paper.lam, weights, groups=groups).atoms
        words = np.where(atoms >= 0, groups[:, None] * paper.atoms + atoms, -1)
        by_face = words.reshape(count, len(scores), -1).swapaxes(0, 1)
        return [np.sort(face[face >= 0]).astype(np.uint32) for face in by_face]

    @cached_property
    def _coder(self) -> Dictionary:
        stack = self.atoms.reshape(-1, *self.atoms.shape[2:])
        return Dictionary(stack, atom_parts(stack.shape[1]))

    def to_bytes(self, settings: Settings) -> bytes:
        """The model file. A byte a number is enough: rounding turns an atom by under a degree."""
        arrays = {"mean": self.reduction.mean.astype(np.float16)}
        # Atoms have length 1, so their scales need not be kept.
        arrays["atoms"] = np.ascontiguousarray(quantised("atoms", self.atoms.mT)["atoms"].mT)
        if self.reduction.basis.size:
            arrays |= quantised("basis", self.reduction.basis)
        recipe = json.dumps(dictionary_recipe(settings))
        return pack_arrays({"recipe": recipe, "mirrored": self.is_mirrored, **arrays})

    @classmethod
    def from_arrays(cls, arrays: ModelArrays, settings: Settings) -> "PatchDictionaries":
        if not has_recipe(arrays, settings):
            raise ModelError(
                f"{arrays.name} was learned for {arrays['recipe']}, not for these settings: "
                "remake it with 'asc-index train dictionaries'"
            )
        paper, bins = settings.paper, find_descriptor(settings.descriptor).bins
        kept = min(paper.dimensions, bins)
        basis = dequantised(arrays, "basis", PATCHES, bins, kept) if kept else np.empty(0)
        atoms = numbers(arrays, "atoms", PATCHES, paper.segments, paper.atoms, kept or bins)
        reduction = Reduction(numbers(arrays, "mean", PATCHES, bins), basis)
        return cls(reduction, _unit(atoms), "mirrored" in arrays and bool(arrays["mirrored"].all()))


def segment_scores(paper: PaperSettings, names: Sequence[str], known: ArrayLike) -> np.ndarray:
    """From probabilities (faces, names), the score that divides each segment."""
    scores = attribute_scores(known)
    if not paper.segment_attributes:
        return np.zeros((*scores.shape[:-1], 1))
    return scores[..., [names.index(name) for name in paper.segment_attributes]]


def segment_penalties(paper: PaperSettings, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The half that each atom lies in, and each half's weight for each of some `scores`."""
    return atom_parts(paper.atoms), attribute_penalties(scores.reshape(-1, 1), paper.softness)


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / lengths.clip(min=1e-12)[..., None]
