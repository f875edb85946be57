"""Editing people and attributes, end to end in a browser."""

import re
from types import SimpleNamespace

import numpy as np

from asc_index.collection.words import phrases
from tests.web.page.driving import button, expect, expect_total, faces_of, press, tile_of


def test_group_name_reject_undo_and_forget_in_two_tabs(page, server):
    people = server.index.people
    page.goto(f"{server.address}#/people")
    press(page.locator(".empty"), "Group faces…")
    press(page, "Group")
    page.locator(".tile a").first.click()
    faces = [member.face for member in people.faces(people.list()[0].person)]
    expect_total(page, len(faces))

    name = page.get_by_label("Name", exact=True)
    name.press_sequentially("Ad")
    tile_of(page, faces[1]).locator(".crop").click()
    press(page, "Not this person")
    expect_total(page, len(faces) - 1)
    expect(name).to_have_value("Ad")
    page.keyboard.press("Control+z")
    expect_total(page, len(faces))
    name.press("End")
    name.press_sequentially("a\n")
    expect(page.locator("h1")).to_have_text("Ada")
    name.fill("")
    press(page, "Rename")
    expect(page.get_by_role("dialog")).to_contain_text("Take the name Ada away?")
    press(page, "Cancel")

    other = page.context.new_page()
    other.goto(f"{server.origin}/#/people")
    expect(other.locator(".caption", has_text="Ada")).to_be_visible()
    cover, before = people.get("Ada").cover, len(server.index)
    press(page, "Forget…")
    expect(page.get_by_role("dialog")).to_contain_text(f"erases {len(faces)} faces")
    people.name_faces([people.list()[1].cover], "Ada")
    press(page, "Forget for good")
    expect(page.get_by_role("dialog")).to_contain_text(f"erases {len(faces) + 1} faces")
    assert len(server.index) == before
    press(page, "Forget for good")
    expect(page.locator("#toast")).to_contain_text("Forgot")
    assert len(server.index) == before - len(faces) - 1
    expect(other.locator(".caption", has_text="Ada")).to_have_count(0)
    expect(other.locator(f'img[src*="/{cover}/"]')).to_have_count(0)


def test_forget_shows_suggestions_apart_and_offers_the_doubtful(page, server):
    people = server.index.people
    people.group()
    first, *others = (member.face for member in people.faces(people.list()[0].person))
    ada = people.name_faces([first], "Ada").person
    people.group()
    people.name_faces(others[-1:], "Maybe")
    shown = server.index.forget(person="Ada", dry_run=True)
    assert others[-1] in shown.possible and shown.suggested
    page.goto(f"{server.address}#/person?id={ada}")
    press(page, "Forget…")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("only suggested")
    dialog.locator("label", has=page.locator(f'img[src*="/{others[-1]}/"]')).click()
    expect(dialog).to_contain_text(f"erases {len(shown.faces) + 1} faces")
    press(page, "Forget for good")
    expect(page.locator("#toast")).to_contain_text("Forgot")
    assert not people.list(named=True)


def test_strangers_are_hidden_and_shown_again(page, server):
    people = server.index.people
    people.group()
    total, first = people.list().total, people.list()[0]
    page.goto(f"{server.address}#/people")
    press(tile_of(page, first.cover), "Select")
    press(page, "Hide")
    expect_total(page, total - 1)
    page.get_by_text("Hidden", exact=True).click()
    expect_total(page, 1)
    page.locator(".tile a").click()
    button(page, "Unhide").wait_for()
    press(page, "Unhide")
    expect(button(page, "Hide")).to_be_visible()
    assert people.list().total == total


def test_verdicts_in_the_viewer_keep_the_order_and_the_keys(page, server):
    people = server.index.people
    people.group()
    group = people.list()[0].person
    faces = [member.face for member in people.faces(group)]
    people.name_faces(faces[:1], "Ada")
    people.group()
    ada = people.get("Ada").person
    faces = [member.face for member in people.faces(ada)]
    paths = [server.index.face(face).path for face in faces]
    page.goto(f"{server.address}#/person?id={ada}")
    press(tile_of(page, faces[1]), "Open the photo")
    viewer = page.locator("dialog.viewer")
    expect(viewer.locator(".identity")).to_contain_text(re.compile(r"AdaSuggested, >?\d+%"))
    expect(viewer.get_by_label("Name", exact=True)).to_have_count(0)
    press(viewer, "Confirm")
    expect(viewer.locator(".identity")).to_contain_text("Confirmed")
    page.keyboard.press("ArrowRight")
    expect(viewer.locator("code")).to_have_text(paths[2])
    press(viewer, "Not this person")
    expect_total(page, len(faces) - 1)
    assert page.evaluate("document.activeElement.closest('dialog.viewer') !== null")
    press(viewer, "Next")
    expect(viewer.locator("code")).to_have_text(paths[3])
    press(viewer, "Previous")
    expect(viewer.locator("code")).to_have_text(paths[1])
    press(viewer, "Close")

    page.goto(f"{server.origin}/#/rejected")
    expect(page.locator(".caption")).to_have_text("Not Ada")
    page.locator(".crop").click()
    press(page, "Withdraw the rejection")
    expect(page.locator(".empty")).to_contain_text("No rejected faces")
    page.get_by_role("link", name="History").click()
    expect(page.locator(".rows li")).to_have_count(people.history().total)
    press(page.locator(".top"), "Undo")
    expect(page.locator("#toast")).to_contain_text("Undone")
    assert people.of(faces[2]).rejected == (ada,)


def test_splits_merges_and_names_that_look_alike(page, server, collection):
    people = server.index.people
    people.group()
    first, second, third = (person.person for person in people.list(limit=3))
    people.name(second, "Strauß")
    people.name(third, "Chávez")
    page.goto(f"{server.address}#/person?id={first}")
    page.locator(".crop").first.click()
    page.locator(".crop").nth(1).click(modifiers=["Shift"])
    press(page, "Split off…")
    page.get_by_label("Who is it?").fill("Bea")
    press(page, "Split off")
    expect(page.locator("#toast")).to_have_text("Moved 2 faces to Bea.")
    people.group()
    assert people.get("Bea").faces == 2

    page.get_by_label("Name", exact=True).press_sequentially("Strauss\n")
    expect(page.locator("h1")).to_have_text("Strauss")
    page.get_by_label("Name", exact=True).fill("strauß")
    press(page, "Rename")
    expect(page.get_by_role("dialog")).to_contain_text("Merge with Strauß?")
    press(page, "Cancel")
    press(page, "Select all")
    press(page, "Not this person")
    expect(page.locator(".empty")).to_contain_text("Nobody is left here")

    page.get_by_role("link", name="All people").click()
    for typed, found in (("chavez", "Chávez"), ("bea", "Bea")):
        page.get_by_label("Find a name").fill(typed)
        expect(page.locator(".caption")).to_have_text([found])
        button(page, "Select").press("s")
    press(page, "Merge…")
    press(page, "Merge")
    expect(page.locator("#toast")).to_have_text("Merged into Chávez.")
    assert people.find("Bea") is None

    press(page, "Export…")
    expect(page.get_by_role("dialog")).to_contain_text("leave out suggestions")
    page.get_by_label("Everything that you entered").check()
    with page.expect_download() as download:
        press(page, "Export")
    assert download.value.path().read_bytes() == people.export_typed()


def test_questions_are_answered_by_keyboard(page, server, collection):
    people = server.index.people
    for person, name in enumerate(("Ada", "Bea", "Cy")):
        people.name_faces(faces_of(server, collection, person)[:3], name)
    first = people.questions()[0]
    page.goto(f"{server.address}#/questions")
    asked = page.locator(".portrait img").last
    for key, verdict in (("y", "confirmed"), ("n", "rejected")):
        question = people.questions()[0]
        expect(asked).to_have_attribute("src", re.compile(f"/{question.face}/"))
        page.keyboard.press(key)
        expect(asked).not_to_have_attribute("src", re.compile(f"/{question.face}/"))
        assert getattr(people.of(question.face), verdict)
    page.keyboard.press("Control+z")
    expect(page.locator("#toast")).to_contain_text("Undone")
    assert not people.of(question.face).rejected
    page.keyboard.press("Control+Shift+z")
    expect(page.locator("#toast")).to_contain_text("Redone")
    assert people.of(question.face).rejected
    page.get_by_role("link", name="History").click()
    press(page.locator("main"), "Undo")
    expect(button(page, "Redo")).to_be_visible()

    page.get_by_role("link", name="Ungrouped").click()
    expect_total(page, people.ungrouped().total)
    expect(tile_of(page, first.face)).to_have_count(0)
    page.locator(".crop").first.click()
    press(page, "Name…")
    page.get_by_label("Who is it?").press_sequentially("Dee\n")
    expect(page.locator("#toast")).to_have_text("Named 1 face Dee.")


def test_marks_are_kept_in_the_index_from_the_first(page, running, own_index):
    name = "टोपी"
    with running(own_index) as server:
        page.goto(f"{server.address}#/attributes")
        page.get_by_label("New attribute").press_sequentially("  \n")
        expect(page.locator("input:invalid")).to_have_value("")
        page.get_by_label("New attribute").press_sequentially(f"{name}\n")
        page.locator(".crop").first.focus()
        for key in "yynn":
            page.keyboard.press(key)
            page.keyboard.press("ArrowRight")
        expect(page.get_by_role("toolbar")).to_contain_text("2 yes, 2 no")

    with running(own_index) as server:
        index = server.index
        page.goto(f"{server.address}#/attribute?name={name}")
        expect(page.get_by_role("toolbar")).to_contain_text("2 yes, 2 no")
        marked = server.api.get(f"attributes/{name}/marks").json()
        with index.engine.read() as reader:
            fresh = sorted(
                set(reader.ids().tolist()) - {*marked["positives"], *marked["negatives"]}
            )
        index.mark(name, dict.fromkeys(fresh[:3], True) | dict.fromkeys(fresh[3:6], False))
        index.mark(name, {marked["positives"][0]: False})
        press(page, "Learn, and show the least sure")
        expect(page.locator("#toast")).to_contain_text("Learned")
        expect(page.get_by_role("toolbar")).to_contain_text("4 yes, 6 no")
        expect(page.locator(".head")).to_contain_text(re.compile(r"accuracy: \d+%"))
        press(page, "Have it")
        having = index.search(require={name: True}, each_face=True, top="all")
        assert len(having) < len(index)
        expect_total(page, len(having))


def test_a_phrase_is_saved_as_an_attribute(page, server, monkeypatch):
    phrase = SimpleNamespace(weights=np.zeros((1, 768)), biases=[0.0])
    monkeypatch.setattr(phrases, "encode", lambda *arguments: phrase)
    monkeypatch.setattr(phrases, "phrase_scores", lambda catalog, phrase, ids: np.ones(len(ids)))
    page.goto(f"{server.address}#/search?text=a+red+scarf")
    press(page, "Save as an attribute…")
    expect(page.get_by_label("Its name").first).to_have_value("red scarf")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("red scarf")
    assert [(each.name, each.text) for each in server.index.attributes() if each.taught] == [
        ("red_scarf", "a red scarf")
    ]
