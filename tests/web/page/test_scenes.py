"""Scenes, captions, company and the best photos, in the page."""

import zipfile

import pytest
from PIL import Image

from tests.web.page.driving import downloaded, expect, expect_total, faces_of, press

CAPTION = "<img src=x onerror=alert(1)> Café"


@pytest.fixture
def views(server, colours, tmp_path):
    """The server's index, with two red photos of nobody."""
    (folder := tmp_path / "views").mkdir()
    for number in range(2):
        exif = Image.Exif()
        exif[0x010E] = CAPTION.encode() if number else b"plain"
        Image.new("RGB", (300, 200), (250, 0, 20 * number)).save(
            folder / f"{number}.png", exif=exif
        )
    server.index.add(folder, workers=1, words=True)
    return server


def test_one_box_says_what_its_words_mean(page, views):
    page.goto(f"{views.address}#/search?text=red&not_text=red&place=Lisbon")
    press(page, "Search the whole photo")
    expect(page.get_by_label("Describe the whole photo")).to_have_value("red")

    page.goto(f"{views.address}#/search?faces=0")
    press(page, "The photo")
    page.get_by_label("Describe the whole photo").fill("red")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("2 photos")
    expect_total(page, 3)  # with the grey wall, under the line
    page.locator(".tile .crop").first.click()
    expect(page.get_by_role("dialog").get_by_role("heading", level=2)).to_have_text("0.png")
    press(page, "Next")
    expect(page.get_by_role("dialog")).to_contain_text(CAPTION)
    press(page, "Close")

    press(page, "Its caption")
    page.get_by_label("Words of the caption").fill("cafe")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("1 photo")
    expect(page.get_by_label("Filters")).to_contain_text("photo of “red”")


def test_company_and_the_best_of_a_person(page, server, collection):
    index, pair = server.index, server.index.file_status(collection.photos / "pair.jpg").faces
    left, right = (face.face for face in sorted(pair, key=lambda face: face.box.left))
    own = faces_of(server, collection, 0)
    index.people.name_faces([left, *own], "Ann")
    index.people.name_faces([right], "Bob")
    page.goto(f"{server.address}#/search?who={index.people.of(left).person}")
    expect_total(page, len(own) + 1)
    page.get_by_label("Nobody else in the photo").check()
    expect_total(page, len(own))
    page.get_by_label("Nobody else in the photo").uncheck()
    page.get_by_label("Faces", exact=True).select_option("Two faces")
    expect_total(page, 1)
    press(page, "Remove two faces")
    page.get_by_placeholder("Without…").fill("Bob")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Filters")).to_contain_text("without Bob")
    expect_total(page, len(own))

    press(page, "Pick the best…")
    page.get_by_label("How many").first.fill("2")
    press(page, "Pick")
    expect_total(page, 2)
    best = index.search(person="Ann", without_person="Bob", best=2)
    names = [f"00{hit.rank}_{hit.path.rpartition('/')[2]}" for hit in best]
    assert zipfile.ZipFile(downloaded(page, "Number the photos")).namelist() == names
