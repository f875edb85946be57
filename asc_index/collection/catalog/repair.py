"""Make the catalogue's tables agree again after some of their records were lost."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.records import (
    DIGEST_SIZE,
    NO_STAMP,
    CopyEntry,
    FileState,
    PersonEntry,
    PhotoEntry,
    Tag,
    key_number,
    key_root,
)
from asc_index.collection.catalog.tables import Catalog


class CatalogMender:
    """Each step relies on those before it. What the user cannot get back is added to `lost`."""

    def __init__(self, catalog: Catalog, lost: list[str]) -> None:
        self._catalog, self._lost = catalog, lost
        self._store = FaceStore(catalog)
        self._due: set[bytes] = set()  # photos to describe again
        self._unread: set[bytes] = set()  # photos whose files are to be looked at again

    def mend(self) -> int:
        """Returns the number of photos that the next build must describe again."""
        self._mend_files()
        self._mend_photos()
        self._mend_people()
        self._mend_faces()
        catalog = self._catalog
        for photo in self._due:
            catalog.change_photo(photo, epoch=0)
        for photo in self._due | self._unread:
            for key in list(catalog.copies_of(photo)):
                catalog.files[key] = catalog.files[key]._replace(stamp=NO_STAMP, companions=None)
        epoch = catalog.meta["epoch"]
        outdated = (photo for photo, entry in catalog.photos.items() if entry.epoch != epoch)
        return sum(map(catalog.has_copies, outdated))

    def _mend_files(self) -> None:
        catalog, roots = self._catalog, set(self._catalog.roots.keys())
        rootless: Counter[int] = Counter()
        held = set()
        for key, file in list(catalog.files.items()):
            if file.state is FileState.FORGOTTEN and file.photo not in catalog.photos:
                catalog.photos[file.photo] = PhotoEntry((), (), 0, forgotten=True)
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
        held = {key[:DIGEST_SIZE] for key in catalog.copies.keys()}
        for photo in {*faces, *held, *catalog.photos.keys()}:
            known = catalog.photos.get(photo)
            if known is None:
                known = PhotoEntry(self._least_sizes(faces[photo]), (), 0)
            elif set(known.faces) == set(faces[photo]):
                continue
            catalog.photos[photo] = replace(known, faces=tuple(faces[photo]))
            self._due.add(photo)

    def _least_sizes(self, faces: list[int]) -> tuple[tuple[int, int], ...]:
        """Page sizes that hold the boxes, until a build measures the real ones."""
        entries = [self._catalog.faces[face] for face in faces]
        ends = [(x + width, y + height) for x, y, width, height in (each.box for each in entries)]
        size = max((x for x, _ in ends), default=1), max((y for _, y in ends), default=1)
        return (size,) * (1 + max((each.page for each in entries), default=0))

    def _mend_people(self) -> None:
        """Names and tags are restored from the lists that follow from them, and those rebuilt."""
        catalog = self._catalog
        names = dict(catalog.named.items()) | {n: each.name for n, each in catalog.people.items()}
        tags: dict[int, Tag] = {}
        for key, confirmed in catalog.members.items():
            tags[key_number(key)] = Tag(key_number(key[:8]), confirmed)
        for key in catalog.rejections.keys():
            tag = tags.get(key_number(key), Tag())
            tags[key_number(key)] = tag._replace(rejected=(*tag.rejected, key_number(key[:8])))
        tags |= catalog.tags.items()
        for face in [face for face in tags if face not in catalog.faces]:
            if (tag := tags.pop(face)).confirmed:
                name = names.get(tag.person or 0) or f"person {tag.person}"
                self._lost.append(f"where face {face} is, which was confirmed as {name}")
        people = {n for tag in tags.values() for n in (tag.person, *tag.rejected) if n is not None}
        sure = Counter(tag.person for tag in tags.values() if tag.confirmed)
        for person in sorted(n for n in people - names.keys() if sure[n]):
            self._lost.append(f"the name, if any, of person {person}, whose faces stay together")
        lists = catalog.people, catalog.named, catalog.groups, catalog.members, catalog.rejections
        for table in (*lists, catalog.tags):
            table.clear()
        for person in people | names.keys():
            catalog.set_person(person, PersonEntry(names.get(person)))
        catalog.set_tags(tags)
        if (last := max([0, *people, *names])) > (catalog.meta.get("people") or 0):
            catalog.meta["people"] = last

    def _mend_faces(self) -> None:
        catalog, store, epoch = self._catalog, self._store, self._catalog.meta["epoch"]
        known = set(catalog.faces.keys())
        for table in catalog.face_tables:
            for face in set(table.keys()) - known:
                table.discard(face)
                if table is catalog.marks:
                    self._lost.append(f"where face {face} is, whose attributes were marked")
        searchable = set(catalog.writer.ids().tolist())
        catalog.writer.remove(sorted(searchable - known))
        shelved, with_crop = set(catalog.shelved.keys()), set(catalog.crops.keys())
        with_appearance = set(catalog.appearance.keys())
        example = next(catalog.appearance.values(), np.empty(0))
        for photo, entry in list(catalog.photos.items()):
            is_held = catalog.has_copies(photo)
            for face in entry.faces:
                if face not in with_crop:
                    catalog.crops[face] = catalog.crops.blank()
                if face not in with_appearance:
                    catalog.appearance[face] = np.zeros_like(example)
                is_described = face in searchable or face in shelved or entry.epoch != epoch
                if not (is_described and face in with_crop and face in with_appearance):
                    self._due.add(photo)
                if face in searchable and not is_held:
                    store.shelve(face)
        store.flush()
