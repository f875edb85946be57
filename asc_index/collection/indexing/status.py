"""What an index holds, and why a given photo is or is not in it."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asc_index.collection.arguments import PathLike
from asc_index.collection.catalog import census
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.names import plain_name
from asc_index.collection.catalog.profile import has_newer_models, stored_settings
from asc_index.collection.catalog.records import SOUND_ONLY, FileEntry, FileState, Root, file_key
from asc_index.collection.indexing import words_pass
from asc_index.collection.indexing.subtrees import stored_roots
from asc_index.collection.media.files import could_be_photo
from asc_index.collection.media.roots import find_root, holds_photos, is_online, roots_by_path
from asc_index.collection.media.walk import Skipping
from asc_index.collection.report import AsDict, Failure
from asc_index.collection.search.hits import Face, FaceLookup
from asc_index.errors import NotFoundError

_GONE_LISTED = 500


@dataclass(frozen=True)
class RootStatus:
    path: str
    offline: bool
    exclude: tuple[str, ...]
    offline_links: tuple[str, ...]  # links in it that led to photos, and now lead to none
    unfinished: bool  # a build of it, or of a part of it, is running or was cut short


@dataclass(frozen=True)
class Status(AsDict):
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
    failed: tuple[Failure, ...]  # files that could not be read
    unlisted: tuple[Failure, ...]  # subfolders that the last build could not look into
    gone: tuple[str, ...]  # the paths of up to 500 of the missing
    unplaced: int  # annotated faces that wait for the user
    unfinished: bool  # whether any root is, or the pass for words
    newer_models: bool  # `build --upgrade` would move the index to them
    words_unfinished: bool  # the pass for words is running, has failed or was cut short
    described_photos: int  # photos that are searchable by their scenes


@dataclass(frozen=True)
class FileStatus(AsDict):
    path: str
    state: str  # indexed, faceless, unreadable, ignored, offline, forgotten, missing or new
    reason: str = ""
    sizes: tuple[tuple[int, int], ...] = ()  # of its pages
    faces: tuple[Face, ...] = ()
    taken: str | None = None  # ISO 8601, in local time
    location: tuple[float, float] | None = None
    orientation: int | None = None  # a sidecar's, which the sizes and boxes allow for
    photo: str | None = None  # the id of the photo that it holds
    taken_end: str | None = None  # the last second, if only a year, month or day is known
    date_source: str | None = None  # such as "EXIF" or "the file's name"
    caption: str | None = None  # with its title and keywords, a line each
    duration: float | None = None  # of a video, in seconds


def index_status(catalog: Catalog, models_folder: Path | None) -> Status:
    counts, epoch = catalog.census.counts(), catalog.epoch
    photos = sum(count for name, count in counts.items() if name.startswith("photos "))
    unreadable = (key for key, _ in catalog.census.listed(census.UNREADABLE))
    failed = [Failure(catalog.path_of(key), catalog.files[key].reason) for key in unreadable]
    gone = itertools.islice(catalog.census.listed(census.MISSING), _GONE_LISTED)
    roots, words_unfinished = stored_roots(catalog).values(), words_pass.is_due(catalog)
    settings = stored_settings(catalog)
    return Status(
        preset=settings.preset if settings else None,
        format=catalog.transaction.format,
        photos=photos,
        faces=catalog.transaction.size,
        paths=counts["present"],
        faceless=counts[f"faceless {epoch}"],
        missing=counts["missing"],
        forgotten=counts["forgotten"],
        pending=photos - counts[f"photos {epoch}"],
        words=catalog.wants_words,
        described=catalog.transaction.side_count,
        described_photos=annex.side_count if (annex := catalog.transaction.annex) else 0,
        people=counts["people"],
        attributes=tuple(catalog.transaction.attribute_names),
        settings=settings.to_dict() if settings else None,
        roots=tuple(_root_status(catalog, root) for root in roots),
        failed=tuple(sorted(failed, key=lambda failure: failure.path)),
        unlisted=tuple(
            Failure(root.locate(os.fsencode(path)), cause)
            for root in roots
            for path, cause in root.unlisted
            if cause
        ),
        gone=tuple(sorted(catalog.path_of(key) for key, _ in gone)),
        unplaced=sum(map(catalog.is_annotated, catalog.unplaced.keys())),
        unfinished=words_unfinished or any(root.unfinished for root in roots),
        words_unfinished=words_unfinished,
        newer_models=has_newer_models(catalog, models_folder),
    )


def _root_status(catalog: Catalog, root: Root) -> RootStatus:
    links = (os.fsencode(path) for path, cause in root.unlisted if not cause)
    offline_links = tuple(root.locate(link) for link in links if not holds_photos(root, link))
    return RootStatus(
        root.path, not is_online(catalog, root), root.exclude, offline_links, bool(root.unfinished)
    )


def file_statuses(catalog: Catalog, paths: Iterable[PathLike]) -> list[FileStatus]:
    roots = roots_by_path(catalog)
    return [_file_status(catalog, os.fspath(path), find_root(roots, path)) for path in paths]


def _file_status(catalog: Catalog, name: str, found: tuple[Root, bytes] | None) -> FileStatus:
    from asc_index.imaging.formats import is_video_name, passed_over_kind
    from asc_index.imaging.video_access import NO_EXTRA, reads_video

    if found is None:
        return FileStatus(name, "ignored", "it is outside every folder that was given to build")
    root, relative = found
    entry = catalog.files.get(file_key(root.number, relative))
    if entry and entry.state is FileState.FORGOTTEN:
        return FileStatus(name, "forgotten", "it was erased with forget")
    if entry and entry.state is FileState.PRESENT:
        return _present_status(catalog, name, root, entry)
    if entry and entry.state is FileState.PAIRED and os.path.exists(name):
        return FileStatus(name, "ignored", "the JPEG or HEIC file beside it stands for it")
    if Skipping(root).skips_path(relative):
        reason = "it is excluded, or in a thumbnail, trash or version folder"
        return FileStatus(name, "ignored", reason)
    if (unlisted := root.unlisted_at(relative)) and unlisted[1]:
        folder = root.locate(os.fsencode(unlisted[0]))
        return FileStatus(name, "unreadable", f"{folder} could not be listed ({unlisted[1]})")
    if not os.path.lexists(root.locate(relative)):
        if not is_online(catalog, root):
            return FileStatus(name, "offline", f"{root.path} is missing or empty")
        return FileStatus(name, "missing", "the file is gone" if entry else "there is no such file")
    if entry and entry.state is FileState.UNREADABLE:
        return FileStatus(name, "unreadable", entry.reason)
    if not os.path.isfile(path := root.locate(relative)) or not could_be_photo(path):
        is_picture = passed_over_kind(name) == "picture"
        reason = "this kind of picture is not read" if is_picture else "it is not a photo"
        return FileStatus(name, "ignored", reason)
    if is_video_name(name) and not reads_video():
        return FileStatus(name, "ignored", str(NO_EXTRA))
    if entry and entry.companions == SOUND_ONLY:
        return FileStatus(name, "ignored", "it has only sound")
    if entry and entry.is_trashed:
        return FileStatus(name, "ignored", "Takeout's JSON says that it was in the trash")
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
    faces = tuple(FaceLookup().look_up(catalog, catalog.searchable(photo.faces).tolist()))
    state, reason = "indexed", ""
    is_there, link = os.path.exists(root.locate(file.path)), root.unlisted_at(file.path)
    if not is_there and (link or not is_online(catalog, root)):
        folder = root.locate(os.fsencode(link[0])) if link else root.path
        state, reason = "offline", f"{folder} is missing or empty, but its faces are still found"
    elif not faces and photo.epoch != catalog.epoch:
        state, reason = "new", "the index's settings have changed, and no build has reached it yet"
    elif not faces and photo.tombstones:
        state, reason = "forgotten", "its faces were erased with forget"
    elif not faces:
        state, reason = "faceless", "no face was found; a lower --min-face finds smaller ones"
    elif not is_there:
        reason = "the file has gone since the last build"
    known = catalog.metadata_of(file.photo)
    taken = known.taken.isoformat() if known.taken else None
    return FileStatus(
        name,
        state,
        reason,
        photo.sizes,
        faces,
        taken,
        known.location,
        photo.orientation,
        file.photo.hex(),
        known.taken_end.isoformat() if known.taken_end else None,
        known.date_source,
        catalog.caption_of(file.photo),
        photo.duration,
    )


@dataclass(frozen=True)
class ListedPhoto:
    photo: str  # its id
    path: str


def index_state(catalog: Catalog) -> dict[str, Any]:
    """What tells whether an earlier answer still holds, and whether a build is unfinished.

    `version` starts with a number that grows whenever faces are erased, or all described anew.
    """
    erasures = catalog.epoch + (catalog.meta.get("erasures") or 0)
    return {
        "version": ".".join(map(str, (erasures, *catalog.reader.version))),
        "faces": catalog.reader.size,
        "is_partial": any(root.unfinished for root in stored_roots(catalog).values()),
    }


def paths_like(catalog: Catalog, text: str) -> list[str]:
    """A whole path as it is; else the known files whose path under their folder holds the text."""
    if os.path.isabs(whole := os.path.expanduser(text)):
        return [whole]
    wanted = plain_name(text)
    return sorted(
        catalog.path_of(key)
        for key, file in catalog.files.items()
        if file.path and wanted in plain_name(os.fsdecode(file.path))
    )


def faceless_photos(catalog: Catalog) -> Iterator[ListedPhoto]:
    """Photos in which no face was found, and in which the user may wish to draw one."""
    epoch = catalog.epoch
    return (
        ListedPhoto(digest.hex(), path)
        for digest, entry in catalog.photos.items()
        if entry.epoch == epoch and not (entry.faces or entry.tombstones or entry.forgotten)
        for path in catalog.paths_of(digest)[:1]
    )
