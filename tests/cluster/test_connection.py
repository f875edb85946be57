import importlib.util
import pickle
import shutil
import socket
import subprocess
import sys
import threading
from functools import partial

import pytest
from distributed import Security

from asc_index import ClusterError, Index, InputError, MissingExtraError
from asc_index.cluster import DaskRunner, ShardedIndex, envelope
from asc_index.cluster.connection import Connection
from scripts.loopback_cluster import LoopbackCluster


@pytest.fixture
def no_connecting(monkeypatch):
    monkeypatch.setattr("distributed.Client", lambda *_, **__: pytest.fail("it connected"))


@pytest.mark.parametrize("opener", [DaskRunner, ShardedIndex])
@pytest.mark.parametrize("address", ["", None, "tcp://:8786", "localhost", "localhost:port"])
def test_half_an_address_is_refused(no_connecting, opener, address):
    with pytest.raises(InputError, match="no scheduler's address"):
        opener(address)


@pytest.mark.parametrize("opener", [DaskRunner, ShardedIndex])
def test_the_missing_extra_is_named(no_connecting, opener, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match="'cluster' extra"):
        opener("127.0.0.1:8786")


def test_a_build_with_nothing_to_describe_does_not_connect(no_connecting, tmp_path, photos):
    with Index.create(tmp_path / "faces.asc", "lop") as index:
        assert index.add(photos, dry_run=True, runner=DaskRunner("127.0.0.1:8786")).added


def test_an_absent_scheduler_is_one_line():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ClusterError, match=r"^cannot connect to the scheduler [^\n]+$"):
            ShardedIndex(f"127.0.0.1:{unheard.getsockname()[1]}", timeout=0.3)


def test_a_client_that_lacks_tls_settings_is_closed_at_once():
    before = set(threading.enumerate())
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ClusterError, match="TLS needs") as refusal:
            ShardedIndex(f"tls://127.0.0.1:{unheard.getsockname()[1]}", timeout=0.3)
    assert refusal.traceback  # it keeps the client from the garbage collector
    assert "IO loop" not in [thread.name for thread in set(threading.enumerate()) - before]


@pytest.mark.parametrize(
    ("other", "is_same"),
    [(("1.0", "ab"), True), ((None, "ab"), True), (("1.1", "ab"), False), (("1.0", "cd"), False)],
)
def test_versions_differ_by_release_or_by_code(other, is_same):
    assert envelope.is_same_version(("1.0", "ab"), other) == is_same


def test_a_worker_of_another_version_is_refused_before_any_photo(
    cluster, photos, tmp_path, monkeypatch
):
    code = envelope.package_version()[1]
    monkeypatch.setattr(envelope, "package_version", lambda: ("9.9", "00000000"))
    message = rf"worker tcp://\S+ runs asc-index .*{code}.*this is 9\.9"
    with Index.create(tmp_path / "faces.asc", "lop") as index:
        with pytest.raises(ClusterError, match=message):
            index.add(photos, runner=DaskRunner(cluster.address))
        assert len(index) == 0
    with ShardedIndex(cluster.address) as sharded, pytest.raises(ClusterError, match=message):
        sharded.search(prefer={"smiling": 1})


_LOGGING = """
import logging, sys
from asc_index.cluster.connection import Connection

def log(text):
    for part in ("client", "batched", "core"):
        logging.getLogger(f"distributed.{part}").error(text)

async def from_the_client():
    log("our client's")

connection = Connection(sys.argv[1], 30, None)
connection.wait(from_the_client())
log("the program's own")
connection.close()
"""


def test_no_part_of_our_client_prints_dask_s_log(cluster):
    command = [sys.executable, "-c", _LOGGING, cluster.address]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert (printed.count("our client's"), printed.count("the program's own")) == (0, 3)


def test_the_client_s_own_log_stays_out_of_a_program_s_logging(cluster):
    program = 'import logging; logging.basicConfig(format="%(name)s %(message)s")' + _LOGGING
    command = [sys.executable, "-c", program, cluster.address]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "distributed.client the program's own" in printed
    assert "distributed.client our client's" not in printed


def test_a_worker_without_the_package_is_named(cluster, monkeypatch):
    class Absent:
        def __reduce__(self):
            return importlib.import_module, ("asc_index_is_absent",)

    monkeypatch.setattr("asc_index.cluster.connection.seal", lambda call: (Absent(), b""))
    monkeypatch.setattr(
        "asc_index.cluster.connection.seal_as_task", lambda _: pickle.dumps(Absent())
    )
    connection = Connection(cluster.address, 30, None)
    try:
        worker = min(connection.wait(connection.workers()))
        with pytest.raises(ClusterError, match=f"{worker} cannot run this version"):
            connection.wait(connection.ask(worker, int, 30))
        with pytest.raises(ClusterError, match="a worker cannot run this version"):
            connection.wait(connection.compute(int))
    finally:
        connection.close()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make certificates")
def test_tls_admits_only_a_client_with_the_certificate(tmp_path):
    def certificate(name):
        path = str(tmp_path / name)
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x"
        files = ["-keyout", f"{path}.key", "-out", f"{path}.pem"]
        subprocess.run([*request.split(), *files], check=True, capture_output=True)
        return path

    def security(path):
        pem, key = f"{path}.pem", f"{path}.key"
        return Security(tls_ca_file=pem, tls_client_cert=pem, tls_client_key=key)

    ours, strange = certificate("ours"), certificate("strange")
    settings = {"CA_FILE": f"{ours}.pem"}
    for role in ("SCHEDULER", "WORKER"):
        settings |= {f"{role}__CERT": f"{ours}.pem", f"{role}__KEY": f"{ours}.key"}
    environment = {f"DASK_DISTRIBUTED__COMM__TLS__{key}": path for key, path in settings.items()}
    with LoopbackCluster(tmp_path / "cluster", "tls", environment) as cluster:
        worker = cluster.start_scheduler().start_worker()
        with pytest.raises(ClusterError, match="TLS needs Dask's settings"):
            ShardedIndex(cluster.address)
        with pytest.raises(ClusterError, match="TLS failed"):
            ShardedIndex(cluster.address, security=security(strange))
        cluster.await_workers(worker)
        connection = Connection(cluster.address, 30, security(ours))
        try:
            address, result = connection.wait(connection.compute(partial(int, "7")))
            assert (address[:6], result) == ("tls://", 7)
            assert connection.wait(connection.ask(address, partial(int, "8"), 30)) == 8
        finally:
            connection.close()
