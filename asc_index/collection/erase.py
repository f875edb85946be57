"""Erase photos, faces and people, leaving only what stops a build from adding them again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from asc_index.collection.build.commit import Recorder
from asc_index.collection.build.face_pairs import fingerprint
from asc_index.collection.build.hashes import identify
from asc_index.collection.build.roots import PathLike, find_root, roots_by_path
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.names import require_person
from asc_index.collection.catalog.records import (
    NO_PHOTO,
    FileEntry,
    FileState,
    PhotoEntry,
    Tombstone,
    file_key,
    key_root,
    root_key,
)
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.taught import retrain
from asc_index.engine import Engine, Writer
from asc_index.errors import NotFoundError


@dataclass(frozen=True)
class Forgotten:
    """What `forget` erased, or would erase."""

    faces: tuple[int, ...]
    paths: tuple[str, ...]  # of the photos that it touches


@dataclass(frozen=True)
class Target:
    faces: frozenset[int] = frozenset()
    photos: frozenset[bytes] = frozenset()
    people: frozenset[int] = frozenset()
    files: frozenset[bytes] = frozenset()  # unreadable ones, which have a path but no photo


def photo_target(catalog: Catalog, path: PathLike) -> Target:
    found = find_root(roots_by_path(catalog), path)
    key = file_key(found[0].number, found[1]) if found else None
    entry = catalog.files.get(key) if key else None
    if key and entry and entry.photo == NO_PHOTO and entry.state is FileState.UNREADABLE:
        return Target(files=frozenset([key]))
    # A photo that has moved since the last build is still known by its content.
    photo = entry.photo if entry and entry.photo != NO_PHOTO else identify(str(path), 0).photo
    known = catalog.photos.get(photo) if isinstance(photo, bytes) else None
    if known is None or not isinstance(photo, bytes):
        raise NotFoundError(f"{path}: that photo is not in the index")
    return Target(frozenset(known.faces), frozenset([photo]))


def face_target(catalog: Catalog, face: int) -> Target:
    catalog.face(face)
    return Target(frozenset([face]))


def person_target(catalog: Catalog, person: str | int) -> Target:
    number = require_person(catalog, person)
    return Target(frozenset(catalog.faces_of(number)), people=frozenset([number]))


def forget(engine: Engine, choose: Callable[[Catalog], Target], dry_run: bool) -> Forgotten:
    with engine.read() as reader:
        catalog = Catalog(reader)
        target = choose(catalog)
        photos = target.photos | {catalog.faces[face].photo for face in target.faces}
        paths = sorted(path for photo in photos for path in catalog.paths_of(photo))

    def erase(writer: Writer) -> None:
        catalog = Catalog(writer)
        _erase(catalog, choose(catalog))  # chosen again: a build may have run in between

    if not dry_run:
        engine.rewrite(erase)
    return Forgotten(tuple(sorted(target.faces)), tuple(paths))


def remove_root(engine: Engine, path: PathLike, dry_run: bool) -> Forgotten:
    """Erase a root and the photos found only there. A later build of it starts afresh."""
    with engine.read() as reader:
        catalog = Catalog(reader)
        found = find_root(roots_by_path(catalog), path)
        if found is None or found[1]:
            raise NotFoundError(f"{path}: not a folder that was given to build; see 'status'")
        root = found[0]
        files = [file for file in catalog.files.values(root_key(root.number)) if file.path]
        photos = {
            file.photo
            for file in files
            if file.photo in catalog.photos
            and all(key_root(key) == root.number for key in catalog.copies_of(file.photo))
        }
        faces = sorted(face for photo in photos for face in catalog.photos[photo].faces)

    def erase(writer: Writer) -> None:
        recorder = Recorder(Catalog(writer), epoch=0)
        recorder.drop_root(root.number)
        recorder.delete_photos(photos)
        recorder.store.flush()
        retrain(recorder.catalog)

    if not dry_run:
        engine.rewrite(erase)
    return Forgotten(tuple(faces), tuple(sorted(root.locate(file.path) for file in files)))


def _erase(catalog: Catalog, target: Target) -> None:
    store = FaceStore(catalog)
    for face in target.faces:
        entry = catalog.faces[face]
        photo = catalog.photos[entry.photo]
        tombstone = Tombstone(entry.page, entry.box, fingerprint(catalog.crops[face]))
        catalog.photos[entry.photo] = replace(
            photo,
            faces=tuple(each for each in photo.faces if each != face),
            tombstones=(*photo.tombstones, tombstone),
        )
        store.delete(face)
    store.flush()
    if target.photos or target.files:
        _erase_paths(catalog, target)
    _erase_people(catalog, target.people)
    retrain(catalog)  # a taught classifier is made of its examples' features


def _erase_paths(catalog: Catalog, target: Target) -> None:
    for photo in target.photos:
        catalog.photos[photo] = PhotoEntry((), (), 0, catalog.photos[photo].tombstones, True)
    files = catalog.files.items()
    for key, file in [
        (key, file) for key, file in files if file.photo in target.photos or key in target.files
    ]:
        catalog.copies.discard(file.photo + key)
        catalog.files[key] = FileEntry(FileState.FORGOTTEN, file.photo, file.stamp)


def _erase_people(catalog: Catalog, people: Iterable[int]) -> None:
    for person in people:
        catalog.set_person(person, None)
        for face in catalog.faces_rejected_as(person):
            tag = catalog.tags[face]
            rejected = tuple(each for each in tag.rejected if each != person)
            catalog.set_tag(face, tag._replace(rejected=rejected))
