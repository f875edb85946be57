import bz2
import hashlib
import json
import os
import re
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from click.testing import CliRunner

from asc_index.cli.models import app
from asc_index.errors import ModelError
from asc_index.modelstore import fetched
from asc_index.modelstore.cache import cache_folder, remembered
from asc_index.modelstore.fetched import FetchedFile
from asc_index.modelstore.fetching import fetch_files
from asc_index.pipeline import default_preset
from asc_index.pipeline.inventory import Download, list_downloads, list_model_files
from asc_index.pipeline.models import fetched_files
from asc_index.presets.resnet.recipe import NETWORK
from asc_index.words import files as word_files

CONTENT = np.random.default_rng(0).bytes(250_000)
PACKED = bz2.compress(CONTENT, 1)
FILE = FetchedFile(
    "weights.dat",
    len(CONTENT),
    hashlib.sha256(CONTENT).hexdigest(),
    "http://127.0.0.1/weights.dat.bz2",
)
PLAIN = replace(FILE, name="model.bin", url="http://127.0.0.1/model.bin", subfolder="maker")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ASC_INDEX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def mirror():
    """A loopback server that answers with its `status` and `body`, and counts its `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            body, status = server.body, 404 if "absent" in self.path else server.status
            if server.breaks_after and (span := self.headers["Range"]):
                body, status = body[int(span[6:-1]) :], 206
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: server.breaks_after])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.body, server.requests = 200, PACKED, []
        server.breaks_after = None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_is_fetched_once_with_progress(mirror):
    steps = []
    (path,) = fetch_files([FILE], url=mirror.url, progress=lambda *step: steps.append(step))
    assert path == cache_folder() / FILE.name
    assert path.read_bytes() == CONTENT
    assert len(set(steps)) > 1
    assert steps[-1] == (FILE.size, FILE.size)
    assert fetch_files([FILE], url=mirror.url) == []
    assert mirror.requests == ["/weights.dat.bz2"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"status": 404}, "answered 404"),
        ({"body": PACKED[:-99]}, "cut short"),
        ({"body": b"<html>Sign in to this network</html>"}, "not a sound bzip2"),
        ({"body": bz2.compress(CONTENT[::-1])}, "not the pinned file"),
        ({"body": bz2.compress(bytes(5_000_000))}, "not the pinned file"),
    ],
)
def test_a_failed_fetch_says_why_and_changes_nothing(mirror, tmp_path, changes, cause):
    vars(mirror).update(changes)
    (old := tmp_path / FILE.name).write_bytes(b"old")
    with pytest.raises(ModelError, match=f"{cause}.*--models"):
        fetch_files([FILE], tmp_path, url=mirror.url)
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_bytes() == b"old"


def test_a_broken_download_is_taken_up_where_it_broke(mirror):
    mirror.body, mirror.breaks_after = CONTENT, 100_000
    (path,) = fetch_files([PLAIN], url=mirror.url)
    assert path.read_bytes() == CONTENT
    assert len(mirror.requests) > 2


def test_one_failure_does_not_stop_the_other_files(mirror, tmp_path):
    absent = replace(FILE, name="absent", url="http://127.0.0.1/absent")
    with pytest.raises(ModelError, match=r"absent \(the server answered 404.*fetched weights.dat"):
        fetch_files([absent, FILE], tmp_path, url=mirror.url)
    assert FILE.is_at(tmp_path / FILE.name)


def test_a_common_name_is_found_bare_but_never_overwritten(mirror, tmp_path):
    mirror.body = CONTENT
    (bare := tmp_path / PLAIN.name).write_bytes(CONTENT)
    assert PLAIN.verified_path(tmp_path) == bare
    assert fetch_files([PLAIN], tmp_path, url=mirror.url) == []
    bare.write_bytes(b"another maker's model")
    assert fetch_files([PLAIN], tmp_path, url=mirror.url) == [PLAIN.verified_path(tmp_path)]
    assert bare.read_bytes() == b"another maker's model"


def test_a_killed_download_is_cleared_and_a_running_one_is_not(mirror, tmp_path):
    killed, running = (tmp_path / f".{FILE.name}.{name}.partial" for name in "ab")
    killed.touch(), running.touch(), os.utime(killed, (0, 0))
    fetch_files([FILE], tmp_path, url=mirror.url)
    assert (killed.exists(), running.exists()) == (False, True)


def test_every_address_names_a_commit():
    for file in (*fetched_files(None), *word_files.FILES):
        assert re.search("/[0-9a-f]{40}/", file.url)


def test_a_folder_that_cannot_be_written_is_named(mirror, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ModelError, match=r"cannot write .*file"):
        fetch_files([FILE], tmp_path / "file", url=mirror.url)


def test_a_large_file_is_hashed_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(fetched, "_LARGE_BYTES", 1)
    (path := tmp_path / FILE.name).write_bytes(CONTENT)
    assert FILE.is_at(path)
    path.write_bytes(CONTENT[::-1])
    os.utime(path, (1, 1))
    assert not FILE.is_at(path)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--words"], ["model.safetensors", "tokenizer.json"]),
        (["--preset", "SFace"], ["face_recognition_sface", "yunet"]),
        (["--preset", "resnet", "--words"], ["dlib", "model.safetensors", "tokenizer.json"]),
        ([], ["dlib", "face_recognition_sface", "yunet"]),
    ],
)
def test_the_command_asks_a_mirror_for_the_makers_names(mirror, options, names):
    result = CliRunner().invoke(app, ["fetch", "--url", mirror.url, *options])
    assert isinstance(result.exception, ModelError)  # the mirror has other bytes
    asked = sorted(mirror.requests)
    assert all(path.startswith(f"/{name}") for path, name in zip(asked, names, strict=True))
    assert not [path for path in cache_folder().rglob("*") if path.is_file()]


def test_what_is_left_to_fetch_follows_the_command(mirror, monkeypatch):
    monkeypatch.setattr(word_files, "FILES", (FILE,))
    assert list_downloads()[-1] == Download("words", FILE.size, False)
    result = CliRunner().invoke(app, ["fetch", "--words", "--url", mirror.url, "--json"])
    assert json.loads(result.stdout) == {"fetched": [str(cache_folder() / FILE.name)]}
    assert list_downloads()[-1] == Download("words", 0, True)


def test_no_network_gets_one_line(tmp_path):
    with socket.socket() as deaf:  # ours, and not listening
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match=r"no connection|in time") as raised:
            fetch_files([FILE], tmp_path, url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "is missing"), (CONTENT[:99], "cut short"), (CONTENT[::-1], "not the right file")],
    ids=["missing", "cut", "wrong"],
)
def test_a_bad_copy_says_how_to_get_the_file(tmp_path, content, cause):
    if content:
        (tmp_path / FILE.name).write_bytes(content)
    with pytest.raises(ModelError, match=f"{cause}.*asc-index models fetch"):
        FILE.verified_path(tmp_path)


def test_the_default_preset_follows_the_files(tmp_path, dlib_models, monkeypatch):
    assert default_preset(None) == default_preset(tmp_path) == "lop"
    assert default_preset(dlib_models) == "resnet"
    with pytest.raises(ModelError, match="not a folder"):
        default_preset(tmp_path / "mistyped")
    monkeypatch.setenv("ASC_INDEX_MODELS", str(dlib_models))
    assert default_preset(None) == "resnet"


def test_the_list_tells_ready_from_missing_and_damaged(tmp_path, dlib_models):
    def faults(folder):
        files = (file for file in list_model_files(folder) if {"lop", "resnet"} & {*file.presets})
        return {file.name: file.state for file in files if file.state != "ready"}

    assert faults(dlib_models) == {}
    (tmp_path / "identity-lop.npz").write_bytes(b"junk")
    assert faults(tmp_path) == {"identity-lop.npz": "damaged", NETWORK.name: "missing"}


def test_a_changed_cache_entry_is_not_trusted():
    remembered("graph", lambda: b"abc")
    assert remembered("graph", lambda: b"new") == b"abc"
    path = cache_folder() / "graph"
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    assert remembered("graph", lambda: b"new") == b"new"


def test_an_unusable_cache_folder_is_no_error():
    cache_folder().write_text("a file is in the way")
    assert remembered("graph", lambda: b"abc") == b"abc"
