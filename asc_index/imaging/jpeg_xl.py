"""JPEG XL. imagecodecs decodes it, but cannot tell its size before that."""

from asc_index.imaging.heif import boxes
from asc_index.imaging.page import StoredPicture
from asc_index.imaging.raster import Raster
from asc_index.imaging.source import Opener

_ASPECTS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_BYTES_PER_PIXEL = 24


def jpeg_xl_picture(opener: Opener) -> StoredPicture:
    """The picture, or an animation's first frame."""
    with opener() as file:
        if file.read(2) != b"\xff\x0a":
            kind = next((kind for kind, _ in boxes(file) if kind in (b"jxlc", b"jxlp")), None)
            file.read(6 if kind == b"jxlp" else 2)  # a part's number, and the signature
        width, height, orientation = _header(file.read(12))

    def decode(reduction: int) -> Raster:
        from imagecodecs import jpegxl_decode

        with opener() as file:
            return Raster(jpegxl_decode(file.read(), 0, keeporientation=True, numthreads=1))

    return StoredPicture(
        (width, height), orientation, {1: _BYTES_PER_PIXEL * width * height}, decode
    )


def _header(data: bytes) -> tuple[int, int, int]:
    """Width, height and orientation, from the codestream's SizeHeader and ImageMetadata."""
    bits = int.from_bytes(data, "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height = side()
    aspect = take(3)
    width = height * _ASPECTS[aspect - 1][0] // _ASPECTS[aspect - 1][1] if aspect else side()
    has_orientation = not take(1) and take(1)
    return width, height, take(3) + 1 if has_orientation else 1
