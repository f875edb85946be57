"""The dictionary of an index of vectors, as it is stored and as queries read it."""

from dataclasses import dataclass

import numpy as np

from asc_index.engine.storage.manifest import DictionaryInfo, array_key
from asc_index.engine.storage.records import Records


@dataclass(frozen=True, eq=False)
class StoredDictionary:
    """A vector is about `mean + basis @ (length * atom + scale * sketched residual)`."""

    mean: np.ndarray  # (dim,) float32
    basis: np.ndarray  # (dim, rank) float32: principal axes
    atom_groups: np.ndarray  # (atoms / 32, rank / 2, 32, 2) int8: see intrinsics.dot_atoms
    atom_scales: np.ndarray  # (atoms,) float32: what brings each to length 1
    lengths: np.ndarray  # (atoms,) float32: the mean coefficient of the rows posted under each
    codebook: np.ndarray  # (rank, 16) float32
    bounds: np.ndarray  # (2 * sketch_bytes + 1,) int64: the axes of each nibble of a sketch

    @staticmethod
    def group_atoms(atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`atom_groups` and `atom_scales` for atoms (count, rank)."""
        largest = np.abs(atoms).max(axis=1, keepdims=True).clip(min=1e-30)
        whole = np.rint(atoms / largest * 127)
        groups = whole.reshape(len(atoms) // 32, 32, -1, 2).transpose(0, 2, 1, 3)
        scales = 1 / np.linalg.norm(whole, axis=1).clip(min=1)
        return groups.astype(np.int8, order="C"), scales.astype(np.float32)

    def atoms(self) -> np.ndarray:
        whole = self.atom_groups.transpose(0, 2, 1, 3).reshape(len(self.lengths), -1)
        return whole * self.atom_scales[:, None]

    def for_queries(self) -> tuple[np.ndarray, ...]:
        """The arguments of `prepare_query`. The axes are rounded to bytes, as the atoms are."""
        dim, rank = self.basis.shape
        axes = self.group_atoms(np.pad(self.basis.T, ((0, -rank % 32), (0, dim % 2))))
        atoms = self.atom_groups, self.atom_scales, self.lengths
        return self.mean, *axes, *atoms, self.codebook, self.bounds

    def longest_row(self) -> float:
        """About how far from the mean the stored rows reach."""
        return max(2 * float(self.lengths.max()), 1e-9)

    def save(self, records: Records, info: DictionaryInfo) -> None:
        for name, array in vars(self).items():
            records.put_array(array_key(info.number, name), array)

    @classmethod
    def load(cls, records: Records, info: DictionaryInfo, dim: int) -> "StoredDictionary":
        """A copy, which may outlive the transaction."""

        def read(name: str, dtype: type, *shape: int) -> np.ndarray:
            view = records.array(array_key(info.number, name), dtype, int(np.prod(shape)))
            if view.dtype == np.float32 and not (np.abs(view) <= 4).all():
                raise records.environment.damaged("its dictionary is inconsistent")
            return view.reshape(shape).copy()

        bounds = read("bounds", np.int64, 2 * info.sketch_bytes + 1)
        ordered = bounds[0] == 0 and bounds[-1] == info.rank and (bounds[:-1] <= bounds[1:]).all()
        if not ordered:
            raise records.environment.damaged("its dictionary is inconsistent")
        return cls(
            read("mean", np.float32, dim),
            read("basis", np.float32, dim, info.rank),
            read("atom_groups", np.int8, info.atoms // 32, info.rank // 2, 32, 2),
            read("atom_scales", np.float32, info.atoms),
            read("lengths", np.float32, info.atoms),
            read("codebook", np.float32, info.rank, 16),
            bounds,
        )
