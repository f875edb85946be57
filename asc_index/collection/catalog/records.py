"""The catalogue's records and their stored bytes. docs/format.md describes each."""

import hashlib
import json
import os
import struct
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from asc_index.collection.catalog.stamps import NO_STAMP
from asc_index.geometry import Box, Locator, Span

DIGEST_SIZE = 16
NO_PHOTO = bytes(DIGEST_SIZE)
FOLDER_KEY_SIZE = 12
FACE_ID_LIMIT = 2**53  # JavaScript holds integers below this exactly
OUTDATED = 0  # as a photo's epoch: no index has it, so the photo is described when it is next met

_STAMP_SPAN = slice(1 + DIGEST_SIZE, 1 + DIGEST_SIZE + len(NO_STAMP))
_FACE = struct.Struct(f"<{DIGEST_SIZE}sI4iB")
_DRAWN, _IN_VIDEO = 1, 2  # the bits of its last byte
_SPAN = struct.Struct("<4I")  # it follows in a video: start, end, time and moment, in milliseconds
# As an ignored file's companions: a video that needs no second look, and one with only sound.
DECLINED, SOUND_ONLY = b"-", b"s"
_NO_SIDECARS = (None, b"", DECLINED, SOUND_ONLY)
_COMPACT_JSON = json.JSONEncoder(separators=(",", ":"))


def pack_json(value: Any) -> bytes:
    return _COMPACT_JSON.encode(value).encode()


def number_key(number: int) -> bytes:
    """A face's or person's id as a key; big-endian, so that keys sort as the numbers do."""
    return number.to_bytes(8, "big")


def key_number(key: bytes) -> int:
    return int.from_bytes(key[-8:], "big")


def group_key(person: int, faces: int) -> bytes:
    """Sorts the largest groups first."""
    return (2**32 - 1 - faces).to_bytes(4, "big") + number_key(person)


def root_key(root: int) -> bytes:
    return root.to_bytes(4, "big")


def folder_key(root: int, folder: bytes) -> bytes:
    """The prefix of the keys of a folder's files, so that one scan reads them all."""
    return root_key(root) + hashlib.blake2b(folder, digest_size=8).digest()


def name_key(name: bytes) -> bytes:
    return hashlib.blake2b(name, digest_size=12).digest()


def attribute_key(name: str) -> bytes:
    return name_key(name.encode())


def file_key(root: int, path: bytes) -> bytes:
    folder, _, name = path.rpartition(b"/")
    return folder_key(root, folder) + name_key(name)


def key_root(key: bytes) -> int:
    return int.from_bytes(key[:4], "big")


@dataclass(frozen=True)
class Root:
    """A folder, or a single file, that the user gave to `build`."""

    number: int
    path: str
    exclude: tuple[str, ...] = ()
    offline: bool = False
    # What the last build could not look into: the path under the root, and the cause. A link that
    # led to no photos has no cause.
    unlisted: tuple[tuple[str, str], ...] = ()
    unfinished: tuple[str, ...] = ()  # the paths under it that a build began, and did not finish
    mounts: tuple[str, ...] = ()  # the folders under it at which a build found another drive

    def locate(self, relative: bytes) -> str:
        """The full path of a file or folder under this root."""
        if not relative:
            return self.path
        return os.path.join(self.path, *os.fsdecode(relative).split("/"))

    def unlisted_at(self, relative: bytes) -> tuple[str, str] | None:
        """The entry of `unlisted` that a path lies under."""
        path = os.fsdecode(relative) + "/"
        return next((each for each in self.unlisted if path.startswith(each[0] + "/")), None)

    def pack(self) -> bytes:
        return pack_json(asdict(self))

    @staticmethod
    @lru_cache(maxsize=256)  # every hit's path needs its root
    def unpack(data: bytes) -> "Root":
        fields = json.loads(data)
        unlisted = tuple(map(tuple, fields.get("unlisted", ())))
        texts = {name: tuple(fields.get(name, ())) for name in ("exclude", "unfinished", "mounts")}
        return Root(**fields | texts | {"unlisted": unlisted})


class FileState(IntEnum):
    PRESENT = 0
    MISSING = 1
    UNREADABLE = 2
    IGNORED = 3  # no photo, one that belongs to another shard, or one in Google Photos' trash
    FORGOTTEN = 4
    PAIRED = 5  # a RAW file or Live Photo's video; its photo is that of the JPEG beside it


class FileEntry(NamedTuple):
    """One path. Forgotten and ignored files are kept without their path."""

    state: FileState
    photo: bytes  # the content digest when it was last read well, else NO_PHOTO
    stamp: bytes
    path: bytes = b""  # relative to its root, with forward slashes
    reason: str = ""  # why it is unreadable
    decoders: str = ""  # the decoders that failed on it; others get another try
    # A hash of the stamps of its sidecars and JPEG. None until its headers have been read or, in a
    # forgotten file, until a build has found it gone.
    companions: bytes | None = None

    @property
    def is_trashed(self) -> bool:
        """Only the sidecars that keep a file out are noted for an ignored one."""
        return self.state is FileState.IGNORED and self.companions not in _NO_SIDECARS

    @property
    def is_caption_unread(self) -> bool:
        """`companions` starts with the version of the headers' reader. The third reads captions."""
        return self.state is FileState.PRESENT and (self.companions or b"") < b"\3"

    def pack(self) -> bytes:
        tail = pack_json([self.reason, self.decoders]) if self.reason else self.companions
        head = bytes([self.state]) + self.photo + self.stamp + self.path
        return head if tail is None else head + b"\0" + tail

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        path, has_tail, tail = data[_STAMP_SPAN.stop :].partition(b"\0")
        head = FileState(data[0]), data[1 : _STAMP_SPAN.start], data[_STAMP_SPAN], path
        if head[0] is FileState.UNREADABLE and tail:
            return cls(*head, *json.loads(tail))
        return cls(*head, companions=tail if has_tail else None)


class CopyEntry(NamedTuple):
    """What one file's headers and sidecars say of its photo."""

    taken: datetime | None = None  # local time, without a zone
    location: tuple[float, float] | None = None  # latitude, longitude
    region: int | None = None  # only format 2 wrote it, and nothing reads it
    orientation: int | None = None  # only where a sidecar changes the file's own
    has_sidecar: bool = False
    taken_end: datetime | None = None  # the last second, if only a year, month or day is known
    date_source: str | None = None
    is_dated_by_name: bool = False
    caption: str | None = None  # its titles, captions and keywords, a line each

    def pack(self) -> bytes:
        fields = [each.isoformat() if isinstance(each, datetime) else each for each in self]
        return pack_json(fields) if any(self) else b""

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        if not data:
            return cls()
        fields = dict(zip(cls._fields, json.loads(data), strict=False))
        for name in filter(fields.get, ("taken", "taken_end")):
            fields[name] = datetime.fromisoformat(fields[name])
        fields["location"] = fields["location"] and tuple(fields["location"])
        return cls(**fields)


class Tombstone(NamedTuple):
    """All that is kept of a forgotten face: enough to know that spot in that picture again."""

    locator: Locator
    fingerprint: int
    detail: bytes = b""  # a finer one; see `tracing.fingerprints`

    def fields(self) -> list[Any]:
        page, box, span = self.locator
        return [span or page, box, self.fingerprint, *filter(None, [self.detail.hex()])]

    @classmethod
    def of(cls, fields: list[Any]) -> Self:
        where, box, bits, *detail = fields
        page, span = (where, None) if isinstance(where, int) else (0, Span(*where))
        return cls(Locator(page, Box(*box), span), bits, bytes.fromhex("".join(detail)))


@dataclass(frozen=True)
class PhotoEntry:
    """One content, wherever its copies lie."""

    sizes: tuple[tuple[int, int], ...]
    faces: tuple[int, ...]
    epoch: int  # the pipeline that described it; any other than the index's means "do it again"
    tombstones: tuple[Tombstone, ...] = ()
    forgotten: bool = False
    picture: bytes = b""  # see `tracing.fingerprints`; empty if unknown
    orientation: int | None = None  # a sidecar's, with which the sizes and boxes were measured
    adrift: tuple[Tombstone, ...] = ()  # of earlier versions, and with no known place in this one
    successor: bytes = b""  # if no file holds it: the content that took its place
    searched: tuple[bytes, ...] = ()  # if no file holds it: where its faces have been sought
    was_edited: bool = False  # a face was found again in its successor, so that is no stranger
    sharpness: float | None = None  # of its first page; see `imaging.overview`
    duration: float | None = None  # of a video, in seconds

    @property
    def whole(self) -> Locator:
        """The place that stands for all of it."""
        return Locator(self.first_page, span=Span.whole(self.duration) if self.duration else None)

    @property
    def first_page(self) -> int:
        """The first that is a picture: a document's page of text has no size."""
        return next((number for number, size in enumerate(self.sizes) if all(size)), 0)

    @property
    def has_erasures(self) -> bool:
        return bool(self.tombstones or self.adrift)

    @property
    def shows_only_the_forgotten(self) -> bool:
        """No search finds such a photo: it is no landscape, but the portrait of someone erased."""
        return self.has_erasures and not self.faces

    def pack(self) -> bytes:
        tombstones = [each.fields() for each in self.tombstones]
        fields = [self.sizes, self.faces, self.epoch, tombstones, self.forgotten]
        optional = {
            "picture": self.picture.hex(),
            "orientation": self.orientation,
            "adrift": [each.fields() for each in self.adrift],
            "successor": self.successor.hex(),
            "searched": [photo.hex() for photo in self.searched],
            "edited": self.was_edited,
            "sharpness": None if self.sharpness is None else [self.sharpness],  # 0 is kept too
            "duration": self.duration,
        }
        given = {name: value for name, value in optional.items() if value}
        return pack_json([*fields, given] if given else fields)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        sizes, faces, epoch, tombstones, forgotten, *rest = json.loads(data)
        given = rest[0] if rest else {}
        return cls(
            tuple((width, height) for width, height in sizes),
            tuple(faces),
            epoch,
            tuple(map(Tombstone.of, tombstones)),
            forgotten,
            bytes.fromhex(given.get("picture", "")),
            given.get("orientation"),
            tuple(map(Tombstone.of, given.get("adrift", ()))),
            bytes.fromhex(given.get("successor", "")),
            tuple(map(bytes.fromhex, given.get("searched", ()))),
            given.get("edited", False),
            given.get("sharpness", [None])[0],
            given.get("duration"),
        )


class FaceEntry(NamedTuple):
    """Where a face is, and what the bundled classifiers said before any correction."""

    photo: bytes
    locator: Locator
    drawn: bool  # by the user, not found by the detector
    probabilities: np.ndarray
    moment: int = 0  # in a video: a millisecond at which it is seen, chosen so that others share it

    def pack(self) -> bytes:
        page, box, span = self.locator
        place = _FACE.pack(self.photo, page, *box, _DRAWN * self.drawn | _IN_VIDEO * bool(span))
        if span:
            place += _SPAN.pack(*(round(1000 * seconds) for seconds in span), self.moment)
        return place + self.probabilities.astype("<f4").tobytes()

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        photo, page, *box, flags = _FACE.unpack_from(data)
        span, moment = None, 0
        if flags & _IN_VIDEO:
            *times, moment = _SPAN.unpack_from(data, _FACE.size)
            span = Span(*(milliseconds / 1000 for milliseconds in times))
        probabilities = np.frombuffer(data, "<f4", offset=_head_size(data))
        locator = Locator(page, Box(*box), span)
        return cls(photo, locator, bool(flags & _DRAWN), probabilities, moment)

    @staticmethod
    def probabilities_in(records: list[bytes]) -> np.ndarray:
        """A row for each packed record."""
        joined = b"".join([record[_head_size(record) :] for record in records])
        return np.frombuffer(joined, "<f4").reshape(len(records), -1)

    @staticmethod
    def pictures_in(records: list[bytes]) -> list[int]:
        """For each packed record, a number that only faces which co-occur with it share."""
        return [
            (key_number(photo) >> 2)
            + (_SPAN.unpack_from(record, _FACE.size)[3] if flags & _IN_VIDEO else page)
            for record, (photo, page, *_, flags) in zip(
                records, map(_FACE.unpack_from, records), strict=True
            )
        ]


def _head_size(face: bytes) -> int:
    """Where a packed face's probabilities start."""
    return _FACE.size + _SPAN.size if face[_FACE.size - 1] & _IN_VIDEO else _FACE.size


class Removal(NamedTuple):
    """How a face stood before the user removed it."""

    was_listed: bool  # among its photo's faces
    was_unplaced: bool

    def pack(self) -> bytes:
        return pack_json(self)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        return cls(*json.loads(data))


class Tag(NamedTuple):
    """Whose face this is. Grouping may change `person` unless it is confirmed or pinned."""

    person: int | None = None
    confirmed: bool = False
    rejected: tuple[int, ...] = ()  # people whom the user said it is not
    pinned: bool = False  # a suggestion that a split left in place, or that an import made

    def fields(self) -> list[Any]:
        return list(self if self.pinned else self[:3])

    @classmethod
    def of(cls, fields: list[Any]) -> Self:
        return cls(fields[0], fields[1], tuple(fields[2]), *fields[3:])

    def pack(self) -> bytes:
        if self.person is not None and not any(self[1:]):
            return b"[%d,false,[]]" % self.person  # grouping writes these by the million
        return pack_json(self.fields())

    @classmethod
    @lru_cache(maxsize=4096)  # a person's faces have the same few tags
    def unpack(cls, data: bytes) -> Self:
        return cls.of(json.loads(data))


class PersonEntry(NamedTuple):
    """A named person, or an unnamed group. `set_tags` keeps the counts."""

    name: str | None = None
    faces: int = 0
    confirmed: int = 0

    def pack(self) -> bytes:
        return pack_json(self._asdict())

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        return cls(**json.loads(data))


class TaughtEntry(NamedTuple):
    """The classifier of an attribute that the user taught; its examples are the faces' marks."""

    name: str
    epoch: int  # whose appearance features it reads
    accuracy: float | None
    classifier: bytes  # empty if too few examples are left

    def pack(self) -> bytes:
        return pack_json(self[:3]) + b"\0" + self.classifier

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        header, _, classifier = data.partition(b"\0")
        name, epoch, accuracy = json.loads(header)
        return cls(name, epoch, accuracy, classifier)
