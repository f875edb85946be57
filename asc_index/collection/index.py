"""`Index`, the library's front door."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from asc_index.collection import erase, taught
from asc_index.collection.build.describe import Runner
from asc_index.collection.build.report import BuildReport
from asc_index.collection.build.roots import PathLike, find_root, roots_by_path
from asc_index.collection.build.run import BuildOptions, Progress
from asc_index.collection.build.update import only_build, update
from asc_index.collection.build.worker_pool import LocalRunner
from asc_index.collection.catalog.records import pack_json
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.catalog.verify import cross_reference_problems
from asc_index.collection.location import refuse_network
from asc_index.collection.people import People
from asc_index.collection.profile import Profile, new_profile, stored_profile, stored_settings
from asc_index.collection.search.coordinator import rank_faces, run_search
from asc_index.collection.search.hits import Face, FaceLookup, Hit
from asc_index.collection.search.query import Companion, Day, Ids, Phrases, Who
from asc_index.collection.search.results import HeldSearch, Hits
from asc_index.collection.search.shard import Gather, Shard
from asc_index.collection.status import (
    FileStatus,
    Status,
    file_statuses,
    index_status,
    photo_status,
)
from asc_index.collection.unindexed import settings_for
from asc_index.collection.vectors import VectorAccess
from asc_index.collection.words import choose_words, second_pass
from asc_index.engine import Engine, EngineSpec, is_index
from asc_index.errors import DamagedIndexError, InputError, NotFoundError
from asc_index.modelstore.sessions import CPU, check_device
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.models import models_folder

if TYPE_CHECKING:
    from asc_index.collection.search.explain import Explanation
    from asc_index.collection.search.query import Images


class Index(VectorAccess):
    """A folder of indexed faces, or of vectors. Threads may share one; every change commits."""

    def __init__(self, engine: Engine, models: PathLike | None = None, device: str = CPU) -> None:
        self.engine = engine
        self._device = device
        self._models = models_folder(models)
        self._profile: Profile | None = None
        self._lookup = FaceLookup()
        self.people = People(engine, lambda: self.profile)
        self.identify = self.people.identify

    @classmethod
    def create(
        cls,
        folder: PathLike,
        preset: str | None = None,
        *,
        models: PathLike | None = None,
        settings: Settings | None = None,
        shard: tuple[int, int] | None = None,
        device: str | None = None,
    ) -> Self:
        """Start an index of photos in a folder that is absent or empty.

        The preset is the best whose files are at hand. With `shard=(number, count)`,
        the index takes only its share of the photos that it is given; numbers start at 0.
        """
        device = check_device(device)
        settings = settings_for(preset, settings, models)
        profile = new_profile(settings, gather_models(settings, models), models_folder(models), 1)
        profile.pipeline.check_ready()
        tables = profile.tables()
        if shard is not None:
            if not 0 <= shard[0] < shard[1]:
                raise InputError(f"shard must be (number, count) with 0 <= number < count: {shard}")
            tables["meta"][b"shard"] = pack_json(shard)
        refuse_network(folder)
        return cls(Engine.create(folder, profile.pipeline.spec, tables), models, device)

    @classmethod
    def create_for_vectors(
        cls,
        folder: PathLike,
        dim: int,
        attributes: Sequence[str] = (),
        *,
        partition: Sequence[str] = (),
    ) -> Self:
        """Start an index of your own vectors. `partition` names attributes to split atoms by."""
        if isinstance(attributes, str) or isinstance(partition, str):
            raise InputError("attributes must be a list of names, not one string")
        spec = EngineSpec(dim=dim, attributes=tuple(attributes), partition=tuple(partition))
        refuse_network(folder)
        return cls(Engine.create(folder, spec))

    @classmethod
    def open(
        cls, folder: PathLike, *, models: PathLike | None = None, device: str | None = None
    ) -> Self:
        """`device` runs the networks: `cpu`, or an accelerator that ONNX Runtime offers."""
        device = check_device(device)
        return cls(Engine.open(folder), models, device)

    @classmethod
    def open_or_create(
        cls,
        folder: PathLike,
        preset: str | None = None,
        *,
        models: PathLike | None = None,
        device: str | None = None,
    ) -> Self:
        """For code that runs again and again. An index of another preset is refused."""
        if not is_index(folder):
            return cls.create(folder, preset, models=models, device=device)
        index = cls.open(folder, models=models, device=device)
        if preset and (own := getattr(index.settings, "preset", "vectors")) != preset:
            index.close()
            raise InputError(f"{folder} is an index of {own}, not of {preset}")
        return index

    def __repr__(self) -> str:
        return f"Index({str(self.folder)!r})"

    def close(self) -> None:
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        """The number of faces, or vectors, that a search can find."""
        with self.engine.read() as reader:
            return reader.size

    @property
    def folder(self) -> Path:
        return self.engine.folder

    @property
    def settings(self) -> Settings | None:
        """None for an index of vectors."""
        with self.catalog() as catalog:
            return stored_settings(catalog)

    @property
    def share(self) -> tuple[int, int]:
        """Its number among the shards of a collection, and their count; (0, 1) if it is whole."""
        with self.catalog() as catalog:
            return catalog.share()

    @property
    def attribute_names(self) -> tuple[str, ...]:
        with self.engine.read() as reader:
            return tuple(reader.attribute_names)

    @property
    def profile(self) -> Profile:
        """The present settings and models, which another process may have changed."""
        with self.catalog() as catalog:
            return self._profile_in(catalog)

    def _profile_in(self, catalog: Catalog) -> Profile:
        if self._profile is None or self._profile.epoch != catalog.meta.get("epoch"):
            self._profile = stored_profile(catalog, self._models, self._device)
        return self._profile

    @property
    def pipeline(self) -> Pipeline:
        return self.profile.pipeline

    @contextmanager
    def catalog(self) -> Iterator[Catalog]:
        """A snapshot of the records, for code inside this package."""
        with self.engine.read() as reader:
            yield Catalog(reader)

    @contextmanager
    def shard(self) -> Iterator[Shard]:
        """A snapshot that can take part in a search, for code inside this package."""
        with self.catalog() as catalog:
            yield Shard(catalog, self._lookup_for(catalog))

    def _lookup_for(self, catalog: Catalog) -> FaceLookup:
        lookup = self._lookup
        if lookup.version != catalog.reader.version:
            lookup = self._lookup = FaceLookup(catalog.reader.version, self._profile_in)
        return lookup

    def add(
        self,
        paths: PathLike | Iterable[PathLike] = (),
        *,
        workers: int | None = None,
        exclude: Iterable[str] | None = None,
        prune: bool = False,
        dry_run: bool = False,
        retry_failed: bool = False,
        settings: Settings | None = None,
        upgrade: bool = False,
        device: str | None = None,
        words: bool | None = None,
        runner: Runner | None = None,
        progress: Progress | None = None,
        words_progress: Progress | None = None,
    ) -> BuildReport:
        """Index folders or files, doing only what has changed. With no paths, redo the known ones.

        `exclude` replaces the globs that those folders were last built with. Other `settings`
        than the index's have every photo described again, keeping all annotations.
        So does `upgrade`, if this release has newer models than the index.
        `progress(done, total)` is called a few times a second; an exception from it stops the
        build, and what is finished stays. With `words`, which the index remembers, a second pass
        makes every face searchable in words; it reports to `words_progress`, else to `progress`.
        """
        named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        patterns = [exclude] if isinstance(exclude, str) else exclude
        options = BuildOptions(prune, dry_run, retry_failed, progress, upgrade)
        device = device or self._device
        if runner is None:  # another runner's workers may offer a device that this machine lacks
            runner, device = LocalRunner(workers), check_device(device)
        with only_build(self.engine):
            profile = self.profile.on_device(device.lower())
            if words is not None and not dry_run:
                choose_words(self.engine, profile, words)
            report = update(self.engine, profile, named, patterns, settings, runner, options)
            if not dry_run:
                report.described, report.undescribed = second_pass(
                    self.engine, profile, workers, words_progress or progress
                )
            return report

    def search(
        self,
        image: "Images" = None,
        *,
        require: Mapping[str, bool | float] | None = None,
        prefer: Mapping[str, float] | None = None,
        at: tuple[float, float] | None = None,
        face: Ids = None,
        not_face: Ids = None,
        person: Who = None,
        together: Companion | Iterable[Companion] | None = None,
        text: Phrases = None,
        not_text: Phrases = None,
        under: PathLike | None = None,
        from_: Day = None,
        to: Day = None,
        near: Sequence[float] | str | None = None,
        place: str | None = None,
        min_chance: float | None = None,
        top: int | Literal["all"] | None = None,
        sort: str = "score",
        each_face: bool = False,
        same_person: bool = False,
        expand: bool = True,
        exact: bool = False,
        effort: float = 1.0,
        plan: str | None = None,
        progress: Progress | None = None,
    ) -> Hits:
        """Rank faces by likeness to the examples, by attributes or by words; best first.

        `image` is a path, bytes, a Pillow image or an RGB array, or a list of them that show one
        person. `top` is 20 unless given. docs/python.md has the other keywords.
        """
        options = {name: value for name, value in locals().items() if name not in ("self", "image")}
        return hold_search([self], image, options).hits()

    def hold_search(self, image: "Images" = None, *, others: int = 0, **options: Any) -> HeldSearch:
        """All the matches of a search and the `others` nearest hits, to look up page by page."""
        return hold_search([self], image, {"top": "all"} | options, others)

    def rank(self, image: "Images" = None, **options: Any) -> tuple[np.ndarray, np.ndarray]:
        """The ids and scores behind `search`, for every face unless `top` is given.

        It looks nothing up about the hits, which makes a deep ranking far cheaper.
        """
        return rank_faces(_LocalShards([self]), self.profile, image, {"top": "all"} | options)

    def explain(
        self, hits: Sequence[Hit], image: "Images" = None, **options: Any
    ) -> "list[Explanation]":
        """Say which patches and attributes gave each hit its score. Pass the search's arguments."""
        return hold_search([self], image, options).explain(hits)

    def status(self) -> Status:
        with self.catalog() as catalog:
            return index_status(catalog, self._models)

    def file_status(self, path: PathLike) -> FileStatus:
        """A photo's faces, or why a search does not find it."""
        return self.file_statuses([path])[0]

    def file_statuses(self, paths: Iterable[PathLike]) -> list[FileStatus]:
        with self.catalog() as catalog:
            return file_statuses(catalog, paths)

    def covers(self, path: PathLike) -> bool:
        """Whether a path lies in one of the indexed photo folders."""
        with self.catalog() as catalog:
            return find_root(roots_by_path(catalog), path) is not None

    def face(self, face: int) -> Face:
        with self.catalog() as catalog:
            catalog.face(face)
            if not catalog.searchable([face]).size:
                raise NotFoundError(f"the photo of face {face} is gone, or waits for a build")
            return self._lookup_for(catalog).look_up(catalog, [face])[0]

    def photo_of(self, face: int) -> FileStatus:
        """The photo that a face is in, with all of its faces."""
        with self.catalog() as catalog:
            return photo_status(catalog, catalog.face(face).photo)

    def crop(self, face: int) -> bytes:
        """A small upright JPEG of a face. It is stored, so the photo may be offline."""
        with self.catalog() as catalog:
            catalog.face(face)
            return catalog.crops[face]

    def teach(
        self, name: str, positives: Iterable[int] = (), negatives: Iterable[int] = ()
    ) -> taught.Attribute:
        """Learn a new attribute from faces that have it and faces that don't, or add examples."""
        return taught.teach(self.engine, name, positives, negatives)

    def mark(self, name: str, marks: Mapping[int, bool | None]) -> taught.Attribute:
        """Keep marks for an attribute, which learns from them once there are enough."""
        return taught.mark(self.engine, name, marks)

    def correct(self, face: int, name: str, value: bool | None) -> None:
        """Overrule one face's attribute. None withdraws the correction."""
        taught.correct(self.engine, face, name, value)

    def unteach(self, name: str) -> None:
        """Delete a taught attribute with its examples."""
        taught.unteach(self.engine, name)

    def attributes(self) -> list[taught.Attribute]:
        with self.catalog() as catalog:
            return taught.list_attributes(catalog)

    def forget(
        self,
        *,
        photo: PathLike | None = None,
        face: int | None = None,
        person: str | int | None = None,
        root: PathLike | None = None,
        dry_run: bool = False,
    ) -> erase.Forgotten:
        """Erase one photo, face or person from every byte of the index, and keep it out.

        `root` erases a folder that was given to `add`, which may be added again.
        """
        if sum(each is not None for each in (photo, face, person, root)) != 1:
            raise InputError("forget takes exactly one of photo, face, person and root")
        if root is not None:
            with only_build(self.engine):
                return erase.remove_root(self.engine, root, dry_run)
        choose: Callable[[Catalog], erase.Target]
        if photo is not None:
            choose = partial(erase.photo_target, path=photo)
        elif face is not None:
            choose = partial(erase.face_target, face=face)
        elif person is not None:
            choose = partial(erase.person_target, person=person)
        return erase.forget(self.engine, choose, dry_run)

    def check(self) -> list[str]:
        """Verify every checksum and cross-reference. Returns a line for each fault."""
        if faults := self.engine.check():
            return faults
        try:
            with self.catalog() as catalog:
                return list(cross_reference_problems(catalog))
        except DamagedIndexError as error:
            return [str(error)]

    def disk_size(self) -> int:
        """The bytes that the index's files take."""
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())

    def compact(self) -> None:
        """Give back the space of what was removed, and merge the segments."""
        self.engine.rewrite()

    def backup(self, folder: PathLike) -> None:
        """Copy the index to a folder that is absent or empty. A build may go on meanwhile."""
        self.engine.backup(folder)


def search_indexes(indexes: Sequence[Index], image: "Images" = None, **options: Any) -> Hits:
    """`Index.search` over several indexes with the same settings, as if they were one."""
    return hold_search(indexes, image, options).hits()


def hold_search(
    indexes: Sequence[Index], image: "Images", options: Mapping[str, Any], others: int = 0
) -> HeldSearch:
    is_list = isinstance(indexes, Sequence) and all(isinstance(each, Index) for each in indexes)
    if not (is_list and indexes):
        raise InputError("a search needs a list of one or more open indexes")
    return run_search(_LocalShards(indexes), indexes[0].profile, image, options, others)


@dataclass(frozen=True)
class _LocalShards:
    indexes: Sequence[Index]

    @property
    def folders(self) -> list[Path]:
        return [index.folder for index in self.indexes]

    @contextmanager
    def snapshot(self) -> Iterator[Gather]:
        with ExitStack() as stack:
            shards = [stack.enter_context(index.shard()) for index in self.indexes]
            yield lambda call: list(map(call, shards))

    def describe_in_words(self, faces: np.ndarray, progress: Progress | None) -> None:
        for index in self.indexes:
            describe_in_words(faces, index, progress)


def describe_in_words(faces: np.ndarray, index: Index, progress: Progress | None = None) -> None:
    """Make the vectors of those of the faces that are in this index."""
    from asc_index.collection.words import describe_missing

    with index.engine.read() as reader:
        here = faces[reader.contains(faces)]
    describe_missing(index.engine, index.profile, here, progress)
