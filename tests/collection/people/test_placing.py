import pytest

from asc_index.collection.people.placing import place_names


@pytest.fixture
def place(studio):
    """From casts and their lists of names: whose face each name gets, with ! if that is sure."""

    def placed(*photos):
        paths = [studio.shoot(f"p{n}.jpg", *cast) for n, (cast, _) in enumerate(photos)]
        studio.build()
        digests = [bytes.fromhex(studio.index.file_status(path).photo) for path in paths]
        who = {
            face.face: person
            for path, (cast, _) in zip(paths, photos, strict=True)
            for face, person in zip(studio.faces(path), cast, strict=True)
        }
        names = {photo: list(own) for photo, (_, own) in zip(digests, photos, strict=True)}
        found = dict.fromkeys(digests, "")
        for each in place_names(studio.index.engine, studio.index.profile, names):
            found[each.photo] += who.get(each.face, "-") + "!" * each.is_sure
        return list(found.values())

    return placed


def test_names_find_their_faces_though_nobody_is_ever_alone(place):
    photos = [("ab", "AB"), ("cb", "BC"), ("ca", "AC")] * 3
    assert place(*photos) == ["a!b!", "b!c!", "a!c!"] * 3


def test_two_who_always_come_together_are_not_guessed(place):
    assert place(*[("ab", "AB")] * 5) == ["--"] * 5


def test_one_odd_photo_decides_only_suggestions(place):
    assert place(("ac", "AC"), *[("ba", "AB")] * 4) == ["ac", *["ab"] * 4]


def test_a_lone_name_gets_its_lone_face_however_unlike_the_others_that_is(place):
    assert place(*[("a", "A")] * 9, ("x", "A"))[-1] == "x!"


def test_a_name_does_not_go_to_a_face_that_is_someone_elses(studio, place):
    studio.add(g=3)
    studio.people.name_faces([studio.face(f"g{n}.jpg") for n in range(3)], "Grandpa")
    assert place(("gm", "M"), ("g", "N"), ("xy", "Z")) == ["m", "-", "-"]
