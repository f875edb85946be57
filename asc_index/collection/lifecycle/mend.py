"""Make the catalogue's tables agree again after some of their records were lost."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from asc_index.collection.annotations.mend import mend_people
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import (
    DIGEST_SIZE,
    OUTDATED,
    CopyEntry,
    FileState,
    PhotoEntry,
    key_root,
)
from asc_index.collection.lifecycle.faces import Lifecycle


class CatalogMender:
    """Each step relies on those before it. What the user cannot get back is added to `lost`."""

    def __init__(self, catalog: Catalog, lost: list[str]) -> None:
        self._catalog, self._lost = catalog, lost
        self._life = Lifecycle(catalog)
        self._due: set[bytes] = set()  # photos to describe again
        self._unread: set[bytes] = set()  # photos whose files are to be looked at again

    def mend(self) -> int:
        """Returns the number of photos that the next build must describe again."""
        self._mend_files()
        self._mend_photos()
        mend_people(self._catalog, self._lost)
        self._mend_faces()
        catalog = self._catalog
        for photo in self._due:
            self._life.outdate(photo)
        for photo in self._unread:
            self._life.read_again(photo)
        epoch = catalog.epoch
        outdated = (photo for photo, entry in catalog.photos.items() if entry.epoch != epoch)
        return sum(map(catalog.has_copies, outdated))

    def _mend_files(self) -> None:
        catalog, roots = self._catalog, set(self._catalog.roots.keys())
        rootless: Counter[int] = Counter()
        held = set()
        for key, file in list(catalog.files.items()):
            if file.state is FileState.FORGOTTEN and file.photo not in catalog.photos:
                catalog.photos[file.photo] = PhotoEntry((), (), OUTDATED, forgotten=True)
            if key_root(key) not in roots:
                rootless[key_root(key)] += 1
                catalog.files.discard(key)
            elif file.state is FileState.PRESENT:
                held.add(file.photo + key)
        listed = set(catalog.copies.keys())
        for key in listed - held:
            catalog.copies.discard(key)
        for key in held - listed:
            catalog.copies[key] = CopyEntry()
            self._unread.add(key[:DIGEST_SIZE])
        for count in rootless.values():
            self._lost.append(f"the path of a folder of {count:,} files: give it to 'build' again")

    def _mend_photos(self) -> None:
        catalog = self._catalog
        faces: defaultdict[bytes, list[int]] = defaultdict(list)
        for face, entry in catalog.faces.items():
            faces[entry.photo].append(face)
        held = catalog.held_photos()
        for photo in {*faces, *held, *catalog.photos.keys()}:
            known = catalog.photos.get(photo)
            if known is None:
                known = PhotoEntry(self._least_sizes(faces[photo]), (), OUTDATED)
            listed = [
                face
                for face in faces[photo]
                if face in known.faces
                or not (
                    face in catalog.removed
                    or (face in catalog.unplaced and (photo in held or photo in catalog.photos))
                )
            ]
            if photo not in catalog.photos or set(known.faces) != set(listed):
                catalog.photos[photo] = replace(known, faces=tuple(listed))
                self._due.add(photo)

    def _least_sizes(self, faces: list[int]) -> tuple[tuple[int, int], ...]:
        """Page sizes that hold the boxes, until a build measures the real ones."""
        entries = [self._catalog.faces[face].locator for face in faces]
        ends = [(x + width, y + height) for x, y, width, height in (each.box for each in entries)]
        size = max((x for x, _ in ends), default=1), max((y for _, y in ends), default=1)
        return (size,) * (1 + max((each.page for each in entries), default=0))

    def _mend_faces(self) -> None:
        catalog, life, epoch = self._catalog, self._life, self._catalog.epoch
        known = set(catalog.faces.keys())
        for table in (*catalog.description_tables, *catalog.state_tables):
            for face in set(table.keys()) - known:
                table.discard(face)
        searchable = set(catalog.writer.ids().tolist())
        catalog.writer.remove(sorted(searchable - known))
        shelved, with_crop = set(catalog.shelved.keys()), set(catalog.crops.keys())
        with_appearance = set(catalog.appearance.keys())
        example = next(catalog.appearance.values(), np.empty(0))
        for face in known - with_crop:
            catalog.crops[face] = catalog.crops.blank()
        for face in known - with_appearance:
            catalog.appearance[face] = np.zeros_like(example)
        for photo, entry in list(catalog.photos.items()):
            is_held = catalog.has_copies(photo)
            for face in entry.faces:
                is_described = face in searchable or face in shelved or entry.epoch != epoch
                if not (is_described and face in with_crop and face in with_appearance):
                    self._due.add(photo)
                if face in searchable and not is_held:
                    life.shelve(face)
        life.photo_rows.renew_all()
        life.flush()
