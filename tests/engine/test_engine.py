"""The store under faults and company: kills, a full disk, other threads and processes."""

import json
import os
import random
import sys
import tarfile
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from asc_index.engine import Engine, EngineSpec, is_index
from asc_index.engine.storage.dictionary import StoredDictionary
from asc_index.engine.storage.folder import FORMAT
from asc_index.errors import IndexLockedError, InputError, NotAnIndexError, StoreError

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and modes")

# Each commit adds ten rows and notes their number, so a torn commit would show.
WRITER = """
import sys, numpy as np
from asc_index.engine import Engine

def add(writer):
    writer.add(np.arange(10) + writer.size, np.random.normal(size=(10, 48)))
    writer.put("notes", b"size", b"%d" % writer.size)
    return writer.size

with Engine.open(sys.argv[1]) as engine, engine.lock():
    for turn in range(10**6):
        print(engine.write(add), flush=True)
        engine.maintain() if turn % 4 else engine.rewrite()
"""


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())


def test_kills_lose_no_commit(small, kit):
    delays = random.Random(0)
    for _ in range(6):
        with kit.run_python(WRITER, small.engine.folder) as child:
            first = child.stdout.readline()
            time.sleep(delays.uniform(0, 0.05))
            child.kill()
            reported = int((first + child.stdout.read()).split()[-1])
        with Engine.open(small.engine.folder) as engine, engine.read() as reader:
            assert reader.size == int(reader.get("notes", b"size")) >= reported
            assert engine.check() == []
    small.engine.write(lambda writer: None)
    assert len(os.listdir(small.engine.folder)) == 4  # two locks, the pointer and one generation


def test_readers_and_backups_go_on_beside_a_writing_process(small, kit, tmp_path, impatient):
    small.engine.search(small.vectors[0])
    with kit.run_python(WRITER, small.engine.folder) as child:
        try:
            child.stdout.readline()
            with pytest.raises(IndexLockedError, match="another process"):
                small.engine.write(lambda writer: None)
            generations = set()
            while len(generations) < 6 and child.poll() is None:
                with Engine.open(small.engine.folder) as fresh:
                    assert fresh.search(small.vectors[5], 1)[0] == 5
                with small.engine.read() as reader:
                    found = reader.search(small.vectors[5], 10**6)[0]
                    assert len(found) == int(reader.get("notes", b"size"))
                    generations.add(reader.version[0])
            small.engine.backup(tmp_path / "backup")
            assert child.poll() is None
        finally:
            child.kill()
    with Engine.open(tmp_path / "backup") as backup, backup.read() as reader:
        assert reader.size == int(reader.get("notes", b"size"))
        assert backup.check() == []


def test_threads_search_while_the_map_grows_and_generations_change(tmp_path, kit, monkeypatch):
    monkeypatch.setattr("asc_index.engine.storage.environment.headroom", lambda: 65536)
    vectors, _ = kit.make_people(4000)
    engine = kit.fill(tmp_path / "index", vectors[:100])
    stop, faults = threading.Event(), []

    def search():
        try:
            with Engine.open(engine.folder) as own:
                while not stop.is_set():
                    assert own.search(vectors[5], 1)[0] == engine.search(vectors[5], 1)[0] == 5
        except BaseException as error:
            faults.append(error)

    threads = [threading.Thread(target=search) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        for ids in np.split(np.arange(100, 4000), 3):
            engine.write(lambda writer, ids=ids: writer.add(ids, vectors[ids]))
            engine.maintain()
            assert engine._current().environment.epoch
            engine.rewrite()
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert not faults
    assert engine.check() == []


def test_a_reader_follows_a_map_that_another_process_grew(tmp_path, kit, monkeypatch):
    monkeypatch.setattr("asc_index.engine.storage.environment.headroom", lambda: 65536)
    with kit.fill(tmp_path / "index", np.eye(48)) as engine:
        engine.search(np.eye(48)[3])
        grow = "import sys; from asc_index.engine import Engine; "
        grow += "Engine.open(sys.argv[1]).write(lambda w: w.put('t', b'k', bytes(5_000_000)))"
        kit.run_python(grow, engine.folder).communicate()
        assert engine.search(np.eye(48)[3], 1)[0] == 3
        with engine.read() as reader:
            assert len(reader.get("t", b"k")) == 5_000_000


def test_a_snapshot_outlasts_a_rewrite(small):
    with small.engine.read() as reader:
        small.engine.rewrite(lambda writer: writer.remove([5]))
        assert reader.search(small.vectors[5], 1)[0] == 5
    assert small.engine.search(small.vectors[5], 1)[0] != 5


LIMITED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, resource.RLIM_INFINITY))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from asc_index.engine import Engine
from asc_index.engine.storage.folder import FORMAT
from asc_index.errors import InputError, StoreError

engine = Engine.open(sys.argv[1])
def fail(action):
    try:
        action()
    except StoreError as error:
        print(error)

fail(lambda: [engine.write(lambda w: w.put("t", b"%d" % i, bytes(10**6))) for i in range(9)])
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
fail(engine.rewrite)
fail(lambda: engine.backup(sys.argv[2]))
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
engine.write(lambda writer: writer.put("t", b"past the first map", bytes(80 << 20)))
"""


@posix_only
def test_a_full_disk_and_a_small_address_space(small, kit, tmp_path):
    limits = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    child = kit.run_python(LIMITED, small.engine.folder, tmp_path / "backup", env=limits)
    messages = child.communicate()[0].splitlines()
    assert child.returncode == 0
    assert len(messages) == 3
    assert all("full" in message for message in messages)
    assert os.listdir(tmp_path) == ["small"]
    assert len(os.listdir(small.engine.folder)) == 4
    with small.engine.read() as reader:
        assert reader.size == 300
        assert [key for key, _ in reader.scan("t")] == [b"0", b"1", b"2", b"past the first map"]


def test_a_rewrite_erases_every_byte(coded):
    secret_id, engine = 0x1122334455667788, coded.engine
    vector = coded.queries[:1]

    def add(writer):
        writer.add([secret_id], vector)
        writer.put("notes", b"secret key", b"secret value" * 999)

    engine.write(add)
    engine.maintain()
    with engine.read() as reader:
        planes = reader.segments()[-1].vector_chunk(0)[:2]
        traces = [np.int64(secret_id).tobytes(), b"secret", *(each.tobytes() for each in planes)]
        dictionary = StoredDictionary.load(reader.records, reader.manifest.dictionary, 48)
        traces.append(dictionary.mean.tobytes())
    assert all(trace in all_bytes(engine.folder) for trace in traces)
    engine.rewrite(lambda w: (w.remove([secret_id, *range(50)]), w.delete("notes", b"secret key")))
    assert not any(trace in all_bytes(engine.folder) for trace in traces)
    assert engine.search(coded.vectors[77], 1, plan="probe")[0] == 77
    assert engine.check() == []


def test_a_rewrite_may_leave_the_new_dictionary_for_later(coded):
    with coded.engine.read() as reader:
        mean = StoredDictionary.load(reader.records, reader.manifest.dictionary, 48).mean.tobytes()
    coded.engine.rewrite(lambda writer: writer.remove([5]), maintains=False)
    assert mean not in all_bytes(coded.folder)
    assert coded.engine.search(coded.vectors[77], 1)[0] == 77
    with pytest.raises(InputError, match="no dictionary yet"):
        coded.engine.search(coded.vectors[77], 1, plan="probe")
    coded.engine.maintain()
    assert coded.engine.search(coded.vectors[77], 1, plan="probe")[0] == 77


def test_a_failed_rewrite_changes_nothing_and_a_new_spec_keeps_tables(small):
    with pytest.raises(ZeroDivisionError):
        small.engine.rewrite(lambda writer: writer.remove([5]) / 0)
    assert small.engine.search(small.vectors[5], 1)[0] == 5
    small.engine.rewrite(spec=EngineSpec(codeword_count=9, attributes=("new",)))
    with small.engine.read() as reader:
        assert (reader.size, reader.attribute_names) == (0, ("new",))
        assert (reader.get("notes", b"first"), reader.count("notes")) == (b"kept", 1)


def test_a_newer_format_is_refused_untouched(small):
    small.engine.close()
    (small.engine.folder / "current.json").write_text(json.dumps({"format": FORMAT + 1}))
    before = all_bytes(small.engine.folder)
    with pytest.raises(StoreError, match=f"format {FORMAT + 1}, newer"):
        Engine.open(small.engine.folder)
    assert all_bytes(small.engine.folder) == before


def test_only_an_empty_folder_becomes_an_index(small, tmp_path):
    (tmp_path / "photo.jpg").touch()
    for action in (Engine.open, lambda path: Engine.create(path, EngineSpec(32))):
        for path in (tmp_path, tmp_path / "photo.jpg"):
            with pytest.raises(NotAnIndexError):
                action(path)
    assert sorted(os.listdir(tmp_path)) == ["photo.jpg", "small"]
    with pytest.raises(StoreError, match="already"):
        Engine.create(small.engine.folder, EngineSpec(32))
    (small.engine.folder / "current.json").unlink()
    with pytest.raises(NotAnIndexError):  # its data may yet be saved
        Engine.create(small.engine.folder, EngineSpec(32))


@pytest.mark.parametrize("existing", [False, True])
def test_a_killed_creation_leaves_no_index_and_can_be_repeated(tmp_path, kit, existing):
    folder = tmp_path / "index"
    if existing:
        folder.mkdir()
    code = "import os, sys; from asc_index.engine import Engine, EngineSpec; "
    code += "os.replace = lambda *paths: os._exit(9); Engine.create(sys.argv[1], EngineSpec(32))"
    with kit.run_python(code, folder) as child:
        assert child.wait() == 9
    assert not is_index(folder)
    Engine.create(folder, EngineSpec(32)).close()
    assert os.listdir(tmp_path) == ["index"]


@posix_only
def test_files_are_private_and_a_read_only_index_is_searched(small, monkeypatch):
    small.engine.rewrite()
    small.engine.close()
    paths = [small.engine.folder, *small.engine.folder.rglob("*")]
    assert not any(path.stat().st_mode & 0o077 for path in paths)
    before = all_bytes(small.engine.folder)
    for path in paths:
        path.chmod(0o500)
    if not os.geteuid():  # root may write anything
        monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)
    with Engine.open(small.engine.folder) as engine:
        assert engine.search(small.vectors[5], 1)[0] == 5
        assert engine.check() == []
        with pytest.raises(StoreError, match="read-only"):
            engine.write(lambda writer: None)
    assert all_bytes(small.engine.folder) == before


FORKED = """
import os, sys
from asc_index.engine import Engine
from asc_index.engine.storage.folder import FORMAT
from asc_index.errors import InputError, IndexLockedError

with Engine.open(sys.argv[1]) as engine, engine.lock():
    if not os.fork():
        with engine.read() as reader:
            print(reader.size, flush=True)
        try:
            with engine.lock(patience=0.2):
                engine.write(lambda writer: None)
        except IndexLockedError:
            print("refused", flush=True)
        os._exit(0)
    os.wait()
"""


@posix_only
def test_a_forked_child_reads_but_is_a_second_writer(small, kit):
    assert kit.run_python(FORKED, small.engine.folder).communicate()[0].split() == [
        "300",
        "refused",
    ]


def test_searches_leave_no_memory_behind(coded):
    def search(count):
        for turn in range(count):
            require = {"half": turn % 2 == 0} if turn % 3 else None
            effort = 0.1 + random.random() / 9
            coded.engine.search(coded.queries[turn % 100], 10, require, effort=effort, plan="probe")

    search(500)
    tracemalloc.start()
    search(1500)
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 20_000


FORKED_WHILE_COMPACTING = """
import os, signal, sys, threading
from asc_index.engine import Engine

engine, stop = Engine.open(sys.argv[1]), threading.Event()
def compact():
    while not stop.is_set():
        engine.rewrite()

(thread := threading.Thread(target=compact)).start()
for _ in range(20):
    stop.wait(0.003)
    if not os.fork():
        signal.alarm(20)
        with Engine.open(sys.argv[1]) as own, own.read() as reader, engine.read() as inherited:
            os._exit(0 if reader.size == inherited.size == 300 else 1)
    print(os.wait()[1])
stop.set()
"""


@posix_only
def test_a_child_forked_during_a_compaction_opens_the_index(small, kit):
    child = kit.run_python(FORKED_WHILE_COMPACTING, small.engine.folder)
    assert child.communicate()[0].split() == ["0"] * 20


def test_reclaim_rewrites_only_a_file_with_much_free_space(small):
    engine = small.engine
    engine.write(lambda writer: [writer.put("t", key, bytes(2 << 20)) for key in (b"a", b"b")])
    engine.reclaim()
    assert len(all_bytes(engine.folder)) > 4 << 20
    assert (engine.folder / "generation-1").exists()
    engine.write(lambda writer: writer.delete("t", b"a"))
    engine.reclaim()
    assert len(all_bytes(engine.folder)) < 3 << 20


def test_format_1_moves_on_at_its_first_write_and_a_kill_spoils_nothing(tmp_path, kit):
    with tarfile.open(Path(__file__).parents[1] / "format1" / "indexes.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path, [each for each in archive if "vectors.asc" in each.name])
    folder = tmp_path / "vectors.asc"

    def formats(path=folder):
        with Engine.open(path) as engine, engine.read() as reader:
            assert engine.check() == []
            return json.loads((path / "current.json").read_text())["format"], reader.format

    with Engine.open(folder) as engine:
        engine.backup(tmp_path / "backup")
        with pytest.raises(ZeroDivisionError):
            engine.write(lambda writer: 1 / 0)
    assert formats() == formats(tmp_path / "backup") == (1, 1)
    code = "import os, sys; from asc_index.engine import Engine, Writer; "
    code += "Writer.finish = lambda _: os._exit(9); Engine.open(sys.argv[1]).write(lambda _: 0)"
    with kit.run_python(code, folder) as child:
        assert child.wait() == 9
    assert formats() == (FORMAT, 1)
    with Engine.open(folder) as engine:
        engine.write(lambda writer: None)
    assert formats() == (FORMAT, FORMAT)


def test_reclaim_fills_half_empty_pages_once(small):
    keys = [
        bytes(key) for key in np.random.default_rng(0).integers(256, size=(9000, 8), dtype="u1")
    ]
    small.engine.write(lambda writer: [writer.put("t", key, bytes(700)) for key in keys])
    before = len(all_bytes(small.engine.folder))
    for _ in range(2):
        small.engine.reclaim()
        assert len(all_bytes(small.engine.folder / "generation-2")) in range(1, int(0.85 * before))
