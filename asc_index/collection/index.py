"""`Index`, the library's front door. Each part loads at first use, so that commands start fast."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from asc_index.collection.arguments import (
    COUNT,
    FACE,
    PATH,
    PROGRESS,
    TEXT,
    PathLike,
    each,
    optional,
)
from asc_index.collection.attributes import AttributeAccess
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.profile import new_profile, stored_settings
from asc_index.collection.catalog.records import pack_json
from asc_index.collection.vectors import VectorAccess
from asc_index.engine import Engine, EngineSpec, is_index
from asc_index.errors import InputError
from asc_index.modelstore.sessions import check_device
from asc_index.pipeline import Settings, gather_models
from asc_index.pipeline.models import models_folder
from asc_index.progress import Progress, no_progress

if TYPE_CHECKING:
    from asc_index.collection.describing.task import Runner
    from asc_index.collection.indexing.status import FileStatus, Status
    from asc_index.collection.indexing.watcher import Watcher
    from asc_index.collection.lifecycle.erase import Forgotten
    from asc_index.collection.lifecycle.repair import RepairReport
    from asc_index.collection.lifecycle.unplaced import Unplaced
    from asc_index.collection.people.identify import Identification
    from asc_index.collection.people.people import People
    from asc_index.collection.report import BuildReport
    from asc_index.collection.sharing.shares import Shares

# An index of vectors is coded from this size on. That is sooner than one of photos, whose searches
# would not notice the microseconds that it saves.
_VECTORS_CODED_FROM = 5000


class Index(AttributeAccess, VectorAccess):
    """A folder of indexed faces, or of vectors. Threads may share one; every change commits."""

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
        from asc_index.collection.location import refuse_network
        from asc_index.collection.unindexed import settings_for

        _check_folders(folder, models)
        device = check_device(device)
        settings = settings_for(preset, settings, models)
        profile = new_profile(settings, gather_models(settings, models), models_folder(models), 1)
        profile.pipeline.check_ready()
        tables = profile.tables()
        if shard is not None:
            if len(shard := each(COUNT)(shard, "shard")) != 2 or shard[0] >= shard[1]:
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
        from asc_index.collection.location import refuse_network

        if isinstance(attributes, str) or isinstance(partition, str):
            raise InputError("attributes must be a list of names, not one string")
        spec = EngineSpec(dim, 0, tuple(attributes), tuple(partition), _VECTORS_CODED_FROM)
        refuse_network(PATH(folder, "folder"))
        return cls(Engine.create(folder, spec))

    @classmethod
    def open(
        cls, folder: PathLike, *, models: PathLike | None = None, device: str | None = None
    ) -> Self:
        """`device` runs the networks: `cpu`, or an accelerator that ONNX Runtime offers."""
        _check_folders(folder, models)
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
        if not is_index(PATH(folder, "folder")):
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
    def settings(self) -> Settings | None:
        """None for an index of vectors."""
        with self.catalog() as catalog:
            return stored_settings(catalog)

    @property
    def sharding(self) -> tuple[int, int]:
        """Its number among the shards of a collection, and their count; (0, 1) if it is whole."""
        with self.catalog() as catalog:
            return catalog.sharding()

    @property
    def attribute_names(self) -> tuple[str, ...]:
        with self.engine.read() as reader:
            return tuple(reader.attribute_names)

    @cached_property
    def people(self) -> People:
        from asc_index.collection.people.people import People

        return People(self.engine, lambda: self.profile)

    @property
    def identify(self) -> Callable[..., Identification]:
        """Who is in these photos? See `People.identify`."""
        return self.people.identify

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
        `upgrade` adopts this release's models, reads photos again only if those would describe
        faces differently, and groups an index again that was grouped.
        `progress(done, total)` is called a few times a second; an exception from it stops the
        build, and what is finished stays. With `words`, which the index remembers, a second pass
        makes every face searchable in words; it reports to `words_progress`, else to `progress`.
        """
        from asc_index.collection.describing.worker_pool import LocalRunner
        from asc_index.collection.indexing.indexer import BuildOptions, Indexer

        named, workers = each(PATH)(paths, "paths"), optional(COUNT)(workers, "workers")
        progress = PROGRESS(progress, "progress") or no_progress
        options = BuildOptions(
            exclude=optional(each(TEXT))(exclude, "exclude"),
            prune=prune,
            dry_run=dry_run,
            retry_failed=retry_failed,
            settings=settings,
            upgrade=upgrade,
            words=words,
            progress=progress,
            words_progress=words_progress or progress,
        )
        chosen = device or self._device
        if runner is None:  # another runner's workers may offer a device that this machine lacks
            runner, chosen = LocalRunner(workers), check_device(chosen)
        with Indexer(
            self.engine, lambda: self.profile.on_device(chosen.lower()), runner, workers
        ) as indexer:
            return indexer.apply(named, options)

    def watcher(self, *, workers: int | None = None, runner: Runner | None = None) -> Watcher:
        """Its `run` takes in changes to the index's folders as they happen, until its `stop`."""
        from asc_index.collection.describing.worker_pool import LocalRunner
        from asc_index.collection.indexing.indexer import Indexer
        from asc_index.collection.indexing.watcher import Watcher

        workers = optional(COUNT)(workers, "workers")
        runner = runner or LocalRunner(workers, is_background=True)
        return Watcher(self.engine, Indexer(self.engine, lambda: self.profile, runner, workers))

    def status(self) -> Status:
        from asc_index.collection.indexing.status import index_status

        with self.catalog() as catalog:
            return index_status(catalog, self._models)

    def file_status(self, path: PathLike) -> FileStatus:
        """A photo's faces, or why a search does not find it."""
        return self.file_statuses([path])[0]

    def file_statuses(self, paths: Iterable[PathLike]) -> list[FileStatus]:
        from asc_index.collection.indexing.status import file_statuses

        with self.catalog() as catalog:
            return file_statuses(catalog, each(PATH)(paths, "paths"))

    def covers(self, path: PathLike) -> bool:
        """Whether a path lies in one of the indexed photo folders."""
        from asc_index.collection.media.roots import find_root, roots_by_path

        with self.catalog() as catalog:
            return find_root(roots_by_path(catalog), path) is not None

    def photo_of(self, face: int) -> FileStatus:
        """The photo that a face is in, with all of its faces."""
        from asc_index.collection.indexing.status import photo_status

        with self.catalog() as catalog:
            return photo_status(catalog, catalog.face(FACE(face, "face")).photo)

    def forget(
        self,
        *,
        photo: PathLike | bytes | Iterable[PathLike | bytes] | None = None,
        face: int | Iterable[int] | None = None,
        person: str | int | Iterable[str | int] | None = None,
        root: PathLike | Iterable[PathLike] | None = None,
        likely: bool = False,
        expect: str | None = None,
        dry_run: bool = False,
    ) -> Forgotten:
        """Erase photos, faces and people from every byte of the index, and keep them out.

        `root` erases a folder that was given to `add`, which may be added again. `likely` also
        erases the ungrouped faces that match the people. With `expect`, the token of a dry run,
        nothing is erased unless it is just what that showed.
        """
        from asc_index.collection.lifecycle.erase import Offers, forget
        from asc_index.collection.lifecycle.targets import chooser
        from asc_index.collection.people.review import offers

        def find_offers(catalog: Catalog, people: Collection[int]) -> Offers:
            return offers(catalog, self.profile, people) if people else Offers()

        choose = chooser(photo, face, person, root)
        with self.engine.lease() if root and not dry_run else nullcontext():
            return forget(self.engine, choose, dry_run, expect, find_offers, likely)

    @cached_property
    def unplaced(self) -> Unplaced:
        """Annotated faces that were not found again in an edited photo: list, place, discard."""
        from asc_index.collection.lifecycle.unplaced import Unplaced

        return Unplaced(self.engine, lambda: self.profile)

    @cached_property
    def shares(self) -> Shares:
        """Links by which other people use the index through a server: add, list, revoke."""
        from asc_index.collection.sharing.shares import Shares

        return Shares(self.engine)

    def check(self) -> list[str]:
        """Verify every checksum and cross-reference. Returns a line for each fault."""
        from asc_index.collection.catalog.verify import index_problems

        return index_problems(self.engine)

    def repair(
        self: Index | PathLike, *, models: PathLike | None = None, dry_run: bool = False
    ) -> RepairReport:
        """Keep all that is sound, in place, and say what is lost. The next build remakes the rest.

        For an index too damaged to open, call `Index.repair(folder)`.
        """
        from asc_index.collection.lifecycle.repair import repair

        if isinstance(self, Index):
            return repair(self.folder, models_folder(models) or self._models, dry_run)
        return repair(Path(self), models_folder(models), dry_run)

    def disk_size(self) -> int:
        """The bytes that the index's files take."""
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())

    def compact(self) -> None:
        """Give back the space of what was removed, and merge the segments."""
        self.engine.rewrite()

    def backup(self, folder: PathLike) -> list[str]:
        """Copy the index to a folder that is absent or empty. A build may go on meanwhile.

        Returns a line for each damaged crop or the like, which `repair` mends in either copy.
        """
        return self.engine.backup(PATH(folder, "folder"))


def _check_folders(folder: object, models: object) -> None:
    PATH(folder, "folder")
    optional(PATH)(models, "models")
