"""Rank a data set's photos by embeddings that the user brings."""

import zipfile
from pathlib import Path

import numpy as np

from asc_index.errors import InputError
from asc_index.evaluation.datasets import Dataset
from asc_index.evaluation.rankings import Rankings, order_by_score
from asc_index.tables.photos import PhotoRows, read_photo_table


def rank_by_vectors(file: Path, dataset: Dataset, queries: np.ndarray, seed: int) -> Rankings:
    """By the cosine. A photo's first vector is its query, and it ranks by its best one."""
    rows, vectors = _read(file)
    lengths = np.linalg.norm(vectors, axis=1)
    if (bad := np.flatnonzero(~(np.isfinite(lengths) & (lengths > 0)))).size:
        name = rows.photos[bad[0]]
        raise InputError(f"{file}: the vector of {name} is all zero, or holds what is no number")
    places = np.array([-1 if place is None else place for place in rows.locate(dataset.paths)])
    if not (is_here := places >= 0).any():
        raise InputError(f"{file}: it names none of the photos in {dataset.folder}")
    places, vectors = places[is_here], (vectors / lengths[:, None])[is_here]

    def order(query: int) -> np.ndarray:
        if not (own := np.flatnonzero(places == query)).size:
            return own
        random = np.random.default_rng([seed, query])
        return order_by_score(vectors @ vectors[own[0]], random, places)

    return Rankings.collect(dataset.people, queries, map(order, queries), seed=seed)


def _read(file: Path) -> tuple[PhotoRows, np.ndarray]:
    if file.suffix.lower() != ".npz":
        table, rows = read_photo_table(file, {})
        # A column with no title holds the row numbers that pandas and R write.
        titles = (name for name in table.columns if name not in ("path", "", "unnamed_0"))
        if not (columns := list(map(table.numbers, titles))):
            raise InputError(f"{file}: it needs a column for each number of the vectors")
        return rows, np.array(columns, np.float32).T
    try:
        with np.load(file) as arrays:
            names, vectors = arrays["paths"].astype(str).tolist(), arrays["vectors"].astype("f4")
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{file}: it needs the arrays 'paths' and 'vectors' ({error})") from None
    if vectors.ndim != 2 or np.shape(names) != vectors.shape[:1]:
        raise InputError(f"{file}: 'vectors' must have one row for each of 'paths'")
    return PhotoRows(
        str(file), tuple(names), tuple(range(1, len(names) + 1)), numbered=False
    ), vectors
