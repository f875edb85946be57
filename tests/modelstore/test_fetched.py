import bz2
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from asc_index.errors import ModelError
from asc_index.modelstore.cache import cache_folder, read_cached, write_cached
from asc_index.modelstore.fetched import FetchedFile, fetch_files
from asc_index.pipeline import default_preset
from asc_index.pipeline.inventory import list_model_files
from asc_index.presets.resnet.recipe import NETWORK

CONTENT = np.random.default_rng(0).bytes(250_000)
PACKED = bz2.compress(CONTENT, 1)
FILE = FetchedFile(
    "weights.dat",
    len(CONTENT),
    hashlib.sha256(CONTENT).hexdigest(),
    "http://127.0.0.1/weights.dat.bz2",
)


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
            self.send_response(server.status)
            self.send_header("Content-Length", str(server.promised or len(server.body)))
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.body, server.promised, server.requests = 200, PACKED, None, []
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
        ({"body": PACKED[:-99], "promised": len(PACKED)}, "cut short"),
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
    assert {file.state for file in list_model_files(dlib_models)} == {"ready"}
    (tmp_path / "identity-lop.npz").write_bytes(b"junk")
    faults = {file.name: file.state for file in list_model_files(tmp_path) if file.state != "ready"}
    assert faults == {"identity-lop.npz": "damaged", NETWORK.name: "missing"}


def test_a_changed_cache_entry_is_not_trusted():
    write_cached("graph", b"abc")
    assert read_cached("graph") == b"abc"
    path = cache_folder() / "graph"
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    assert read_cached("graph") is None


def test_an_unusable_cache_folder_is_no_error():
    cache_folder().write_text("a file is in the way")
    write_cached("graph", b"abc")
    assert read_cached("graph") is None
