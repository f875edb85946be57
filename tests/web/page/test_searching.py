"""Searching, end to end in a browser."""

import csv
import re
import zipfile
from pathlib import Path

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.indexing.subtrees import ALL_UNFINISHED
from tests.web.page.driving import (
    button,
    downloaded,
    expect,
    expect_first,
    expect_total,
    faces_of,
    give,
    press,
    tile_of,
)


def test_search_refine_name_restart_and_find_by_name(page, running, own_index, collection):
    pair = collection.photos / "pair.jpg"
    with running(own_index) as server:
        grace = server.face_in(collection.photos / "hopper.jpg")
        page.goto(server.address)
        with page.expect_file_chooser() as chooser:
            press(page, "Drop, paste or choose a photo")
        chooser.value.set_files(pair)
        boxes = page.locator("dialog .box")
        expect(boxes).to_have_count(2)
        min(boxes.all(), key=lambda box: box.bounding_box()["x"]).click()
        query = {"image": pair, "at": (128, 100), "top": 4}
        plain = server.index.search(**query)
        expect_first(page, plain)
        expect(tile_of(page, grace).locator(".badge.match")).to_be_visible()
        assert server.token not in page.url

        stranger = plain[2].face
        press(tile_of(page, stranger), "Someone else")
        expect(tile_of(page, stranger)).to_have_count(0)
        press(tile_of(page, grace), "More like this")
        press(page, "smiling")
        press(page, "Prefer")
        page.get_by_label("Weight of smiling").fill("-2")
        refinements = {"face": grace, "not_face": stranger, "prefer": {"smiling": -2}}
        refined = server.index.hold_search(**query | {"top": "all"}, **refinements, others=2).hits()
        expect_first(page, refined)
        page.reload()
        expect_first(page, refined)
        for _ in range(4):
            page.go_back()
        expect_first(page, plain)

        tile_of(page, grace).locator(".crop").click()
        viewer = page.locator("dialog.viewer")
        expect(viewer.locator("code")).to_have_text(str(collection.photos / "hopper.jpg"))
        viewer.get_by_text("Why").click()
        expect(viewer.locator(".why")).to_contain_text("Likeness")
        viewer.get_by_label("Name", exact=True).fill("Grace <b>Hópper</b>")
        page.keyboard.press("Enter")
        expect(viewer.locator(".box")).to_have_text("Grace <b>Hópper</b>")
        left, right = sorted(server.index.file_status(pair).faces, key=lambda face: face.box)
        server.index.people.name_faces([left.face], "Grace <b>Hópper</b>")
        server.index.people.name_faces([right.face, server.face_in(collection.markup)], "Eileen")

    expect(page.locator("#connection")).to_contain_text("does not answer")
    with running(own_index) as server:
        page.goto(server.address)
        page.get_by_label("Search by name").press_sequentially("grace <b>hopper</b>\n")
        expect_total(page, 2)
        page.get_by_label("Together with…").press_sequentially("Eileen\n")
        expect_total(page, 1)
        page.locator(".crop").click()
        expect(viewer.locator("code")).to_have_text(str(pair))
        press(viewer, "Close")
        has_it = server.index.face(right.face).attributes["smiling"] > 0.5
        lacking = "without smiling" if has_it else "with smiling"
        page.get_by_label("Attribute of Eileen").select_option(lacking)
        expect(page.locator("h1")).to_have_text("The filters leave no match")


def test_paste_drop_keys_and_downloads(page, reader, hopper):
    page.goto(reader.address)
    expect_total(page, len(reader.index))
    give(page, b"no picture")
    expect(page.locator("#toast")).to_contain_text("given.jpg: not a picture")
    give(page, hopper.read_bytes(), "paste")
    hits = reader.index.search(hopper, top=999)
    expect_first(page, hits[:3])
    divider = page.locator(".divider").bounding_box()["y"]
    last, other = (tile_of(page, hits[hits.matches + at].face).bounding_box() for at in (-1, 0))
    assert last["y"] < divider < other["y"]

    page.locator(".crop").first.focus()
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("dialog.viewer code")).to_have_text(hits[1].path)
    page.keyboard.press("ArrowRight")
    expect(page.locator("dialog.viewer code")).to_have_text(hits[2].path)
    page.keyboard.press("Escape")
    expect(tile_of(page, hits[2].face).locator(".crop")).to_be_focused()
    page.keyboard.press("End")
    expect(tile_of(page, hits[-1].face).locator(".crop")).to_be_focused()

    with open(downloaded(page, "as CSV", "All "), encoding="utf-8-sig", newline="") as file:
        assert [row["path"] for row in csv.DictReader(file)] == [hit.path for hit in hits]
    with zipfile.ZipFile(downloaded(page)) as archive:
        assert archive.namelist() == [Path(hit.path).name for hit in hits[: hits.matches]]


def test_a_search_stays_as_it_was_until_new_photos_are_asked_for(page, crowd):
    def leave_unfinished(writer):
        Catalog(writer).meta[ALL_UNFINISHED] = True

    crowd.grow(1200)  # 30 faces of the last person
    crowd.index.engine.write(leave_unfinished)
    face = crowd.face(1170)
    page.goto(f"{crowd.address}#/search?face={face}")
    expect(page.locator("h1")).to_have_text("30 likely matches so far")
    shown = crowd.index.hold_search(face=face, others=200).hits()

    crowd.grow(1300)
    crowd.index.compact()
    # The page reads everything again when it learns of a change, also a page that had failed.
    latest = crowd.service.version()
    with page.expect_response(lambda r: "activity" in r.url and r.json()["version"] == latest):
        pass
    expect(button(page, "Include new photos")).to_be_visible()
    page.locator(".crop").first.press("End")
    expect(tile_of(page, shown[-1].face)).to_have_attribute("aria-posinset", "230")
    assert page.locator(".tile").count() < 50
    page.keyboard.press("Enter")
    page.get_by_text("Why").click()
    expect(page.locator(".why")).to_contain_text(f"Score, at rank 230{shown[-1].score:.3f}")
    press(page, "Close")
    with open(downloaded(page, "as CSV"), encoding="utf-8-sig", newline="") as file:
        assert [int(row["face"]) for row in csv.DictReader(file)] == [h.face for h in shown[:30]]
    expect(page.locator("h1")).to_have_text("30 likely matches so far")

    # A page that fails changes no count, and naming takes the matches that were never on screen.
    page.route("**/searches/*offset=180*", lambda route: route.abort())
    press(page, "Include new photos")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator("h1")).to_have_text("130 likely matches")
    page.unroute_all()
    press(page, "Try again")
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Name these…")
    page.locator("dialog .thumb").first.click()
    page.get_by_label("Who is it?").fill("Ada")
    press(page, "Name them")
    expect(page.locator("#toast")).to_have_text("Named 129 faces Ada.")
    assert crowd.index.people.get("Ada").confirmed == 129
    expect(button(page, "Name these…")).to_be_visible()


def test_another_face_of_the_photo_takes_the_first_ones_place(page, reader, collection):
    pair = collection.photos / "pair.jpg"
    page.goto(reader.address)
    expect_total(page, len(reader.index))
    give(page, pair.read_bytes())
    page.locator("dialog .thumb").first.click()
    expect(page.locator("h1")).to_have_text("2 likely matches")
    first = page.locator(".tile img").first.get_attribute("src")
    press(page, "Your photo")
    page.locator("dialog .thumb").last.click()
    expect(page.locator(".tile img").first).not_to_have_attribute("src", first)
    expect(page.locator(".example")).to_have_count(1)


def test_a_double_click_rejects_one_face(page, reader, collection):
    page.goto(f"{reader.address}#/search?face={faces_of(reader, collection, 0)[0]}")
    box = button(page.locator(".tile").nth(1), "Someone else").bounding_box()
    page.mouse.move(box["x"] + 9, box["y"] + 9)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator(".negative .example")).to_have_count(1)
        expect(page.locator(".results")).to_have_attribute("aria-busy", "false")
    assert page.url.count("not=") == 1
    second = page.locator(".crop").nth(1)
    second.press("n")
    expect(page.locator(".negative .example")).to_have_count(2)
    expect(second).to_be_focused()


def test_every_filter_is_shown_and_blamed(page, reader, collection):
    face = faces_of(reader, collection, 0)[0]
    matches = reader.index.search(face=face, top="all")
    page.goto(f"{reader.address}#/search?face={face}")
    year = matches[1].taken[:4]
    page.get_by_role("button", name=f"{year}: ").click()
    expect(page.get_by_label("Filters")).to_have_text(f"from {year}to {year}")
    expect_first(page, reader.index.search(face=face, from_=year, to=year, top="all"))

    page.goto(f"{reader.origin}/#/search?face={face}&under={collection.photos}&to=1950")
    expect(page.locator(".head")).to_contain_text(f"{len(matches)} photos match; none is dated")
    expect(page.locator(".head")).not_to_contain_text("Nobody")
    expect(page.get_by_label("Filters")).to_contain_text(f"only in {collection.photos}")
    press(page, "Remove to 1950")
    expect(page.locator("h1")).to_have_text(f"{len(matches)} likely matches")

    press(page, "Clear")
    page.get_by_label("Place").press_sequentially("38.7,-9.1\n")
    expect_total(page, 1)
    press(page, "Photos")
    expect(page.locator("img.whole")).to_have_js_property("naturalWidth", 256)
    page.get_by_label("Describe the face").press_sequentially("a naval cap\n")
    failure = page.locator(".empty")
    expect(failure).to_contain_text("needs a model")
    expect(failure).not_to_contain_text(re.compile("--|asc-index"))


def test_a_correction_moves_no_row_and_next_goes_on(page, server):
    hits = server.index.search(require={"male": True}, each_face=True, top=3)
    page.goto(f"{server.address}#/search?with=male&each=1")
    tile_of(page, hits[0].face).locator(".crop").click()
    no = button(page, "Does not have male")
    no.scroll_into_view_if_needed()
    before = no.bounding_box()
    no.click()
    expect(no).to_have_attribute("aria-pressed", "true")
    expect(no).to_be_focused()
    assert no.bounding_box() == before
    page.keyboard.press("ArrowRight")
    expect(page.locator("dialog.viewer code")).to_have_text(hits[1].path)
    press(page, "Close")
    press(page, "Search again")
    expect(tile_of(page, hits[0].face)).to_have_count(0)


def test_a_search_outlives_what_it_names(page, server, collection):
    faces, others = (faces_of(server, collection, person) for person in (0, 1))
    server.index.people.name_faces(faces, "Ada")
    server.index.teach("cap", faces, others)
    page.goto(f"{server.address}#/search?with=cap&each=1")
    page.get_by_label("Search by name").press_sequentially("Ada\n")
    expect(page.locator(".example")).to_have_text("Ada")
    server.index.people.name("Ada", "Ada Lovelace")
    server.index.unteach("cap")
    expect(page.locator("#toast")).to_contain_text("“cap”")
    expect(page.locator(".caption", has_text="Ada Lovelace").first).to_be_visible()

    page.locator(".crop").first.click()
    press(page, "Forget this face…")
    press(page, "Forget for good")
    expect(page.locator("h1")).to_have_text(f"{len(faces) - 1} faces")
    expect(page.locator(".example")).to_have_text("Ada Lovelace")


def test_who_is_this(page, server, collection):
    server.index.people.name_faces([server.face_in(collection.markup)], "Eileen")
    page.goto(f"{server.address}#/identify")
    expect(page.locator("h1")).to_have_text("Who is this?")
    give(page, (collection.photos / "pair.jpg").read_bytes())
    expect(page.locator(".card h2", has_text="Eileen?")).to_have_count(1)
    expect(page.locator(".card h2", has_text="Nobody")).to_have_count(1)
    server.index.people.name("Eileen", "Collins")
    expect(page.locator(".card h2", has_text="Collins?")).to_have_count(1)


def test_examples_of_different_people_are_not_averaged_unasked(page, reader, collection):
    grace, eileen = map(reader.face_in, (collection.photos / "hopper.jpg", collection.markup))
    page.goto(f"{reader.address}#/search?face={grace}&face={eileen}")
    expect(page.locator(".empty")).to_contain_text("look like different people")
    press(page, "They are one person")
    expect(tile_of(page, grace)).to_be_visible()
