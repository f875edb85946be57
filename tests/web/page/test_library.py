"""The first run and the library, end to end in a browser."""

import hashlib
import os
import shutil
import threading
import time
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from filelock import FileLock
from PIL import Image

from asc_index import Index
from asc_index.modelstore.fetched import FetchedFile
from asc_index.presets import lop
from asc_index.web import FirstRun
from tests.modelstore.poor_line import poor_line
from tests.web.page.driving import button, expect, press


@pytest.fixture
def words_maker(tmp_path, monkeypatch):
    """A local server, whose one file stands in for the model for words."""
    data = bytes(3_000_000)
    (tmp_path / "model.bin").write_bytes(data)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as maker:
        url = f"http://127.0.0.1:{maker.server_port}/model.bin"
        file = FetchedFile("model.bin", len(data), hashlib.sha256(data).hexdigest(), url)
        monkeypatch.setattr("asc_index.words.files.FILES", (file,))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=maker.serve_forever, args=(0.05,)).start()
        yield
        maker.shutdown()


def test_a_first_run_needs_no_terminal(page, running, collection, tmp_path, words_maker):
    photos = tmp_path / "Pictures"
    (photos / "1984").mkdir(parents=True)
    (tmp_path / "models").mkdir()
    for name in ("hopper.jpg", "wall.png", "broken.jpg"):
        shutil.copy(collection.photos / name, photos / "1984")
    with running(FirstRun(tmp_path / "faces.asc", models=tmp_path / "models")) as server:
        page.goto(server.address)
        words = page.locator(".rows li", has_text="Search in words")
        press(words, "Download 3 MB")
        expect(words).to_contain_text("Ready")

        press(page, "Choose a folder…")
        page.get_by_label("Folder", exact=True).fill(str(tmp_path / "models"))
        press(page, "Add this folder")
        expect(page.get_by_role("alert")).to_contain_text("no photos there")
        assert not (tmp_path / "faces.asc").exists()
        press(page, "The folder above")
        expect(page.locator(".chooser li")).to_have_text(["models", "Pictures"])
        press(page.locator(".chooser"), "Pictures")
        press(page, "Add this folder")
        report = page.locator("section.stack", has_text="What the builds did")
        expect(report).to_contain_text("2 photos added, 1 face found, 1 with no face; 1 file")

        for typed, cause in (
            ("wall", "No face was found."),
            (str(tmp_path / "model.bin"), "outside"),
        ):
            page.get_by_label("name or path").fill(typed)
            press(page, "Look it up")
            answer = page.locator("section.stack", has_text="Why is a photo").locator("li")
            expect(answer).to_contain_text(cause)
            expect(answer.locator("span")).not_to_contain_text("--")


def test_the_library_says_how_to_read_the_videos_that_it_passed_over(
    page, running, collection, tmp_path, monkeypatch
):
    monkeypatch.setattr("asc_index.collection.indexing.discover.reads_video", lambda: False)
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(collection.photos / "hopper.jpg", photos)
    with Index.create(tmp_path / "faces.asc", preset="lop") as index:
        assert index.add(photos, workers=1).notes == []
    (photos / "party.mp4").write_text("x")
    with running(tmp_path / "faces.asc") as server:
        page.goto(f"{server.address}#/status")
        press(page, "Look for new photos")
        builds = page.locator("section.stack", has_text="What the builds did")
        expect(builds).to_contain_text("1 mp4. Reading video needs the 'video' extra: run pip")


def test_the_library_follows_the_disk_and_failures_clear(page, running, collection, tmp_path):
    photos = tmp_path / "photos"
    (photos / "locked").mkdir(parents=True)
    for name in ("hopper.jpg", "pair.jpg"):
        shutil.copy(collection.photos / name, photos)
    with Index.create(tmp_path / "faces.asc", preset="lop") as index:
        index.add(photos, workers=1)
    with running(tmp_path / "faces.asc") as server, pytest.MonkeyPatch.context() as patch:
        page.goto(f"{server.address}#/status")
        folders = page.locator("section.stack", has_text="The index is in")
        expect(folders).to_contain_text("Online")
        photos.rename(tmp_path / "away")
        expect(folders).to_contain_text("Offline")
        press(page, "Look for new photos")
        expect(page.locator("#toast")).to_have_text("1 folder is offline.")
        (tmp_path / "away").rename(photos)
        expect(folders).to_contain_text("Online")

        def refuse(path, scan=os.scandir):
            if not isinstance(path, int) and os.path.basename(os.fsdecode(path)) == "locked":
                raise PermissionError(13, "Permission denied", path)
            return scan(path)

        patch.setattr(os, "scandir", refuse)  # permissions would not stop root
        (photos / "pair.jpg").unlink()
        press(page, "Look for new photos")
        expect(page.locator("#toast")).to_contain_text("could not be read, 1 photo has gone")
        for title, name in (("that have gone", "pair.jpg"), ("cannot be read", "locked")):
            listed = page.locator("section.stack", has=page.get_by_role("heading", name=title))
            expect(listed).to_contain_text(str(photos / name))

        shutil.copy(collection.photos / "wall.png", photos)
        (photos / "wall.png.json").write_text('{"trashed": true}')
        press(page, "Look for new photos")
        expect(page.locator("#toast")).to_contain_text("1 photo in the trash left out")

        def fail(progress):
            raise OSError(28, "No space left on device", "sidecars")

        server.service.start("export", fail)
        press(page.locator(".job", has_text="Exporting failed"), "Dismiss")
        expect(page.locator(".job")).to_have_count(0)
        with FileLock(tmp_path / "faces.asc" / "build.lock"):
            server.service.start_build()
            expect(page.locator("#activity")).to_have_text("Indexing failed")
        server.index.people.name_faces([server.face_in(photos / "hopper.jpg")], "Grace")
        expect(page.locator("#activity")).to_have_text("1 face")


def test_an_index_moves_to_newer_models(page, running, collection, tmp_path, monkeypatch):
    with Index.create(tmp_path / "faces.asc", preset="lop") as index:
        index.add(collection.photos / "hopper.jpg", workers=1)
        index.people.name_faces([index.search(prefer={"bald": 1})[0].face], "Grace")
    monkeypatch.setattr(lop, "PRESET", replace(lop.PRESET, recipe={**lop.PRESET.recipe, "new": 1}))
    with running(tmp_path / "faces.asc") as server:
        assert server.index.status().newer_models
        page.goto(f"{server.address}#/status")
        press(page, offer := "Move this index to the better models…")
        press(page, "Start")
        expect(page.locator("section.stack", has_text="What the builds did")).to_be_visible()
        expect(button(page, offer)).to_have_count(0)
        assert not server.index.status().newer_models
        assert len(server.index.search(person="Grace")) == 1


def test_a_slow_click_on_stop_outlasts_the_progress_beneath_it(page, server):
    def endless(progress):
        for done in range(10**6):
            progress(done, 10**6)
            time.sleep(0.01)

    job = server.service.start("build", endless)
    page.goto(f"{server.address}#/status")
    expect(page.locator(".job")).to_contain_text("left")
    expect(page.locator(".counts")).to_be_visible()
    button(page, "Stop").hover()
    page.mouse.down()
    expect(page.locator(".job")).not_to_have_text(page.locator(".job").text_content())
    page.mouse.up()
    expect(page.locator("#toast")).to_contain_text("Stopped")
    assert job.status.state == "stopped"


@pytest.mark.parametrize("rival", [None, "Eileen"])
def test_a_name_that_lost_its_face_is_placed(page, running, collection, tmp_path, rival):
    photo = tmp_path / "photos" / "edited.png"
    photo.parent.mkdir()
    Image.open(collection.photos / "hopper.jpg").save(photo)
    with Index.create(tmp_path / "faces.asc", preset="lop") as index:
        index.add(photo.parent, workers=1)
        index.people.name_faces([index.file_status(photo).faces[0].face], "Grace")
        shutil.copy(collection.markup, photo)
        index.add(workers=1)
        if rival:
            index.people.name_photo(photo, rival)
    with running(tmp_path / "faces.asc") as server:
        page.goto(f"{server.address}#/unplaced")
        press(page.locator(".rows li", has_text="Grace"), "Place…")
        press(page, "Face 1")
        press(page, "Place")
        if rival:
            expect(page.get_by_role("alert")).to_have_text("That face is confirmed as Eileen.")
            assert server.index.file_status(photo).faces[0].person == rival
            page.get_by_label("Replace the name").check()
            press(page, "Place")
        expect(page.locator(".empty")).to_contain_text("No unplaced faces")
        assert server.index.file_status(photo).faces[0].person == "Grace"


def test_drawing_and_offline_on_a_phone(page, server, collection, offline):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{server.address}#/status")
    expect(page.locator(".rows li", has_text="broken.jpg")).to_contain_text("damaged")
    press(page, "Open")
    press(page, "Add a missed face")
    frame = page.locator(".stage").bounding_box()
    pixel = frame["width"] / 300
    page.mouse.move(frame["x"] + 30 * pixel, frame["y"] + 40 * pixel)
    page.mouse.down()
    page.mouse.move(frame["x"] + 130 * pixel, frame["y"] + 150 * pixel)
    page.mouse.up()
    press(page, "Add face")
    expect(button(page, "Remove this box")).to_be_visible()
    (drawn,) = server.index.file_status(collection.photos / "wall.png").faces
    assert drawn.box == pytest.approx((30, 40, 100, 110), abs=2)

    face = server.face_in(collection.markup)
    with offline():
        page.goto(f"{server.origin}/#/search?face={face}&open={face}")
        expect(page.locator(".tools")).to_contain_text("offline")
        expect(page.locator(".box img")).to_be_visible()
        page.get_by_text("Why").click()
        expect(page.locator(".why")).to_contain_text("Likeness")
        expect(page.locator("dialog.viewer header h2")).to_have_text(collection.markup.name)
    press(page, "Close")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_download_that_gave_up_goes_on_at_the_next_press(page, running, tmp_path, monkeypatch):
    data, cut = bytes(3_000_000), 30 << 16
    monkeypatch.setattr("asc_index.modelstore.download.WAITS", ())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    first_run = FirstRun(tmp_path / "faces.asc", models=tmp_path)
    with poor_line(data) as line:
        file = FetchedFile("model.bin", len(data), hashlib.sha256(data).hexdigest(), line.url)
        monkeypatch.setattr("asc_index.words.files.FILES", (file,))
        line.faults = [{"cut": cut}, {"status": 503}]
        with running(first_run) as server:
            page.goto(server.address)
            words = page.locator(".rows li", has_text="Search in words")
            press(words, "Download 3 MB")
            expect(page.get_by_text("answered 503; 65% is kept").first).to_be_visible()
            press(words, "Download 1 MB")
            expect(words).to_contain_text("Ready")
    assert [start for _, start in line.requests] == [0, cut, cut]
