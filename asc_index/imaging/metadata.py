"""When and where a photo was taken, by its own headers and its sidecars."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import starmap
from typing import NamedTuple

from PIL.ExifTags import GPS
from PIL.ExifTags import Base as Tag

from asc_index.errors import AscIndexError
from asc_index.imaging.embedded import Embedded, Tags, read_embedded
from asc_index.imaging.formats import RAW_SUFFIXES, suffix_of
from asc_index.imaging.sidecars import read_sidecar, sidecar_paths
from asc_index.imaging.source import opened
from asc_index.imaging.takeout import parse_takeout
from asc_index.imaging.xmp import Xmp
from asc_index.places import time_zone_at

_FIRST_YEAR = 1826  # of the oldest photograph
_UNSET_CLOCKS = (datetime(1904, 1, 1), datetime(1970, 1, 1))
_WIDEST_ZONE = timedelta(hours=14)
_DATE = re.compile(
    r"(\d{4})(?:[-:/.](\d\d?)(?:[-:/.](\d\d?)(?:[T ]+(\d\d?):(\d\d)(?::(\d\d))?)?)?)?(?!\d)"
)
_NUMBER = r"(\d+(?:\.\d*)?)"
_ANGLE = re.compile(rf"([-+]?){_NUMBER}(?:,{_NUMBER}(?:,{_NUMBER})?)? *([NSEW]?)")


class Metadata(NamedTuple):
    """What is known of a photo. `orientation` is set only where a sidecar changes the file's."""

    taken: datetime | None = None  # local time, without a zone
    location: tuple[float, float] | None = None  # latitude, longitude
    orientation: int | None = None


class _Claims(NamedTuple):
    """What one source says. A time with a zone is in UTC, and does not tell the local time."""

    taken: datetime | None = None
    digitised: datetime | None = None  # for a scan, long after it was taken
    location: tuple[float, float] | None = None
    orientation: int | None = None


def read_metadata(path: str, sidecars: Sequence[str] = ()) -> Metadata:
    """Sidecars, given best first, correct the file. A broken or absurd value is unknown."""
    embedded = Embedded({}, [])
    with suppress(OSError, AscIndexError), opened(path, path) as file:
        embedded = read_embedded(file)
    own = [_from_exif(embedded.tags)]
    for packet in embedded.packets:
        if any(word in packet for word in (b"Date", b"GPS", b"Orientation")):
            with suppress(AscIndexError):
                own.append(_from_xmp(Xmp(packet)))
    beside = [_from_sidecar(sidecar, path) for sidecar in sidecars]
    claims = beside + own
    location = next((claim.location for claim in claims if claim.location), None)
    times = [*(claim.taken for claim in claims), *(claim.digitised for claim in claims)]
    turned, stored = (next((c.orientation for c in cs if c.orientation), 0) for cs in (beside, own))
    return Metadata(
        _local_time([time for time in times if time], location),
        location,
        turned if turned and turned != (stored or 1) else None,
    )


def sidecar_orientation(path: str) -> int | None:
    """The orientation with which to open one photo, if a sidecar changes it."""
    sidecars = [sidecar for sidecar in sidecar_paths(path) if suffix_of(sidecar) == ".xmp"]
    return read_metadata(path, sidecars).orientation if sidecars else None


def _local_time(times: Sequence[datetime], location: tuple[float, float] | None) -> datetime | None:
    """The first time. If that is in UTC: the camera's clock where it agrees, else the place's."""
    if not times or times[0].tzinfo is None:
        return next(iter(times), None)
    universal = times[0].replace(tzinfo=None)
    for time in times:
        if time.tzinfo is None and abs(time - universal) <= _WIDEST_ZONE:
            return time
    return times[0].astimezone(time_zone_at(*location) if location else UTC).replace(tzinfo=None)


def _from_exif(tags: Tags) -> _Claims:
    def text(tag: int) -> str:
        value = tags.get(tag)
        return value.decode("latin-1").strip("\0 ") if isinstance(value, bytes) else ""

    def numbers(tag: int) -> tuple[float, ...]:
        value = tags.get(tag)
        return value if isinstance(value, tuple) else (math.nan,)

    # Editors write DateTime when they save, so it counts only in a camera's file.
    saved = text(Tag.DateTime) if Tag.Make in tags else ""
    return _Claims(
        _date(text(Tag.DateTimeOriginal)),
        _date(text(Tag.DateTimeDigitized)) or _date(saved),
        _location(
            _degrees(numbers(GPS.GPSLatitude), text(GPS.GPSLatitudeRef), "NS"),
            _degrees(numbers(GPS.GPSLongitude), text(GPS.GPSLongitudeRef), "EW"),
        ),
        _orientation(str(numbers(Tag.Orientation)[0])),
    )


def _from_xmp(xmp: Xmp) -> _Claims:
    def angle(name: str, sides: str) -> float:
        if not (match := _ANGLE.fullmatch(xmp.text(name).upper())):
            return math.nan
        sign, *parts, side = match.groups("0")
        side = side or (sides[1] if sign == "-" else xmp.text(f"{name}Ref") or sides[0])
        return _degrees(map(float, parts), side, sides)

    return _Claims(
        _date(xmp.text("exif:DateTimeOriginal")) or _date(xmp.text("photoshop:DateCreated")),
        _date(xmp.text("xmp:CreateDate")) or _date(xmp.text("exif:DateTimeDigitized")),
        _location(angle("exif:GPSLatitude", "NS"), angle("exif:GPSLongitude", "EW")),
        _orientation(xmp.text("tiff:Orientation")),
    )


def _from_takeout(data: bytes) -> _Claims:
    takeout = parse_takeout(data)
    location = next(filter(None, starmap(_location, takeout.positions)), None)
    return _Claims(takeout.taken and _believable(takeout.taken), None, location)


def _from_sidecar(sidecar: str, photo: str) -> _Claims:
    try:
        if suffix_of(sidecar) == ".json":
            return _from_takeout(read_sidecar(sidecar))
        xmp = Xmp(read_sidecar(sidecar))
    except (OSError, AscIndexError):
        return _Claims()
    claims = _from_xmp(xmp)
    if claims.orientation and _is_for_another_file(xmp, sidecar, photo):
        return claims._replace(orientation=None)
    return claims


def _is_for_another_file(xmp: Xmp, sidecar: str, photo: str) -> bool:
    """`a.xmp` dates both `a.nef` and `a.jpg`, but turns only the RAW file."""
    stem, suffix = os.path.splitext(photo)
    if suffix_of(sidecar[:-4]) == suffix.lower():
        return False
    if xmp.extension:
        return f".{xmp.extension.lower()}" != suffix.lower()
    spellings = (spelling for raw in RAW_SUFFIXES for spelling in (raw, raw.upper()))
    return suffix.lower() not in RAW_SUFFIXES and any(os.path.exists(stem + s) for s in spellings)


def _date(text: str) -> datetime | None:
    """As EXIF or XMP write it. A bare year or month stands for its first day."""
    if not (match := _DATE.match(text)):
        return None
    year, month, day, hour, minute, second = map(int, match.groups("0"))
    try:
        # Some phones count the hour after midnight as 24.
        time = datetime(year, month or 1, day or 1, 0 if hour == 24 else hour, minute, second)
    except ValueError:
        return None
    if match[4] and day and time in _UNSET_CLOCKS:
        return None
    return _believable(time.replace(tzinfo=UTC) if match[4] and text.endswith("Z") else time)


def _believable(time: datetime) -> datetime | None:
    return time if _FIRST_YEAR <= time.year <= datetime.now().year + 1 else None


def _degrees(parts: Iterable[float], side: str, sides: str) -> float:
    """From degrees, minutes and seconds. Without its hemisphere, an angle tells nothing."""
    whole, minutes, seconds, *_ = *map(abs, parts), 0, 0
    sign = {sides[0]: 1, sides[1]: -1}.get(side[:1].upper(), math.nan)
    return (
        sign * (whole + minutes / 60 + seconds / 3600) if max(minutes, seconds) <= 60 else math.nan
    )


def _location(latitude: float, longitude: float) -> tuple[float, float] | None:
    """Devices without a fix write 0, 0."""
    is_sound = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return (round(latitude, 7), round(longitude, 7)) if is_sound else None


def _orientation(text: str) -> int | None:
    return int(text) if re.fullmatch("[1-8]", text) else None
