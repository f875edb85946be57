"""The learned part of the `paper` preset: for each patch, a reduction and its dictionaries."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from asc_index.coding import atom_parts, attribute_penalties
from asc_index.descriptors import find_descriptor
from asc_index.errors import ModelError
from asc_index.modelstore.archive import ModelArrays, pack_arrays
from asc_index.modelstore.arrays import dequantised, numbers, quantised
from asc_index.pipeline.paper_settings import PATCHES, PaperSettings
from asc_index.presets.paper.recipe import dictionary_recipe, has_recipe

if TYPE_CHECKING:
    from asc_index.pipeline.settings import Settings


@dataclass(frozen=True, eq=False)
class Reduction:
    """From histograms to the unit vectors that are coded. Arrays may lead with a patch axis."""

    mean: np.ndarray  # (bins,), of the counts' square roots
    basis: np.ndarray  # (bins, dimensions): whitened principal axes; empty to keep every bin

    def apply(self, counts: np.ndarray) -> np.ndarray:
        """(faces, bins) to (faces, dimensions)."""
        centred = np.sqrt(counts) - self.mean[..., None, :]
        return _unit(centred @ self.basis if self.basis.size else centred)


@dataclass(frozen=True, eq=False)
class PatchDictionaries:
    reduction: Reduction  # of all patches
    atoms: np.ndarray  # (patches, segments, atoms, dimensions)

    def to_bytes(self, settings: "Settings") -> bytes:
        """The model file. A byte a number is enough: rounding turns an atom by under a degree."""
        arrays = {"mean": self.reduction.mean.astype(np.float16)}
        # Atoms have length 1, so their scales need not be kept.
        arrays["atoms"] = np.ascontiguousarray(quantised("atoms", self.atoms.mT)["atoms"].mT)
        if self.reduction.basis.size:
            arrays |= quantised("basis", self.reduction.basis)
        return pack_arrays({"recipe": json.dumps(dictionary_recipe(settings)), **arrays})

    @classmethod
    def from_arrays(cls, arrays: ModelArrays, settings: "Settings") -> "PatchDictionaries":
        if not has_recipe(arrays, settings):
            raise ModelError(
                f"{arrays.name} was learned for {arrays['recipe']}, not for these settings: "
                "remake it with 'asc-index train dictionaries'"
            )
        paper, bins = settings.paper, find_descriptor(settings.descriptor).bins
        kept = min(paper.dimensions, bins)
        basis = dequantised(arrays, "basis", PATCHES, bins, kept) if kept else np.empty(0)
        atoms = numbers(arrays, "atoms", PATCHES, paper.segments, paper.atoms, kept or bins)
        return cls(Reduction(numbers(arrays, "mean", PATCHES, bins), basis), _unit(atoms))


def segment_scores(paper: PaperSettings, names: Sequence[str], scores: np.ndarray) -> np.ndarray:
    """Of attribute `scores` (..., len(names)), the one that divides each segment."""
    if not paper.segment_attributes:
        return np.zeros((*scores.shape[:-1], 1))
    return scores[..., [names.index(name) for name in paper.segment_attributes]]


def segment_penalties(paper: PaperSettings, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The half that each atom lies in, and each half's weight for each of some `scores`."""
    return atom_parts(paper.atoms), attribute_penalties(scores.reshape(-1, 1), paper.softness)


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / lengths.clip(min=1e-12)[..., None]
