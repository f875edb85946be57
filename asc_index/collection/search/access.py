"""The searches of an `Index`, alone or together with others on this machine."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from asc_index.collection.arguments import COUNT, FACE, FLAG, PathLike, each, instance
from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.profile import Profile, stored_profile
from asc_index.collection.search.by_place import with_place
from asc_index.collection.search.candidates import Candidates
from asc_index.collection.search.coordinator import rank_faces, run_search
from asc_index.collection.search.held import HeldSearch
from asc_index.collection.search.hits import Face, FaceLookup, Hit
from asc_index.collection.search.query import CHECKS
from asc_index.collection.search.results import Hits
from asc_index.collection.search.shard import Gather, Shard
from asc_index.engine import Engine
from asc_index.errors import InputError, NotFoundError
from asc_index.machine import one_blas_thread
from asc_index.modelstore.sessions import CPU
from asc_index.pipeline import Pipeline
from asc_index.pipeline.models import models_folder
from asc_index.progress import Progress

if TYPE_CHECKING:
    from asc_index.collection.search.explain import Explanation
    from asc_index.collection.search.listing import FaceList
    from asc_index.collection.search.query import Images


class SearchAccess:
    def __init__(self, engine: Engine, models: PathLike | None = None, device: str = CPU) -> None:
        self.engine = engine
        self._device = device
        self._models = models_folder(models)
        self._profile: tuple[str, Profile] | None = None  # with its revision
        self._lookup = FaceLookup()

    @property
    def folder(self) -> Path:
        return self.engine.folder

    @property
    def profile(self) -> Profile:
        """The present settings and models, which another process may have changed."""
        with self.catalog() as catalog:
            return self._profile_in(catalog)

    def _profile_in(self, catalog: Catalog) -> Profile:
        known, revision = self._profile, catalog.revision
        if known is None or known[0] != revision:
            known = self._profile = revision, stored_profile(catalog, self._models, self._device)
        return known[1]

    @property
    def pipeline(self) -> Pipeline:
        return self.profile.pipeline

    def catalog(self) -> AbstractContextManager[Catalog]:
        """A snapshot of the records, for code inside this package."""
        return reading(self.engine)

    @contextmanager
    def shard(self) -> Iterator[Shard]:
        """A snapshot that can take part in a search, for code inside this package."""
        with self.catalog() as catalog:
            yield Shard(catalog, self.lookup_for(catalog))

    def lookup_for(self, catalog: Catalog) -> FaceLookup:
        """What is remembered of a snapshot, for code inside this package."""
        lookup = self._lookup
        if lookup.version != catalog.reader.version:
            lookup = self._lookup = FaceLookup(catalog.reader.version, self._profile_in)
        return lookup

    def search(self, image: "Images" = None, **options: Any) -> Hits:
        """Find faces or whole photos by examples, names, attributes or words; best first.

        `image` is a path, bytes, a Pillow image or an RGB array, or a list of them that show one
        person. `top` is 20 unless given. The keywords are the fields of `Query`, and `together`
        and `progress`; docs/python.md explains them.
        """
        return hold_search([self], image, options).hits()

    def hold_search(self, image: "Images" = None, *, others: int = 0, **options: Any) -> HeldSearch:
        """All the matches of a search and the `others` nearest hits, to look up page by page."""
        return hold_search([self], image, {"top": "all"} | options, COUNT(others, "others"))

    def hold_faces(self, faces: Sequence[int] | np.ndarray) -> HeldSearch:
        """Faces in this order, to look up page by page as hits."""
        ids = np.asarray(faces, np.int64)
        found = Candidates(ids, np.zeros(len(ids), "f4"), np.full(len(ids), np.nan, "f4"), ids)
        return HeldSearch(
            _LocalShards([self]), self.profile, found, np.ones(len(ids), bool), len(ids)
        )

    def rank(self, image: "Images" = None, **options: Any) -> tuple[np.ndarray, np.ndarray]:
        """The ids and scores behind `search`, for every face unless `top` is given.

        It looks nothing up about the hits, which makes a deep ranking far cheaper.
        """
        shards = _LocalShards([self])
        keywords = with_place({"top": "all"} | options, shards.on_each)
        return rank_faces(shards, self.profile, image, keywords)

    def explain(
        self, hits: Sequence[Hit], image: "Images" = None, **options: Any
    ) -> "list[Explanation]":
        """Say which patches and attributes gave each hit its score. Pass the search's arguments."""
        return hold_search([self], image, options).explain(
            each(instance(Hit, "hits"))(hits, "hits")
        )

    def face(self, face: int) -> Face:
        with self.catalog() as catalog:
            catalog.face(face := FACE(face, "face"))
            if not catalog.searchable([face]).size:
                raise NotFoundError(f"the photo of face {face} is gone, or waits for a build")
            return self.lookup_for(catalog).look_up(catalog, [face])[0]

    def faces(self, vectors: bool = False) -> "FaceList":
        """Every face that a search can find. With `vectors`, each has its `vector` too."""
        from asc_index.collection.search.listing import FaceList

        profile = self.profile
        if FLAG(vectors, "vectors") and not profile.pipeline.has_vectors:
            raise InputError(f"the {profile.settings.preset} preset gives faces no vectors")
        with self.engine.read() as reader:
            return FaceList(self.shard, reader.ids().copy(), vectors)

    def crop(self, face: int) -> bytes:
        """A small upright JPEG of a face. It is stored, so the photo may be offline."""
        with self.catalog() as catalog:
            return catalog.stored_crop(FACE(face, "face"))


def _signature_with_fields(search: Callable[..., Hits]) -> inspect.Signature:
    """So that `help` and a notebook's completion show each keyword."""
    signature = inspect.signature(search)
    keywords = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
        for name in (*CHECKS, "together", "progress")
    )
    return signature.replace(parameters=[*list(signature.parameters.values())[:-1], *keywords])


vars(SearchAccess.search)["__signature__"] = _signature_with_fields(SearchAccess.search)


def search_indexes(indexes: Sequence[SearchAccess], image: "Images" = None, **options: Any) -> Hits:
    """`Index.search` over several indexes with the same settings, as if they were one."""
    return hold_search(indexes, image, options).hits()


def hold_search(
    indexes: Sequence[SearchAccess], image: "Images", options: Mapping[str, Any], others: int = 0
) -> HeldSearch:
    is_list = isinstance(indexes, Sequence) and all(
        isinstance(each, SearchAccess) for each in indexes
    )
    if not (is_list and indexes):
        raise InputError("a search needs a list of one or more open indexes")
    shards = _LocalShards(indexes)
    keywords = with_place(options, shards.on_each)
    return run_search(shards, indexes[0].profile, image, keywords, others)


@dataclass(frozen=True)
class _LocalShards:
    indexes: Sequence[SearchAccess]

    @property
    def folders(self) -> list[Path]:
        return [index.folder for index in self.indexes]

    def on_each(self, call: Callable[[SearchAccess], Any]) -> list[Any]:
        return list(map(call, self.indexes))

    @contextmanager
    def snapshot(self) -> Iterator[Gather]:
        with ExitStack() as stack:
            shards = [stack.enter_context(index.shard()) for index in self.indexes]
            with one_blas_thread():  # inside the snapshots, for whose end a fork waits
                yield lambda call: list(map(call, shards))

    def describe_in_words(self, faces: np.ndarray, progress: Progress | None) -> None:
        for index in self.indexes:
            describe_in_words(faces, index, progress)


def describe_in_words(
    faces: np.ndarray, index: SearchAccess, progress: Progress | None = None
) -> None:
    """Make the vectors of those of the faces, or photos' rows, that are in this index."""
    from asc_index.collection.words.describe import describe_missing

    with index.catalog() as catalog:
        here = faces[catalog.has_rows(faces)]
    describe_missing(index.engine, index.profile, here, progress)
