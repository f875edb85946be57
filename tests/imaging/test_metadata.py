import io
import json
import random
from datetime import UTC, datetime

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import IFDRational

from asc_index.imaging import open_pages, read_picture
from asc_index.imaging.metadata import Metadata, read_metadata, sidecar_orientation
from asc_index.imaging.sidecars import Sidecars, sidecar_paths

NOON, RIO = datetime(2019, 6, 1, 12, 30, 5), (-22.9, -43.175)
IN_RIO = {1: "S", 2: (22, 54, 0), 3: "W", 4: (43, 10, 30)}
PIXELS = np.random.default_rng(0).integers(0, 256, (16, 24, 3), dtype=np.uint8)


def exif(taken="2019:06:01 12:30:05", gps=IN_RIO, **first):
    tags = Image.Exif()
    tags.update({Tag[name]: value for name, value in first.items()})
    tags[IFD.Exif], tags[IFD.GPSInfo] = {Tag.DateTimeOriginal: taken}, gps
    return tags.tobytes()


def xmp(**properties):
    fields = " ".join(f'{name.replace("_", ":")}="{value}"' for name, value in properties.items())
    spaces = " ".join(
        f'xmlns:{n}="http://ns.adobe.com/{n}/1.0/"' for n in ("exif", "tiff", "photoshop")
    )
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:xmp="http://ns.adobe.com/xap/1.0/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f"<rdf:Description {spaces} {fields}/></rdf:RDF></x:xmpmeta>"
    ).encode()


def takeout(utc, position=(0.0, 0.0)):
    seconds = int(utc.replace(tzinfo=UTC).timestamp())
    place = dict(zip(("latitude", "longitude"), position, strict=True))
    return json.dumps({"photoTakenTime": {"timestamp": str(seconds)}, "geoData": place}).encode()


@pytest.fixture
def read(tmp_path):
    def read(name="a.jpg", beside=(), **options):
        path, picture = tmp_path / name, Image.fromarray(PIXELS)
        (pillow_heif.from_pillow(picture) if name.endswith("heic") else picture).save(
            path, **options
        )
        for sidecar, data in dict(beside).items():
            (tmp_path / sidecar).write_bytes(data)
        return read_metadata(str(path), sidecar_paths(str(path)))

    return read


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif", "heic"])
def test_exif_and_xmp_are_read_from_each_format(read, suffix):
    assert read(f"a.{suffix}", exif=exif()) == Metadata(NOON, RIO)
    packet = xmp(
        photoshop_DateCreated="2019-06-01T12:30:05.25-03:00",
        exif_GPSLatitude="22,54S",
        exif_GPSLongitude="43,10,30W",
    )
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", packet.decode(), zip=True)
    found = read(f"a.{suffix}", xmp=packet, pnginfo=text, tiffinfo={700: packet})
    assert found == Metadata(NOON, RIO)


def test_big_tiff_and_raw_containers(tmp_path):
    path = tmp_path / "a"
    dated = [(700, "B", None, xmp(xmp_CreateDate="2019-06-01T12:30:05"), True)]
    tifffile.imwrite(path, PIXELS, bigtiff=True, byteorder=">", extratags=dated)
    assert read_metadata(str(path)) == Metadata(NOON)
    path.write_bytes(b"FUJIFILMCCD-RAW" + bytes(150) + exif())
    assert read_metadata(str(path)) == Metadata(NOON, RIO)


@pytest.mark.parametrize(
    ("text", "taken"),
    [
        ("2019-06-01 12:30:05", NOON),
        ("2019:06:01 24:10:00", datetime(2019, 6, 1, 0, 10)),
        ("2019:06:01   :  :  ", datetime(2019, 6, 1)),
        ("1962:00:00 00:00:00", datetime(1962, 1, 1)),
        ("1970", datetime(1970, 1, 1)),
        *((t, None) for t in ("0000:00:00 00:00:00", "1970:01:01 00:00:00", "2019:02:30 10:00:00")),
        *((t, None) for t in ("2999:01:01 10:00:00", "1601:01:01 00:00:00", "1559392205", "soon")),
    ],
)
def test_dates(read, text, taken):
    assert read(exif=exif(text)) == Metadata(taken, RIO)


def test_the_time_of_an_edit_is_not_when_a_photo_was_taken(read):
    assert read(exif=exif("", DateTime="2019:06:01 12:30:05")).taken is None
    assert read(exif=exif("", DateTime="2019:06:01 12:30:05", Make="Canon")).taken == NOON


@pytest.mark.parametrize(
    "change",
    [{2: (0, 0, 0), 4: (0, 0, 0)}, {2: (91, 0, 0)}, {4: (IFDRational(1, 0), 0, 0)}, {1: ""}],
)
def test_absurd_positions_are_unknown(read, change):
    assert read(exif=exif(gps=IN_RIO | change)) == Metadata(NOON)


def test_a_sidecar_corrects_the_file_but_its_scan_date_does_not(read):
    assert read(exif=exif(), beside={"a.xmp": xmp(xmp_CreateDate="2021-01-01")}).taken == NOON
    corrected = xmp(exif_DateTimeOriginal="1962-03", exif_GPSLatitude="-1.5", exif_GPSLongitude="2")
    found = read(exif=exif(), beside={"a.jpg.XMP": corrected})
    assert found == Metadata(datetime(1962, 3, 1), (-1.5, 2))


def test_takeout_times_become_local(read):
    utc = datetime(2019, 6, 1, 15, 30, 5)
    assert read(beside={"a.jpg.json": takeout(utc, RIO)}) == Metadata(NOON, RIO)
    assert read(beside={"a.jpg.json": takeout(utc)}) == Metadata(utc)
    assert read(exif=exif(gps={}), beside={"a.jpg.json": takeout(utc)}) == Metadata(NOON)
    corrected = takeout(utc.replace(year=1955))
    assert read(exif=exif(), beside={"a.jpg.json": corrected}).taken == NOON.replace(year=1955)


@pytest.mark.parametrize(
    "data",
    [b"", b"[1]", b"[" * 10**5, b'{"photoTakenTime": {"timestamp": 1e400}, "geoData": 3}', b"\xff"],
    ids=len,
)
def test_broken_sidecars_say_nothing(read, data):
    assert read(exif=exif(), beside={"a.jpg.json": data, "a.xmp": data}) == Metadata(NOON, RIO)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WebP", "TIFF"])
def test_damage_is_never_an_error(tmp_path, kind):
    file, rng = io.BytesIO(), random.Random(0)
    Image.fromarray(PIXELS[:2, :2]).save(file, kind, exif=exif())
    found = set()
    for _ in range(200):
        data = bytearray(file.getvalue()[: rng.randrange(100, 900)])
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.randrange(256)
        (tmp_path / "a").write_bytes(data)
        found.add(read_metadata(str(tmp_path / "a")).taken)
    assert {NOON, None} <= found
    assert read_metadata(str(tmp_path), [str(tmp_path / "gone.xmp")]) == Metadata()


LONG = "Screenshot_20190601-123005_Some_Long_Application_Name"
TAKEOUT = {
    "a.jpg": "a.jpg.supplemental-metadata.json",
    "a(1).jpg": "a.jpg.supplemental-metadata(1).json",
    "a-edited.jpg": "a.jpg.supplemental-metadata.json",
    "a-edited(1).jpg": "a.jpg.supplemental-metadata(1).json",
    "a(2).jpg": None,
    "a.png": None,
    "b(1).JPG": "b(1).jpg.json",
    "b(2).jpg": "b.jpg(2).json",
    "c-bearbeitet.jpg": "c.HEIC.json",
    "d.jpg": "d.json",
    "caf\u00e9.jpg": "cafe\u0301.jpg.json",
    "PXL_20190601_123005123.PORTRAIT.jpg": "PXL_20190601_123005123.PORTRAIT.jpg.supplement.json",
    f"{'e' * 41}.jpg": f"{'e' * 41}.jpg..json",
    f"{'f' * 44}.jpg": f"{'f' * 44}.j.json",
    f"{LONG[:47]}.jpg": f"{LONG[:46]}.json",
    f"{LONG[:47]}(1).jpg": f"{LONG[:46]}(1).json",
}


def test_takeout_names():
    sidecars = Sidecars([*TAKEOUT, *filter(None, TAKEOUT.values()), "metadata.json", "._a.xmp"])
    assert {photo: next(iter(sidecars.of(photo)), None) for photo in TAKEOUT} == TAKEOUT


def test_a_short_name_turns_the_raw_file_alone(read, tmp_path):
    turned = {"a.xmp": xmp(tiff_Orientation=6, exif_DateTimeOriginal="2019-06-01T12:30:05")}
    assert read(exif=exif(gps={}, Orientation=6), beside=turned) == Metadata(NOON)
    assert read(beside=turned) == Metadata(NOON, None, 6)
    assert read(beside=turned | {"a.NEF": b""}) == Metadata(NOON)
    assert sidecar_orientation(str(tmp_path / "a.NEF")) == 6


@pytest.mark.parametrize("name", ["a.png", "a.heic"])
def test_a_given_orientation_replaces_that_of_the_file(read, tmp_path, name):
    read(f"plain-{name}", quality=-1, chroma=444)
    read(name, exif=exif(Orientation=6), quality=-1, chroma=444)
    plain = read_picture(tmp_path / f"plain-{name}")
    for orientation, quarters in ((1, 0), (8, 1), (3, 2), (6, 3)):
        page = next(open_pages(tmp_path / name, orientation=orientation))
        assert page.orientation == orientation
        assert np.array_equal(page.view(), np.rot90(plain, quarters))
