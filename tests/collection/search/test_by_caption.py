import json
from pathlib import Path

import pytest

CAPTIONS = {
    "a": "Crème brûlée, at the CAFÉ",
    "b": "Vacation: cats!",
    "c": "在公园野餐",
    "d": "Ёлка cat",
}


@pytest.fixture
def captioned(studio):
    for name, text in CAPTIONS.items():
        studio.shoot(f"{name}.jpg", *("x" * (name in "ab")))
        (studio.photos / f"{name}.jpg.json").write_text(json.dumps({"description": text}))
    studio.build()
    return studio


def found(studio, words, **options):
    return "".join(sorted(Path(h.path).stem for h in studio.index.search(caption=words, **options)))


def test_every_word_must_be_there_whole_whatever_its_case_and_accents(captioned):
    expected = {
        "cafe CREME": "a",
        "bru\u0302le\u0301e,": "a",
        "cafe cats": "",
        "cat": "d",
        "cats": "b",
        "野餐": "c",
        "елка": "d",
        "c.t": "",
        "shot": "abcd",  # the studio's own EXIF
    }
    assert {words: found(captioned, words) for words in expected} == expected
    assert found(captioned, "shot", face=captioned.face("a.jpg")) == "ab"
    assert captioned.index.search(caption="cats")[0].caption == "Vacation: cats!\nshot 1"


def test_a_new_caption_is_read_at_the_next_build(captioned):
    (captioned.photos / "b.jpg.json").write_text(json.dumps({"description": "dogs"}))
    assert captioned.build().faces == 0
    assert (found(captioned, "cats"), found(captioned, "dogs")) == ("", "b")
