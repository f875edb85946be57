import base64
import csv
import io
import json
import tempfile

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from asc_index.cli.main import app


def faces_of(response):
    assert response.status_code == 200, response.text
    return [hit["face"] for hit in response.json()["hits"]]


def test_the_hits_are_those_of_the_command_line(reader, collection):
    face = reader.face_in(collection.photos / "hopper.jpg")
    options = {"face": face, "without": "Wearing Necktie", "prefer": "smiling=-2", "top": 7}
    arguments = [f"--{name}={value}" for name, value in options.items()]
    printed = CliRunner().invoke(
        app, ["search", "--json", f"--index={collection.index}", *arguments]
    )
    hits = reader.api.get("search", params=options).json()["hits"]
    assert len(hits) == 7
    assert hits == json.loads(printed.stdout)["hits"]


def test_every_way_to_send_a_picture_gives_the_librarys_hits(reader, hopper):
    data, api = hopper.read_bytes(), reader.api
    expected = [hit.face for hit in reader.index.search(hopper, top=5)]
    example = api.post("describe", content=data).json()["faces"][0]["example"]
    assert faces_of(api.post("search?top=5", content=data)) == expected
    assert faces_of(api.post("search", files={"image": data}, data={"top": 5})) == expected
    assert faces_of(api.post("search", json={"example": [example], "top": 5})) == expected


def test_a_point_or_an_example_picks_the_face_meant(reader, collection):
    pair = (collection.photos / "pair.jpg").read_bytes()
    described = reader.api.post("describe", files={"image": pair}).json()
    assert described["size"] == [512, 300]
    left, right = sorted(described["faces"], key=lambda face: face["box"][0])

    def files_found(**request):
        hits = reader.api.post("search?top=2", **request).json()["hits"]
        return {hit["path"] for hit in hits} - {str(collection.photos / "pair.jpg")}

    assert files_found(json={"example": left["example"]}) == {str(collection.photos / "hopper.jpg")}
    assert files_found(json={"example": right["example"]}) == {str(collection.markup)}
    assert files_found(files={"image": pair}, data={"at": "380,110"}) == {str(collection.markup)}


def test_options_of_the_address_and_the_body_add_up(reader):
    response = reader.api.post("search?with=male&top=999", json={"with": ["eyeglasses"]})
    both = reader.index.search(require={"male": True, "eyeglasses": True}, top=999)
    assert faces_of(response) == [hit.face for hit in both] != []


def test_a_large_upload_never_reaches_the_disk(reader, hopper, monkeypatch):
    def refuse(*arguments, **options):
        raise AssertionError("a temporary file was made")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    padded = hopper.read_bytes() + bytes(3_000_000)
    assert faces_of(reader.api.post("search", files={"image": padded}))


def test_csv_has_a_row_for_each_hit(reader, collection):
    options = {"face": reader.face_in(collection.markup), "top": 4}
    response = reader.api.get("search", params=options | {"format": "csv"})
    rows = list(csv.DictReader(io.StringIO(response.text)))
    assert [int(row["face"]) for row in rows] == faces_of(reader.api.get("search", params=options))


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("", 400, "nothing to search for"),
        ("with=eyeglases", 400, "eyeglasses"),
        ("whith=male", 400, "whith"),
        ("with=male&without=male", 400, "male"),
        ("prefer=male=much", 400, "much"),
        ("prefer=male=1e300", 400, "male"),
        ("with=male&top=0", 400, "top"),
        ("face=12", 404, "12"),
        ("person=Nobody", 404, "Nobody"),
        ("example=abc", 400, "example"),
    ],
)
def test_a_bad_search_names_its_cause(reader, query, status, cause):
    response = reader.api.get(f"search?{query}")
    assert response.status_code == status
    assert cause in response.json()["detail"]


@pytest.mark.parametrize("path", ["search", "describe"])
def test_a_bad_picture_names_its_cause(reader, path):
    blank = io.BytesIO()
    Image.new("L", (200, 200)).save(blank, "PNG")
    assert reader.api.post(path, content=blank.getvalue()).json()["kind"] == "NoFaceError"
    response = reader.api.post(path, files={"image": ("notes.txt", b"some text")})
    assert (response.status_code, response.json()["kind"]) == (422, "ImageError")
    assert "notes.txt" in response.json()["detail"]


def test_a_damaged_example_is_refused(reader, hopper):
    described = reader.api.post("describe", content=hopper.read_bytes()).json()
    signature, _, encoded = described["faces"][0]["example"].partition(".")
    data = base64.urlsafe_b64decode(encoded)
    not_a_number = np.float32("nan").tobytes()
    for damaged in (b"", data[:-1], data[:-4], data + data, data[:-4] + not_a_number):
        example = f"{signature}.{base64.urlsafe_b64encode(damaged).decode()}"
        response = reader.api.post("search", json={"example": [example]})
        assert (response.status_code, "damaged" in response.json()["detail"]) == (400, True)


def test_a_hit_is_explained_while_its_photo_is_offline(reader, collection, offline):
    options = {"face": reader.face_in(collection.markup), "prefer": "smiling=2", "top": 2}
    hit = reader.api.get("search", params=options).json()["hits"][1]
    with offline():
        explained = reader.api.post(f"explain/{hit['face']}", json=options).json()
    parts = explained["explanation"]
    assert {name: explained[name] for name in hit} == hit
    assert parts["identity"] > 0.9 and list(parts["attributes"]) == ["smiling"]
    assert explained["picture"].startswith("data:image/jpeg;base64,")
    assert reader.api.post(f"explain/{hit['face']}", json=options | {"top": 1}).status_code == 404


def test_exports_hold_all_matches_and_a_cut_list_says_what_remains(reader, tmp_path):
    query = {"from": "1982", "to": "1989", "sort": "date"}
    hits = reader.index.search(from_="1982", to="1989", sort="date", top="all")
    listed = reader.api.get("search", params=query).json()
    assert (len(listed["hits"]), listed["remaining"]) == (20, len(hits) - 20)
    paths = reader.api.get("search", params=query | {"format": "paths"}).text.splitlines()
    assert paths == [hit.path for hit in hits]
    query["copy_to"] = str(tmp_path / "album")
    assert reader.api.get("search", params=query).status_code == 400
    assert len(reader.api.post("search", json=query).json()["copied"]["added"]) == len(hits)


def test_two_people_together_in_an_address(reader, collection):
    grace, eileen = map(reader.face_in, (collection.photos / "hopper.jpg", collection.markup))
    query = {"face": grace, "together": json.dumps({"face": [eileen]})}
    (hit,) = reader.api.get("search", params=query).json()["hits"]
    assert (hit["path"], len(hit["together"])) == (str(collection.photos / "pair.jpg"), 1)


def test_filters_that_remove_a_person_list_strangers_only_with_top(reader, collection):
    options = {"face": reader.face_in(collection.photos / "hopper.jpg"), "to": 1990}
    answer = reader.api.get("search", params=options).json()
    assert answer["removed"] and all(hit["chance"] >= 0.1 for hit in answer["hits"])
    assert len(faces_of(reader.api.get("search", params=options | {"top": 20}))) == 20
