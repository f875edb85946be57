import pytest
from PIL import Image

from asc_index import InputError, search_indexes

POSITIONS = {"texas": (33.66, -95.56), "siena": (43.32, 11.33), "niagara": (43.079, -79.0784)}


def locate(path, latitude, longitude):
    with Image.open(path) as picture:
        exif = picture.getexif()
        sides = "S" if latitude < 0 else "N", "W" if longitude < 0 else "E"
        gps = {1: sides[0], 2: (abs(latitude), 0, 0), 3: sides[1], 4: (abs(longitude), 0, 0)}
        exif.get_ifd(0x8825).update(gps)
        picture.save(path, exif=exif)


@pytest.fixture
def travelled(studio):
    studio.shoot("unknown.jpg", "a")
    for name, position in POSITIONS.items():
        locate(studio.shoot(f"{name}.jpg", "a"), *position)
    studio.build()
    return studio


def names(hits):
    return sorted(hit.path.rpartition("/")[2].removesuffix(".jpg") for hit in hits)


def test_a_search_takes_the_place_where_the_index_has_photos_and_says_so(travelled):
    index, face = travelled.index, travelled.face("unknown.jpg")
    hits = index.search(face=face, place="Paris")
    assert names(hits) == ["texas"] and "The place is Paris, Texas, within" in " ".join(hits.notes)
    assert index.rank(face=face, place="Paris")[0].tolist() == [travelled.face("texas.jpg")]
    for place, expected in (("Toscana", "siena"), ("Ontario", "niagara"), ("USA", "texas")):
        assert names(index.search(place=place)) == [expected]
    with pytest.raises(InputError, match="could be"):
        index.search(place="Springfield")


def test_all_the_indexes_of_a_search_take_the_same_place(travelled):
    locate(travelled.shoot("trip/paris.jpg", "a"), 48.85, 2.35)
    other = travelled.rebuilt(travelled.photos / "trip")
    hits = search_indexes([travelled.index, other], place="Paris")
    assert names(hits) == ["paris"]
    assert "There are photos of 'Paris, Texas' too." in " ".join(hits.notes)
