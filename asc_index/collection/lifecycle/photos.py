"""What becomes of a photo's faces as files take it up and let it go."""

from collections.abc import Iterable

from asc_index.collection.annotations.forgetting import forget_photos
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import (
    OUTDATED,
    CopyEntry,
    FileEntry,
    FileState,
    PhotoEntry,
    root_key,
)
from asc_index.collection.lifecycle.faces import Lifecycle
from asc_index.collection.report import AnnotatedFace


def hold(
    life: Lifecycle, key: bytes, file: FileEntry, entry: PhotoEntry, metadata: CopyEntry
) -> None:
    """A file holds the photo of `entry`. If that was gone, its faces are live again."""
    catalog, photo = life.catalog, file.photo
    if entry.successor or entry.searched:
        life.change_photo(photo, successor=b"", searched=(), was_edited=False)
    if entry.has_erasures:
        metadata = metadata._replace(caption=None)
    catalog.files[key], catalog.copies[photo + key] = file, metadata
    life.photo_rows.renew(photo)
    for face in entry.faces if len(catalog.shelved) or len(catalog.unplaced) else ():
        life.restore(face)


def release(life: Lifecycle, key: bytes, file: FileEntry | None) -> None:
    """A file no longer holds its photo. If no other does, the photo's faces are gone."""
    if file is None or file.state is not FileState.PRESENT:
        return
    life.catalog.copies.discard(file.photo + key)
    life.photo_rows.renew(file.photo)
    faces = life.catalog.photos[file.photo].faces
    if life.catalog.has_copies(file.photo):
        life.rows.renumber(faces)
        return
    for face in faces:
        life.shelve(face)


def note_successor(life: Lifecycle, old: bytes, new: bytes) -> None:
    """Another content has taken a photo's file. That does not make it a version of that photo."""
    entry = life.catalog.photos.get(old)
    if entry and not (entry.forgotten or entry.successor or life.catalog.has_copies(old)):
        life.change_photo(old, successor=new)


def note_searched(life: Lifecycle, orphan: bytes, photo: bytes) -> None:
    life.change_photo(orphan, searched=(*life.catalog.photos[orphan].searched, photo))


def drop_root(life: Lifecycle, root: int) -> None:
    catalog = life.catalog
    for key, file in list(catalog.files.items(root_key(root))):
        release(life, key, file)
        catalog.files.discard(key)
    catalog.roots.discard(root)


def set_aside(life: Lifecycle) -> None:
    """Of photos that will not come back, the annotated faces become unplaced. The rest go."""
    catalog = life.catalog
    awaited = catalog.absent_files()
    for photo in catalog.orphans():
        entry = catalog.photos[photo]
        for face in entry.faces if entry.successor or photo not in awaited else ():
            if catalog.is_annotated(face):
                life.unplace(face)
            else:
                _drop(life, face)
    for face in list(catalog.unplaced.keys()):
        if not catalog.is_annotated(face):  # an edit has taken back what was said of it
            _drop(life, face)
    life.delete_unneeded()


def _drop(life: Lifecycle, face: int) -> None:
    """Delete a face. If its photo is gone, that will be described again should it come back."""
    if not life.catalog.has_copies(photo := life.catalog.faces[face].photo):
        life.outdate(photo)
    life.delete(face)


def photos_to_prune(catalog: Catalog) -> list[bytes]:
    """Those to which no file refers, and of which no face is unplaced or would be after an undo."""
    discarded = (face for face, removal in catalog.removed.items() if removal.was_unplaced)
    kept = {catalog.faces[face].photo for face in (*catalog.unplaced.keys(), *discarded)}
    kept.update(file.photo for file in catalog.files.values())
    return [photo for photo in catalog.photos.keys() if photo not in kept]


def delete_photos(life: Lifecycle, photos: Iterable[bytes]) -> None:
    """Delete photos that no file holds. What was forgotten stays forgotten."""
    if not (photos := set(photos)):
        return
    catalog = life.catalog
    aside = catalog.faces_aside()
    for photo in {*catalog.orphans(), *aside}:
        if catalog.photos[photo].successor in photos:  # keep the way to its path
            life.change_photo(photo, successor=catalog.latest_version(photo), was_edited=False)
    for photo in photos:
        entry = catalog.photos[photo]
        for face in (*entry.faces, *aside.get(photo, ())):
            life.delete(face)
        if entry.forgotten or entry.tombstones:
            life.change_photo(photo, epoch=OUTDATED, searched=())
        else:
            catalog.photos.discard(photo)
    forget_photos(catalog, photos)


def unplaced_faces(catalog: Catalog) -> list[AnnotatedFace]:
    faces = list(filter(catalog.is_annotated, catalog.unplaced.keys()))
    absent = catalog.absent_files() if faces else {}
    listed = []
    for face in faces:
        photo = catalog.latest_version(catalog.faces[face].photo)
        paths = catalog.paths_of(photo) or map(catalog.path_of, absent.get(photo, ()))
        listed.append(annotated_face(catalog, face, next(iter(paths), None)))
    return sorted(listed, key=lambda each: (each.path or "", each.page, each.box))


def annotated_face(catalog: Catalog, face: int, path: str | None) -> AnnotatedFace:
    def name(person: int) -> str:
        return catalog.person_name(person) or f"group {person}"

    entry, tag = catalog.faces[face], catalog.tag(face)
    person = name(tag.person) if tag.confirmed and tag.person is not None else None
    said = person, tuple(map(name, tag.rejected)), catalog.marks_of(face)
    return AnnotatedFace(face, path, entry.locator.page, entry.locator.box, *said, entry.drawn)
