"""Take names from the face regions in sidecars and in the photos themselves."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from asc_index.collection.build.report import Failure
from asc_index.collection.build.roots import PathLike
from asc_index.collection.build.walk import cause_of, relative_to
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.history import Recording
from asc_index.collection.people.commit import commit_part, in_turns, require_writable
from asc_index.collection.people.edit import Names, clean_name, confirm, tag_of
from asc_index.collection.people.exchange.embedded import orientation_of, packets_with_regions
from asc_index.collection.people.exchange.placement import MissedFace, draw_missed
from asc_index.collection.people.exchange.regions import match_boxes, place_regions
from asc_index.collection.people.exchange.sidecars import (
    SUFFIX,
    Folder,
    PhotoFile,
    by_stem,
    owner_of_short_name,
    photo_folders,
    read_sidecar,
    sidecars_in,
    stem_of,
)
from asc_index.collection.people.exchange.xmp import Packet
from asc_index.collection.people.results import Imported, Progress
from asc_index.collection.profile import Profile
from asc_index.engine import Engine
from asc_index.errors import ImageError, InputError
from asc_index.imaging.formats import suffix_of


class _Claim(NamedTuple):
    source: str
    face: int
    name: str


@dataclass
class XmpImport:
    engine: Engine
    profile: Profile
    overwrite: bool
    _claims: list[_Claim] = field(default_factory=list)
    _missed: dict[MissedFace, str] = field(default_factory=dict)  # with its name
    _skipped: list[Failure] = field(default_factory=list)
    _served: set[bytes] = field(default_factory=set)  # photos whose sidecar has regions

    def run(self, source: PathLike | None, progress: Progress) -> Imported:
        if source is not None and not os.path.exists(source):
            raise InputError(f"{source}: no such folder or file")
        require_writable(self.engine)
        with self.engine.read() as reader:
            folders = photo_folders(Catalog(reader))
        top = None if source is None else os.path.realpath(source)
        sidecars, photos = self._gather(folders, top)
        total = len(sidecars) + len(photos)
        owners = _Owners(folders, top)
        for done, path in enumerate(sidecars):
            progress(done, total)
            with self._blaming(path):
                self._read_sidecar(path, owners)
        for done, (path, photo) in enumerate(photos, len(sidecars)):
            progress(done, total)
            with self._blaming(path):
                for data in () if photo in self._served else packets_with_regions(path):
                    self._read_packet(Packet(data), photo, path)

        missed = list(self._missed)
        report = partial(progress, total, total)
        recording = Recording("import")
        drawn = draw_missed(
            self.engine, self.profile, recording, missed, self._skipped, lambda _: report()
        )
        self._claims += [
            _Claim(missed[n].source, f, self._missed[missed[n]]) for n, f in drawn.items()
        ]
        named: set[int] = set()
        for batch in in_turns(self._claims):
            report()
            faces, refused = commit_part(self.engine, recording, partial(self._name, batch, named))
            named |= faces
            self._skipped += refused
        return Imported(len(named), len(drawn), skipped=tuple(self._skipped))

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
        self._skipped.append(Failure(os.fsdecode(error.filename), cause_of(error)))

    @contextmanager
    def _blaming(self, path: str) -> Iterator[None]:
        try:
            yield
        except ImageError as error:
            self._skipped.append(Failure(error.name, error.reason))
        except InputError as error:
            self._skipped.append(Failure(path, str(error)))
        except OSError as error:
            self._skipped.append(Failure(path, cause_of(error)))

    def _read_sidecar(self, path: str, owners: "_Owners") -> None:
        packet = read_sidecar(path)
        if any(region.name for region in packet.faces()):
            photo = owners.photo_of(path, packet)
            self._served.add(photo)
            self._read_packet(packet, photo, path)

    def _read_packet(self, packet: Packet, photo: bytes, source: str) -> None:
        named = [region for region in packet.faces() if region.name]
        with self.engine.read() as reader:
            catalog = Catalog(reader)
            entry, paths = catalog.photos.get(photo), catalog.paths_of(photo)
            if not (named and entry and entry.sizes and paths):
                return
            places = {face: catalog.faces[face] for face in entry.faces}
        faces = [face for face, place in places.items() if place.page == 0]
        boxes = [places[face].box for face in faces]
        boxes += [each.box for each in entry.tombstones if each.page == 0]
        size = entry.sizes[0]
        orientation = orientation_of(next(filter(os.path.exists, paths), paths[0]), size)
        placed = [
            each for each in place_regions(packet, size, orientation, boxes)[0] if each[0].name
        ]
        for region in named:
            if region.area is None:
                reason = f"the region of {region.name!r} is no rectangle on the photo"
                self._skipped.append(Failure(source, reason))
        matches = match_boxes([box for _, box in placed], boxes)
        for number, (region, box) in enumerate(placed):
            with self._blaming(source):
                name = clean_name(region.name)
                if number not in matches:
                    self._missed.setdefault(MissedFace(paths[0], photo, 0, box), name)
                elif matches[number] < len(faces):
                    self._claims.append(_Claim(source, faces[matches[number]], name))
                else:
                    raise InputError("it names a face that was erased with forget")

    def _name(
        self, claims: Sequence[_Claim], earlier: set[int], catalog: Catalog
    ) -> tuple[set[int], list[Failure]]:
        names, refused = Names(catalog), []
        people: dict[int, int] = {}
        for source, face, name in claims:
            if face not in catalog.faces:
                continue
            tag, person = tag_of(catalog, face), names.find(name)
            holder = people.get(face, tag.person if tag.confirmed else None)
            other = None if holder in (None, person) else catalog.named.get(holder)
            may_change = self.overwrite and face not in people and face not in earlier
            if (other or person in tag.rejected) and not may_change:
                ours = f"it is {other!r}" if other else "it is not"
                reason = f"it calls face {face} {name!r}, but the index says {ours}; that was kept"
                refused.append(Failure(source, reason))
            else:
                people[face] = names.find_or_make(name)
        confirm(catalog, people)
        return set(people), refused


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
