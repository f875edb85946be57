def finish(server, path, **body):
    kind = server.api.post(path, json=body).raise_for_status().json()["kind"]
    assert server.service.jobs.latest()[kind].wait(120)
    job = server.api.get(f"jobs/{kind}").json()
    assert job["state"] == "done", job
    return job["result"]


def members(server, person):
    faces = server.api.get(f"people/{person}/faces").json()["faces"]
    return {member["face"]: member["confirmed"] for member in faces}


def test_group_confirm_reject_split_and_merge(server):
    api = server.api
    assert finish(server, "people/group")["people"] >= 4
    person = api.get("people").json()["people"][0]["person"]
    first, second, third, *rest = members(server, person)

    api.post("people/confirm", json={"faces": [first]}).raise_for_status()
    api.post("people/reject", json={"faces": [second]}).raise_for_status()
    assert members(server, person) == {first: True} | dict.fromkeys([third, *rest], False)

    other = api.post("people/split", json={"faces": [third], "name": "Ada"}).json()["person"]
    assert list(members(server, other)) == [third]
    merged = api.post("people/merge", json={"people": [person, other]}).json()
    assert (merged["name"], merged["faces"]) == ("Ada", 2 + len(rest))
    assert api.patch(f"people/{other}", json={"name": "Ada L."}).json()["name"] == "Ada L."
    assert api.get("people", params={"containing": "ada l"}).json()["total"] == 1


def test_names_travel_through_xmp(server, collection, running, tmp_path):
    path = collection.photos / "hopper.jpg"
    server.index.backup(tmp_path / "other.asc")
    server.api.post("people/name", json={"faces": [server.face_in(path)], "name": "Grace <&>"})
    assert finish(server, "people/export", folder=str(tmp_path / "xmp"))["written"] == 1
    with running(tmp_path / "other.asc") as other:
        finish(other, "people/import", folder=str(tmp_path / "xmp"))
        hits = other.api.get("search", params={"person": "Grace <&>"}).json()["hits"]
    assert str(path) in [hit["path"] for hit in hits]


def test_a_relative_folder_is_refused(reader):
    response = reader.api.post("people/export", json={"folder": "sidecars"})
    assert (response.status_code, "whole path" in response.json()["detail"]) == (400, True)


def test_a_body_that_is_not_marked_as_json_says_so(reader):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    response = reader.api.post("people/merge", content='{"people": [1, 2]}', headers=headers)
    assert (response.status_code, "Content-Type" in response.json()["detail"]) == (415, True)


def test_a_table_of_names_goes_out_and_comes_in(server, collection):
    table = b"photo,person\nhopper.jpg,Grace\nnowhere.jpg,Nobody\n"
    server.api.post("people/import/file", files={"file": ("my names.csv", table)})
    assert server.service.jobs.latest()["import"].wait(120)
    result = server.api.get("jobs/import").json()["result"]
    assert (result["faces"], len(result["skipped"])) == (1, 1)
    assert "table.csv" not in str(result)
    assert f"{collection.photos / 'hopper.jpg'},Grace" in server.api.get("people/export").text


def test_a_table_comes_in_with_its_encoding(server):
    files = {"file": ("names.csv", "photo,person\nhopper.jpg,Kovač\n".encode("cp1250"))}
    server.api.post("people/import/file", params={"encoding": "cp1250"}, files=files)
    assert server.service.jobs.latest()["import"].wait(120)
    assert server.index.people.get("Kovač").confirmed == 1


def test_an_old_tab_cannot_undo_an_edit_that_it_has_not_seen(server, collection):
    face = server.face_in(collection.markup)
    server.index.people.name_faces([face], "Eileen")
    seen = server.api.get("activity").json()["last_edit"]["edit"]
    server.index.people.name("Eileen", "Collins")
    assert server.api.post("people/undo", json={"edit": seen}).status_code == 400
    server.api.post("people/undo").raise_for_status()
    assert server.index.face(face).person == "Eileen"
