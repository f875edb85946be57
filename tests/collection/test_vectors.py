import numpy as np
import pandas
import pytest

from asc_index import Index, InputError


@pytest.fixture
def filled(tmp_path):
    random = np.random.default_rng(0)
    vectors, probabilities = random.normal(size=(300, 48)), random.random((300, 2))
    with Index.create_for_vectors(tmp_path / "v.asc", 48, ["a", "Black Hair"]) as index:
        assert index.add_vectors(vectors, probabilities).tolist() == list(range(300))
        yield index, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), probabilities


def test_search_equals_a_plain_scan(filled):
    index, unit, probabilities = filled
    passing = np.flatnonzero(probabilities[:, 1] <= 0.5)
    expected = passing[np.argsort(-(unit[passing] @ unit[7]))[:5]]
    ids, scores = index.search_vector(unit[7] * 3, top=5, require={"black-hair": False})
    assert ids.tolist() == expected.tolist()
    assert scores == pytest.approx(unit[expected] @ unit[7], abs=1e-3)
    many, _ = index.search_vectors(unit[6:8], top=5, require={"Black Hair": False})
    assert many[1].tolist() == expected.tolist()
    assert index.search_attributes(1, require={"a": True})[0] == probabilities[:, 0].argmax()


def test_stored_vectors_read_the_same_after_a_search(filled):
    """A search switches the reading from NumPy to a kernel."""
    index, unit, _ = filled
    index.add_vectors(unit[:20] + unit[20:40])  # a second segment
    ids = np.random.default_rng(1).permutation(320)
    before = index.get_vectors(ids)
    index.search_vector(unit[0])
    np.testing.assert_array_equal(index.get_vectors(ids), before)


def test_named_columns_are_taken_by_name(filled):
    index, unit, _ = filled
    frame = pandas.DataFrame({"note": ["x", "y"], "black_hair": [0.0, 1.0], "a": [1.0, 0.0]})
    for table in (frame, frame.to_dict("list"), frame.to_records(), pandas.DataFrame(np.eye(2))):
        ids = index.add_vectors(unit[:2], table)
        assert index.search_attributes(1, require={"a": True})[0] == ids[0]
        index.remove_vectors(ids)
    with pytest.raises(InputError, match="one column called 'a'"):
        index.add_vectors(unit[:2], frame[["note", "black_hair"]])


def test_ids_are_never_reused(filled):
    index, unit, _ = filled
    index.add_vectors(unit[:1], ids=[1000])
    assert index.remove_vectors([1000, 3, 5000]) == 2
    assert index.add_vectors(unit[:2].tolist()).tolist() == [1001, 1002]
    assert index.get_vectors([1002]) == pytest.approx(unit[1:2], abs=1e-3)
    assert len(index) == index.status().faces == 301


@pytest.mark.parametrize("bad", [np.nan, 0])
def test_a_bad_row_is_named_and_nothing_is_stored(filled, bad):
    index, unit, _ = filled
    unit[4] = bad
    with pytest.raises(InputError, match="row 4"):
        index.add_vectors(unit)
    for wrong in (unit[0], unit[:, :40], 5, np.float32(1)):
        with pytest.raises(InputError):
            index.add_vectors(wrong)
    assert len(index) == 300


def test_vectors_and_photos_do_not_mix(filled, index, hopper):
    with pytest.raises(InputError, match="holds vectors"):
        filled[0].search(hopper)
    with pytest.raises(InputError, match="holds photos"):
        index.add_vectors(np.ones((1, index.pipeline.spec.dim)))
