"""Write names into XMP sidecars, leaving all that others wrote there."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from asc_index.collection.build.report import Failure
from asc_index.collection.build.roots import PathLike
from asc_index.collection.build.walk import cause_of, relative_to
from asc_index.collection.catalog.names import comparable_name
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.people.edit import tag_of
from asc_index.collection.people.exchange.embedded import orientation_of
from asc_index.collection.people.exchange.regions import (
    Size,
    area_of,
    match_boxes,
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
    read_sidecar,
    sidecars_in,
    stem_of,
)
from asc_index.collection.people.exchange.xmp import Packet
from asc_index.collection.people.results import Exported, Progress
from asc_index.engine import Engine
from asc_index.errors import ImageError, InputError
from asc_index.geometry import Box
from asc_index.modelstore.cache import replacing


class _Spot(NamedTuple):
    """What the index knows of a face on a photo's first page."""

    box: Box
    name: str | None = None  # to write
    suggested: str | None = None
    is_not: frozenset[str] = frozenset()  # comparable names; empty text for an unnamed group
    is_forgotten: bool = False

    def contradicts(self, name: str, is_ours: bool) -> bool:
        """Whether a region's name must give way. Ours may be one that the person no longer has."""
        key = comparable_name(name)
        if self.name:
            return name != self.name if is_ours else key != comparable_name(self.name)
        is_disowned = is_ours and self.is_not and name != self.suggested
        return bool(name and (self.is_forgotten or key in self.is_not or is_disowned))


@dataclass
class XmpExport:
    engine: Engine
    unconfirmed: bool
    short_names: bool
    overwrite: bool
    _counts: Counter[str] = field(default_factory=Counter)
    _failed: list[Failure] = field(default_factory=list)

    def run(self, folder: PathLike, progress: Progress) -> Exported:
        with self.engine.read() as reader:
            catalog = Catalog(reader)
            folders, roots = photo_folders(catalog), [root.path for root in catalog.roots.values()]
            faces = (face for person in catalog.named.keys() for face in catalog.faces_of(person))
            named = {catalog.faces[face].photo for face in faces}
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
        counts = {
            key: self._counts[key] for key in ("written", "unchanged", "faces", "unconfirmed")
        }
        return Exported(**counts, failed=tuple(self._failed))

    def _sidecars(self, source: Folder, destination: str) -> Iterator[tuple[PhotoFile, str, bool]]:
        """Each photo's sidecar, and whether it exists. One that does is used as it is named."""
        existing = {stem_of(name): name for name in sidecars_in(destination)}
        stems = by_stem(source.files)
        owners: dict[str, PhotoFile] = {}
        for file in source.files:
            stem = file.name
            may_be_short = owner_of_short_name(stems[stem_of(stem).casefold()]) == file
            if (
                may_be_short
                and stem not in existing
                and (self.short_names or stem_of(stem) in existing)
            ):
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
        with self.engine.read() as reader:
            size, spots = self._spots(Catalog(reader), photo, path)
        exists = os.path.lexists(sidecar)
        if not any(s.name or (exists and (s.is_not or s.is_forgotten)) for s in spots):
            return
        try:
            packet = read_sidecar(sidecar) if exists and os.path.getsize(sidecar) else Packet()
            if self._update(packet, photo, spots, size, orientation_of(path, size), sidecar):
                _save(Path(os.path.realpath(sidecar)), packet.to_bytes())
                self._counts["written"] += 1
            else:
                self._counts["unchanged"] += 1
        except ImageError as error:
            self._failed.append(Failure(path, f"its orientation cannot be read: {error.reason}"))
        except InputError as error:
            self._failed.append(Failure(sidecar, f"left as it is, since {error}"))
        except OSError as error:
            self._failed.append(Failure(sidecar, cause_of(error)))

    def _spots(self, catalog: Catalog, photo: bytes, path: str) -> tuple[Size, list[_Spot]]:
        entry = catalog.photos.get(photo)
        if entry is None or not entry.sizes:
            return (0, 0), []
        spots = [_Spot(each.box, is_forgotten=True) for each in entry.tombstones if each.page == 0]
        for face in entry.faces:
            place, tag = catalog.faces[face], tag_of(catalog, face)
            name, suggested = catalog.name_of(face), None
            if name and not (tag.confirmed or self.unconfirmed):
                self._counts["unconfirmed"] += 1
                name, suggested = None, name
            if place.page == 0:
                others = (comparable_name(catalog.named.get(each) or "") for each in tag.rejected)
                spots.append(_Spot(place.box, name, suggested, frozenset(others)))
            elif name:
                reason = f"{name} is on page {place.page}, and XMP has regions only for page 0"
                self._failed.append(Failure(path, reason))
        return entry.sizes[0], spots

    def _update(
        self, packet: Packet, photo: bytes, spots: list[_Spot], size: Size, turn: int, sidecar: str
    ) -> bool:
        """Bring a packet up to date, and say whether that changed it."""
        boxes = [spot.box for spot in spots]
        placed, turn = place_regions(packet, size, turn, boxes)
        matches = match_boxes([box for _, box in placed], boxes)
        regions = {place: placed[number][0] for number, place in matches.items()}
        seals = packet.seals & {region.seal for region, _ in placed}
        has_changed = False
        for place, spot in enumerate(spots):
            region = regions.get(place)
            theirs = region.name if region else ""
            is_ours = region is not None and region.seal in seals
            is_due = spot.contradicts(theirs, is_ours)
            if is_due and theirs and not (is_ours or self.overwrite):
                ours = repr(spot.name) if spot.name else "otherwise"
                reason = f"it calls a face {theirs!r}, and the index says {ours}; that was kept"
                self._failed.append(Failure(sidecar, reason))
                continue
            self._counts["faces"] += bool(spot.name)
            if not is_due:
                continue
            has_changed = True
            seals.discard(region.seal if region else "")
            if spot.name and region:
                seals.add(packet.rename(region, spot.name).seal)
            elif spot.name:
                area = area_of(spot.box, size, turn)
                seals.add(packet.add(spot.name, area, stored_size(size, turn)).seal)
            elif region:
                packet.remove(region)
        if has_changed:
            packet.sign(photo.hex(), seals)
        return has_changed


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
    """Replace a sidecar in one durable step. A new one holds nothing that is not in the index."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as new:
            new.write(data)
    elif os.access(path, os.W_OK):
        with replacing(path) as file:
            file.write(data)
            shutil.copymode(path, file.name)
    else:
        raise InputError("it is read-only")
