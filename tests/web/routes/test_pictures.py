from tests.imaging.writers import nested_pdf


def test_identify_and_compare_answer_as_the_library_does(server, collection):
    pair, hopper = collection.photos / "pair.jpg", collection.photos / "hopper.jpg"
    server.index.people.name_faces([server.face_in(hopper)], "Grace")
    served = server.api.post("identify", files={"image": pair.read_bytes()}).json()["faces"]
    expected = server.index.people.identify(pair)
    assert [(f["person"], f["chance"]) for f in served] == [(f.person, f.chance) for f in expected]
    assert {face["person"] for face in served} == {"Grace", None}

    files = [("image", path.read_bytes()) for path in (hopper, pair)]
    for at, is_match in (("128,100", True), ("380,110", False)):
        compared = server.api.post("compare", params={"at_second": at}, files=files).json()
        assert (compared["chance"] > 0.5) == is_match
    assert "exactly 2" in server.api.post("compare", files=files[:1]).json()["detail"]


def test_an_upload_that_would_exhaust_memory_is_refused_and_the_server_goes_on(server, collection):
    refused = server.api.post("describe", content=nested_pdf())
    assert refused.is_client_error and "MB of memory" in refused.json()["detail"]
    sound = server.api.post("describe", content=(collection.photos / "hopper.jpg").read_bytes())
    assert len(sound.json()["faces"]) == 1
