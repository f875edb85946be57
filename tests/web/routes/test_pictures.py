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
