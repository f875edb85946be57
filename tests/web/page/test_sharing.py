import re

from tests.web.page.driving import button, expect, press

OWNERS_BUTTONS = "Forget|Hide|Merge|Import|Export|Group faces|folder|missed face|^Has |^Copy"


def test_the_owner_makes_a_link_and_revokes_it(page, server):
    page.goto(f"{server.address}#/status")
    page.get_by_role("link", name="Sharing").click()
    expect(page.get_by_text("Only this machine can reach the server")).to_be_visible()
    press(page, "New link…")
    page.get_by_label("Whom is it for?").fill("<b>Ann</b>")
    page.get_by_label("They may also name").check()
    press(page, "Make the link")
    token = page.get_by_label("The link", exact=True).input_value().rpartition("=")[2]
    assert server.index.shares.find(token).can_name
    press(page, "Close")
    expect(page.locator("ul.rows li")).to_contain_text("<b>Ann</b>")
    press(page, "Revoke…")
    press(page, "Revoke")
    expect(page.get_by_text("No links yet")).to_be_visible()
    assert server.index.shares.find(token) is None


def visit_all(page, server, collection, can_name):
    """Look at each view as a holder. Returns the requests that were refused."""
    refused, face = [], server.face_in(collection.photos / "hopper.jpg")
    person = server.index.people.name_faces(face, "Grace").person
    page.on("response", lambda answer: answer.status == 403 and refused.append(answer.url))
    page.goto(f"{server.origin}/?token={server.index.shares.add('Ann', can_name=can_name).token}")
    views = {
        "status": ".tile",  # which is the owner's, so it shows a search
        "people": ".tile",
        f"person?id={person}": ".tile",
        f"search?face={face}": ".tile",
        f"search?face={face}&open={face}": "img[data-state=load]",
    }
    for view, shown in views.items():
        page.goto(f"{server.origin}/#/{view}")
        expect(page.locator(shown).first).to_be_visible()
        expect(page.locator("header.top nav a")).to_have_text(["Search", "People", "Who is this?"])
        expect(page.get_by_role("button", name=re.compile(OWNERS_BUTTONS))).to_have_count(0)
        assert str(collection.photos) not in page.content()
    return refused


def test_who_may_only_look_is_offered_nothing_else(page, server, collection):
    assert visit_all(page, server, collection, can_name=False) == []
    expect(page.locator("dialog code")).to_have_text("hopper.jpg")
    for name in ("Undo", "Not this person", "Name these…"):
        expect(button(page, name)).to_have_count(0)
    server.index.shares.revoke("Ann")
    expect(page.locator("#connection")).to_contain_text("This link no longer works")


def test_who_may_name_does_so_under_their_own_name(page, server, collection):
    assert visit_all(page, server, collection, can_name=True) == []
    page.goto(f"{server.origin}/#/search?open={server.face_in(collection.markup)}")
    page.get_by_placeholder("Who is this?").fill("Eileen")
    press(page, "Name this face")
    expect(page.locator("#toast")).to_have_text("This face is Eileen.")
    page.goto(f"{server.origin}/#/history")
    expect(page.locator("ul.rows li").first).to_contain_text("Eileen (by Ann)")
    press(page.locator("ul.rows"), "Undo")
    expect(page.locator("ul.rows li")).to_have_count(1)
    expect(button(page.locator("ul.rows"), "Undo")).to_have_count(0)
