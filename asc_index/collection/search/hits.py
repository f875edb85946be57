"""Faces and photos as a caller sees them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import FIRST_PHOTO_ROW, LATITUDE, LONGITUDE, TAKEN
from asc_index.collection.catalog.profile import Profile, stored_profile
from asc_index.collection.catalog.quality import quality_of
from asc_index.collection.search.sample import ShardSample, draw_sample
from asc_index.display import stretch
from asc_index.geometry import Box, Locator, Span
from asc_index.ranking.calibration import MATCH

if TYPE_CHECKING:
    from asc_index.collection.search.person_search import Rankings

_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True, slots=True)
class Appearance:
    """A stretch of a video in which a person is seen. The fields are those of its `Face`."""

    face: int
    start: float
    end: float
    time: float


@dataclass(frozen=True, slots=True, repr=False)
class Face:
    face: int  # its id
    path: str
    paths: tuple[str, ...]  # every identical copy, `path` first
    page: int  # counted from 0
    box: Box
    person: str | None
    attributes: dict[str, float | None]  # None where unknown
    confirmed: bool = field(default=False, kw_only=True)  # `person`, by the user
    person_chance: float | None = field(default=None, kw_only=True)  # of a suggested `person`
    taken: str | None = field(default=None, kw_only=True)  # ISO 8601, in the photo's local time
    location: tuple[float, float] | None = field(default=None, kw_only=True)
    photo: str = field(default="", kw_only=True)  # its id, which is a hash of its content
    marks: dict[str, bool] = field(default_factory=dict, kw_only=True)  # attributes set by the user
    quality: float = field(default=0.0, kw_only=True)  # from 0 to 1: sharp, large, eyes open
    caption: str | None = field(default=None, kw_only=True)  # with title and keywords, a line each
    # In a video, in seconds: the appearance, and its best frame, to which `box` belongs.
    start: float | None = field(default=None, kw_only=True)
    end: float | None = field(default=None, kw_only=True)
    time: float | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        shown = ((name, getattr(self, name, None)) for name in _IN_REPR)
        parts = (
            f"{n}={round(v, 3) if type(v) is float else v!r}" for n, v in shown if v is not None
        )
        return f"{type(self).__name__}({', '.join(parts)})"

    @property
    def label(self) -> str:
        """The name as it is shown: a suggested one has a question mark and its probability."""
        if self.confirmed or self.person is None:
            return self.person or ""
        return f"{self.person}?" + (
            "" if self.person_chance is None else f" {self.person_chance:.0%}"
        )

    @property
    def span(self) -> Span | None:
        if self.start is None or self.end is None or self.time is None:
            return None
        return Span(self.start, self.end, self.time)

    @property
    def locator(self) -> Locator:
        return Locator(self.page, self.box or Box(0, 0, 0, 0), self.span)

    def to_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True, slots=True, repr=False)
class Hit(Face):
    """A hit on a photo as a whole has no face, box, person or attributes."""

    face: int | None  # type: ignore[assignment]
    box: Box | None  # type: ignore[assignment]
    rank: int  # counted from 1
    score: float
    chance: float | None  # of being the example's person; None in a search without an example
    together: "tuple[Hit, ...]" = field(default=(), kw_only=True)  # the companions' faces
    fit: float | None = field(default=None, kw_only=True)  # the chance that the words fit
    appearances: tuple[Appearance, ...] = field(default=(), kw_only=True)  # the person's, in order

    @classmethod
    def of(
        cls,
        face: Face,
        rank: int,
        score: float,
        chance: float,
        together: "tuple[Hit, ...]" = (),
        has_words: bool = False,
        appearances: tuple[Appearance, ...] = (),
    ) -> "Hit":
        id, box = (face.face, face.box) if face.face < FIRST_PHOTO_ROW else (None, None)
        return cls(
            *(id, face.path, face.paths, face.page, box, face.person),
            *(dict(face.attributes), rank, score, None if math.isnan(chance) else chance),
            confirmed=face.confirmed,
            person_chance=face.person_chance,
            taken=face.taken,
            location=face.location,
            photo=face.photo,
            marks=dict(face.marks),
            quality=face.quality,
            caption=face.caption,
            start=face.start,
            end=face.end,
            time=face.time,
            appearances=appearances,
            together=together,
            fit=score if has_words else None,
        )

    @property
    def is_match(self) -> bool:
        """Whether it is likely to be the example's person, and to fit the words."""
        return min((p for p in (self.chance, self.fit) if p is not None), default=0) >= MATCH

    @property
    def times(self) -> str:
        """In a video, as it is shown: this appearance, and how many more there are."""
        more = len(self.appearances) - 1
        return stretch(self.start, self.end) + f" (+{more} more)" * (more > 0)

    def to_dict(self) -> dict[str, Any]:
        together = [each.to_dict() for each in self.together]
        nested = {"together": together, "appearances": list(map(asdict, self.appearances))}
        return {"rank": self.rank} | Face.to_dict(self) | nested

    def to_record(self) -> dict[str, Any]:
        """One flat row, with a column for each attribute."""
        latitude, longitude = self.location or (None, None)
        record = {name: getattr(self, name) for name in ("rank", "face", "path", "page")}
        record |= self.box._asdict() if self.box else dict.fromkeys(Box._fields)
        record |= {name: getattr(self, name) for name in _AFTER_THE_BOX}
        record |= {"latitude": latitude, "longitude": longitude, "paths": "\n".join(self.paths)}
        record |= {"quality": self.quality, "caption": self.caption}
        spans = " ".join(f"{each.start}-{each.end}" for each in self.appearances)
        record |= {"start": self.start, "end": self.end, "time": self.time}
        record |= {"appearances": spans or None}
        # An attribute may have been taught under any name.
        return record | {f"{a}_" if a in record else a: p for a, p in self.attributes.items()}


_IN_REPR = ("rank", "chance", "person", "path", "time", "face")
_AFTER_THE_BOX = ("score", "chance", "person", "confirmed", "person_chance", "taken")


class FaceLookup:
    """Reads faces from one version of an index, remembering the latest for the next search."""

    _CAPACITY = 8192
    _ARRAYS_KEPT = 16
    _RANKINGS_KEPT = 512

    def __init__(
        self, version: object = None, profile: Callable[[Catalog], Profile] | None = None
    ) -> None:
        self._profile = profile or (lambda catalog: stored_profile(catalog, None))
        self.version = version
        # These are replaced when full, not cleared: other threads may be reading them.
        self._known: dict[int, Face] = {}
        self._arrays: dict[str, np.ndarray] = {}
        self._rankings: Rankings = {}
        self._sample: ShardSample | None = None

    def remembered(self, key: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        """What takes a pass over many faces, and the next search may well need again."""
        arrays = self._arrays
        if key not in arrays:
            if len(arrays) >= self._ARRAYS_KEPT:
                arrays = self._arrays = {}
            arrays[key] = make()
        return arrays[key]

    def sample(self, catalog: Catalog) -> ShardSample:
        if self._sample is None:
            self._sample = draw_sample(catalog)
        return self._sample

    def look_up(self, catalog: Catalog, ids: Sequence[int]) -> list[Face]:
        """Look up faces that are in the engine. A photo's row is a face with no box."""
        known = self._known
        if len(known) > self._CAPACITY:
            known = self._known = {}
        if new := [face for face in ids if face not in known]:
            known |= zip(new, self._read(catalog, new), strict=True)
        return [known[face] for face in ids]

    def _read(self, catalog: Catalog, faces: list[int]) -> list[Face]:
        reader, ids = catalog.transaction, np.array(faces, np.int64)
        names = reader.attribute_names
        table = iter(
            reader.probabilities(ids[ids < FIRST_PHOTO_ROW]).astype(float).round(4).tolist()
        )
        numbers = [catalog.numbers(name, ids).tolist() for name in (TAKEN, LATITUDE, LONGITUDE)]
        numbers.append(quality_of(catalog, ids).round(4).tolist())
        found, name_of = [], cache(catalog.person_name)
        for face, seconds, latitude, longitude, quality in zip(faces, *numbers, strict=True):
            tag, attributes = catalog.tag(face), {}
            if face < FIRST_PHOTO_ROW:
                photo, locator = catalog.live_face(face)[:2]
                row = zip(names, next(table), strict=True)
                attributes = {name: None if math.isnan(p) else p for name, p in row}
            else:
                locator = catalog.photo(photo := catalog.photo_in_row(face) or b"").whole
            paths, caption = catalog.paths_and_caption(photo)
            person = None if tag.person is None else name_of(tag.person)
            taken = None if math.isnan(seconds) else _EPOCH + timedelta(seconds=int(seconds))
            found.append(
                Face(
                    *(face, paths[0], tuple(paths), locator.page, locator.box, person, attributes),
                    confirmed=bool(person and tag.confirmed),
                    taken=taken.isoformat() if taken else None,
                    location=None if math.isnan(latitude) else (latitude, longitude),
                    photo=photo.hex(),
                    marks=catalog.marks_of(face),
                    quality=quality,
                    caption=caption,
                    **(locator.span._asdict() if locator.span else {}),
                )
            )
        if suggested := [each.face for each in found if each.person and not each.confirmed]:
            from asc_index.collection.search.person_search import suggestion_chances

            if len(self._rankings) > self._RANKINGS_KEPT:
                self._rankings = {}
            profile, sample = self._profile(catalog), self.sample(catalog).sample
            chances = suggestion_chances(catalog, profile, suggested, sample, self._rankings)
            return [replace(each, person_chance=chances.get(each.face)) for each in found]
        return found
