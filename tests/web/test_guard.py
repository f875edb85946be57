import socket
from functools import partial

import httpx
import pytest

from asc_index import InputError
from asc_index.web import guard, listen


def ask(server, path, method="GET", **options):
    return httpx.request(method, server.origin + path, trust_env=False, timeout=60, **options)


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/api/status", "/api/openapi.json", "/x"])
def test_nothing_is_served_without_the_token(reader, path):
    assert ask(reader, path).status_code == 401
    assert ask(reader, path, params={"token": "wröng"}).status_code == 401
    assert ask(reader, path, headers={"Authorization": "Bearer"}).status_code == 401


def test_every_route_needs_the_token_and_this_origin(reader):
    with httpx.Client(base_url=reader.origin, trust_env=False) as client:
        foreign = {"Authorization": f"Bearer {reader.token}", "Origin": "http://127.0.0.1:1"}
        for path, methods in reader.api.get("openapi.json").json()["paths"].items():
            for method in methods:
                # The body is no route's, so that a gap in the guard could start nothing.
                ask = partial(client.request, method, path, json={"no such option": 1})
                assert (ask().status_code, ask(headers=foreign).status_code) == (401, 403)


def test_the_token_works_in_the_address_and_in_a_header(reader):
    query = {"token": reader.token, "with": "male"}
    assert ask(reader, "/api/search", params=query).json()["hits"]
    assert reader.api.get("status").status_code == 200


def test_the_printed_address_sets_a_cookie_for_its_port_alone(reader):
    cookie, *flags = ask(reader, f"/?token={reader.token}").headers["set-cookie"].split("; ")
    assert cookie.startswith(f"asc_index_{reader.port}=")
    assert {"HttpOnly", "SameSite=Strict"} <= set(flags)
    assert ask(reader, "/api/status", headers={"Cookie": cookie}).status_code == 200
    other_port = cookie.replace(f"_{reader.port}=", "_1=")
    assert ask(reader, "/api/status", headers={"Cookie": other_port}).status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "photos.example"},
        {"Host": "127.0.0.1.photos.example"},
        {"Origin": "http://photos.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_hosts_and_sites_are_refused_even_with_the_token(reader, headers):
    assert reader.api.get("status", headers=headers).status_code == 403


def test_a_tunnel_from_another_port_is_admitted(reader):
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert reader.api.get("status", headers=headers).status_code == 200


def test_no_answer_may_be_cached_or_run_outside_scripts(reader, collection):
    face = reader.face_in(collection.photos / "hopper.jpg")
    for response in (reader.api.get(f"faces/{face}/crop"), ask(reader, f"/?token={reader.token}")):
        assert response.status_code == 200
        assert response.headers["cache-control"] == "no-store"
        assert "default-src 'none'" in response.headers["content-security-policy"]


@pytest.mark.parametrize("path", ["/docs", "/redoc", "/static/..%2Fapp.py", "/static/app.py"])
def test_only_the_pages_own_files_are_served(reader, path):
    assert ask(reader, path, params={"token": reader.token}).status_code == 404


@pytest.mark.parametrize("path", ["search", "describe", "people/merge"])
def test_a_body_is_cut_off_at_the_limit_with_or_without_a_length(reader, monkeypatch, path):
    monkeypatch.setattr(guard, "LARGEST_BODY", 10_000)
    assert reader.api.post(path, content=bytes(10_001)).status_code == 413
    assert reader.api.post(path, content=iter([bytes(4000)] * 3)).status_code == 413


def test_it_listens_on_the_loopback_address_and_names_a_busy_port():
    with listen(0) as first:
        host, port = first.getsockname()
        assert (host, first.proto) == ("127.0.0.1", socket.IPPROTO_TCP)
        with pytest.raises(InputError, match=f"port {port}"):
            listen(port)


def test_a_busy_default_port_gives_way_to_a_free_one(monkeypatch):
    with listen(0) as first:
        monkeypatch.setattr("asc_index.web.addresses.DEFAULT_PORT", first.getsockname()[1])
        with listen() as second:
            assert second.getsockname() != first.getsockname()
