"""Pictures as the files that other programs write."""

import io
import struct

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

# How a picture is stored so that each EXIF orientation displays it upright.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def saved(pixels, kind, mode=None, **options):
    image = Image.fromarray(np.ascontiguousarray(pixels))
    file = io.BytesIO()
    (image.convert(mode) if mode else image).save(file, kind, **options)
    return file.getvalue()


def tiff(pixels, **options):
    file = io.BytesIO()
    options.setdefault("photometric", "rgb" if pixels.ndim == 3 else "minisblack")
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def heic(pixels, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file, quality=80, **options)
    return file.getvalue()


def dng(pixels, orientation=1):
    """An RGGB mosaic in linear light behind a black preview, as a camera writes it."""
    linear = (pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2] / 255) ** 2.2 * 4095
    mosaic = linear[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]
    header = [(50706, "B", 4, (1, 4, 0, 0)), (50708, "s", 0, "Test"), (274, "H", 1, orientation)]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(np.zeros((8, 8, 3), np.uint8), subfiletype=1, subifds=1, extratags=header)
        writer.write(mosaic.astype(np.uint16), photometric="cfa", extratags=sensor)
    return file.getvalue()


def psd(pixels, colour=None, packed=False):
    channels = np.moveaxis(np.atleast_3d(pixels), 2, 0).astype(">u2")
    colour = colour or (3 if pixels.ndim == 3 else 1)
    header = struct.pack(">4sH6xHIIHH12xH", b"8BPS", 1, *channels.shape, 16, colour, packed)
    rows = [imagecodecs.packbits_encode(row.tobytes()) for plane in channels for row in plane]
    lengths = np.array([len(row) for row in rows], ">u2").tobytes()
    return header + (lengths + b"".join(rows) if packed else channels.tobytes())


def jxl(pixels, **options):
    return imagecodecs.jpegxl_encode(np.ascontiguousarray(pixels), effort=1, **options)


def converted(pixels, mode):
    return np.asarray(Image.fromarray(pixels).convert(mode))


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags.tobytes()


def camera_exif(orientation=1, taken="2023:06:01 12:00:00", exposure=0.01):
    """A phone's tags, less those that are None."""
    tags = Image.Exif()
    tags.update({271: "Maker", 272: "Model"} | ({274: orientation} if orientation else {}))
    tags[0x8769] = {tag: value for tag, value in ((36867, taken), (33434, exposure)) if value}
    return tags.tobytes()


def deep(pixels, bits):
    return np.rint(pixels / 255 * (2**bits - 1)).astype(np.uint16)


def with_alpha(pixels, opaque):
    return np.dstack([pixels, np.full(pixels.shape[:2], opaque, pixels.dtype)])


def planes(pixels, **options):
    return tiff(np.moveaxis(pixels, 2, 0), photometric="rgb", planarconfig="separate", **options)


def by_opencv(pixels, suffix):
    return cv2.imencode(suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


def nested_pdf(depth=8, calls=10):
    """Two kilobytes, whose forms call each other until there are 100 million of them."""

    def form(number, content):
        uses = f"/Resources<</XObject<</F {number + 1} 0 R>>>>" if content else ""
        head = f"<</Subtype/Form/BBox[0 0 9 9]{uses}/Length {len(content)}>>"
        return f"{head}stream\n{content}\nendstream"

    page = "/MediaBox[0 0 99 99]/Resources<</XObject<</F 5 0 R>>>>/Contents 4 0 R"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R{page}>>",
        "<</Length 5>>stream\n/F Do\nendstream",
        *(form(5 + level, "/F Do " * calls * (level < depth)) for level in range(depth + 1)),
    ]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()
