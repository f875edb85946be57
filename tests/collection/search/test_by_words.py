"""How words combine with the rest of a search. The phrase here scores a face by its smile."""

import numpy as np
import pytest

from asc_index import InputError
from asc_index.collection.words import describe, phrases


@pytest.fixture
def described(monkeypatch):
    """The faces that have a vector. A search describes at most three more."""
    faces = set()

    def scores(catalog, phrase, ids):
        smiling = catalog.reader.attribute_names.index("smiling")
        return np.where(
            np.isin(ids, list(faces)), catalog.reader.probabilities(ids)[:, smiling], np.nan
        )

    monkeypatch.setattr(phrases, "encode", lambda *arguments: None)
    monkeypatch.setattr(phrases, "phrase_scores", scores)
    monkeypatch.setattr(
        describe, "describe_missing", lambda _, __, ids, ___: faces.update(ids[:3].tolist())
    )
    return faces


def smiles(hits):
    return [hit.attributes["smiling"] for hit in hits]


def test_only_an_example_s_matches_are_described_and_ordered(gallery, portraits, described):
    matches = gallery.search(portraits["b0.png"], top="all")
    hits = gallery.search(portraits["b0.png"], text="a smile")
    assert described == {hit.face for hit in matches} and hits.coverage == 1
    assert smiles(hits) == sorted(smiles(matches), reverse=True)
    assert [hit.score for hit in hits] == pytest.approx(smiles(hits), abs=1e-3)
    assert [hit.is_match for hit in hits] == [each >= 0.5 for each in smiles(hits)]
    assert all(hit.chance >= 0.5 for hit in hits)


def test_a_filter_s_undescribed_faces_come_last(gallery, described):
    options = {"require": {"male": True}, "each_face": True}
    passing, hits = gallery.search(**options), gallery.search(**options, text="a smile")
    assert {hit.face for hit in hits[:3]} == described and len(hits) == len(passing) > 3
    assert hits.coverage == 3 / len(passing)
    assert hits.notes[-1].startswith(f"Left out {len(passing) - 3} faces that are not described")


def test_with_a_filter_only_the_faces_that_fit_are_matches(gallery, described):
    everyone = gallery.search(prefer={"smiling": 1}, each_face=True)
    described.update(hit.face for hit in everyone)
    options = {"text": "a smile", "each_face": True}
    alone = gallery.search(**options, top="all")
    held = gallery.hold_search(**options, faces=1, others=100)
    assert 0 < held.matches == held.summary()["undated"] == len(alone) < len(held) == len(everyone)
    assert gallery.search(**options, faces=1, top="all") == alone == held.hits()[: held.matches]


def test_words_alone_describe_nothing_and_match_what_fits(gallery, described):
    with pytest.raises(InputError, match="build --words"):
        gallery.search(text="a smile")
    everyone = gallery.search(prefer={"smiling": 1}, each_face=True)
    described.update(hit.face for hit in everyone[1:])
    hits = gallery.search(text="a smile", each_face=True, top="all")
    assert smiles(hits) == [each for each in smiles(everyone[1:]) if each >= 0.5] != []
    assert hits.coverage == 1 - 1 / len(everyone)
