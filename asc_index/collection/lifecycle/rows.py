"""The engine's rows, which are what a search sees. Only a live face has one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from asc_index.collection.annotations.fitting import refresh_columns
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.columns import Columns
from asc_index.collection.catalog.quality import measure_faces
from asc_index.collection.lifecycle.photo_rows import known_columns, photo_facts, span_columns


class FaceRows:
    """One transaction's changes. `flush` hands them to the engine as one segment."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._writer = catalog, catalog.writer
        self._adding: dict[int, np.ndarray] = {}
        self._sharpness: dict[int, float] = {}
        self._removing: set[int] = set()
        self._renumbering: set[int] = set()

    def add(self, face: int, description: np.ndarray, sharpness: float | None = None) -> None:
        self._adding[face] = description
        if sharpness is not None:
            self._sharpness[face] = sharpness

    def take_out(self, face: int) -> np.ndarray | None:
        """Remove a face's row, and return its vector or codewords, if it had one."""
        description, catalog = self._adding.pop(face, None), self._catalog
        self._sharpness.pop(face, None)
        if (
            face in self._removing
            or face not in catalog.faces
            or not catalog.searchable([face]).size
        ):
            return description
        self._removing.add(face)
        if self._writer.has_side_vector([face])[0]:  # slow to make again
            catalog.shelved_words[face] = self._writer.side_vectors([face])[0]
        return catalog.descriptions([face])[0]

    def renumber(self, faces: Iterable[int]) -> None:
        """Have the number columns follow a change in what the copies of their photo say."""
        self._renumbering.update(faces)

    def flush(self) -> None:
        catalog = self._catalog
        if self._removing:
            self._writer.remove(np.array(sorted(self._removing), np.int64))
        if self._adding:
            faces, descriptions = list(self._adding), list(self._adding.values())
            are_vectors = self._writer.spec.holds_vectors
            self._writer.add(
                np.array(faces, np.int64),
                vectors=np.stack(descriptions) if are_vectors else None,
                codewords=None if are_vectors else descriptions,
                probabilities=Columns(catalog).probabilities(faces),
                numbers=self._numbers(faces),
            )
            shelf = catalog.shelved_words
            _set_words(catalog, {face: shelf[face] for face in faces if face in shelf})
        if faces := catalog.searchable(self._renumbering - self._adding.keys()).tolist():
            for name, values in self._numbers(faces).items():
                self._writer.set_numbers(name, faces, values)
        self._adding, self._sharpness, self._removing, self._renumbering = {}, {}, set(), set()

    def _numbers(self, faces: Sequence[int]) -> dict[str, np.ndarray]:
        catalog = self._catalog
        entries = [catalog.faces[face] for face in faces]
        facts = photo_facts(catalog, [each.photo for each in entries])
        facts |= span_columns([each.locator for each in entries])
        return known_columns(self._writer, facts | measure_faces(catalog, faces, self._sharpness))


def put_words(catalog: Catalog, vectors: Mapping[int, np.ndarray], recipe: dict[str, Any]) -> None:
    """Give live faces their vectors for search in words. Those of another recipe are dropped."""
    if catalog.words_recipe != recipe:
        catalog.writer.drop_side_vectors()
        catalog.shelved_words.clear()
        catalog.meta["words_recipe"] = recipe
    _set_words(catalog, vectors)


def _set_words(catalog: Catalog, vectors: Mapping[int, np.ndarray]) -> None:
    if vectors:
        catalog.writer.set_side_vectors(np.array(list(vectors), np.int64), list(vectors.values()))
        refresh_columns(catalog, list(vectors))
    for face in vectors:
        catalog.shelved_words.discard(face)


def drop_descriptions(catalog: Catalog) -> None:
    """The engine is started anew for other models, so what waits to go back into it is useless."""
    catalog.shelved.clear()
