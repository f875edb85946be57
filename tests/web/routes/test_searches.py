import threading

import numpy as np

from asc_index.collection.search.histogram import Bin, histogram
from asc_index.web import jobs


def hold(server, **options):
    page = server.api.post("searches", json=options).raise_for_status().json()
    while "progress" in page:
        page = server.api.get(f"searches/{page['search']}").raise_for_status().json()
    return f"searches/{page['search']}"


def test_pages_keep_their_order_and_follow_names_and_vanished_photos(crowd, tmp_path):
    crowd.grow(650)
    search = hold(crowd, face=[crowd.face(0)])
    whole = crowd.api.get(search, params={"top": 999}).json()
    faces = [hit["face"] for hit in whole["hits"]]
    matches = len(crowd.index.search(face=crowd.face(0), top="all"))
    assert whole["matches"] == matches >= 130
    assert whole["total"] == len(faces) == matches + 200

    crowd.index.people.name_faces(faces[121:122], "Ada")
    (tmp_path / whole["hits"][5]["path"]).unlink()
    crowd.index.add(workers=1)
    crowd.index.compact()
    page = crowd.api.get(search, params={"offset": 120, "top": 20}).json()
    assert [hit["face"] for hit in page["hits"]] == faces[121:141]
    assert (page["matches"], page["hits"][0]["person"]) == (matches - 1, "Ada")
    assert len(crowd.api.get(search, params={"format": "paths"}).text.splitlines()) == matches - 1

    crowd.index.forget(face=faces[0])
    assert crowd.api.get(search).status_code == 404


def test_a_slow_search_reports_progress_and_stops_when_let_go(reader, monkeypatch):
    stopped = threading.Event()

    def slow(*examples, progress, **options):
        try:
            while not stopped.wait(0.01):
                progress(3, 40)
        finally:
            stopped.set()

    monkeypatch.setattr(reader.index, "hold_search", slow)
    reader.service.warm.wait()
    response = reader.api.post("searches", json={"text": "a red scarf"})
    assert (response.status_code, response.json()["progress"]["total"]) == (202, 40)
    reader.api.delete(f"searches/{response.json()['search']}")
    assert stopped.wait(10)


def test_the_least_recently_used_search_gives_way(reader, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_HELD", 2)
    reader.service.searches.drop_all()
    first, second = hold(reader, list="sample"), hold(reader, list="sample")
    reader.api.get(first)
    hold(reader, list="sample")
    assert [reader.api.get(each).status_code for each in (first, second)] == [200, 404]


def test_a_histogram_takes_the_finest_unit_that_fits():
    def bins(*days):
        return histogram(np.array(days, "datetime64[s]"))

    assert bins("NaT") == []
    assert bins("1969-12-31T23", "1970-01-02", "NaT") == [
        Bin("1969-12-31", 1),
        Bin("1970-01-01", 0),
        Bin("1970-01-02", 1),
    ]
    assert bins("1984-01-05", "1984-01-06", "1984-04-01")[::3] == [
        Bin("1984-01", 2),
        Bin("1984-04", 1),
    ]
    assert len(bins("1900-06-01", "1999-01-01")) == 100
