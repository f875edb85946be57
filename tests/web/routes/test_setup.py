import shutil

from asc_index.web import FirstRun


def test_the_chooser_lists_folders_only(reader, tmp_path):
    for name in ("b", "A", ".hidden"):
        (tmp_path / name).mkdir()
    (tmp_path / "diary.txt").write_text("private")
    listed = reader.api.get("folders", params={"path": str(tmp_path)}).json()
    assert [each["name"] for each in listed["folders"]] == ["A", "b"]
    assert listed["parent"] == str(tmp_path.parent)
    assert (
        reader.api.get("folders", params={"path": str(tmp_path / "diary.txt")}).status_code == 404
    )
    assert reader.api.get("folders", params={"path": "relative"}).status_code == 400


def test_a_first_index_is_not_put_among_the_photos_unasked(running, hopper, tmp_path):
    photos, elsewhere = tmp_path / "photos", tmp_path / "elsewhere.asc"
    photos.mkdir()
    shutil.copy(hopper, photos)
    with running(FirstRun(photos / "faces.asc", is_chosen=False, preset="lop")) as server:
        assert server.api.get("people").json()["kind"] == "NotAnIndexError"
        asked = {"paths": [str(photos)]}
        assert "inside the photo folder" in server.api.post("build", json=asked).json()["detail"]
        server.api.post("build", json=asked | {"index": str(elsewhere)}).raise_for_status()
        assert server.service.jobs.latest()["build"].wait(120)
        activity = server.api.get("activity").json()
        assert (activity["index"], activity["faces"]) == (str(elsewhere), 1)
    assert [path.name for path in photos.iterdir()] == [hopper.name]
