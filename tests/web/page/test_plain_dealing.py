"""The page leads out of every refusal, shows all of its state, and does nothing silently."""

import re

import pytest
from PIL import Image

from asc_index import Index
from asc_index.web import FirstRun
from asc_index.web.chosen_index import chosen_instead_of
from tests.web.page.driving import button, expect, expect_total, faces_of, give, press, tile_of


def heading(page):
    return page.get_by_role("heading", level=1).first


def name_two(server, collection):
    """Their ids."""
    people = enumerate(("Ann", "Bob"))
    return [
        server.index.people.name_faces(faces_of(server, collection, n), name).person
        for n, name in people
    ]


def test_words_without_their_model_offer_it(page, running, own_index, tmp_path, monkeypatch):
    monkeypatch.setenv("ASC_INDEX_CACHE", str(tmp_path / "empty"))
    monkeypatch.delenv("ASC_INDEX_MODELS", raising=False)
    with running(own_index) as server:
        page.goto(f"{server.address}#/search?text=red")
        expect(page.locator(".empty")).to_contain_text("needs a model")
        expect(page.locator(".empty button")).to_have_text([re.compile(r"Download \d+ MB")])


def test_words_of_an_unread_index_offer_to_read_it_and_then_go_on(page, server, colours):
    page.goto(f"{server.address}#/search?scene=red")
    expect(page.locator(".empty button")).to_have_text(["Read them all"])
    press(page, "Read them all")
    expect(page.locator(".tile").first).to_be_visible()
    expect(page.locator("#toast")).to_contain_text("read for words")
    assert server.api.get("jobs/build").json()["stage"] == "words"


def test_an_ambiguous_place_is_chosen_by_a_click(page, reader):
    page.goto(f"{reader.address}#/search?place=Springfield")
    choice = page.locator(".empty button").first
    name = choice.inner_text()
    choice.click()
    expect(page.get_by_role("list", name="Filters")).to_contain_text(f"in {name}")
    expect(heading(page)).to_have_text("No match")


def test_an_index_that_is_kept_elsewhere_is_found_again(page, running, own_index, tmp_path):
    usual = tmp_path / "home" / "faces.asc"
    with running(FirstRun(usual)) as server:
        page.goto(server.address)
        press(page, "Open an index that I have…")
        folder = page.get_by_label("Folder", exact=True)
        folder.fill("  ")
        press(page, "Open this index")
        expect(folder).to_have_value("")
        folder.fill("elsewhere")
        press(page, "Open this index")
        expect(page.get_by_role("alert")).to_have_text(re.compile("^Give the folder's whole path"))
        folder.fill(str(own_index))
        expect(page.get_by_role("alert")).to_have_count(0)
        press(page, "Open this index")
        expect(heading(page)).to_have_text("Your faces")
    assert chosen_instead_of(usual) == own_index
    Index.create(usual, "lop").close()
    assert chosen_instead_of(usual) == usual


def test_no_filter_outlives_the_control_that_shows_it(page, server, collection):
    ann, bob = name_two(server, collection)
    page.goto(f"{server.address}#/search?who={ann}&and=who%3D{bob}")
    press(page, "Remove Ann")
    expect(page.get_by_role("list", name="Examples")).to_have_text("Bob")
    expect_total(page, len(faces_of(server, collection, 1)))

    one, two, other = faces_of(server, collection, 0)[:3]
    page.goto(f"{server.address}#/search?face={one}&face={two}&same=1&not={other}")
    expect(page.get_by_role("list", name="Filters")).to_contain_text("examples are one person")
    for left in (f"face={two}&not={other}", "#/search"):
        button(page, "Remove A face").press("Enter")
        expect(page).to_have_url(re.compile(f"{left}$"))


def test_picking_again_in_one_of_several_photos_keeps_the_rest(page, reader, collection):
    page.goto(f"{reader.address}#/search")
    expect(heading(page)).to_have_text("Your faces")
    names = ("hopper.jpg", "wall.png", "pair.jpg")
    give(page, [(collection.photos / name).read_bytes() for name in names])
    press(page.get_by_role("dialog"), "Face 1")
    examples = page.get_by_role("list", name="Examples").get_by_label("Your photo", exact=True)
    expect(examples).to_have_count(2)
    stranger = faces_of(reader, collection, 0)[0]
    page.goto(f"{page.url}&not={stranger}")
    examples.last.click()
    press(page.get_by_role("dialog"), "Face 2")
    expect(page).to_have_url(re.compile(rf"upload=\w+\.0&not={stranger}&upload=\w+\.1$"))


def test_a_reload_keeps_the_open_photo_in_its_place(page, reader, collection):
    face = faces_of(reader, collection, 0)[0]
    hits = reader.index.search(face=face)
    page.goto(f"{reader.address}#/search?face={face}")
    tile_of(page, hits[3].face).locator(".crop").click()
    expect(page.locator(".why")).to_contain_text("chance of being")
    page.reload()
    expect(page.locator(".why")).to_contain_text("chance of being")
    press(page, "Next")
    expect(page).to_have_url(re.compile(f"open={hits[4].face}"))


def test_a_tick_goes_with_a_person_who_was_merged_elsewhere(page, server):
    server.index.people.group()
    first, second, third = (each.person for each in server.index.people.list().people[:3])
    page.goto(f"{server.address}#/people")
    for place in range(3):
        press(page.locator(".tile").nth(place), "Select")
    server.index.people.merge([first, third])
    expect(page.get_by_role("toolbar")).to_contain_text("2 selected")
    press(page, "Merge…")
    press(page.get_by_role("dialog"), "Merge")
    expect(page.locator("#toast")).to_contain_text("Merged")
    assert second not in [each.person for each in server.index.people.list()]


def test_undo_in_a_filter_box_takes_back_the_typing(page, server, collection):
    name_two(server, collection)
    page.goto(f"{server.address}#/people")
    box = page.get_by_label("Find a name")
    box.press_sequentially("A")
    expect_total(page, 1)
    box.press("Control+z")
    expect(box).to_have_value("")
    assert server.index.people.history().total == 2
    press(page, "Undo")
    press(page, "Redo")
    expect(page.locator("#toast")).to_contain_text("Redone")
    expect_total(page, 2)


@pytest.fixture
def halves(server, collection):
    """Three people, each split in two. Each half has a name."""
    for number in range(3):
        faces = faces_of(server, collection, number)
        for half, name in ((faces[::2], "Ann"), (faces[1::2], "Annie")):
            server.index.people.name_faces(half, name + "!" * number)


def test_an_undone_answer_is_the_question_again(page, server, halves):
    page.goto(f"{server.address}#/questions")
    names = page.locator(".candidate h2")
    expect(names).to_have_count(2)
    first = names.all_inner_texts()
    page.keyboard.press("n")
    expect(names).not_to_have_text(first)
    page.keyboard.press("Control+z")
    expect(names).to_have_text(first)


def test_yes_between_two_names_asks_which_stays(page, server, halves):
    page.goto(f"{server.address}#/questions")
    expect(page.locator(".candidate h2")).to_have_count(2)
    lost, kept = page.locator(".candidate h2").all_inner_texts()
    press(page, "Yes")
    page.get_by_role("dialog").get_by_label(kept, exact=True).check()
    press(page, "Merge")
    expect(page.get_by_role("dialog")).to_have_count(0)
    names = [each.name for each in server.index.people.list()]
    assert kept in names and lost not in names


def test_a_phrase_is_not_saved_over_a_taught_attribute(page, server, collection, colours):
    server.index.mark("red", {faces_of(server, collection, 0)[0]: True})
    page.goto(f"{server.address}#/search?text=red&from=1981&to=1981")
    press(page, "Save as an attribute…")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("called 'red' already")
    assert [each.text for each in server.index.attributes() if each.taught] == [None]
    server.index.unteach("red")
    assert server.index.people.history()[0].summary == "Deleted the attribute red"


def test_a_true_match_can_be_left_out_by_itself(page, reader, collection):
    face = faces_of(reader, collection, 0)[0]
    hits = reader.index.search(face=face)
    page.goto(f"{reader.address}#/search?face={face}")
    press(tile_of(page, hits[1].face), "Someone else")
    press(page, "Leave out only that photo")
    expect(heading(page)).to_have_text(f"{hits.matches - 1} likely matches")
    expect(page.get_by_role("list", name="Filters")).to_contain_text("leaving out")
    expect(tile_of(page, hits[1].face)).to_have_count(0)


def test_no_match_gives_nothing_to_download(page, reader, collection):
    face = reader.face_in(collection.photos / "hopper.jpg")
    page.goto(f"{reader.address}#/search?face={face}&from=1900&top=9")
    expect(heading(page)).to_contain_text(re.compile("no match", re.I))
    expect(button(page, "Download…")).to_have_count(0)


def test_the_library_names_what_it_forgets_and_clears_what_has_gone(page, server, hopper, tmp_path):
    (album := tmp_path / "album").mkdir()
    for name, quality in (("kept.jpg", 50), ("gone.jpg", 60)):
        Image.open(hopper).save(album / name, quality=quality)
    server.index.add(album, workers=1)
    (album / "gone.jpg").unlink()
    server.index.add(album, workers=1)
    page.goto(f"{server.address}#/status")
    press(page.locator(".rows li", has_text=str(album)).first, "Remove…")
    expect(page.get_by_role("dialog", name="Forget “album”?")).to_contain_text("one that holds it")
    press(page, "Cancel")
    press(page, "Clear them…")
    press(page, "Clear")
    expect(page.get_by_role("heading", name="Photos that have gone")).to_have_count(0)
    assert server.index.status().missing == 0


def test_a_drag_across_the_histogram_chooses_its_years(page, reader):
    page.goto(f"{reader.address}#/search?from=1981")
    bars = [page.get_by_label(re.compile(f"^{year}:")).bounding_box() for year in (1985, 1982)]
    page.mouse.move(bars[0]["x"] + 5, bars[0]["y"] + 20)
    page.mouse.down()
    page.mouse.move(bars[1]["x"] + 5, bars[1]["y"] + 20, steps=4)
    page.mouse.up()
    expect(page).to_have_url(re.compile(r"\?from=1982&to=1985$"))


def test_a_phone_shows_whole_names_the_years_and_the_way_to_another_photo(page, server, collection):
    faces = faces_of(server, collection, 0)
    server.index.people.name_faces(faces, "Grayson Smith")
    page.set_viewport_size({"width": 375, "height": 740})
    page.goto(f"{server.address}#/search?face={faces[0]}")
    expect(button(page, "Search by another photo")).to_be_visible()
    tile = tile_of(page, faces[0])
    expect(tile.locator(".year")).to_have_text(server.index.face(faces[0]).taken[:4])
    assert tile.locator(".label").evaluate("label => label.scrollWidth <= label.clientWidth")
    assert tile.bounding_box()["y"] < 640  # the first hits are on the first screen
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
