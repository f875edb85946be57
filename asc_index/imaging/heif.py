"""The boxes of which HEIC and JPEG XL files are made, and the orientation that a HEIC's give.

Decoders obey its `irot` and `imir` properties, and not EXIF. pillow-heif applies them, but has no
public way to tell which they were.
"""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

_LARGEST_META = 1 << 24
# An EXIF orientation mirrors left and right or not, and then makes quarter turns anticlockwise.
_ORIENTATIONS = {False: (1, 8, 3, 6), True: (2, 5, 4, 7)}


def boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The kind and length of each box, with the file at its contents."""
    file.seek(0)
    while len(head := file.read(8)) == 8 and head[4:7].isalpha():
        length, kind = struct.unpack(">I4s", head)
        length = int.from_bytes(file.read(8)) - 16 if length == 1 else length - 8
        end = file.tell() + length
        yield kind, length
        if length < 0:  # it runs to the file's end
            return
        file.seek(end)


def heif_orientation(file: BinaryIO) -> int:
    """That of the primary picture, as EXIF would write it."""
    size = next((length for kind, length in boxes(file) if kind == b"meta"), 0)
    meta = dict(_inside(file.read(size if 0 <= size < _LARGEST_META else _LARGEST_META)[4:]))
    primary, parts = int.from_bytes(meta.get(b"pitm", b"")[4:]), _inside(meta.get(b"iprp", b""))
    properties = dict(enumerate(_inside(dict(parts).get(b"ipco", b"")), 1))
    is_mirrored, turns = False, 0
    for number in (n for kind, data in parts if kind == b"ipma" for n in _linked(data, primary)):
        kind, data = properties.get(number, (b"", b""))
        if kind == b"irot":
            turns += data[0]
        elif kind == b"imir":  # 1 swaps left and right; 0 does that and makes half a turn
            is_mirrored, turns = not is_mirrored, (0 if data[0] & 1 else 2) - turns
    return _ORIENTATIONS[is_mirrored][turns % 4]


def _inside(data: bytes) -> list[tuple[bytes, bytes]]:
    file = io.BytesIO(data)
    return [(kind, file.read(min(length, len(data)))) for kind, length in boxes(file)]


def _linked(table: bytes, item: int) -> Iterator[int]:
    """The numbers of an item's properties in an `ipma` box, in the order in which they apply."""
    id_size, link_size = 4 if table[0] else 2, 2 if table[3] & 1 else 1
    file = io.BytesIO(table[8:])
    while head := file.read(id_size + 1):
        links = [int.from_bytes(file.read(link_size)) for _ in range(head[-1])]
        if int.from_bytes(head[:-1]) == item:  # the top bit only says that it is essential
            yield from (link & (1 << 8 * link_size - 1) - 1 for link in links)
