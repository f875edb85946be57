"""The part of `Index` for people who have embeddings of their own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.search.query import Query, certainty_weights
from asc_index.display import normalise_name
from asc_index.engine import Engine, Writer
from asc_index.engine.search.rowspace import Neighbours
from asc_index.engine.storage.rows import checked_ids
from asc_index.errors import InputError, UnknownAttributeError


class VectorAccess:
    """Similarity is the cosine. Searching also works on the faces of a photo index."""

    engine: Engine

    def add_vectors(
        self,
        vectors: ArrayLike,
        probabilities: ArrayLike | None = None,
        *,
        ids: ArrayLike | None = None,
    ) -> np.ndarray:
        """Store (n, dim) vectors with their (n, attributes) probabilities, and return their ids.

        A probability above 0.5 counts as "has it", and NaN as unknown. The columns of a DataFrame
        are taken by name. Without `ids`, rows are numbered on from the highest id ever stored. If
        any row is refused, none is stored.
        """
        with self.engine.read() as reader:
            probabilities = _in_order(probabilities, reader.attribute_names)

        def add(writer: Writer) -> np.ndarray:
            catalog = _vector_catalog(writer)
            first = catalog.count_up("next_id", 0)
            numbers = checked_ids(
                np.arange(first, first + _row_count(vectors)) if ids is None else ids
            )
            writer.add(numbers, vectors=vectors, probabilities=probabilities)
            catalog.count_up("next_id", max(int(numbers.max(initial=-1)) + 1 - first, 0))
            return numbers

        with self.engine.lock():
            added = self.engine.write(add)
            self.engine.maintain()
        return added

    def remove_vectors(self, ids: ArrayLike) -> int:
        """Remove those of `ids` that are stored, and return how many they were."""

        def remove(writer: Writer) -> int:
            _vector_catalog(writer)
            return writer.remove(ids)

        with self.engine.lock():
            removed = self.engine.write(remove)
            self.engine.maintain()
        return removed

    def get_vectors(self, ids: ArrayLike) -> np.ndarray:
        """The stored vectors, (n, dim) float32: scaled to length 1, and rounded."""
        with self.engine.read() as reader:
            return reader.vectors(ids)

    def search_vector(
        self,
        vector: ArrayLike,
        top: int = 10,
        *,
        require: Mapping[str, bool] | None = None,
        prefer: Mapping[str, float] | None = None,
        effort: float = 1.0,
        exact: bool = False,
        plan: str | None = None,
    ) -> Neighbours:
        """The ids and scores of the `top` nearest vectors that pass `require`.

        `prefer` adds `weight * (2 * probability - 1)` to the cosine. `effort`, from 0.1 to 30,
        scales the work; `exact` scans everything.
        """
        search = self.engine.search
        try:
            return search(vector, top, require, prefer, None, effort, exact, plan)
        except UnknownAttributeError:  # other spellings are looked up only now, off the fast path
            return search(vector, top, *self._respelled(require, prefer), None, effort, exact, plan)

    def search_vectors(
        self,
        vectors: ArrayLike,
        top: int = 10,
        *,
        require: Mapping[str, bool] | None = None,
        prefer: Mapping[str, float] | None = None,
        effort: float = 1.0,
        exact: bool = False,
        plan: str | None = None,
        workers: int | None = None,
    ) -> Neighbours:
        """`search_vector` for each row, on all cores. Both results have a row a query."""
        require, prefer = self._respelled(require, prefer)
        with self.engine.read() as reader:
            return reader.search_many(
                vectors, top, require, prefer, None, effort, exact, plan, workers
            )

    def search_attributes(
        self,
        top: int = 10,
        *,
        require: Mapping[str, bool] | None = None,
        prefer: Mapping[str, float] | None = None,
    ) -> Neighbours:
        """Rank by attributes alone: by `prefer`, or else by how surely each passes `require`."""
        require, prefer = self._respelled(require, prefer)
        with self.engine.read() as reader:
            return reader.rank_by_attributes(top, require, prefer or certainty_weights(require))

    def _respelled(
        self, require: Mapping[str, bool] | None, prefer: Mapping[str, float] | None
    ) -> tuple[Any, Any]:
        with self.engine.read() as reader:
            known = reader.attribute_names
        query = Query.of(require=require, prefer=prefer).resolved(known)
        return query.require, query.prefer


def _in_order(table: Any, attributes: Sequence[str]) -> ArrayLike | None:
    """The attributes' columns of a DataFrame, a dict or a record array. Others pass through."""
    fields = getattr(getattr(table, "dtype", None), "names", None) or ()
    titles = list(table if isinstance(table, Mapping) else getattr(table, "columns", fields))
    if not any(isinstance(title, str) for title in titles):
        return table
    columns = []
    for name in attributes:
        alike = [title for title in titles if normalise_name(str(title)) == normalise_name(name)]
        if len(found := [title for title in alike if title == name] or alike) != 1:
            raise InputError(
                f"probabilities needs one column called {name!r}, and has "
                f"{', '.join(map(repr, titles))}; an array is taken by position"
            )
        columns.append(table[found[0]])
    try:
        return np.column_stack([np.asarray(c, np.float64) for c in columns]) if columns else None
    except (TypeError, ValueError) as error:
        raise InputError(f"probabilities must be columns of numbers ({error})") from None


def _row_count(vectors: Any) -> int:
    """0 for what has no rows; the engine then says what is wrong with it."""
    try:
        return len(vectors)
    except TypeError:
        return 0


def _vector_catalog(writer: Writer) -> Catalog:
    catalog = Catalog(writer)
    if catalog.holds_photos:
        raise InputError("this index holds photos: change it with add and forget")
    return catalog
