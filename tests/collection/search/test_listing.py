import numpy as np
import pytest

from asc_index import InputError
from asc_index.collection.search import listing


def test_every_face_is_listed_with_its_vector_on_request(grouped, monkeypatch):
    monkeypatch.setattr(listing, "_FACES_AT_ONCE", 4)
    index = grouped.index
    ids = sorted(grouped.face(path) for path in grouped.photos.iterdir())
    assert list(index.faces()) == list(map(index.face, ids))
    faces = index.faces(vectors=True)
    assert (len(faces), faces[-1].face, [each.face for each in faces[:2]]) == (9, ids[-1], ids[:2])
    np.testing.assert_array_equal([each.vector for each in faces], index.get_vectors(ids))
    index.forget(face=ids[0])
    assert [each.face for each in faces] == ids[1:]


def test_codewords_are_no_vectors(studio):
    index = studio.new_index("paper")
    assert list(index.faces()) == []
    with pytest.raises(InputError, match="no vectors"):
        index.faces(vectors=True)
