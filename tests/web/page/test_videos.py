"""Videos over HTTP and in the page."""

import os

import pytest

from asc_index.collection.media import originals
from tests.films import write_story
from tests.web.page.driving import expect, expect_total, press


@pytest.fixture
def filmed(server, collection, tmp_path):
    """Adds a film to the server's index, and returns its hit in a search for Grace."""

    def add(name, codec):
        (folder := tmp_path / "films").mkdir()
        write_story(folder / name, codec=codec)
        server.index.add(folder, workers=1)
        face = server.face_in(collection.photos / "hopper.jpg")
        return face, server.index.search(face=face, media="video")[0]

    return add


def test_a_video_is_served_by_ranges_and_hashed_once(server, filmed, monkeypatch):
    _, hit = filmed("story.mp4", "libx264")
    os.utime(hit.path, (1e9, 1e9))
    hashed, digest_of = [], originals.digest_of
    monkeypatch.setattr(originals, "digest_of", lambda file: hashed.append(1) or digest_of(file))
    monkeypatch.setattr(originals, "_WORTH_REMEMBERING", 0)
    with open(hit.path, "rb") as file:
        data = file.read()
    part = server.api.get(f"photos/{hit.photo}/video", headers={"range": "bytes=100-199"})
    assert (part.status_code, part.content) == (206, data[100:200])
    frames = [server.api.get(f"photos/{hit.photo}/picture?time={time}") for time in (1, 4)]
    assert all(each.is_success for each in frames) and frames[0].content != frames[1].content
    assert len(hashed) == 1
    assert len(server.api.post("describe?time=0:10", content=data).json()["faces"]) == 2
    with open(hit.path, "ab") as file:
        file.write(b"changed")
    assert server.api.get(f"photos/{hit.photo}/video").status_code == 404


@pytest.mark.parametrize(("name", "codec"), [("a.webm", "libvpx-vp9"), ("a.avi", "mpeg4")])
def test_a_hit_opens_at_its_moment(page, server, filmed, name, codec):
    face, hit = filmed(name, codec)
    page.goto(f"{server.address}#/search?face={face}")
    page.get_by_label("Photos or videos").select_option("Only videos")
    expect_total(page, 1)
    expect(page.locator(".badge.time")).to_contain_text("+1")
    page.locator(".tile .crop").click()
    marks = page.get_by_role("group", name="Appearances").get_by_role("button")
    expect(marks).to_have_count(2)
    other = next(each for each in hit.appearances if each.face != hit.face)
    for each in (hit, other):
        marks.nth(int(each.start > 0)).click()
        expect(page.locator('.box[aria-current="true"] img')).to_have_count(1)
        if codec == "mpeg4":
            expect(page.locator(".tools")).to_contain_text("cannot play")
            expect(page.locator(f'.stage > img[src*="time={each.time:g}&"]')).to_be_visible()
        else:
            page.wait_for_selector('video[data-state="load"]')
            time = page.locator("video").evaluate("video => video.currentTime")
            assert time == pytest.approx(each.time, abs=0.02)
    page.get_by_label("Time", exact=True).fill("7")
    expect(page.locator(".stage .box")).to_have_count(0)
    press(page, "Add a missed face")
    press(page, "Add face")
    expect(page.get_by_role("button", name="Unnamed face, 0:06–0:07")).to_be_visible()  # noqa: RUF001
