"""What the tests of the page do to it, in a user's terms."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

_GIVE = """([files, kind]) => {
  const transfer = new DataTransfer();
  for (const bytes of files) transfer.items.add(new File([new Uint8Array(bytes)], "given.jpg"));
  const event = new Event(kind, {bubbles: true});
  event[kind === "paste" ? "clipboardData" : "dataTransfer"] = transfer;
  document.body.dispatchEvent(event);
}"""


def give(page, data, kind="drop"):
    """One file's bytes, or a list of several."""
    files = data if isinstance(data, list) else [data]
    page.evaluate(_GIVE, [list(map(list, files)), kind])


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True).first


def press(scope, name):
    button(scope, name).click()


def tile_of(page, face):
    return page.locator(".tile", has=page.locator(f'img[src^="/api/faces/{face}/crop"]'))


def expect_first(page, hits):
    """The grid starts with these hits of the library's."""
    for place, hit in enumerate(hits, start=1):
        expect(tile_of(page, hit.face)).to_have_attribute("aria-posinset", str(place))


def expect_total(page, count):
    expect(page.locator(".tile").first).to_have_attribute("aria-setsize", str(count))


def downloaded(page, *choices):
    press(page, "Download…")
    for choice in choices:
        page.get_by_label(choice).check()
    with page.expect_download() as download:
        press(page, "Download")
    return download.value.path()


def faces_of(server, collection, person):
    paths = sorted(collection.photos.glob(f"{collection.people[person]}-*"))
    return [server.face_in(path) for path in paths]
