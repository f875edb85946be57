"""Reading and searching one snapshot."""

import sys
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING

import lmdb
import numpy as np
from numpy.typing import ArrayLike

from asc_index.engine.conditions import Condition
from asc_index.engine.search.plain import Allowance, scan_plainly
from asc_index.engine.search.rowspace import Neighbours, RowSpace
from asc_index.engine.spec import CodewordQuery
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.manifest import Manifest
from asc_index.engine.storage.records import Records
from asc_index.engine.storage.rows import bounded_vectors, checked_ids, checked_matrix
from asc_index.errors import InputError, StoreError
from asc_index.machine import in_threads

if TYPE_CHECKING:
    from asc_index.engine.search.searcher import Searcher

MIN_EFFORT, MAX_EFFORT = 0.1, 30.0
PLANS = ("scan", "bitmap", "probe")
_QUERIES_A_TASK = 32
_SEARCHER = f"{__package__}.searcher"


class Commit:
    """What the readers of one commit share."""

    def __init__(
        self, manifest: Manifest, version: tuple[int, int], epoch: int, allowance: Allowance
    ) -> None:
        self.manifest = manifest
        self.version = version
        self.epoch = epoch
        self._allowance = allowance
        self._searcher: Searcher | None = None
        self._plain: RowSpace | None = None
        self.annex: Commit | None = None
        if manifest.annex:
            self.annex = Commit(manifest.annex, version, epoch, allowance)

    @property
    def has_searcher(self) -> bool:
        return self._searcher is not None

    def searcher(self) -> "Searcher":
        if self._searcher is None:
            from asc_index.engine.search.searcher import Searcher  # numba is slow to import

            self._searcher = Searcher(self.manifest)
        return self._searcher

    def space(self) -> RowSpace:
        """The searcher if this process has paid for its import; else the same in plain numpy."""
        if self._searcher or _SEARCHER in sys.modules:
            return self.searcher()
        self._plain = self._plain or RowSpace(self.manifest)
        return self._plain

    def may_scan_plainly(self) -> bool:
        size = self.manifest.size * self.manifest.spec.width
        return _SEARCHER not in sys.modules and self._allowance.spend(size)


class Reader(Contents):
    """One snapshot, valid inside its `with` block.

    In every search, `require` filters by attribute, `where` by conditions, `within` limits the
    ids, and `weights` adds `weights[a] * (2 p_a - 1)` to the score. An unknown attribute passes no
    filter and adds nothing. `top` hits come back if so many rows pass. Ties break by `tie_order`.
    """

    def __init__(self, records: Records, commit: Commit) -> None:
        self.records = records
        self.manifest = commit.manifest
        self._commit = commit
        self._located: tuple[bytes, tuple[np.ndarray, np.ndarray]] | None = None

    @property
    def version(self) -> tuple[int, int]:
        """The generation, and the commit within it."""
        return self._commit.version

    @property
    def annex(self) -> "Reader | None":
        return Reader(self.records, self._commit.annex) if self._commit.annex else None

    def _live_commit(self) -> Commit:
        try:
            self.records.transaction.id()
        except lmdb.Error:  # the searcher's addresses may be stale
            raise StoreError("this snapshot of the index has ended") from None
        return self._commit

    def _searcher(self) -> "Searcher":
        return self._live_commit().searcher()

    def locate(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Callers ask for one column after another of the same ids."""
        located, key = self._located, ids.tobytes()
        if located is None or located[0] != key:
            located = self._located = key, super().locate(ids)
        return located[1]

    def vectors(self, ids: ArrayLike) -> np.ndarray:
        # Scattered rows come far quicker by the searcher's table, once a search has paid for it.
        if not (self.spec.dim and self._commit.has_searcher):
            return super().vectors(ids)
        padded = self._searcher().vectors(self, checked_ids(ids))
        return np.ascontiguousarray(padded[:, : self.spec.dim])

    def search(
        self,
        vector: ArrayLike,
        top: int = 10,
        require: Mapping[str, bool] | None = None,
        weights: Mapping[str, float] | None = None,
        within: ArrayLike | None = None,
        effort: float = 1.0,
        exact: bool = False,
        plan: str | None = None,
        where: Sequence[Condition] = (),
    ) -> Neighbours:
        """Rank by cosine. `effort` scales the work, and `plan` overrules the planner."""
        query = _checked_query(vector, self._dim())
        top, effort, plan = _checked_top(top), _checked_effort(effort), _checked_plan(plan, exact)
        commit = self._live_commit()
        is_plain = plan != "probe" and not commit.has_searcher and commit.may_scan_plainly()
        space = commit.space() if is_plain else commit.searcher()
        selection, bonus = space.select(self, require, within, where), space.bonus(self, weights)
        if is_plain:
            return scan_plainly(space, self, query, top, selection, bonus)
        return commit.searcher().nearest(self, query, top, selection, bonus, effort, plan)

    def search_many(
        self,
        vectors: ArrayLike,
        top: int = 10,
        require: Mapping[str, bool] | None = None,
        weights: Mapping[str, float] | None = None,
        within: ArrayLike | None = None,
        effort: float = 1.0,
        exact: bool = False,
        plan: str | None = None,
        workers: int | None = None,
        where: Sequence[Condition] = (),
    ) -> Neighbours:
        """`search` for each row of `vectors`, on all cores. Both results have a row a query."""
        matrix = checked_matrix(vectors, self._dim(), "query vectors")
        bounded_vectors(matrix)  # names the first bad row
        if workers is not None and (not isinstance(workers, Integral) or workers < 1):
            raise InputError(f"workers must be 1 or more, not {workers!r}")
        searcher = self._searcher()
        selection = searcher.select(self, require, within, where)
        top = min(_checked_top(top), selection.count)
        effort, plan = _checked_effort(effort), _checked_plan(plan, exact)
        bonus = searcher.bonus(self, weights)
        ids = np.empty((len(matrix), top), np.int64)
        scores = np.empty((len(matrix), top), np.float32)

        def answer(start: int) -> None:
            for row in range(start, min(start + _QUERIES_A_TASK, len(matrix))):
                query = _checked_query(matrix[row], matrix.shape[1])
                hits = searcher.nearest(self, query, top, selection, bonus, effort, plan)
                ids[row], scores[row] = hits

        list(in_threads(answer, range(0, len(matrix), _QUERIES_A_TASK), workers, uses_blas=False))
        return ids, scores

    def search_codewords(
        self,
        query: CodewordQuery,
        top: int = 10,
        require: Mapping[str, bool] | None = None,
        weights: Mapping[str, float] | None = None,
        within: ArrayLike | None = None,
        where: Sequence[Condition] = (),
    ) -> Neighbours:
        """Rank by the summed weights of shared codewords."""
        if self.spec.dim:
            raise InputError("this index holds vectors, not codewords")
        searcher = self._searcher()
        selection = searcher.select(self, require, within, where)
        scores = searcher.overlap(self, query)
        if len(bonus := searcher.bonus(self, weights)):
            scores += bonus
        return searcher.highest(self, scores, _checked_top(top), selection)

    def rank_by_attributes(
        self,
        top: int = 10,
        require: Mapping[str, bool] | None = None,
        weights: Mapping[str, float] | None = None,
        within: ArrayLike | None = None,
        where: Sequence[Condition] = (),
    ) -> Neighbours:
        space = self._live_commit().space()
        selection = space.select(self, require, within, where)
        return space.highest(self, space.bonus(self, weights), _checked_top(top), selection)

    def side_products(self, vectors: np.ndarray, ids: ArrayLike) -> np.ndarray:
        """`side_vectors(ids) @ vectors.T`, read in place; NaN for an id with no side vector."""
        ids = checked_ids(ids)
        if (side := self.side) is None:
            return np.full((len(ids), len(vectors)), np.nan, np.float32)
        queries = checked_matrix(vectors, side.spec.dim, "query vectors")
        return self._searcher().side_products(side, queries, ids)

    def passing(
        self,
        require: Mapping[str, bool] | None = None,
        within: ArrayLike | None = None,
        where: Sequence[Condition] = (),
    ) -> np.ndarray:
        """All ids that pass the filters, ascending."""
        space = self._live_commit().space()
        return np.sort(space.ids_of(self, space.select(self, require, within, where)))

    def _dim(self) -> int:
        if not self.manifest.spec.dim:
            raise InputError("this index holds codewords, not vectors")
        return self.manifest.spec.dim


def _checked_query(vector: ArrayLike, dim: int) -> np.ndarray:
    """A float32 copy whose squared length is neither zero nor infinite."""
    if type(vector) is np.ndarray and vector.dtype == np.float32 and vector.shape == (dim,):
        query = vector.copy()
        if 1e-20 < np.vdot(query, query) < 1e20:
            return query
    try:
        shape = np.shape(vector)
    except ValueError:
        shape = None
    if shape not in ((dim,), (1, dim)):
        raise InputError(f"the query vector must have shape ({dim},), not {shape or 'that'}")
    matrix = checked_matrix(np.reshape(vector, (1, dim)), dim, "query vector's values")
    return bounded_vectors(matrix, None)[0]


def _checked_top(top: int) -> int:
    if (type(top) is not int and not isinstance(top, Integral)) or top < 1:
        raise InputError(f"top must be a whole number, 1 or more, not {top!r}")
    return min(int(top), 1 << 40)


def _checked_effort(effort: float) -> float:
    if (type(effort) is not float and not isinstance(effort, Real)) or not (
        MIN_EFFORT <= effort <= MAX_EFFORT
    ):
        raise InputError(f"effort must be from {MIN_EFFORT} to {MAX_EFFORT:g}, not {effort!r}")
    return float(effort)


def _checked_plan(plan: str | None, exact: bool) -> str | None:
    if plan is not None and plan not in PLANS:
        raise InputError(f"plan must be one of {', '.join(PLANS)}, not {plan!r}")
    return "scan" if exact else plan
