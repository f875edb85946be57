"""Write names into XMP sidecars, leaving all that others wrote there."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from asc_index.collection.annotations.results import Exported
from asc_index.collection.arguments import PathLike
from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.names import comparable_name
from asc_index.collection.catalog.records import PhotoEntry
from asc_index.collection.media.originals import refuse_if_changed
from asc_index.collection.media.walk import cause_of, relative_to
from asc_index.collection.people.exchange.regions import (
    Size,
    area_of,
    orientation_of,
    place_microsoft_regions,
    place_regions,
    stored_size,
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
from asc_index.collection.people.exchange.xmp import KEYWORDS, PEOPLE, Packet, Region
from asc_index.collection.people.exchange.xmp_inherit import embedded_packet, inherit_regions
from asc_index.collection.people.exchange.xmp_lists import update_lists
from asc_index.collection.report import Failure
from asc_index.collection.tracing.face_pairs import pair_boxes
from asc_index.engine import Engine
from asc_index.errors import ImageError, InputError, NotFoundError
from asc_index.geometry import Box
from asc_index.imaging.sidecars import read_sidecar
from asc_index.modelstore.cache import replacing
from asc_index.progress import Progress

_ADOPTED = "+"  # after the seal of another program's region, of which only the name is ours


class _Spot(NamedTuple):
    """What the index knows of a face on a photo's first page."""

    box: Box
    name: str | None = None  # to write
    suggested: str | None = None
    is_not: frozenset[str] = frozenset()  # comparable names; empty text for an unnamed group
    is_forgotten: bool = False
    is_retracted: bool = False  # the user took a name from it, or removed its box

    def contradicts(self, name: str, is_ours: bool) -> bool:
        """Whether a region's name must give way. Ours may be one that the person no longer has."""
        key = comparable_name(name)
        if self.name:
            return name != self.name if is_ours else key != comparable_name(self.name)
        is_disowned = is_ours and (self.is_not or self.is_retracted) and name != self.suggested
        return bool(name and (self.is_forgotten or key in self.is_not or is_disowned))


class XmpExport:
    def __init__(
        self, engine: Engine, unconfirmed: bool, short_names: bool, overwrite: bool
    ) -> None:
        self.engine, self.unconfirmed = engine, unconfirmed
        self.short_names, self.overwrite = short_names, overwrite
        self._counts = Counter(written=0, unchanged=0, faces=0, unconfirmed=0)
        self._failed: list[Failure] = []

    def run(self, folder: PathLike, progress: Progress) -> Exported:
        with reading(self.engine) as catalog:
            folders, roots = photo_folders(catalog), [root.path for root in catalog.all_roots()]
            faces = (face for person in catalog.names() for face in catalog.faces_of(person))
            named = {catalog.face(face).photo for face in faces}
        places = _destinations(folders, roots, os.path.realpath(folder), self.engine.folder)
        os.makedirs(folder, exist_ok=True)
        done, total = 0, sum(len(each.files) for each, _ in places)
        for source, destination in places:
            for file, sidecar, is_there in self._sidecars(source, destination):
                if is_there or file.photo in named:
                    progress(done, total)
                    self._export(os.path.join(source.path, file.name), file.photo, sidecar)
                done += 1
        progress(total, total)
        return Exported(**self._counts, failed=tuple(self._failed))

    def _sidecars(self, source: Folder, destination: str) -> Iterator[tuple[PhotoFile, str, bool]]:
        """Each photo's sidecar, and whether it exists. One that does is used as it is named."""
        existing = {stem_of(name): name for name in sidecars_in(destination)}
        stems = by_stem(source.files)
        owners: dict[str, PhotoFile] = {}
        for file in source.files:
            stem = file.name
            may_be_short = owner_of_short_name(stems[stem_of(stem).casefold()]) == file
            is_short_wanted = self.short_names or stem_of(stem) in existing
            if may_be_short and is_short_wanted and stem not in existing:
                stem = stem_of(stem)
            path = os.path.join(destination, existing.get(stem, stem + SUFFIX))
            # `a.JPG` and `a.jpg` have one sidecar on a disk that ignores case.
            first = owners.setdefault(stem.casefold(), file)
            is_shared = first.photo != file.photo and stem not in existing and os.path.exists(path)
            if is_shared:
                self._failed.append(Failure(path, f"it is the sidecar of {first.name} too"))
            else:
                yield file, path, stem in existing

    def _export(self, path: str, photo: bytes, sidecar: str) -> None:
        with reading(self.engine) as catalog:
            if not (catalog.has_photo(photo) and (entry := catalog.photo(photo)).sizes):
                return
            spots = self._spots(catalog, photo, entry, path)
        exists = os.path.lexists(sidecar)
        if not (exists and entry.duration) and not any(
            s.name or (exists and (s.is_not or s.is_forgotten or s.is_retracted)) for s in spots
        ):
            return
        try:
            with reading(self.engine) as catalog:
                refuse_if_changed(catalog, path, photo)
        except (ImageError, NotFoundError) as error:
            self._failed.append(Failure(path, getattr(error, "reason", str(error))))
            return
        try:
            data = read_sidecar(sidecar) if exists else b""
            packet = Packet(data) if data else Packet()
            if entry.duration:  # a region cannot say which frame it is in, so only names are listed
                names = [spot.name for spot in spots if spot.name]
                has_changed = update_lists(packet, {}, names, ())
            else:
                size, known, turn = entry.sizes[0], packet.seals, orientation_of(path, entry)
                regions = *packet.faces(), *packet.microsoft_faces()
                theirs = {
                    each.name for each in regions if not {each.seal, each.seal + _ADOPTED} & known
                }
                has_changed, names = self._update(packet, photo, spots, size, turn, sidecar)
                has_changed |= _complete(packet, path, spots, size, turn, names, theirs)
            if has_changed:
                _save(Path(os.path.realpath(sidecar)), packet.to_bytes())
            self._counts.update({"written" if has_changed else "unchanged": 1, "faces": len(names)})
        except ImageError as error:
            cause = "" if error.name == sidecar else "its orientation cannot be read: "
            self._failed.append(Failure(error.name, cause + error.reason))
        except InputError as error:
            self._failed.append(Failure(sidecar, f"left as it is, since {error}"))
        except OSError as error:
            self._failed.append(Failure(sidecar, cause_of(error)))

    def _spots(self, catalog: Catalog, photo: bytes, entry: PhotoEntry, path: str) -> list[_Spot]:
        forgotten = (each.locator for each in entry.tombstones)
        spots = [_Spot(box, is_forgotten=True) for page, box, _ in forgotten if page == 0]
        for face in entry.faces:
            place, tag = catalog.face(face).locator, catalog.tag(face)
            name, suggested = catalog.name_of(face), None
            if name and not (tag.confirmed or self.unconfirmed):
                self._counts["unconfirmed"] += 1
                name, suggested = None, name
            if place.page == 0:
                others = (comparable_name(catalog.person_name(each) or "") for each in tag.rejected)
                spots.append(_Spot(place.box, name, suggested, frozenset(others)))
            elif name:
                reason = f"{name} is on page {place.page}, and XMP has regions only for page 0"
                self._failed.append(Failure(path, reason))
        for box in catalog.retracted_boxes(photo):
            if (known := pair_boxes([box], [spot.box for spot in spots]).get(0)) is None:
                spots.append(_Spot(box, is_retracted=True))
            else:
                spots[known] = spots[known]._replace(is_retracted=True)
        return spots

    def _update(
        self, packet: Packet, photo: bytes, spots: list[_Spot], size: Size, turn: int, sidecar: str
    ) -> tuple[bool, list[str]]:
        """Bring the regions up to date. Returns whether that changed them, and our names."""
        boxes = [spot.box for spot in spots]
        placed, measured_in = place_regions(packet, size, turn, boxes)
        twins = place_microsoft_regions(packet, size, turn, boxes + [box for _, box in placed])
        regions, microsoft = _by_spot(placed, boxes), _by_spot(twins, boxes)
        present = {region.seal for region, _ in (*placed, *twins)}
        seals = {seal for seal in packet.seals if seal.removesuffix(_ADOPTED) in present}
        has_changed, names = False, []
        for place, spot in enumerate(spots):
            region = regions.get(place)
            there = [each for each in (region, microsoft.get(place)) if each]
            # Other programs copy our names into Microsoft's regions.
            ours = {each.name for each in there if {each.seal, each.seal + _ADOPTED} & seals}
            due = [each for each in there if spot.contradicts(each.name, each.name in ours)]
            if not self.overwrite and (theirs := {each.name for each in due} - ours - {""}):
                said = repr(spot.name) if spot.name else "otherwise"
                reason = (
                    f"it calls a face {min(theirs)!r}, and the index says {said}; that was kept"
                )
                self._failed.append(Failure(sidecar, reason))
                continue
            names += [spot.name] if spot.name else []
            for each in due:
                was_added = each.seal in seals and each.is_bare
                seals -= {each.seal, each.seal + _ADOPTED}
                if spot.name:
                    seals.add(packet.rename(each, spot.name).seal + ("" if was_added else _ADOPTED))
                elif was_added:
                    packet.remove(each)
                else:
                    packet.rename(each, "")
            if is_added := spot.name and region is None:
                area = area_of(spot.box, size, measured_in)
                seals.add(packet.add(str(spot.name), area, stored_size(size, measured_in)).seal)
            has_changed |= bool(due or is_added)
        if has_changed:
            packet.sign(photo.hex(), seals)
        return has_changed, names


def _complete(
    packet: Packet,
    path: str,
    spots: list[_Spot],
    size: Size,
    turn: int,
    names: list[str],
    theirs: set[str],
) -> bool:
    """Do what other programs need beside our regions. `theirs` are the names that theirs had."""
    if not names:
        return update_lists(packet, {}, [], theirs)
    embedded, boxes = embedded_packet(path), [spot.box for spot in spots]
    has_inherited, outdated = inherit_regions(
        packet, embedded, size, turn, boxes, lambda at, name: spots[at].contradicts(name, False)
    )
    lists = {PEOPLE: embedded.people(), KEYWORDS: embedded.texts(KEYWORDS)}
    inherited = {field: [e for e in own if e not in outdated] for field, own in lists.items()}
    return has_inherited | packet.put_named_first() | update_lists(packet, inherited, names, theirs)


def _by_spot(placed: list[tuple[Region, Box]], spots: list[Box]) -> dict[int, Region]:
    matches = pair_boxes([box for _, box in placed], spots)
    return {place: placed[number][0] for number, place in matches.items()}


def _destinations(
    folders: list[Folder], roots: list[str], target: str, index: Path
) -> list[tuple[Folder, str]]:
    """A photo folder gets the sidecars of its own photos; any other mirrors the collection."""
    if relative_to(target, os.path.realpath(index)) is not None:
        raise InputError(f"{target} is inside the index: choose another folder")
    asked = [root for root in roots if relative_to(target, root) is not None]
    inside = [each for each in folders if relative_to(each.path, target) is not None]
    if inside and (asked or any(each.path == target for each in inside)):
        return [(each, each.path) for each in inside]
    places = [(each, each.mirrored(target)) for each in folders]
    unasked = {each.path for each in folders}.union(roots).difference(asked)
    for _, destination in places:
        real = Path(os.path.realpath(destination))
        clashes = (above for above in (real, *real.parents) if str(above) in unasked)
        if clash := next((c for c in clashes if relative_to(target, str(c)) is None), None):
            raise InputError(
                f"sidecars under {target} would land in the photo folder {clash}: "
                "choose another folder, or name that one to put them beside its photos"
            )
    return places


def _save(path: Path, data: bytes) -> None:
    """Write a sidecar in one durable step, or not at all."""
    if (exists := path.exists()) and not os.access(path, os.W_OK):
        raise InputError("it is read-only")
    with replacing(path) as file:
        file.write(data)
        if exists:
            shutil.copymode(path, file.name)
