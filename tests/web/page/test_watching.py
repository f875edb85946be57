import shutil

from asc_index import Index
from tests.web.page.driving import expect, expect_total, press


def test_a_new_photo_comes_into_an_open_page(page, running, collection, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(collection.photos / "hopper.jpg", photos)
    with Index.create(photos / "faces.asc", "lop") as index:  # whose own commits are no changes
        index.add(photos, workers=1)
    with running(photos / "faces.asc") as server:
        server.service.watch(print)
        page.goto(f"{server.address}#/search?face={server.face_in(photos / 'hopper.jpg')}")
        expect_total(page, 1)
        shutil.copy(collection.photos / "pair.jpg", photos)
        press(page, "Include new photos")
        expect_total(page, 2)
        page.get_by_role("link", name="Library").click()
        expect(page.get_by_text("The folders are watched")).to_be_visible()
        expect(page.get_by_text("1 photo added, 2 faces found")).to_be_visible()
