from PIL import Image
from PIL.ExifTags import IFD, Base


def test_a_filter_says_how_many_photos_it_hid_for_want_of_a_date_or_position(studio):
    for name, cast in (("1984-06-01", "a"), ("1999-06-01", "a"), ("both", "ab"), ("placed", "a")):
        path = studio.shoot(f"{name}.jpg", *cast)
    tags = Image.Exif()
    tags[IFD.Exif] = {Base.DateTimeOriginal: "1984:01:02 03:04:05"}
    tags[IFD.GPSInfo] = {1: "N", 2: (10, 0, 0), 3: "E", 4: (10, 0, 0)}
    Image.open(path).save(path, exif=tags)
    studio.add(a=1, b=3)
    a, b = studio.face("a0.jpg"), studio.face("b0.jpg")

    def said(**query):
        return [note for note in studio.index.search(**query).notes if "Left out" in note]

    assert said(face=a) == []
    assert said(face=a, to="1984") == ["Left out 2 photos with no known date."]
    assert said(face=a, near=(10, 10)) == ["Left out 4 photos with no known position."]
    both = said(face=a, near=(10, 10), to="1984")
    assert both == ["Left out 3 photos with no known date or position."]
    assert said(face=a, together={"face": b}, to="1984") == ["Left out 1 photo with no known date."]
    assert said(from_="1990", top=1) == ["Left out 5 photos with no known date."]
    assert said(from_="1990", each_face=True) == ["Left out 6 faces with no known date."]
