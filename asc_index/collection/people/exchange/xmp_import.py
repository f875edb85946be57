"""Take names from the photos' XMP, in sidecars and in themselves, and from Takeout's JSON."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import PurePath

from asc_index.collection.annotations.results import Imported
from asc_index.collection.annotations.verdicts import clean_name
from asc_index.collection.arguments import PathLike
from asc_index.collection.catalog.catalog import reading
from asc_index.collection.media.files import open_regular
from asc_index.collection.media.originals import Original, refuse_if_changed
from asc_index.collection.media.walk import cause_of, relative_to
from asc_index.collection.people.exchange.claims import faces_on
from asc_index.collection.people.exchange.name_import import NamedBox, NameImport
from asc_index.collection.people.exchange.regions import (
    named_boxes,
    orientation_of,
)
from asc_index.collection.people.exchange.sidecars import (
    SUFFIX,
    Folder,
    PhotoFile,
    by_stem,
    owner_of_short_name,
    photo_folders,
    sidecars_in,
    stem_of,
)
from asc_index.collection.people.exchange.xmp import NAMING_MARKS, Packet, Region
from asc_index.errors import ImageError, InputError
from asc_index.imaging.embedded import xmp_packets
from asc_index.imaging.formats import suffix_of
from asc_index.imaging.sidecars import read_sidecar, sidecars_in_reach
from asc_index.imaging.takeout import parse_takeout
from asc_index.progress import Progress


class XmpImport(NameImport):
    def run(self, source: PathLike | None, progress: Progress) -> Imported:
        if source is not None and not os.path.exists(source):
            raise InputError(f"{source}: no such folder or file")
        with reading(self.engine) as catalog:
            folders = photo_folders(catalog)
        top = None if source is None else os.path.realpath(source)
        sidecars, photos = self._gather(folders, top)
        total = len(sidecars) + len(photos)
        owners = _Owners(folders, top)
        # A sidecar corrects its photo: its regions replace all, and its other names their like.
        with_regions, with_people = set[bytes](), set[bytes]()
        for done, path in enumerate(sidecars):
            progress(done, total)
            with self._blaming(path):
                packet = Packet(read_sidecar(path))
                if _named(packet) or packet.people():
                    photo = owners.photo_of(path, packet)
                    (with_regions if _named(packet) else with_people).add(photo)
                    self._read_packet(packet, photo, path)
        beside = lru_cache(1)(sidecars_in_reach)
        for done, (path, photo) in enumerate(photos, len(sidecars)):
            progress(done, total)
            folder, name = os.path.split(path)
            with self._blaming(path):
                for sidecar in beside(folder).of(name):
                    if suffix_of(sidecar) != SUFFIX:
                        self._read_takeout(os.path.join(folder, sidecar), path, photo)
                if photo not in with_regions:
                    self._read_embedded(path, photo, photo not in with_people)
        return self.finish(lambda: progress(total, total))

    def _gather(
        self, folders: list[Folder], top: str | None
    ) -> tuple[list[str], list[tuple[str, bytes]]]:
        """The sidecars and the photos to read."""
        photos = [
            (path, file.photo)
            for folder in folders
            for file in folder.files
            for path in [os.path.join(folder.path, file.name)]
            if top is None or relative_to(path, top) is not None
        ]
        if top is None:
            places = [folder.path for folder in folders]
        elif os.path.isdir(top):
            places = sorted(path for path, _, _ in os.walk(top, onerror=self._note))
        elif suffix_of(top) == SUFFIX:
            return [top], []
        elif not photos:
            raise InputError(f"{top}: neither a sidecar nor a photo that is in the index")
        else:
            above, name = os.path.split(top)
            own = (n for n in sidecars_in(above) if stem_of(n) in (name, stem_of(name)))
            return [os.path.join(above, each) for each in own], photos
        sidecars = []
        for place in places:
            with self._blaming(place):
                sidecars += [os.path.join(place, name) for name in sidecars_in(place)]
        if top is not None and not (sidecars or photos):
            raise InputError(f"{top}: no sidecars there, and no photos that are in the index")
        return sidecars, photos

    def _note(self, error: OSError) -> None:
        self.skip(os.fsdecode(error.filename), cause_of(error))

    @contextmanager
    def _blaming(self, path: str) -> Iterator[None]:
        try:
            yield
        except ImageError as error:
            self.skip(error.name, error.reason)
        except InputError as error:
            self.skip(path, str(error))
        except OSError as error:
            self.skip(path, cause_of(error))

    def _read_takeout(self, sidecar: str, path: str, photo: bytes) -> None:
        with self._blaming(sidecar):
            if people := parse_takeout(read_sidecar(sidecar)).people:
                with reading(self.engine) as catalog:
                    refuse_if_changed(catalog, path, photo)
                self._add_names(sidecar, photo, people)

    def _read_embedded(self, path: str, photo: bytes, takes_people: bool) -> None:
        with open_regular(path) as file:
            packets = xmp_packets(file)
        for data in packets:
            if any(mark in data for mark in NAMING_MARKS):
                with reading(self.engine) as catalog:
                    refuse_if_changed(catalog, path, photo)
                self._read_packet(Packet(data), photo, path, takes_people)

    def _add_names(self, source: str, photo: bytes, names: Iterable[str]) -> None:
        for name in names:
            with self._blaming(source):
                self.add_name(source, photo, clean_name(name))

    def _read_packet(
        self, packet: Packet, photo: bytes, source: str, takes_people: bool = True
    ) -> None:
        with reading(self.engine) as catalog:
            if not (catalog.has_copies(photo) and (entry := catalog.photo(photo)).sizes):
                return
            original = Original.of(catalog, photo).path()
            self._add_names(source, photo, packet.people() if takes_people else ())
            if entry.duration:  # a region does not say which frame it is in
                self._add_names(source, photo, (region.name for region in _named(packet)))
            if entry.duration or not _named(packet):
                return
            faces, size = [box for _, box in faces_on(catalog, photo, 0)], entry.sizes[0]
            turn = orientation_of(original, entry)
            claimed = []
            for region, box in named_boxes(packet, size, turn, faces):
                with self._blaming(source):
                    claimed.append(NamedBox(source, box, clean_name(region.name)))
            self.add_boxes(catalog, photo, 0, claimed)


def _named(packet: Packet) -> list[Region]:
    return [r for r in (*packet.faces(), *packet.microsoft_faces()) if r.name and r.area]


class _Owners:
    """Finds the photo that a sidecar is about."""

    def __init__(self, folders: list[Folder], top: str | None) -> None:
        self._photos = {file.photo for folder in folders for file in folder.files}
        self._beside = {folder.path: by_stem(folder.files) for folder in folders}
        # A mirror has a folder for each root, or starts inside one.
        self._labelled: dict[str, list[str]] = defaultdict(list)
        self._unlabelled: dict[str, list[str]] = defaultdict(list)
        for folder in folders if top is not None else ():
            mirror = str(top) if os.path.isdir(str(top)) else os.path.dirname(str(top))
            label = folder.label or PurePath(folder.path).parts[-len(folder.under_root) - 1]
            self._labelled[os.path.join(mirror, label, *folder.under_root)].append(folder.path)
            self._unlabelled[os.path.join(mirror, *folder.under_root)].append(folder.path)

    def photo_of(self, sidecar: str, packet: Packet) -> bytes:
        with suppress(ValueError):
            if (photo := bytes.fromhex(packet.photo)) in self._photos:
                return photo
        place, name = os.path.split(sidecar)
        beside = [place] if place in self._beside else None
        folders = beside or [*self._labelled.get(place, ()), *self._unlabelled.get(place, ())]
        files = [file for path in folders for file in self._named(path, stem_of(name), packet)]
        photos = {file.photo for file in files}
        if len(photos) != 1:
            names = " and ".join(sorted({file.name for file in files}))
            cause = f"it could be about several photos called {names}"
            raise InputError(cause if photos else "its photo is not in the index")
        return photos.pop()

    def _named(self, folder: str, stem: str, packet: Packet) -> list[PhotoFile]:
        """The photos that `a.jpg.xmp` or `a.xmp` can mean."""
        stems = self._beside[folder]
        kin = stems.get(stem_of(stem).casefold(), [])
        whole = [file for file in kin if file.name == stem]
        if whole := whole or [file for file in kin if file.name.casefold() == stem.casefold()]:
            return whole
        files = stems.get(stem.casefold(), [])
        owner = owner_of_short_name(files, packet.extension)
        return [owner] if owner else files
