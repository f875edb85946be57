"""One face, saved in every way that we read, must come back as that face."""

import bz2
import io
import struct
import sys

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pypdfium2
import pytest
import tifffile
from PIL import Image, ImageOps

from asc_index.errors import ImageError
from asc_index.geometry import Box
from asc_index.imaging import (
    decoding_memory,
    is_photo_name,
    looks_like_photo,
    open_pages,
    read_picture,
    to_grey,
)
from asc_index.imaging.formats import passed_over_kind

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


EXACT = {
    "png": lambda a: saved(a, "PNG"),
    "bmp": lambda a: saved(a, "BMP"),
    "pnm": lambda a: saved(a, "PPM"),
    "jp2": lambda a: saved(a, "JPEG2000"),
    "j2k without resolutions": lambda a: saved(a, "JPEG2000", no_jp2=True, num_resolutions=1),
    "webp lossless": lambda a: saved(a, "WEBP", lossless=True),
    "png alpha": lambda a: saved(with_alpha(a, 255), "PNG"),
    "png 16": lambda a: by_opencv(deep(a, 16), ".png"),
    "png 12 in 16": lambda a: by_opencv(deep(a, 12), ".png"),
    "pnm 16": lambda a: by_opencv(deep(a, 16), ".pnm"),
    "pnm 12 in 16": lambda a: by_opencv(deep(a, 12), ".pnm"),
    "jxl": lambda a: jxl(a, lossless=True),
    "jxl 16 in a container": lambda a: jxl(deep(a, 16), lossless=True, usecontainer=True),
    "psd 16": lambda a: psd(deep(a, 16)),
    "psd 16 packed": lambda a: psd(deep(a, 16), packed=True),
    "tiff half": lambda a: tiff(np.float16(a / 255)),
    "tiff packed 12": lambda a: tiff(deep(a, 12), bitspersample=12),
    "tiff": tiff,
    "bigtiff": lambda a: tiff(a, bigtiff=True),
    "bigtiff big-endian": lambda a: tiff(a, bigtiff=True, byteorder=">"),
    "tiff tiled": lambda a: tiff(a, tile=(64, 64), compression="zlib"),
    "tiff lzw": lambda a: saved(a, "TIFF", compression="tiff_lzw"),
    "tiff 12 in 16 lzw": lambda a: by_opencv(deep(a, 12), ".tif"),
    "tiff float 255": lambda a: tiff(a.astype(np.float32)),
    "tiff double": lambda a: tiff(a / 255),
    "tiff 16 alpha": lambda a: tiff(
        with_alpha(deep(a, 16), 65535),
        photometric="rgb" if a.ndim == 3 else "minisblack",
        extrasamples=["unassalpha"],
    ),
}
for order in "<>":
    for packing in (None, "zlib"):
        how = {"byteorder": order, "compression": packing}
        for bits in (10, 12, 14, 16):
            EXACT[f"tiff {order}{bits} {packing}"] = lambda a, b=bits, h=how: tiff(deep(a, b), **h)
        EXACT[f"tiff {order}float {packing}"] = lambda a, h=how: tiff(np.float32(a / 255), **h)

GREY_ONLY = {
    "jp2 12 in 16": lambda a: saved(deep(a, 12), "JPEG2000"),
    "tiff signed": lambda a: tiff(deep(a, 12).astype(np.int16), byteorder=">", compression="zlib"),
    "tiff 32": lambda a: tiff(deep(a, 16).astype(np.uint32)),
    "tiff white is zero": lambda a: tiff(255 - a, photometric="miniswhite"),
    "tiff 16 white is zero": lambda a: tiff(deep(255 - a, 16), photometric="miniswhite"),
    "tiff >16 white is zero": lambda a: tiff(
        deep(255 - a, 16), photometric="miniswhite", byteorder=">"
    ),
    "tiff 16 one plane": lambda a: saved(deep(a, 16), "TIFF", tiffinfo={284: 2}),
    "gif": lambda a: saved(a, "GIF"),
}
COLOUR = {
    "jpeg": lambda a: saved(a, "JPEG", quality=95),
    "jpeg progressive": lambda a: saved(a, "JPEG", quality=95, progressive=True),
    "jpeg cmyk": lambda a: saved(a, "JPEG", "CMYK", quality=95),
    "jpeg cmyk, bad profile": lambda a: saved(a, "JPEG", "CMYK", quality=95, icc_profile=b"junk"),
    "jpeg, bad exif": lambda a: saved(a, "JPEG", quality=95, exif=b"Exif\0\0junk" * 3),
    "jpeg, orientation 0": lambda a: saved(a, "JPEG", quality=95, exif=exif(0)),
    "mpo": lambda a: saved(
        a, "MPO", quality=95, save_all=True, append_images=[Image.new("RGB", (9, 9))]
    ),
    "webp": lambda a: saved(a, "WEBP", quality=95),
    "avif": lambda a: saved(a, "AVIF", quality=90, speed=10),
    "heic": heic,
    "gif": lambda a: saved(a, "GIF"),
    "png palette": lambda a: saved(np.asarray(Image.fromarray(a).quantize().convert()), "PNG"),
    "jp2 16": lambda a: by_opencv(deep(a, 16), ".jp2"),
    "jp2 12 in 16": lambda a: by_opencv(deep(a, 12), ".jp2"),
    "psd 16 cmyk": lambda a: psd(deep(255 - converted(a, "CMYK"), 16), 4),
    "psd 16 lab": lambda a: psd(deep(converted(a, "LAB") ^ np.uint8([0, 128, 128]), 16), 9),
    "pdf": lambda a: saved(a, "PDF", resolution=300, quality=95),
    "tiff lab 16": lambda a: tiff(deep(converted(a, "LAB"), 16), photometric="cielab"),
    "tiff jpeg subsampled": lambda a: tiff(a, compression="jpeg", compressionargs={"level": 95}),
    "tiff planes float": lambda a: planes(np.float32(a / 255)),
    "tiff cmyk": lambda a: saved(a, "TIFF", "CMYK"),
    "tiff lab": lambda a: saved(a, "TIFF", "LAB"),
    "tiff jpeg": lambda a: saved(a, "TIFF", "YCbCr", compression="jpeg", quality=95),
    "tiff ycbcr": lambda a: saved(a, "TIFF", "YCbCr"),
    "tiff planes": planes,
    "tiff planes 16": lambda a: planes(deep(a, 16), byteorder=">"),
    "tiff planes 12": lambda a: planes(deep(a, 12)),
    "tiff planes 16 zlib": lambda a: planes(deep(a, 16), compression="zlib"),
    "tiff planes 12 zlib": lambda a: planes(deep(a, 12), compression="zlib"),
}


@pytest.mark.parametrize("kind", EXACT)
def test_lossless_colour(face, kind):
    assert difference(read_picture(EXACT[kind](face)), face) < 0.6


@pytest.mark.parametrize("kind", EXACT | GREY_ONLY)
def test_lossless_grey(face, kind):
    grey = to_grey(face)
    assert difference(read_picture((EXACT | GREY_ONLY)[kind](grey)), np.dstack([grey] * 3)) < 0.6


@pytest.mark.parametrize("kind", COLOUR)
def test_colour(face, kind):
    data = COLOUR[kind](face)
    assert looks_like_photo(data[:64])
    (page,) = open_pages(data)
    assert difference(page.view(1), face) < 4.5


@pytest.mark.parametrize("kind", ["jp2", "j2k without resolutions", "jpeg", "jpeg progressive"])
@pytest.mark.parametrize("scale", [0.5, 0.2, 0.11])
def test_reduced_decoding_shows_the_same_picture(face, kind, scale):
    page = next(open_pages((EXACT | COLOUR)[kind](face)))
    # JPEG 2000 centres a reduced pixel on the first of those that it stands for.
    assert difference(page.view(scale), next(open_pages(face)).view(scale)) < (
        5 if "jpeg" in kind else 18
    )


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "LZW", "float", "Pillow"])
def test_orientations(face, kind, orientation):
    stored, tags = STORED[orientation](face), exif(orientation)
    if kind == "float":
        source = tiff(np.float32(stored / 255), extratags=[(274, "H", 1, orientation)])
    elif kind == "LZW":
        source = saved(stored, "TIFF", exif=tags, compression="tiff_lzw")
    elif kind == "Pillow":
        source = Image.open(io.BytesIO(saved(stored, "PNG", exif=tags)))
        assert np.array_equal(ImageOps.exif_transpose(source), face)
    else:
        options = {} if kind == "TIFF" else {"quality": 95, "speed": 10}
        source = saved(stored, kind, exif=tags, **options)
    page = next(open_pages(source))
    assert (page.size, page.orientation) == ((173, 211), orientation)
    box = Box(-10, 31, 120, 150)
    assert difference(page.region(box, 0.25), next(open_pages(face)).region(box, 0.25)) < 5
    assert difference(page.view(1), face) < 4


@pytest.mark.parametrize("orientation", [3, 6])
def test_heic_is_turned_once(face, orientation):
    data = heic(np.ascontiguousarray(STORED[orientation](face)), exif=exif(orientation))
    assert next(open_pages(data)).orientation == orientation
    assert difference(read_picture(data), face) < 4.5


def test_png_orientation_after_the_pixels(face):
    data = saved(STORED[6](face), "PNG", exif=exif(6))
    start = data.index(b"eXIf") - 4
    end = start + 12 + int.from_bytes(data[start : start + 4])
    late = data[:start] + data[end:-12] + data[start:end] + data[-12:]
    assert np.array_equal(read_picture(late), face)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("scale", [1, 0.4])
def test_raw_gives_the_sensors_picture_not_the_preview(face, orientation, scale):
    even = face[:210, :172]
    (page,) = open_pages(dng(STORED[orientation](even), orientation), "wrongly named.tif")
    seen, expected = to_grey(page.view(scale)), to_grey(next(open_pages(even)).view(scale))
    assert page.size == (172, 210)
    assert np.corrcoef(seen.ravel(), expected.ravel())[0, 1] > 0.97


@pytest.mark.parametrize(
    ("module", "extra", "write"),
    [("pillow_heif", "heic", heic), ("rawpy", "raw", dng), ("pypdfium2", "pdf", COLOUR["pdf"])],
)
def test_a_missing_extra_is_named(face, monkeypatch, module, extra, write):
    data = write(face)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImageError, match=f"photo: .* needs the '{extra}' extra"):
        decoding_memory(data, "photo")


def test_tiff_pages_without_thumbnails_and_masks(face):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(face[::8, ::8], subfiletype=1)
        writer.write(face, compression="zlib")
        writer.write(face[..., 0] > 99, subfiletype=4, photometric="mask")
        writer.write(np.float32(face[:100] / 255), photometric="rgb")
        writer.write(np.rot90(face)[..., 1], subfiletype=2, extratags=[(274, "H", 1, 6)])
    pages = list(open_pages(file))
    assert [page.number for page in pages] == [0, 1, 2]
    assert np.array_equal(pages[2].view(1)[..., 0], face[..., 1])
    assert np.array_equal(pages[1].view(1), face[:100])
    assert np.array_equal(pages[0].view(1), face)


def test_a_dng_of_jpeg_xl_gives_its_largest_preview(face):
    header, file = [(50706, "B", 4, (1, 7, 0, 0)), (274, "H", 1, 6)], io.BytesIO()
    stored = np.ascontiguousarray(STORED[6](face))
    with tifffile.TiffWriter(file) as writer:
        writer.write(stored[::8, ::8], subfiletype=1, subifds=2, extratags=header)
        writer.write(deep(stored, 16), photometric="linear_raw", compression=52546, planarconfig=1)
        writer.write(stored, subfiletype=1, compression="jpeg", compressionargs={"level": 95})
    assert difference(read_picture(file), face) < 4


@pytest.mark.parametrize("size", [(64, 64), (48, 64), (40, 200), (90, 160), (700, 3)])
@pytest.mark.parametrize("orientation", [1, 6])
def test_jpeg_xl_headers(face, size, orientation):
    jpeg = saved(cv2.resize(face, size[::-1]), "JPEG", exif=exif(orientation), subsampling=0)
    assert difference(read_picture(imagecodecs.jpegxl_encode_jpeg(jpeg)), read_picture(jpeg)) < 2


def test_pdf_pages_are_upright_and_keep_their_numbers(face):
    document, file = pypdfium2.PdfDocument.new(), io.BytesIO()
    document.new_page(595, 842)
    document.save(blank := io.BytesIO())
    scan = pypdfium2.PdfDocument(saved(STORED[6](face), "PDF", resolution=150, quality=95))
    document.import_pages(scan)
    document[1].set_rotation(90)
    halved = scan.page_as_xobject(0, document).as_pageobject()
    halved.transform(pypdfium2.PdfMatrix().scale(0.5, 0.5))
    page = document.new_page(*(side / 2 for side in scan[0].get_size()))
    page.insert_obj(halved)
    page.gen_content()
    document.save(file)
    turned, placed = open_pages(file)
    assert (turned.number, placed.number) == (1, 2)
    assert difference(turned.view(), face) < 4 and difference(placed.view(), STORED[6](face)) < 4
    assert read_picture(blank).min() == 255


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_a_jpeg_may_lack_its_end_marker_but_no_more(face, options):
    data = saved(face, "JPEG", **options)
    for lost in (1, 2):
        assert np.array_equal(read_picture(data[:-lost]), read_picture(data))
    for length in range(len(data) - 400, len(data) - 340):
        with pytest.raises(ImageError, match="cut short"):
            read_picture(data[:length])


@pytest.mark.parametrize(
    ("mode", "packing"),
    [("1", "group4"), ("1", "group3"), ("1", "packbits"), ("P", "tiff_lzw"), ("PA", None)],
)
def test_tiff_of_few_colours(face, mode, packing):
    data = saved(face, "TIFF", mode, compression=packing, strip_size=900)
    assert np.array_equal(read_picture(data), Image.open(io.BytesIO(data)).convert("RGB"))


def test_a_tiff_cut_between_pages_is_an_error(face):
    data = tiff(np.stack([face, face]), photometric="rgb")
    second = tifffile.TiffFile(io.BytesIO(data)).pages[1].offset
    with pytest.raises(ImageError, match="cut short"):
        list(open_pages(data[:second]))


def test_32_bits_without_a_sign(face):
    grey = to_grey(face)
    assert difference(read_picture(tiff(grey * np.uint32(0x01010101)))[..., 0], grey) < 12


@pytest.mark.parametrize(
    "write",
    [
        lambda a: tiff(a, compression="zlib", predictor=True, rowsperstrip=2),
        lambda a: tiff(deep(a, 12), compression="zlib", rowsperstrip=50, byteorder=">"),
        lambda a: tiff(a, compression="zlib", tile=(32, 48), bigtiff=True),
        lambda a: saved(a, "TIFF", "YCbCr", compression="jpeg", quality=95, strip_size=9000),
        lambda a: planes(with_alpha(deep(a, 12), 65535), extrasamples=["assocalpha"]),
    ],
)
def test_a_long_tiff_is_the_same_in_bands(face, monkeypatch, write):
    data = write(face)
    whole = read_picture(data)
    monkeypatch.setattr("asc_index.imaging.tiff._BAND_PIXELS", 1000)
    assert np.array_equal(read_picture(data), whole)
    assert difference(whole, face) < 4


def test_a_tiff_that_is_only_a_preview_is_still_read(face):
    assert np.array_equal(read_picture(tiff(face, subfiletype=1)), face)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_hidden_under_transparency_stays_hidden(face, mode):
    options = {"transparency": bytes(256)} if mode == "P" else {}
    assert read_picture(saved(with_alpha(face, 0), "PNG", mode, **options)).min() == 255


def test_stray_floats_do_not_set_the_range(face):
    grey = np.float32(to_grey(face) / 255)
    grey[0, :3] = np.nan, np.inf, 1e30
    assert np.array_equal(read_picture(tiff(grey))[1:, :, 0], to_grey(face)[1:])


def test_the_bytes_decide_not_the_extension(face, tmp_path):
    for name in ("a.JPG", "b.nef", "c.heic", "no extension"):
        (tmp_path / name).write_bytes(tiff(face))
        assert np.array_equal(read_picture(tmp_path / name), face)


def test_feret_files_are_read_packed(face, tmp_path):
    path = tmp_path / "00001_930831_fa.ppm.bz2"
    path.write_bytes(bz2.compress(saved(face, "PPM")))
    assert np.array_equal(read_picture(path), face)


def test_names_and_signatures():
    assert all(map(is_photo_name, ["a.JPG", "b.Tiff", "c.CR3", "d.heic", "e.ppm.bz2"]))
    assert not any(map(is_photo_name, ["a.txt", "jpg", "b.jpg.xmp", "c.tar.bz2", "d.eps"]))
    assert [*map(passed_over_kind, ["a.MOV", "b.xcf", "c.txt"])] == ["video", "picture", None]
    others = [b"", b"BMW service history, 2019", b"P1 is due", b"\0\0\0\x18ftypmp42", b"%!PS-Adobe"]
    assert not any(map(looks_like_photo, others))


def test_the_research_samples_all_show_one_picture(shared_data):
    folder = shared_data / "formats"
    expected = to_grey(read_picture(folder / "hopper.png", 32))
    for path in sorted(folder.iterdir()):
        if is_photo_name(path):
            seen = to_grey(read_picture(path, 32))
            assert seen.std() > 0 or path.name == "multipage.tiff", path
            assert (
                "hopper" not in path.name or np.corrcoef(seen.ravel(), expected.ravel())[0, 1] > 0.9
            )
