"""Names from another program, in a browser."""

import sys

import pytest

from tests.web.page.driving import expect, press


def import_table(page, data, encoding=""):
    press(page, "Import…")
    file = {"name": "names.csv", "mimeType": "text/csv", "buffer": data}
    page.locator('dialog input[type="file"]').set_input_files(file)
    page.get_by_label("The encoding").fill(encoding)
    press(page.get_by_role("dialog"), "Import")


@pytest.mark.skipif(sys.platform == "win32", reason="the system names the code page")
def test_an_import_tells_of_its_doubts_and_takes_an_encoding(page, server):
    data = "photo,person\nhopper.jpg,Irčne <b>\nhopper.jpg,\n".encode("cp1250")
    page.goto(f"{server.address}#/people")
    import_table(page, data)
    expect(page.get_by_role("dialog")).to_contain_text("names.csv, line 2: the encoding is not")
    expect(page.get_by_role("dialog")).to_contain_text("Passed over 1 row")
    page.keyboard.press("Escape")
    server.index.people.undo()
    import_table(page, data, "cp1250")
    expect(page.get_by_text("Irčne <b>").first).to_be_visible()
