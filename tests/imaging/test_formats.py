"""One face, saved in every way that we read, must come back as that face."""

import bz2
import io
import sys

import cv2
import imagecodecs
import numpy as np
import pypdfium2
import pytest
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
from tests.imaging.writers import (
    STORED,
    by_opencv,
    converted,
    deep,
    difference,
    dng,
    exif,
    heic,
    jxl,
    planes,
    psd,
    saved,
    tiff,
    with_alpha,
)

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


@pytest.mark.parametrize(
    ("module", "extra", "write"),
    [("pillow_heif", "heic", heic), ("rawpy", "raw", dng), ("pypdfium2", "pdf", COLOUR["pdf"])],
)
def test_a_missing_extra_is_named(face, monkeypatch, module, extra, write):
    data = write(face)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImageError, match=f"photo: .* needs the '{extra}' extra"):
        decoding_memory(data, "photo")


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
