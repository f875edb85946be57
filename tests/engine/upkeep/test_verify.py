"""Damage must give an error: never a crash, and never a wrong result."""

import contextlib
import json
import os
import random
import shutil

import numpy as np
import pytest

from asc_index.engine import CodewordQuery, Engine, EngineSpec
from asc_index.engine.storage.manifest import MANIFEST_KEY
from asc_index.engine.storage.pages import META, read_meta
from asc_index.engine.storage.records import Records
from asc_index.errors import AscIndexError, DamagedIndexError, StoreError


def data_file(folder):
    return next(folder.glob("generation-*/data.mdb"))


def answers(engine):
    """Something of everything that a reader can ask."""
    with engine.read() as reader:
        results = [reader.get("notes", b"first"), list(reader.scan("notes")), reader.count("notes")]
        ids = reader.ids()[::7]
        if reader.spec.dim:
            query = np.ones(reader.spec.dim) + np.arange(reader.spec.dim) % 3
            for plan in ("probe", "scan"):
                results += reader.search(query, 10, {"half": True}, effort=30, plan=plan)
            results.append(reader.vectors(ids))
        else:
            results += reader.search_codewords(CodewordQuery(np.arange(900), np.ones(900)), 10)
            results += reader.codewords(ids)
        results.append(reader.probabilities(ids))
    return [each.tobytes() if isinstance(each, np.ndarray) else each for each in results]


@pytest.fixture(params=["vectors", "bitmaps", "lists"])
def folder(request, tmp_path, kit):
    """A closed, compact index."""
    if request.param == "vectors":
        engine = kit.fill(tmp_path / "index", *kit.make_people(200), coded=True)
    else:
        spec = EngineSpec(
            codeword_count=900 if request.param == "bitmaps" else 9000, attributes=("half",)
        )
        engine = Engine.create(tmp_path / "index", spec, {"notes": {b"first": b"kept"}})
        words = np.random.default_rng(0).integers(900, size=(60, 30))
        engine.write(lambda writer: writer.add(range(60), codewords=words))
    engine.rewrite()
    engine.close()
    return engine.folder


def raw_records(folder):
    with Engine.open(folder) as engine, engine.read() as reader:
        cursor = reader.records.transaction.cursor()
        return {bytes(key): bytes(record) for key, record in cursor}


def test_a_cut_file_is_refused(folder):
    path = data_file(folder)
    whole = path.read_bytes()
    for size in (0, 100, 4096, 8192, len(whole) // 2):
        path.write_bytes(whole[:size])
        with pytest.raises(DamagedIndexError):
            Engine.open(folder)
        assert path.stat().st_size == size
    path.unlink()
    with pytest.raises(DamagedIndexError, match="missing"):
        Engine.open(folder)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot cut a mapped file")
def test_a_file_cut_while_open_is_refused(small):
    small.engine.search(small.vectors[0])
    os.truncate(data_file(small.engine.folder), 9000)
    with pytest.raises(DamagedIndexError, match="cut short"):
        small.engine.search(small.vectors[0])
    with pytest.raises(DamagedIndexError, match="cut short"):
        small.engine.write(lambda writer: None)
    assert "cut short" in small.engine.check()[0]


def test_a_healthy_file_that_lacks_its_free_tail_opens(small, monkeypatch):
    monkeypatch.setattr(
        "asc_index.engine.storage.environment.Environment._pad_file", lambda self: None
    )
    small.engine.write(lambda w: (w.put("t", b"k", bytes(10**6)), w.delete("t", b"k")))
    assert small.engine._current().environment._is_short()
    small.engine.close()
    with Engine.open(small.engine.folder) as engine:
        assert engine.check() == []


@pytest.mark.parametrize("text", ["", "{", "[]", '{"format": 1}', '{"format": 1, "generation": 9}'])
def test_a_damaged_pointer_is_refused(small, text):
    (small.engine.folder / "current.json").write_text(text)
    with pytest.raises(DamagedIndexError):
        small.engine.write(lambda writer: None)
    assert data_file(small.engine.folder).exists()


def test_an_altered_byte_in_any_record_or_key_is_noticed(folder):
    rng, path, backup = random.Random(0), data_file(folder), folder.with_name("backup")
    whole = path.read_bytes()
    with Engine.open(folder) as engine:
        expected = answers(engine)
    for key, record in raw_records(folder).items():
        small_record = key + record in whole
        for text in (key + record, record) if small_record else (record,):
            flipped = bytearray(text)
            flipped[rng.randrange(len(text) - len(record) or len(text))] ^= 1 << rng.randrange(8)
            path.write_bytes(whole.replace(text, flipped))
            with contextlib.suppress(DamagedIndexError), Engine.open(folder) as engine:
                assert engine.check()
                with contextlib.suppress(DamagedIndexError):
                    assert answers(engine) == expected
                shutil.rmtree(backup, ignore_errors=True)
                holes = engine.backup(backup)
                with Engine.open(backup) as copy:
                    assert copy.check() if holes else answers(copy) == expected


def forge(folder, key, payload):
    """Store `payload` under a right checksum, as only a bug or a forger would."""
    with Engine.open(folder) as engine:
        environment = engine._current().environment
        environment.transact(
            lambda transaction: Records(environment, transaction).put(key, payload)
        )


def exercise(folder):
    with contextlib.suppress(StoreError), Engine.open(folder) as engine, np.errstate(all="ignore"):
        engine.check()
        with contextlib.suppress(AscIndexError):
            answers(engine)
        engine.rewrite()


def restore(folder, whole):
    data_file(folder).write_bytes(whole)


def test_fuzzed_arrays_under_right_checksums_crash_nothing(folder, fuzz_seed):
    rng, whole = np.random.default_rng(fuzz_seed), data_file(folder).read_bytes()
    arrays = {key: value for key, value in raw_records(folder).items() if key.startswith(b"a")}
    for key, record in arrays.items():
        for share in (0.02, 1):
            payload = np.frombuffer(record[8:], np.uint8).copy()
            hit = rng.random(len(payload)) < share
            payload[hit] = rng.integers(256, size=hit.sum())
            forge(folder, key, payload.tobytes())
            exercise(folder)
            restore(folder, whole)
        forge(folder, key, record[8:-1])
        with Engine.open(folder) as engine:
            assert "wrong size" in engine.check()[0]
        restore(folder, whole)


def test_a_fuzzed_manifest_under_a_right_checksum_crashes_nothing(folder, fuzz_seed):
    rng, whole = random.Random(fuzz_seed), data_file(folder).read_bytes()
    original = raw_records(folder)[MANIFEST_KEY][8:]
    refused = 0
    for _ in range(60):
        parent = fields = json.loads(original)
        while True:
            name = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not parent[name] or not isinstance(parent[name], dict | list) or rng.random() < 0.1:
                break
            parent = parent[name]
        parent[name] = rng.choice([None, -1, 0, 1, 2, 64, 2**31, 2**70, 0.5, "x", [], {}, [1]])
        forge(folder, MANIFEST_KEY, json.dumps(fields).encode())
        try:
            Engine.open(folder).close()
            exercise(folder)
        except DamagedIndexError:
            refused += 1
        restore(folder, whole)
    assert 20 < refused < 60


def test_check_follows_references(small):
    def break_references(writer):
        writer.records.delete(b"tnotes\0first")
        writer.segments()[0].put("ids", np.zeros(300, np.int64))

    small.engine.write(break_references)
    report = "\n".join(small.engine.check())
    assert "'notes' has 0 records, not 1" in report
    assert "ids out of order" in report


def test_no_flipped_bit_in_the_latest_meta_page_goes_back_a_commit(small):
    small.engine.write(lambda writer: writer.put("notes", b"first", b"latest"))
    small.engine.close()
    path = data_file(small.engine.folder)
    whole = path.read_bytes()
    size = read_meta(whole).page_size
    start = max((0, size), key=lambda at: read_meta(whole[at:]).commit)
    for bit in range(8 * (META.size - 24), 8 * META.size):
        flipped = bytearray(whole)
        flipped[start + bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        with pytest.raises(DamagedIndexError):
            Engine.open(small.engine.folder)
