"""When and where a photo was taken, and its caption, by its headers, sidecars and name."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import starmap
from typing import NamedTuple

from PIL.ExifTags import GPS
from PIL.ExifTags import Base as Tag

from asc_index.errors import AscIndexError
from asc_index.imaging.dates import (
    Dated,
    believable,
    date_in_name,
    is_long_before,
    local_date,
    parse_date,
    parse_png_date,
)
from asc_index.imaging.embedded import (
    CAPTIONS,
    HEIF_ORIENTATION,
    IPTC_CREATED,
    IPTC_DIGITISED,
    PNG_CREATED,
    WINDOWS_CAPTIONS,
    Embedded,
    Tags,
    decoded_text,
    read_embedded,
)
from asc_index.imaging.formats import RAW_SUFFIXES, suffix_of
from asc_index.imaging.sidecars import read_sidecar, sidecar_paths
from asc_index.imaging.source import opened
from asc_index.imaging.takeout import parse_takeout
from asc_index.imaging.xmp import Xmp

BY_NAME = "the file's name"
LONGEST_CAPTION = 8000  # characters

_XMP_CAPTIONS = ("dc:title", "photoshop:Headline", "dc:description", "dc:subject")
_XMP_WORDS = (b"Date", b"GPS", b"Orientation", b"title", b"Headline", b"description", b"subject")
# What cameras and scientific programs leave where a caption would be.
_NO_CAPTION = re.compile(
    r'\s*(\{"|<\?xml|ImageJ=|DCIM[\\/]|([A-Z]+ )*(DIGITAL CAMERA|DSC)\W*$|default\W*$)'
)
_APPLE = "com.apple.quicktime."
_ISO_6709 = re.compile(r"([-+]\d\d?(?:\.\d+)?)([-+]\d{1,3}(?:\.\d+)?)(?!\d)")
_NUMBER = r"(\d+(?:\.\d*)?)"
_ANGLE = re.compile(rf"([-+]?){_NUMBER}(?:,{_NUMBER}(?:,{_NUMBER})?)? *([NSEW]?)")


class Metadata(NamedTuple):
    """What is known of a photo. `orientation` is set only where a sidecar changes the file's."""

    taken: datetime | None = None  # local time, without a zone
    location: tuple[float, float] | None = None  # latitude, longitude
    orientation: int | None = None
    taken_end: datetime | None = None  # the last second, if only a year, month or day is known
    date_source: str | None = None
    is_trashed: bool = False
    caption: str | None = None  # its titles, captions and keywords, a line each


class _Claims(NamedTuple):
    """What one source says."""

    taken: Dated | None = None  # by the device, which may be a scanner
    created: Dated | None = None  # by a person, of what the picture shows
    digitised: Dated | None = None  # for a scan, long after it was taken
    location: tuple[float, float] | None = None
    orientation: int | None = None
    is_trashed: bool = False
    captions: Sequence[str] = ()


def read_metadata(
    path: str, sidecars: Sequence[str] = (), video: Mapping[str, str] | None = None
) -> Metadata:
    """Sidecars, given best first, correct the file. A broken or absurd value is unknown.

    For a video, give the tags of its container.
    """
    embedded = Embedded({}, [], {})
    if video is None:
        with suppress(OSError, AscIndexError), opened(path, path) as file:
            embedded = read_embedded(file)
    own = [_from_exif(embedded.tags) if video is None else _from_video(video)]
    for packet in embedded.packets:
        if any(word in packet for word in _XMP_WORDS):
            with suppress(AscIndexError):
                own.append(_from_xmp(Xmp(packet), "XMP"))
    own.append(_from_texts(embedded.texts))
    beside = [_from_sidecar(sidecar, path) for sidecar in sidecars]
    claims = beside + own
    location = next((claim.location for claim in claims if claim.location), None)
    dates = [date for claim in beside for date in _dates_taken([claim])] + _dates_taken(own)
    dates += filter(None, (claim.digitised for claim in claims))
    named = date_in_name(os.path.basename(path), BY_NAME)
    if video and named and not location:  # only the name tells what the local clock showed
        dates.append(named)
    date = local_date(dates, location) or named
    taken, source, end = date or (None, None, None)
    turned, stored = (next((c.orientation for c in cs if c.orientation), 0) for cs in (beside, own))
    # A sidecar that repeats the file turns nothing, and a HEIC has two orientations to repeat.
    repeated = stored or 1, _orientation(embedded.texts.get(HEIF_ORIENTATION, ""))
    orientation = turned if turned and turned not in repeated and video is None else None
    is_trashed = any(claim.is_trashed for claim in beside)
    return Metadata(taken, location, orientation, end, source, is_trashed, _caption(claims))


def sidecar_orientation(path: str) -> int | None:
    """The orientation with which to open one photo, if a sidecar changes it."""
    sidecars = [sidecar for sidecar in sidecar_paths(path) if suffix_of(sidecar) == ".xmp"]
    return read_metadata(path, sidecars).orientation if sidecars else None


def _dates_taken(claims: Sequence[_Claims]) -> list[Dated]:
    """Those of one file, best first. A picture that was created before it was "taken" is a scan."""
    taken = [claim.taken for claim in claims if claim.taken]
    created = [claim.created for claim in claims if claim.created]
    return [each for each in created if taken and is_long_before(each, taken[0])] + taken + created


def _caption(claims: Iterable[_Claims]) -> str | None:
    """Each line once, as programs write one text in several places."""
    texts = (text for claim in claims for text in claim.captions if not _NO_CAPTION.match(text))
    lines = (line for text in texts for line in text.splitlines())
    spaced = (re.sub(r"[\s\0-\x1f\x7f\ud800-\udfff\ufeff]+", " ", line).strip() for line in lines)
    return "\n".join(dict.fromkeys(filter(None, spaced)))[:LONGEST_CAPTION] or None


def _exif_captions(tags: Tags) -> list[str]:
    def data(tag: int) -> bytes:
        return value if isinstance(value := tags.get(tag), bytes) else b""

    texts = [decoded_text(data(Tag.ImageDescription))]
    texts += [data(tag).decode("utf-16-le", "ignore") for tag in WINDOWS_CAPTIONS]
    code, comment = data(Tag.UserComment)[:8], data(Tag.UserComment)[8:]
    if code == b"UNICODE\0":  # in either byte order; a text's high bytes vary the less
        is_big = len(set(comment[::2])) < len(set(comment[1::2]))
        texts.append(comment.decode("utf-16-be" if is_big else "utf-16-le", "ignore"))
    elif code == b"ASCII\0\0\0":  # under no code, cameras keep binary data there
        texts.append(decoded_text(comment))
    return texts


def _from_exif(tags: Tags) -> _Claims:
    def text(tag: int) -> str:
        value = tags.get(tag)
        return value.decode("latin-1").strip("\0 ") if isinstance(value, bytes) else ""

    def numbers(tag: int) -> tuple[float, ...]:
        value = tags.get(tag)
        return value if isinstance(value, tuple) else (math.nan,)

    # Editors write DateTime when they save, so it counts only in a camera's file.
    saved = text(Tag.DateTime) if Tag.Make in tags else ""
    offset, clock = text(Tag.OffsetTimeOriginal), numbers(GPS.GPSTimeStamp)
    by_satellite = text(GPS.GPSDateStamp)
    if len(clock) == 3 and all(0 <= each < 60 for each in clock):
        by_satellite += " {:02}:{:02}:{:02}Z".format(*map(int, clock))
    return _Claims(
        parse_date(text(Tag.DateTimeOriginal), "EXIF", offset),
        None,
        parse_date(text(Tag.DateTimeDigitized), "EXIF's date of digitising", offset)
        or parse_date(saved, "EXIF's date of saving", offset)
        or parse_date(by_satellite, "GPS"),
        _location(
            _degrees(numbers(GPS.GPSLatitude), text(GPS.GPSLatitudeRef), "NS"),
            _degrees(numbers(GPS.GPSLongitude), text(GPS.GPSLongitudeRef), "EW"),
        ),
        _orientation(str(numbers(Tag.Orientation)[0])),
        captions=_exif_captions(tags),
    )


def _from_xmp(xmp: Xmp, source: str) -> _Claims:
    def angle(name: str, sides: str) -> float:
        if not (match := _ANGLE.fullmatch(xmp.text(name).upper())):
            return math.nan
        sign, *parts, side = match.groups("0")
        side = side or (sides[1] if sign == "-" else xmp.text(f"{name}Ref") or sides[0])
        return _degrees(map(float, parts), side, sides)

    return _Claims(
        parse_date(xmp.text("exif:DateTimeOriginal"), source),
        parse_date(xmp.text("photoshop:DateCreated"), source),
        parse_date(xmp.text("xmp:CreateDate"), f"{source}'s date of digitising")
        or parse_date(xmp.text("exif:DateTimeDigitized"), f"{source}'s date of digitising")
        or parse_date(xmp.text("exif:GPSTimeStamp"), "GPS", "Z"),
        _location(angle("exif:GPSLatitude", "NS"), angle("exif:GPSLongitude", "EW")),
        _orientation(xmp.text("tiff:Orientation")),
        captions=[text for name in _XMP_CAPTIONS for text in xmp.texts(name)],
    )


def _from_texts(texts: Mapping[str, str]) -> _Claims:
    created, digitised = (texts.get(name, "") for name in (IPTC_CREATED, IPTC_DIGITISED))
    return _Claims(
        created=parse_date(created, "IPTC"),
        digitised=parse_date(digitised, "IPTC's date of digitising")
        or parse_png_date(texts.get(PNG_CREATED, ""), "PNG's creation time"),
        captions=[texts.get(name, "") for name in CAPTIONS],
    )


def _from_video(container: Mapping[str, str]) -> _Claims:
    """Apple's date has the local offset. QuickTime's own is UTC, and changes with an export."""
    tags = defaultdict(str, {key.lower().removeprefix(_APPLE): v for key, v in container.items()})
    place = _ISO_6709.match(tags["location.iso6709"] or tags["location"])
    source, written = "the video's tags", parse_date(tags["date"], "the video's tags")
    return _Claims(
        parse_date(tags["creationdate"], source)
        or (written if written and not written.end else None)
        or parse_date(tags["creation_time"], source),
        digitised=written,
        location=_location(float(place[1]), float(place[2])) if place else None,
        captions=[tags[name] for name in ("title", "description", "comment", "keywords")],
    )


def _from_takeout(data: bytes) -> _Claims:
    takeout = parse_takeout(data)
    location = next(filter(None, starmap(_location, takeout.positions)), None)
    taken = believable(takeout.taken, "Takeout's JSON") if takeout.taken else None
    captions = [takeout.description]
    return _Claims(taken, location=location, is_trashed=takeout.is_trashed, captions=captions)


def _from_sidecar(sidecar: str, photo: str) -> _Claims:
    try:
        if suffix_of(sidecar) == ".json":
            return _from_takeout(read_sidecar(sidecar))
        xmp = Xmp(read_sidecar(sidecar))
    except (OSError, AscIndexError):
        return _Claims()
    claims = _from_xmp(xmp, "the XMP sidecar")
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
