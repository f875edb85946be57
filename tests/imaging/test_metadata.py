import io
import json
import random
import shutil
import subprocess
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
from asc_index.imaging.sidecars import Sidecars, other_parts, sidecar_paths

NOON, RIO = datetime(2019, 6, 1, 12, 30, 5), (-22.9, -43.175)
IN_RIO = {1: "S", 2: (22, 54, 0), 3: "W", 4: (43, 10, 30)}
PIXELS = np.random.default_rng(0).integers(0, 256, (16, 24, 3), dtype=np.uint8)


def exif(taken="2019:06:01 12:30:05", gps=IN_RIO, offset=None, **first):
    tags = Image.Exif()
    tags.update({Tag[name]: value for name, value in first.items()})
    tags[IFD.Exif], tags[IFD.GPSInfo] = {Tag.DateTimeOriginal: taken}, gps
    if offset:
        tags[IFD.Exif] = {Tag.DateTimeOriginal: taken, Tag.OffsetTimeOriginal: offset}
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
def read(read_all):
    """Only the date, the position and the orientation."""
    return lambda *arguments, **options: Metadata(*read_all(*arguments, **options)[:3])


@pytest.fixture
def read_all(tmp_path):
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
    assert read_metadata(str(path)) == Metadata(NOON, date_source="XMP's date of digitising")
    path.write_bytes(b"FUJIFILMCCD-RAW" + bytes(150) + exif())
    assert read_metadata(str(path)) == Metadata(NOON, RIO, date_source="EXIF")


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


TOKYO = {1: "N", 2: (35, 41, 0), 3: "E", 4: (139, 41, 0)}
NEW_YEAR = datetime(2019, 1, 1, 8, 30)


@pytest.mark.parametrize(
    "instant", ["2018-12-31T23:30:00+0000", "2018-12-31T23:30Z", "2018-12-31T18:30:00.5-05:00"]
)
def test_any_offset_makes_an_instant(read, instant):
    beside = {"a.jpg.xmp": xmp(exif_DateTimeOriginal=instant)}
    assert read(exif=exif("", TOKYO), beside=beside).taken == NEW_YEAR
    assert read(exif=exif("2019:01:01 08:30:00", TOKYO), beside=beside).taken == NEW_YEAR


def test_an_instant_without_a_position_is_told_in_the_best_zone_that_is_given(read):
    utc = {"a.jpg.xmp": xmp(exif_DateTimeOriginal="2018-12-31T23:30:00+0000")}
    assert read(exif=exif("2019:01:01 08:30:00", {}), beside=utc).taken == NEW_YEAR
    assert read(exif=exif("2019:01:01 08:29:00", {}, "+09:00"), beside=utc).taken == NEW_YEAR
    assert read(exif=exif("2019", {}), beside=utc).taken == datetime(2018, 12, 31, 23, 30)
    corrected = {"a.jpg.xmp": xmp(exif_DateTimeOriginal="2019-01-01T08:30:00+09:00")}
    assert read(exif=exif("2019:01:01 05:30:00", {}), beside=corrected).taken == NEW_YEAR


def test_a_cameras_offset_counts_and_an_editors_does_not(read):
    assert read(exif=exif("2019:01:01 00:30:00", TOKYO, "+01:00")).taken == NEW_YEAR
    assert read(exif=exif("2019:01:01 08:30:00", TOKYO, "   :  ")).taken == NEW_YEAR
    stamped = {"a.xmp": xmp(exif_DateTimeOriginal="2019-01-01T08:30:00+01:00")}
    assert read(exif=exif("2019:01:01 08:30:00", TOKYO), beside=stamped).taken == NEW_YEAR


def test_a_gps_date_is_in_utc_and_comes_after_the_cameras(read_all):
    gps = TOKYO | {29: "2018:12:31", 7: (23, 30, 0)}
    found = read_all(exif=exif("", gps))
    assert (found.taken, found.date_source) == (NEW_YEAR, "GPS")
    assert read_all(exif=exif(gps=gps)).taken == NOON


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "a.png"])
def test_a_scan_has_the_date_of_its_picture_and_not_its_scanners(read, tmp_path, name):
    def dated(*fields):
        read(name)
        subprocess.run(["exiftool", "-q", *fields, "-overwrite_original", path], check=True)
        found = read_metadata(path)
        return found.taken, found.date_source

    path, old = str(tmp_path / name), "-IPTC:DateCreated=1964:07:04"
    scanner = [f"-EXIF:{tag}=2021:03:02 10:00:00" for tag in ("DateTimeOriginal", "CreateDate")]
    assert dated(old, *scanner) == dated(old) == (datetime(1964, 7, 4), "IPTC")
    assert dated(old, "-IPTC:TimeCreated=12:30:05+02:00")[0] == datetime(1964, 7, 4, 12, 30, 5)
    assert dated("-XMP:DateCreated=1964", *scanner) == (datetime(1964, 1, 1), "XMP")
    assert dated("-IPTC:DateCreated=2021:03:02", *scanner) == (datetime(2021, 3, 2, 10), "EXIF")


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_pngs_texts_are_read(read, is_packed):
    def taken(keyword, text):
        (texts := PngImagePlugin.PngInfo()).add_text("Raw profile type iptc", "broken")
        texts.add_text(keyword, text, zip=is_packed)
        return read("a.png", pnginfo=texts).taken

    packet = xmp(exif_DateTimeOriginal="2019-06-01T12:30:05")
    for kind, data in (("exif", exif()), ("APP1", exif()), ("xmp", packet)):
        lines = data.hex("\n", -36)
        assert taken(f"Raw profile type {kind}", f"\n{kind}\n{len(data):8}\n{lines}\n") == NOON
    for text in ("Sat, 01 Jun 2019 12:30:05 -0300", "2019:06:01 12:30:05", "2019-06-01T12:30:05"):
        assert taken("Creation Time", text) == NOON
    assert taken("Creation Time", "Sat 01 Jun 2019 03:30:05 PM CEST") == NOON.replace(hour=15)
    assert taken("Creation Time", "last summer") is None


DAY = datetime(2019, 6, 1)
NAMES = {
    "IMG-20190601-WA0012": DAY,
    "WhatsApp Image 2019-06-01 at 12.30.05 (2)": NOON,
    "signal-2019-06-01-123005": NOON,
    "signal-2019-06-01-12-30-05-123": NOON,
    "Screenshot_20190601-123005_Maps": NOON,
    "Screenshot 2019-06-01 at 1.30.05\u202fPM": NOON.replace(hour=13),
    "Screen Shot 2019-06-01 at 12.30.05 AM": NOON.replace(hour=0),
    "Bildschirmfoto 2019-06-01 um 12.30.05": NOON,
    "photo_2019-06-01_12-30-05": NOON,
    "IMG_20190601_123005_HDR": NOON,
    "IMG20190601123005": NOON,
    "PXL_20190601_123005123.PORTRAIT": NOON,
    "20190601_123005": NOON,
    "2019-06-01 picnic 4": DAY,
    "IMG_20190601_999999": DAY,
    **dict.fromkeys(("20190601", "20190601123005", "scan 20190601", "20190601_4471_n"), None),
    **dict.fromkeys(("1559392205000", "FB_IMG_1559392205000", "IMG_2019", "DSC20190601"), None),
    **dict.fromkeys(("IMG-20191301-WA0001", "IMG_20190000", "2019.06.01", "12019-06-01"), None),
    **dict.fromkeys(("20190601-1230-4abc-9def-123456789abc", "2099-06-01", "2019-06-012"), None),
}


def test_a_name_gives_a_date_but_a_mere_number_does_not(tmp_path):
    assert {name: read_metadata(str(tmp_path / f"{name}.jpg")).taken for name in NAMES} == NAMES


def test_a_name_is_the_last_resort(read_all):
    found = read_all("IMG-20180607-WA0012.jpg")
    assert found[3:5] == (datetime(2018, 6, 7, 23, 59, 59), "the file's name")
    assert read_all("IMG-20180607-WA0012.jpg", exif=exif()).taken == NOON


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
    "a-collage.jpg": "a.jpg.supplemental-metadata.json",
    "a-编辑.jpg": "a.jpg.supplemental-metadata.json",
    "a-bearbei.jpg": "a.jpg.supplemental-metadata.json",
    "a-EFFECTS-ha editado.jpg": "a.jpg.supplemental-metadata.json",
    "a-2.jpg": None,
    "a-own.jpg": "a-own.jpg.json",
    "a-own-edited.jpg": "a-own.jpg.json",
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


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("takeout-20240101T0Z-001/Takeout", "takeout-20240101T0Z-002/Takeout"),
        ("Takeout", "Takeout 2"),
        ("part1/Takeout", "part2/Takeout"),
        ("1", "2"),
    ],
)
def test_json_is_found_in_another_part_of_the_archive(tmp_path, one, other):
    tops = (one, other, "someone/Takeout")
    here, there, apart = (tmp_path / top / "Google Fotos" / "2019" for top in tops)
    files = [there / name for name in ("a.jpg.json", "b.jpg", "b.jpg.json")]
    for path in (here / "a.jpg", *files, apart / "c.jpg.json"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert other_parts(str(here)) == [str(there)]
    found = [sidecar_paths(str(here / f"{name}.jpg")) for name in ("a", "a-edited", "b", "c")]
    assert found == [[str(files[0])], [str(files[0])], [], []]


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


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_heics_orientation_is_that_which_its_decoder_applies(tmp_path, orientation):
    path, tags = tmp_path / "a.heic", exif(Orientation=orientation)
    pillow_heif.encode("RGB", (24, 16), PIXELS.tobytes(), path, exif=tags, thumbnails=[8])
    path.write_bytes(path.read_bytes().replace(tags[6:], exif(Orientation=1)[6:]))
    assert next(open_pages(path)).orientation == orientation
    for repeated in (1, orientation):
        (tmp_path / "a.xmp").write_bytes(xmp(tiff_Orientation=repeated))
        assert sidecar_orientation(str(path)) is None


def iptc(*datasets):
    return b"".join(b"\x1c\2%c%b%b" % (n, len(text).to_bytes(2), text) for n, text in datasets)


def test_captions_come_from_exif_xmp_iptc_and_takeout_each_once(read_all, tmp_path):
    tags = Image.Exif()
    tags.update({Tag.ImageDescription: "Picnic", Tag.XPKeywords: "été;лес\0".encode("utf-16-le")})
    tags[IFD.Exif] = {Tag.UserComment: b"UNICODE\0" + "By the lake".encode("utf-16-be")}
    items = "<rdf:Bag><rdf:li>Picnic</rdf:li><rdf:li>&lt;b&gt;</rdf:li></rdf:Bag>"
    subject = f'><dc:subject xmlns:dc="http://purl.org/dc/elements/1.1/">{items}</dc:subject>'
    packet = xmp().replace(b"/></rdf:RDF", f"{subject}</rdf:Description></rdf:RDF".encode())
    beside = {
        "a.jpg.json": json.dumps({"title": "a.jpg", "description": "Day\tone\ud800"}).encode()
    }
    lines = ["Day one", "Picnic", "été;лес", "By the lake", "<b>"]
    assert read_all(exif=tags, xmp=packet, beside=beside).caption.splitlines() == lines

    data = iptc((5, b"Caf\xe9"), (80, b"The photographer"), (25, "森".encode()), (25, b"dog"))
    block = b"Photoshop 3.0\08BIM\4\4\0\0" + len(data).to_bytes(4) + data
    segment = b"\xff\xed" + (len(block) + 2).to_bytes(2) + block
    assert read_all("b.jpg", extra=segment).caption == "Café\n森\ndog"
    assert read_all("b.tif", tiffinfo={Tag.IPTCNAA: data}).caption == "Café\n森\ndog"


def test_a_png_s_title_is_a_caption_and_a_camera_s_binary_comment_is_none(read_all):
    texts = PngImagePlugin.PngInfo()
    texts.add_itxt("Title", "Jubilé")
    assert read_all("a.png", pnginfo=texts).caption == "Jubilé"
    tags = Image.Exif()
    tags.update({Tag.ImageDescription: "    ", IFD.Exif: {Tag.UserComment: bytes(8) + b"\x93x"}})
    assert read_all(exif=tags).caption is None


@pytest.mark.parametrize(
    "text", ["OLYMPUS DIGITAL CAMERA   ", "SONY DSC", "DCIM\\100GOPRO", "ImageJ=1.53\nunit=um"]
)
def test_what_a_camera_writes_by_itself_is_no_caption(read_all, text):
    tags = Image.Exif()
    tags.update({Tag.ImageDescription: text, Tag.XPTitle: "My first DSC".encode("utf-16-le")})
    assert read_all(exif=tags).caption == "My first DSC"
