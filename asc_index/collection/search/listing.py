"""Every face of an index, for programs that take them elsewhere."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

import numpy as np

from asc_index.collection.search.hits import Face
from asc_index.collection.search.shard import Shard
from asc_index.display import count_of
from asc_index.errors import NotFoundError

_FACES_AT_ONCE = 2048


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class FaceWithVector(Face):
    vector: np.ndarray = field(kw_only=True)  # float32 of length 1, as the index compares it


class FaceList:
    """The faces that a search could find when it was made, in the order of their ids.

    They are read a batch at a time, so a large index need not fit in memory. One that has gone
    meanwhile is left out.
    """

    def __init__(
        self, shard: Callable[[], AbstractContextManager[Shard]], ids: np.ndarray, vectors: bool
    ) -> None:
        self._shard, self._ids, self._vectors = shard, ids, vectors

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[Face]:
        for start in range(0, len(self), _FACES_AT_ONCE):
            yield from self._read(self._ids[start : start + _FACES_AT_ONCE])

    def __getitem__(self, position: int | slice) -> Face | list[Face]:
        if isinstance(position, slice):
            return self._read(self._ids[position])
        for face in self._read(self._ids[[position]]):
            return face
        raise NotFoundError(f"the index no longer has face {self._ids[position]}")

    def __repr__(self) -> str:
        return f"<{count_of(len(self), 'face')}>"

    def _read(self, ids: np.ndarray) -> list[Face]:
        with self._shard() as shard:
            faces = shard.faces(ids)
            if not (self._vectors and faces):
                return faces
            pairs = zip(faces, shard.vectors([face.face for face in faces]), strict=True)
            return [FaceWithVector(**face.to_dict(), vector=vector) for face, vector in pairs]
