import numpy as np
import pytest

from asc_index.attributes.names import CORE_ATTRIBUTES, new_name, resolve, resolve_sense
from asc_index.attributes.weights import attribute_scores, dynamic_weights
from asc_index.errors import InputError, UnknownAttributeError


@pytest.mark.parametrize("name", ["black_hair", "Black Hair", "black-hair", " BLACK  hair "])
def test_spellings_of_one_name(name):
    assert resolve(name, CORE_ATTRIBUTES) == "black_hair"


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("eyeglases", "eyeglasses"), ("smilng", "smiling"), ("blond_h", "blond_hair")],
)
def test_an_unknown_name_gets_the_nearest(name, nearest):
    with pytest.raises(UnknownAttributeError, match=f"the nearest are {nearest},"):
        resolve(name, CORE_ATTRIBUTES)


@pytest.mark.parametrize(
    ("name", "known", "expected"),
    [
        ("Glasses", ["sunglasses", "eyeglasses"], ("eyeglasses", True)),
        ("female", ["male"], ("male", False)),
        ("not female", ["male"], ("male", True)),
        ("no hat", ["wearing_hat"], ("wearing_hat", False)),
        ("beard", ["no_beard"], ("no_beard", False)),
        ("no_beard", ["beard"], ("beard", False)),
        ("hat", ["wearing_hat", "hat"], ("hat", True)),
        ("no_hat", ["wearing_hat", "hat"], ("hat", False)),
        ("without Mütze", ["mütze"], ("mütze", False)),
    ],
)
def test_synonyms_and_opposites(name, known, expected):
    assert resolve_sense(name, known) == expected


def test_an_opposite_is_never_taken_for_the_attribute():
    with pytest.raises(UnknownAttributeError, match="opposite of male"):
        resolve("female", ["male"])


@pytest.mark.parametrize("name", ["टोपी", "帽子", "шляпа", "หมวกแก๊ป", "قُبَّعَة"])
def test_a_name_may_be_in_any_script(name):
    assert resolve(name, [new_name(name)]) == name


def test_an_index_with_no_attributes_says_so():
    with pytest.raises(UnknownAttributeError, match="no attributes"):
        resolve("male", ())


def test_dynamic_weights_by_hand():
    # Sureness 0.2, 0.4 and 1 gives 1/2, 3/4 and 3/2, which sum to 11/4.
    assert dynamic_weights([0.2, -0.4, 1]) == pytest.approx([6 / 11, 9 / 11, 18 / 11])
    assert dynamic_weights([0.3, -0.3]).tolist() == [1, 1]
    assert dynamic_weights([]).size == 0


def test_an_unknown_probability_scores_nothing():
    assert attribute_scores([0, 0.75, np.nan]).tolist() == [-1, 0.5, 0]


@pytest.mark.parametrize("bounds", [(2, 1), (-1, 1), (0, 0), (0, np.nan)])
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(InputError):
        dynamic_weights([0.1, 0.2], *bounds)
