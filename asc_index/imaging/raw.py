"""Camera RAW: the sensor's picture, or the camera's own JPEG where LibRaw cannot unpack that."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from PIL import ExifTags, Image, ImageOps

from asc_index.errors import ImageError
from asc_index.imaging.decoders import open_jpeg, single_picture
from asc_index.imaging.embedded import read_embedded
from asc_index.imaging.extras import import_extra
from asc_index.imaging.page import MAX_PIXELS, Page, StoredPicture
from asc_index.imaging.raster import Raster
from asc_index.imaging.source import Opener, opened

_ORIENTATION_OF_FLIP = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}  # LibRaw's code to EXIF's
_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc4\xdb\xe0-\xef\xfe]")
_MOST_STARTS = 64
_THUMBNAIL_SIDE = 320  # a JPEG no larger than this is no stand-in for the photo


def raw_picture(opener: Opener, name: str) -> StoredPicture:
    """The sensor's picture, developed with the camera's white balance."""
    rawpy = import_extra("rawpy", "reading camera RAW", "raw", name)
    unknown = ImageError(name, "LibRaw does not know this kind of RAW file, and it has no preview")

    def develop(reduction: int) -> Raster:
        try:
            with opener() as file, rawpy.imread(file) as raw:
                return Raster(
                    raw.postprocess(
                        half_size=reduction == 2,
                        demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG,
                        use_camera_wb=True,
                        user_flip=0,
                    )
                )
        except rawpy.LibRawError as error:
            if (preview := _preview(opener, name)) is None:
                if isinstance(error, rawpy.LibRawFileUnsupportedError):
                    raise unknown from error
                raise
        # In the sensor's frame, so that boxes stay right once LibRaw can unpack the file.
        size = -(-sizes.width // reduction), -(-sizes.height // reduction)
        page = Page(name, 0, preview, orientation=1)
        return Raster(
            ImageOps.pad(Image.fromarray(page.view(min(size[0] / page.size[0], 1))), size)
        )

    try:
        with opener() as file, rawpy.imread(file) as raw:
            sizes = raw.sizes
    except rawpy.LibRawError as error:
        if preview := _preview(opener, name):
            return preview
        if isinstance(error, rawpy.LibRawFileUnsupportedError):
            raise unknown from error
        raise
    pixels = sizes.width * sizes.height
    return StoredPicture(
        (sizes.width, sizes.height),
        _ORIENTATION_OF_FLIP.get(sizes.flip),
        {1: 19 * pixels, 2: 8 * pixels},
        develop,
    )


def _preview(opener: Opener, name: str) -> StoredPicture | None:
    """The largest sound JPEG in the file. It is sought, as each maker points to it differently."""
    with opener() as file:
        data = file.read()
        turn = read_embedded(file).tags.get(ExifTags.Base.Orientation)
    for _, start in sorted(_jpegs(data), reverse=True):
        with suppress(OSError):
            picture = single_picture(partial(opened, data[start:], name), "JPEG")
            picture.decode(8)
            return replace(picture, orientation=turn[0]) if turn else picture
    return None


def _jpegs(data: bytes) -> Iterator[tuple[int, int]]:
    """The pixels and the offset of each JPEG in colour, which the sensor's own never are."""
    for found in islice(_JPEG_START.finditer(data), _MOST_STARTS):
        with suppress(OSError, SyntaxError, ValueError):
            image = open_jpeg(io.BytesIO(data[found.start() : found.start() + 2**20]))
            pixels = image.width * image.height
            if image.mode == "RGB" and max(image.size) > _THUMBNAIL_SIDE and pixels <= MAX_PIXELS:
                yield pixels, found.start()
