"""What the holder of a link can do, cannot do, and never learns."""

import io
import json
import re
import subprocess
import sys
import zipfile
from contextlib import contextmanager, nullcontext

import httpx
import pytest

from asc_index import Index
from asc_index.web.redaction import redacted_json
from tests.films import scene, write_film

LOOKING = {
    *("GET activity", "GET attributes", "POST describe", "POST identify"),
    *("GET faces", "GET faces/{face}", "GET faces/{face}/crop"),
    *("GET photos/{photo}", "GET photos/{photo}/picture", "GET photos/{photo}/video"),
    *("GET search", "POST search", "POST explain/{face}", "POST searches"),
    *("GET searches/{search}", "GET searches/{search}/explain/{face}", "DELETE searches/{search}"),
    *("GET people", "GET people/named", "GET people/{person}", "GET people/{person}/faces"),
}
NAMING = {
    *("GET people/questions", "GET people/ungrouped", "GET people/history"),
    *("POST people/name", "PATCH people/{person}", "POST people/confirm", "POST people/reject"),
    *("POST people/split", "POST people/answer", "POST people/undo", "POST people/redo"),
}


@contextmanager
def holding(server, name, can_name=False):
    made = server.api.post("shares", json={"name": name, "can_name": can_name})
    headers = {"Authorization": f"Bearer {made.json()['token']}"}
    base = f"{server.origin}/api"
    with httpx.Client(base_url=base, headers=headers, timeout=120, trust_env=False) as client:
        client.token = made.json()["token"]
        yield client


@pytest.fixture
def ann(server):
    with holding(server, "Ann") as client:
        yield client


@pytest.fixture
def ben(server):
    with holding(server, "Ben", can_name=True) as client:
        yield client


def every_route(server):
    paths = server.api.get("openapi.json").json()["paths"]
    return {f"{m.upper()} {path.removeprefix('/api/')}" for path in paths for m in paths[path]}


def test_every_route_is_closed_unless_it_is_declared_open(server, ann, ben):
    def is_open(client, route):
        method, path = route.split()
        # A body that is not even JSON: a closed route must not get as far as reading it.
        body = {"content": "{", "headers": {"Content-Type": "application/json"}}
        return client.request(method, re.sub(r"{\w+}", "1", path), **body).status_code != 403

    routes = every_route(server) | {"GET openapi.json", "GET no/such/route", "GET search/"}
    assert len(routes) > 60
    assert {route for route in routes if is_open(ann, route)} == LOOKING
    assert {route for route in routes if is_open(ben, route)} == LOOKING | NAMING


def asking_everything(server, collection, films):
    """For each open route, requests that work and requests that fail."""
    films.mkdir()
    server.index.add(film := write_film(films / "a.mp4", [(1, scene())]), workers=1)
    face = server.face_in(collection.photos / "hopper.jpg")
    other = server.face_in(collection.markup)
    photo = server.index.face(face).photo
    person = server.index.people.name_faces(face, "Grace").person
    held = server.api.post("searches", json={"face": [face]}).json()["search"]
    picture = {"files": {"image": ("her.jpg", (collection.photos / "pair.jpg").read_bytes())}}
    broken = {"files": {"image": ("her.jpg", b"\xff\xd8\xff no")}}
    formats = [{"params": {"format": each}} for each in ("json", "csv", "paths", "zip")]
    queries = [{"face": face} | each["params"] for each in formats]
    queries += [{"text": "laughing"}, {"place": "Lisbon"}, {"person": "Nobody"}, {"faces": "0"}]
    verdict = [{"json": {"faces": [other], "person": person}}]
    requests = {route: [{}] for route in LOOKING | NAMING} | {
        "GET search": [{"params": each} for each in queries],
        "POST search": [picture, broken, *({"json": each} for each in queries)],
        "POST searches": [{"json": {"face": [face]}}, {"json": {"scene": ["snow"]}}],
        "GET searches/{search}": formats,
        "POST explain/{face}": [picture, {"json": {"face": face}}],
        "POST describe": [picture, broken],
        "POST identify": [picture, broken],
        "GET people/named": [{"params": {"name": "Grace"}}],
        "POST people/name": [{"json": {"faces": [other], "name": "Eileen"}}],
        "PATCH people/{person}": [{"json": {"name": "Grace"}}],
        "POST people/confirm": verdict,
        "POST people/reject": verdict,
        "POST people/split": [{"json": {"faces": [other]}}],
        "POST people/answer": [{"json": {"person": person, "same": False, "face": other}}],
    }
    last = ("POST people/undo", "POST people/redo", "DELETE searches/{search}")
    for route in (*sorted(requests.keys() - last), *last):
        method, path = route.split()
        shown = server.index.file_status(film).photo if path.endswith("/video") else photo
        path = path.format(face=face, photo=shown, person=person, search=held)
        for options in requests[route]:
            yield route, (method, path), options


def all_of(response):
    """Its headers and its body, with the names and the text files of a zip."""
    text = str(response.headers.multi_items()) + response.content.decode("latin-1")
    if response.headers.get("content-type") == "application/zip":
        archive = zipfile.ZipFile(io.BytesIO(response.content))
        text += "".join(name + archive.read(name).decode("latin-1") for name in archive.namelist())
    return text


@pytest.mark.parametrize("is_offline", [False, True])
def test_no_open_route_tells_a_path(server, ben, collection, offline, is_offline, tmp_path):
    asked = list(asking_everything(server, collection, tmp_path / "films"))
    server.api.post("build", json={"paths": [str(tmp_path / "nowhere")]})  # a job's error has one
    secrets = (collection.photos.parent.name, tmp_path.name, "faces.asc", "cache")
    told, worked = set(), set()

    def tells(response):
        text = all_of(response).replace("cache-control", "")
        return any(re.search(rf"[/\\]{secret}", text) for secret in secrets)

    with offline() if is_offline else nullcontext():
        for route, request, options in asked:
            if route not in NAMING and request[0] != "DELETE":
                told |= {route} if tells(server.api.request(*request, **options)) else set()
            response = ben.request(*request, **options)
            assert response.status_code not in (401, 403, 500), (route, response.text)
            assert not tells(response), (route, options.get("params"), response.text)
            worked |= {route} if response.is_success else set()
    assert (LOOKING | NAMING) - worked == ({"GET photos/{photo}/picture"} if is_offline else set())
    assert {"GET activity", "GET search", "GET photos/{photo}"} <= told  # so it would be noticed


def test_a_holder_gets_the_same_hits_under_their_file_names(server, ann, collection, offline):
    query = {"face": server.face_in(collection.photos / "hopper.jpg")}
    own, theirs = (each.get("search", params=query).json()["hits"] for each in (server.api, ann))
    assert [hit["face"] for hit in theirs] == [hit["face"] for hit in own]
    assert {"hopper.jpg", "pair.jpg"} <= {hit["path"] for hit in theirs}
    assert all(hit["paths"] == [hit["path"]] for hit in theirs)

    def zipped():
        return zipfile.ZipFile(
            io.BytesIO(ann.get("search", params=query | {"format": "zip"}).content)
        )

    assert zipped().read("pair.jpg") == (collection.photos / "pair.jpg").read_bytes()
    with offline():
        assert b"\npair.jpg: it is offline" in b"\n" + zipped().read("missing photos.txt")


@pytest.mark.parametrize("option", ["under", "copy_to", "link_to"])
def test_a_search_names_no_folder_whether_it_is_there_or_not(ben, collection, tmp_path, option):
    for folder in (tmp_path / "album", collection.photos, "relative"):
        options = {"with": "male", option: str(folder)}
        answers = [
            ben.get("search", params=options),
            ben.post("search", params=options),
            ben.post("search", json=options),
            ben.post("search", data=options, files={"image": b"picture"}),
            ben.post("explain/1", json=options),
            *([ben.post("searches", json=options)] if option == "under" else []),
        ]
        assert {(each.status_code, each.json()["kind"]) for each in answers} == {
            (403, "NotAllowedError")
        }
    assert not (tmp_path / "album").exists()


def test_an_echo_confirms_no_guess_at_a_path(ann, collection):
    right, wrong = (
        ann.get("search", params={"person": str(guess)}).json()
        for guess in (collection.photos, collection.photos.with_name("other"))
    )
    assert right == wrong


def test_paths_in_any_text_are_withheld_and_what_people_wrote_is_not():
    body = rb"""{"notes": ["Left out 2.", "See C:\\Users\\me"], "caption": "a /b",
        "progress": {"error": "/srv/my photos/a.jpg: gone"},
        "crop": "data:image/jpeg;base64,/9j="}"""
    shown = redacted_json(body).decode()
    assert "Users" not in shown and "my photos" not in shown
    assert all(kept in shown for kept in ("Left out 2.", "a /b", "base64,/9j="))
    assert b"private" not in redacted_json(b'{"detail": "private: denied", "kind": "OSError"}')


@pytest.mark.parametrize(("action", "is_kept"), [("same_person", True), ("build_words", False)])
def test_a_holder_is_offered_only_the_remedies_that_they_can_apply(action, is_kept):
    error = {"detail": "no", "kind": "InputError", "remedy": {"action": action}}
    assert ("remedy" in json.loads(redacted_json(json.dumps(error).encode()))) is is_kept


def test_edits_carry_the_holders_name_and_they_undo_only_their_own(server, ben, collection):
    grace, eileen = map(server.face_in, (collection.photos / "hopper.jpg", collection.markup))
    server.api.post("people/name", json={"faces": [grace], "name": "Grace"})
    assert ben.get("activity").json()["last_edit"] is None
    assert ben.post("people/undo").status_code == 403
    ben.post("people/name", json={"faces": [eileen], "name": "Eileen"})
    theirs, own = server.index.people.history()
    assert (theirs.by, theirs.summary, own.by) == ("Ben", "Named 1 face: Eileen (by Ben)", None)
    assert ben.post("people/undo").json()["by"] == "Ben"
    assert server.index.face(eileen).person is None
    with holding(server, "Cy", can_name=True) as cy:
        assert cy.post("people/redo").status_code == 403
    assert ben.post("people/redo").status_code == 200
    server.index.forget(face=grace)  # which rewrites the history
    assert [edit.by for edit in server.index.people.history()] == ["Ben"]
    assert server.api.post("people/undo").json()["by"] == "Ben"


def test_a_link_revoked_by_another_process_ends_at_once(server, ann, ben, own_index):
    cookie = ann.get(f"{server.origin}/?token={ann.token}").headers["set-cookie"]
    assert "Max-Age" in cookie and "HttpOnly" in cookie
    assert ann.get("people").status_code == 200
    command = [sys.executable, "-m", "asc_index", "share", "revoke", "ann", f"--index={own_index}"]
    subprocess.run(command, check=True, capture_output=True)
    assert ann.get("people").status_code == 401
    del ann.headers["Authorization"]
    assert ann.cookies and ann.get("people").status_code == 401
    assert ben.get("people").status_code == 200


def test_a_download_ends_with_its_link(server, ann, monkeypatch, capfd):
    def pieces(*arguments, **options):
        yield b"before"
        server.index.shares.revoke("Ann")
        yield b"after"

    monkeypatch.setattr("asc_index.web.routes.search.zip_photos", pieces)
    received = []
    with (
        ann.stream("GET", "search?with=male&format=zip") as response,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        received.extend(response.iter_raw())
    assert received == [b"before"]
    assert "Traceback" not in capfd.readouterr().err


def test_a_link_outlasts_the_server_and_is_stored_as_a_hash(running, own_index):
    with Index.open(own_index) as index:
        token = index.shares.add("Ann").token
        index.compact()
    stored = b"".join(path.read_bytes() for path in own_index.rglob("*") if path.is_file())
    assert (
        b'"Ann"' in stored and token.encode() not in stored and bytes.fromhex(token) not in stored
    )
    with running(own_index) as server:
        holder = server.api.get("activity", params={"token": token}).json()["holder"]
    assert (holder["name"], holder["can_name"]) == ("Ann", False)


def test_the_owner_adds_lists_and_revokes_over_http(server):
    made = server.api.post("shares", json={"name": " Ann / Bo ", "can_name": True}).json()
    assert made["url"] == f"{server.origin}/?token={made['token']}"
    listed = server.api.get("shares").json()
    assert listed["is_local"] and made["token"] not in str(listed)
    assert [(each["name"], each["can_name"]) for each in listed["shares"]] == [("Ann / Bo", True)]
    for name in ("ann / bo", "", "..", "a\0"):
        assert server.api.post("shares", json={"name": name}).status_code == 400
    assert [server.api.delete("shares/Ann%20%2F%20Bo").status_code for _ in "12"] == [200, 404]
