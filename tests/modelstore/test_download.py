"""Downloads over a poor line, from loopback servers."""

import bz2
import hashlib
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from asc_index.errors import ModelError
from asc_index.modelstore import download
from asc_index.modelstore.fetched import FetchedFile
from asc_index.modelstore.fetching import fetch_files
from tests.modelstore.poor_line import poor_line

CONTENT = np.random.default_rng(0).bytes(2_020_000)
MOST = 30 << 16  # 97%, in whole chunks
FILE = FetchedFile("model.bin", len(CONTENT), hashlib.sha256(CONTENT).hexdigest(), "/model.bin")
BUSY = {"status": 503}
GIVING_UP = [BUSY] * (len(download.WAITS) + 1)


@pytest.fixture
def slept(monkeypatch):
    monkeypatch.setattr(download, "sleep", (seconds := []).append)
    return seconds


@pytest.fixture
def line(monkeypatch, slept):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with poor_line(CONTENT) as server:
        yield server


def fetch(line, folder, file=FILE, **options):
    (path,) = fetch_files([file], folder, url=line.url, **options)
    assert path.read_bytes() == CONTENT
    assert list(folder.iterdir()) == [path]
    return [start for _, start in line.requests]


def test_a_cut_and_then_a_busy_server_lose_nothing(line, slept, tmp_path):
    line.faults = [{"cut": MOST}, BUSY, {"status": 429, "headers": {"Retry-After": 7}}]
    assert fetch(line, tmp_path) == [0, MOST, MOST, MOST]
    assert sum(slept) == 1 + 7


def test_patience_returns_with_every_byte_that_comes(line, tmp_path):
    line.faults = [{"cut": 1 << 16}, *GIVING_UP[1:]] * 3
    assert fetch(line, tmp_path)[-1] == 3 << 16


@pytest.mark.parametrize("is_packed", [False, True])
def test_the_next_run_goes_on_where_one_gave_up(line, tmp_path, is_packed):
    file = replace(FILE, url="/model.bz2") if is_packed else FILE
    line.body = bz2.compress(CONTENT, 1) if is_packed else CONTENT
    line.faults = [{"cut": MOST}, *GIVING_UP]
    (old := tmp_path / FILE.name).write_bytes(b"old")
    with pytest.raises(ModelError, match=r"answered 503; 97% is kept\): try again"):
        fetch(line, tmp_path, file)
    assert old.read_bytes() == b"old"
    line.requests.clear()
    assert fetch(line, tmp_path, file) == [MOST]


def test_a_line_that_is_always_cut_says_so(line, tmp_path):
    line.faults = [{"cut": MOST, "status": 200}] * 20
    with pytest.raises(ModelError, match=r"cut short; 97% is kept.*--models"):
        fetch(line, tmp_path)
    assert not (tmp_path / FILE.name).exists()


def test_a_download_can_be_stopped_while_it_waits_and_keeps_what_came(line, slept, tmp_path):
    def progress(done, total):
        if slept:
            raise KeyboardInterrupt

    line.faults = [{"cut": MOST}, {"status": 503, "headers": {"Retry-After": 50}}]
    with pytest.raises(KeyboardInterrupt):
        fetch(line, tmp_path, progress=progress)
    assert sum(slept) == 1
    assert fetch(line, tmp_path) == [0, MOST, MOST]


@pytest.mark.parametrize(
    "faults",
    [
        [{"cut": MOST}, {"status": 200}],
        [{"cut": MOST}, {"status": 200, "body": b"<html>Sign in to this network</html>"}],
        [{"cut": MOST, "headers": {}}],
    ],
    ids=["no ranges", "a sign-in page", "no length"],
)
def test_odd_answers_do_not_spoil_what_came(line, tmp_path, faults):
    line.faults = faults
    assert set(fetch(line, tmp_path)[1:]) == {MOST}


def test_a_spoiled_beginning_is_fetched_again(line, tmp_path):
    FILE.unfinished_in(tmp_path).write_bytes(bytes(1000))
    assert fetch(line, tmp_path) == [1000, 0]


def test_a_lasting_refusal_is_not_waited_for(line, slept, tmp_path):
    line.faults = [{"status": 404}]
    with pytest.raises(ModelError, match="answered 404"):
        fetch(line, tmp_path)
    assert not slept and not list(tmp_path.iterdir())


def test_two_programs_share_one_download(line, tmp_path):
    begun, waiting = threading.Event(), threading.Event()

    def first(done, total):
        if done:
            begun.set()
            assert waiting.wait(30)

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(fetch_files, [FILE], tmp_path, url=line.url, progress=first)
        assert begun.wait(30)
        assert fetch(line, tmp_path, progress=lambda *_: waiting.set()) == [0]
    assert other.result() == [tmp_path / FILE.name]


def test_the_hubs_files_come_from_hf_endpoint(line, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{line.url}/hub/")
    file = replace(FILE, url="https://huggingface.co/maker/model/resolve/abc/model.bin")
    assert file.address() == f"{line.url}/hub/maker/model/resolve/abc/model.bin"
    fetch_files([file], tmp_path)
    assert line.requests == [("/hub/maker/model/resolve/abc/model.bin", 0)]
    assert (FILE.address(), file.address(line.url)) == (FILE.url, f"{line.url}/model.bin")


@pytest.mark.parametrize(
    ("scheme", "cause"),
    [
        ("socks5", r"SOCKS proxy {0} needs 'pip install pysocks'|through the proxy {0}"),
        ("http", "no connection through the proxy {0}"),
    ],
)
def test_a_proxys_fault_is_named_without_its_password(line, tmp_path, monkeypatch, scheme, cause):
    with socket.socket() as deaf:  # ours, and not listening
        deaf.bind(("127.0.0.1", 0))
        proxy = f"127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("all_proxy", f"{scheme}://ann:secret@{proxy}")
        with pytest.raises(ModelError, match=cause.format(proxy)) as raised:
            fetch(line, tmp_path)
    assert "secret" not in str(raised.value)
