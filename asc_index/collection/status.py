"""What an index holds, and why a given photo is or is not in it."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from asc_index.collection.build.hashes import could_be_photo
from asc_index.collection.build.report import Failure
from asc_index.collection.build.roots import PathLike, find_root, holds_photos, roots_by_path
from asc_index.collection.build.walk import Skipping
from asc_index.collection.catalog.records import (
    FileEntry,
    FileState,
    PhotoEntry,
    Root,
    file_key,
    key_root,
)
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.profile import has_newer_models, stored_settings
from asc_index.collection.search.hits import Face, FaceLookup
from asc_index.engine import FORMAT
from asc_index.errors import NotFoundError


@dataclass(frozen=True)
class RootStatus:
    path: str
    offline: bool
    exclude: tuple[str, ...]


@dataclass(frozen=True)
class Status:
    preset: str | None  # None for an index of vectors
    format: int
    photos: int  # identical copies count once
    faces: int  # those that a search can find
    paths: int
    faceless: int
    missing: int
    forgotten: int
    pending: int  # photos that wait to be described with the present settings
    words: bool  # every build makes all faces searchable in words
    described: int  # faces that are searchable in words
    people: int  # those with a name
    attributes: tuple[str, ...]
    settings: dict[str, Any] | None
    roots: tuple[RootStatus, ...]
    failed: tuple[Failure, ...]
    newer_models: bool  # `build --upgrade` would move the index to them

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class FileStatus:
    path: str
    state: str  # indexed, faceless, unreadable, ignored, offline, forgotten, missing or new
    reason: str = ""
    sizes: tuple[tuple[int, int], ...] = ()  # of its pages
    faces: tuple[Face, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def index_status(catalog: Catalog, models_folder: Path | None) -> Status:
    roots = dict(catalog.roots.items())
    states: Counter[FileState] = Counter()
    failed = []
    held = set()
    for key, file in catalog.files.items():
        states[file.state] += 1
        if file.state is FileState.UNREADABLE:
            failed.append(Failure(roots[key_root(key)].locate(file.path), file.reason))
        elif file.state is FileState.PRESENT:
            held.add(file.photo)
    epoch = catalog.meta.get("epoch")
    pending = faceless = 0
    for photo, entry in catalog.photos.items():
        if photo in held:
            pending += entry.epoch != epoch
            faceless += entry.epoch == epoch and not entry.faces
    settings = stored_settings(catalog)
    return Status(
        preset=settings.preset if settings else None,
        format=FORMAT,
        photos=len(held),
        faces=catalog.transaction.size,
        paths=states[FileState.PRESENT],
        faceless=faceless,
        missing=states[FileState.MISSING],
        forgotten=states[FileState.FORGOTTEN],
        pending=pending,
        words=bool(catalog.meta.get("words")),
        described=catalog.transaction.side_count,
        people=len(catalog.named),
        attributes=tuple(catalog.transaction.attribute_names),
        settings=settings.to_dict() if settings else None,
        roots=tuple(
            RootStatus(root.path, _is_offline(root), root.exclude) for root in roots.values()
        ),
        failed=tuple(sorted(failed, key=lambda failure: failure.path)),
        newer_models=has_newer_models(catalog, models_folder),
    )


def searchable_faces(catalog: Catalog, photo: PhotoEntry) -> tuple[Face, ...]:
    live = catalog.searchable(photo.faces).tolist()
    return tuple(placed.face for placed in FaceLookup().faces(catalog, live))


def file_statuses(catalog: Catalog, paths: Iterable[PathLike]) -> list[FileStatus]:
    roots = roots_by_path(catalog)
    return [_file_status(catalog, os.fspath(path), find_root(roots, path)) for path in paths]


def _file_status(catalog: Catalog, name: str, found: tuple[Root, bytes] | None) -> FileStatus:
    if found is None:
        return FileStatus(name, "ignored", "it is outside every folder that was given to build")
    root, relative = found
    entry = catalog.files.get(file_key(root.number, relative))
    if entry and entry.state is FileState.FORGOTTEN:
        return FileStatus(name, "forgotten", "it was erased with forget")
    if entry and entry.state is FileState.PRESENT:
        return _present_status(catalog, name, root, entry)
    if Skipping(root).skips_path(relative):
        return FileStatus(name, "ignored", "it is excluded, or in a thumbnail or trash folder")
    if not os.path.lexists(name):
        if _is_offline(root):
            return FileStatus(name, "offline", f"{root.path} is missing or empty")
        return FileStatus(name, "missing", "the file is gone" if entry else "there is no such file")
    if entry and entry.state is FileState.UNREADABLE:
        return FileStatus(name, "unreadable", entry.reason)
    if not os.path.isfile(name) or not could_be_photo(name):
        return FileStatus(name, "ignored", "it is not a photo")
    if entry and entry.state is FileState.IGNORED and "shard" in catalog.meta:
        return FileStatus(name, "ignored", "it belongs to another shard")
    return FileStatus(name, "new", "no build has reached it yet")


def photo_status(catalog: Catalog, photo: bytes) -> FileStatus:
    """The status of a photo's first copy."""
    paths = catalog.paths_of(photo)
    if not paths:
        raise NotFoundError("that face's photo is gone")
    return file_statuses(catalog, [next(filter(os.path.exists, paths), paths[0])])[0]


def _present_status(catalog: Catalog, name: str, root: Root, file: FileEntry) -> FileStatus:
    photo = catalog.photos[file.photo]
    faces = searchable_faces(catalog, photo)
    state, reason = "indexed", ""
    if not os.path.exists(name) and _is_offline(root):
        state, reason = "offline", f"{root.path} is missing or empty; its faces are still found"
    elif not faces and photo.epoch != catalog.meta["epoch"]:
        state, reason = "new", "the index's settings have changed, and no build has reached it yet"
    elif not faces and photo.tombstones:
        state, reason = "forgotten", "its faces were erased with forget"
    elif not faces:
        state, reason = "faceless", "no face was found; a lower --min-face finds smaller ones"
    elif not os.path.exists(name):
        reason = "the file has gone since the last build"
    return FileStatus(name, state, reason, photo.sizes, faces)


def _is_offline(root: Root) -> bool:
    return not holds_photos(root)
