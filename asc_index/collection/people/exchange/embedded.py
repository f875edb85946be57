"""What a photo's own file says: its orientation, and its XMP packets."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO

from PIL import ExifTags, Image, JpegImagePlugin

from asc_index.collection.build.hashes import open_regular
from asc_index.collection.people.exchange.xmp import LARGEST_PACKET, REGIONS_NAMESPACE
from asc_index.errors import ImageError
from asc_index.imaging import SIGNATURE_BYTES, open_pages
from asc_index.imaging.formats import identify
from asc_index.imaging.page import blaming

_JPEG_MAIN = b"http://ns.adobe.com/xap/1.0/\0"
_JPEG_EXTENDED = b"http://ns.adobe.com/xmp/extension/\0"  # then a digest, a length and an offset
_START, _END = re.compile(rb"<x:x[ma]pmeta[\s>]"), re.compile(rb"</x:x[ma]pmeta>")
_CHUNK = 1 << 20


def orientation_of(path: str, displayed: tuple[int, int]) -> int:
    """The EXIF orientation of a photo, whose size must still be the one that was indexed."""
    with blaming(path), open_regular(path) as file:
        page = next(open_pages(file, path))
    if page.size != displayed:
        raise ImageError(path, "it has changed since it was indexed: run build first")
    return page.orientation


def packets_with_regions(path: str) -> list[bytes]:
    with blaming(path), open_regular(path) as file:
        kind = identify(file.read(SIGNATURE_BYTES))
        file.seek(0)
        read = _in_jpeg if kind == "JPEG" else _in_tiff if kind == "TIFF" else _anywhere
        return [packet for packet in read(file) if REGIONS_NAMESPACE.encode() in packet]


def _in_jpeg(file: BinaryIO) -> Iterator[bytes]:
    """A segment holds 64 KB, so a long packet goes on in further ones."""
    pieces = defaultdict(list)
    for _, segment in JpegImagePlugin.JpegImageFile(file).applist:
        if segment.startswith(_JPEG_MAIN):
            yield segment.removeprefix(_JPEG_MAIN)
        elif segment.startswith(_JPEG_EXTENDED):
            piece = segment.removeprefix(_JPEG_EXTENDED)
            pieces[piece[:32]].append((piece[36:40], piece[40:]))
    for parts in pieces.values():
        yield b"".join(data for _, data in sorted(parts))


def _in_tiff(file: BinaryIO) -> Iterator[bytes]:
    tags = Image.Exif()
    tags.load_from_fp(file)
    packet = tags.get(ExifTags.Base.XMLPacket)
    packet = packet[0] if isinstance(packet, tuple) and len(packet) == 1 else packet
    if isinstance(packet, bytes | str):
        yield packet if isinstance(packet, bytes) else packet.encode("latin-1")


def _anywhere(file: BinaryIO) -> Iterator[bytes]:
    """Other formats hold a packet as plain text in one piece, so that it can be scanned for."""
    window = b""
    while chunk := file.read(_CHUNK):
        window += chunk
        while (start := _START.search(window)) and (end := _END.search(window, start.end())):
            yield window[start.start() : end.end()]
            window = window[end.end() :]
        is_open = start and len(window) - start.start() <= LARGEST_PACKET
        window = window[start.start() :] if start and is_open else window[-16:]
