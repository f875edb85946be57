import json

from filelock import FileLock


def test_the_status_has_the_librarys_fields(reader, collection):
    served = reader.api.get("status").json()
    expected = json.loads(json.dumps(reader.index.status().to_dict()))
    assert {name: served[name] for name in expected} == expected
    assert [each["path"] for each in served["failed"]] == [str(collection.photos / "broken.jpg")]
    assert reader.api.get("activity").json()["faces"] == served["faces"] > 50


def test_a_rescan_reports_what_it_did(server):
    assert server.api.get("jobs/build").status_code == 404
    assert server.api.post("build").status_code == 202
    assert server.service.jobs.latest()["build"].wait(120)
    status = server.api.get("status").json()
    assert status["indexing"] is False
    assert status["jobs"]["build"]["result"]["unchanged"] == status["paths"]
    assert server.api.get("builds").json()["builds"] == [status["jobs"]["build"]]
    server.index.forget(photo=status["failed"][0]["path"])
    assert "broken" not in server.api.get("builds").text + server.api.get("activity").text


def test_a_locked_index_is_searched_but_not_changed(server, own_index, collection, impatient):
    face = server.face_in(collection.markup)
    with FileLock(own_index / "writer.lock"):
        assert server.api.get("search", params={"face": face}).json()["hits"][0]["face"] == face
        refused = server.api.post("people/name", json={"faces": [face], "name": "Eileen"})
        assert (refused.status_code, refused.json()["kind"]) == (409, "IndexLockedError")
        server.api.post("build")
        assert server.service.jobs.latest()["build"].wait(120)
        assert server.api.get("jobs/build").json()["state"] == "failed"


def test_repair_finds_a_served_index_whole(server):
    server.api.post("repair")
    assert server.service.jobs.latest()["repair"].wait(120)
    assert server.api.get("jobs/repair").json()["result"]["lost"] == []
    assert server.api.get("people").status_code == 200
