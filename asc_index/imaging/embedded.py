"""Find the EXIF data, XMP packets, dates and captions in a photo's file, without its pixels.

Pillow does not open RAW files, decodes a PNG to reach what follows its pixels, and takes longer
over a camera's EXIF than all of this does.
"""

import io
import os
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple, TypeAlias

from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag

from asc_index.imaging.formats import SIGNATURE_BYTES, identify
from asc_index.imaging.heif import boxes, heif_orientation
from asc_index.imaging.xmp import LARGEST_PACKET

Tags: TypeAlias = dict[int, bytes | tuple[float, ...]]

IPTC_CREATED, IPTC_DIGITISED, PNG_CREATED = "DateCreated", "DigitalCreationDate", "Creation Time"
HEIF_ORIENTATION = "irot"
CAPTIONS = ("IPTC", "Title", "Description")  # the last two are PNG's
WINDOWS_CAPTIONS = (Tag.XPTitle, Tag.XPSubject, Tag.XPComment, Tag.XPKeywords)
EXPOSURE_TAGS = (Tag.ExposureTime, Tag.FNumber, Tag.ISOSpeedRatings, Tag.FocalLength)

_IPTC_TAGS = (Tag.IPTCNAA, Tag.ImageResources)
# GPS tags have a numbering of their own, which meets none of the others here.
_WANTED = frozenset(
    {Tag.Make, Tag.Orientation, Tag.DateTime, Tag.DateTimeOriginal, Tag.DateTimeDigitized}
    | {GPS.GPSLatitudeRef, GPS.GPSLatitude, GPS.GPSLongitudeRef, GPS.GPSLongitude}
    | {Tag.OffsetTimeOriginal, GPS.GPSDateStamp, GPS.GPSTimeStamp}
    | {Tag.ImageDescription, Tag.UserComment, *WINDOWS_CAPTIONS, *EXPOSURE_TAGS}
    | {Tag.XMLPacket, IFD.Exif, IFD.GPSInfo, *_IPTC_TAGS}
)
_TYPES = {1: "s", 2: "s", 3: "H", 4: "I", 5: "II", 7: "s", 10: "ii", 12: "d", 13: "I"}
_TYPES |= {16: "Q", 18: "Q"}  # BigTIFF's
_TIFF_STARTS = (b"II*\0\x08\0\0\0", b"MM\0*\0\0\0\x08")
_JPEG_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_JPEG_MORE_XMP = b"http://ns.adobe.com/xmp/extension/\0"  # then a digest, a length and an offset
_XMP_START, _XMP_END = re.compile(rb"<x:x[ma]pmeta[\s>]"), re.compile(rb"</x:x[ma]pmeta>")
_SCANNED_BYTES = 1 << 20
# An IPTC dataset is 1C, its record, its number and two bytes of length. Each date has a time.
_IPTC_DATES = {
    name: (
        re.compile(rb"\x1c\x02\x%02x\0[\x04-\x0a](\d{4})[-:]?(\d\d)?[-:]?(\d\d)?" % date),
        re.compile(rb"\x1c\x02\x%02x\0[\x06-\x0e](\d\d):?(\d\d):?(\d\d)" % time),
    )
    for name, date, time in ((IPTC_CREATED, 55, 60), (IPTC_DIGITISED, 62, 63))
}
_IPTC_CAPTIONS = (b"\2\x05", b"\2\x69", b"\2\x78", b"\2\x19")  # title, headline, caption, keyword
# The first dataset: of bare data, in Photoshop's block, or the one that gives the version.
_IPTC_START = re.compile(b"(?s)(?:^|8BIM\4\4.{6,262}?)(?=\x1c[\1\2])|(?=\x1c\2\0\0\2)")


class Embedded(NamedTuple):
    tags: Tags  # the few EXIF tags that we use
    packets: list[bytes]
    texts: dict[str, str]  # the dates and captions of IPTC and PNG, and a HEIC's own orientation


def read_embedded(file: BinaryIO) -> Embedded:
    """All that comes before the first damage, if there is any."""
    found = Embedded({}, [], {})
    file.seek(0)
    start = file.read(SIGNATURE_BYTES)
    kind = identify(start)
    if start[:2] in (b"II", b"MM"):  # most RAW formats too
        kind = "TIFF"
    with suppress(Exception):  # a library may raise nearly anything for a bad file
        for block in _READERS[kind](file) if kind in _READERS else ():
            if isinstance(block, bytes):
                found.packets.append(block)
            elif isinstance(block, dict):
                found.texts.update(block)
            else:
                with suppress(struct.error, OverflowError, ValueError, OSError):
                    _read_exif(block, found.tags)
    for data in map(found.tags.get, _IPTC_TAGS):
        found.texts.update(_iptc_texts(data) if isinstance(data, bytes) else {})
    if isinstance(packet := found.tags.get(Tag.XMLPacket), bytes):
        found.packets.append(packet)
    return found


def xmp_packets(file: BinaryIO) -> list[bytes]:
    return read_embedded(file).packets


def _read_exif(file: BinaryIO, tags: Tags) -> None:
    """Add the wanted tags of a TIFF structure's first directory, and of its EXIF and GPS ones."""
    file.seek(0)
    header = file.read(16)
    order = "<" if header[:2] == b"II" else ">"
    is_big = b"+" in header[2:4]
    counter, pointer = (struct.Struct(order + code) for code in ("QQ" if is_big else "HI"))
    entry = struct.Struct(order + ("HHQ8s" if is_big else "HHI4s"))
    offsets = list(pointer.unpack_from(header, pointer.size))
    for depth, offset in enumerate(offsets):
        file.seek(offset)
        table = file.read(min(counter.unpack(file.read(counter.size))[0], 1000) * entry.size)
        whole = len(table) - len(table) % entry.size
        for tag, kind, count, data in entry.iter_unpack(table[:whole]):
            if tag == Tag.IPTCNAA and kind == 4:  # Photoshop declares these bytes as numbers
                kind, count = 7, 4 * count
            code = _TYPES.get(kind) if tag in _WANTED else None
            if code is None or not 0 < count <= (LARGEST_PACKET if code == "s" else 3):
                continue
            layout = struct.Struct(f"{order}{count * len(code)}{code[0]}")
            if layout.size > pointer.size:
                file.seek(pointer.unpack(data)[0])
                data = file.read(layout.size)
            if len(data) < layout.size:
                continue
            values = layout.unpack_from(data)
            if tag in (IFD.Exif, IFD.GPSInfo):
                offsets += values[:1] if depth == 0 and code in "IQ" else ()
            elif len(code) == 2:  # phones write 0/0 for a part that they leave out
                pairs = zip(values[::2], values[1::2], strict=True)
                tags[tag] = tuple(a / b if b else float("nan") if a else 0 for a, b in pairs)
            else:
                tags[tag] = values[0] if code == "s" else values


def decoded_text(data: bytes) -> str:
    """Programs seldom declare an encoding: what is not UTF-8 is most often Windows' Latin."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _iptc_texts(data: bytes) -> dict[str, str]:
    captions, at = [], start.end() if (start := _IPTC_START.search(data)) else len(data)
    while data[at : at + 1] == b"\x1c":
        end = at + 5 + int.from_bytes(data[at + 3 : at + 5])
        if data[at + 1 : at + 3] in _IPTC_CAPTIONS:
            captions.append(decoded_text(data[at + 5 : end]))
        at = end
    return _iptc_dates(data) | ({CAPTIONS[0]: "\n".join(captions)} if captions else {})


def _iptc_dates(data: bytes) -> dict[str, str]:
    """Those in IPTC data or in any block that wraps it, written as EXIF would.

    The offset is left out: the standard demands one, so programs write their computer's.
    """
    dates = {}
    for name, (date, time) in _IPTC_DATES.items():
        if day := date.search(data):
            clock = b":".join(found.groups()) if (found := time.search(data)) else b""
            dates[name] = (b":".join(day.groups(b"00")) + b" " + clock).decode()
    return dates


# Each reader yields XMP packets as bytes, EXIF data as files, and other facts by their names.
_Blocks: TypeAlias = Iterator[bytes | BinaryIO | dict[str, str]]


def _exif(data: bytes) -> BinaryIO:
    return io.BytesIO(data.removeprefix(b"Exif\0\0"))


def _in_jpeg(file: BinaryIO) -> _Blocks:
    """A segment holds 64 KB, so a long packet goes on in further ones."""
    pieces = defaultdict(list)
    file.seek(2)
    while len(head := file.read(4)) == 4 and head[0] == 0xFF and head[1] != 0xDA:
        length = max(int.from_bytes(head[2:]) - 2, 0)
        if head[1] == 0xED:
            yield _iptc_texts(file.read(length))
        elif head[1] != 0xE1:
            file.seek(-3 if head[1] == 0xFF else length, os.SEEK_CUR)  # FF is padding
        elif (segment := file.read(length)).startswith(b"Exif\0"):
            yield _exif(segment[6:])
        elif segment.startswith(_JPEG_XMP):
            yield segment.removeprefix(_JPEG_XMP)
        elif segment.startswith(_JPEG_MORE_XMP):
            piece = segment.removeprefix(_JPEG_MORE_XMP)
            pieces[piece[:32]].append((piece[36:40], piece[40:]))
    for parts in pieces.values():
        yield b"".join(data for _, data in sorted(parts))


def _in_png(file: BinaryIO) -> _Blocks:
    file.seek(8)
    while len(head := file.read(8)) == 8 and head[4:].isalpha() and head[4:] != b"IEND":
        length, kind = struct.unpack(">I4s", head)
        end = file.tell() + length + 4
        if kind == b"eXIf":
            yield _exif(file.read(min(length, LARGEST_PACKET)))
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            with suppress(zlib.error, ValueError, IndexError):
                yield from _in_png_text(kind, file.read(min(length, LARGEST_PACKET + 100)))
        file.seek(end)


def _in_png_text(kind: bytes, chunk: bytes) -> _Blocks:
    keyword, _, data = chunk.partition(b"\0")
    name = keyword.decode("latin-1")
    profile = name.removeprefix("Raw profile type ").lower() if name.startswith("Raw ") else ""
    if not (profile or name in ("XML:com.adobe.xmp", PNG_CREATED, *CAPTIONS)):
        return
    is_packed = kind == b"zTXt" or (kind == b"iTXt" and data[0])
    text = data[2:].split(b"\0", 2)[2] if kind == b"iTXt" else data[kind == b"zTXt" :]
    text = zlib.decompressobj().decompress(text, LARGEST_PACKET + 1) if is_packed else text
    if profile:  # ImageMagick's: a name, a length, and then lines of hexadecimal digits
        text = bytes.fromhex(text.lstrip(b"\n").split(b"\n", 2)[2].decode())
    if name == PNG_CREATED:
        yield {name: text[:100].decode("latin-1").strip()}
    elif name in CAPTIONS:
        yield {name: decoded_text(text)}
    elif profile in ("iptc", "8bim"):
        yield _iptc_texts(text)
    elif profile in ("", "xmp") or text.startswith(_JPEG_XMP):
        yield text.removeprefix(_JPEG_XMP)
    elif profile in ("exif", "app1"):
        yield _exif(text)


def _in_webp(file: BinaryIO) -> _Blocks:
    file.seek(12)
    while len(head := file.read(8)) == 8 and head[:3].isalnum():
        kind, length = struct.unpack("<4sI", head)
        end = file.tell() + length + length % 2
        if kind in (b"EXIF", b"XMP "):
            data = file.read(min(length, LARGEST_PACKET))
            yield _exif(data) if kind == b"EXIF" else data
        file.seek(end)


def _in_jpeg_xl(file: BinaryIO) -> _Blocks:
    for kind, length in boxes(file):
        if is_packed := kind == b"brob":
            kind, length = file.read(4), length - 4
        if kind in (b"Exif", b"xml "):
            data = file.read(length if 0 <= length < _SCANNED_BYTES else _SCANNED_BYTES)
            if is_packed:
                from imagecodecs import brotli_decode

                data = bytes(brotli_decode(data, out=_SCANNED_BYTES))
            yield _exif(data[4 + int.from_bytes(data[:4]) :]) if kind == b"Exif" else data


def _in_heic(file: BinaryIO) -> _Blocks:
    from pillow_heif import open_heif

    yield from _in_info(open_heif(file).info)
    yield {HEIF_ORIENTATION: str(heif_orientation(file))}


def _in_avif(file: BinaryIO) -> _Blocks:
    from PIL.AvifImagePlugin import AvifImageFile

    file.seek(0)
    return _in_info(AvifImageFile(file).info)


def _in_info(info: Mapping[Any, bytes | None]) -> _Blocks:
    if exif := info.get("exif"):
        yield _exif(exif)
    if packet := info.get("xmp"):
        yield packet


def _near_start(file: BinaryIO) -> _Blocks:
    """Other formats hold each block in one piece before the pixels, where a scan finds it."""
    file.seek(0)
    head = file.read(_SCANNED_BYTES)
    for mark in _TIFF_STARTS:
        for match in re.finditer(re.escape(mark), head):
            if head[match.start() - 4 : match.start()] != b"CMT3":  # Canon's own tags, in CR3
                yield io.BytesIO(head[match.start() : match.start() + 0x10000])
    yield _iptc_texts(head)
    if start := _XMP_START.search(head):
        head += b"" if _XMP_END.search(head, start.end()) else file.read(LARGEST_PACKET)
        if end := _XMP_END.search(head, start.end()):
            yield head[start.start() : end.end()]


_READERS: dict[str | None, Callable[[BinaryIO], _Blocks]] = {
    "JPEG": _in_jpeg,
    "TIFF": lambda file: iter([file]),
    "PNG": _in_png,
    "WebP": _in_webp,
    "JPEG XL": _in_jpeg_xl,
    "HEIC": _in_heic,
    "AVIF": _in_avif,
    **dict.fromkeys(("RAW", "JPEG 2000", "PSD", "GIF"), _near_start),
}
