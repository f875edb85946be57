"""Damage to an index of photos: reading, backing up and forgetting in spite of it, and repair."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from damage_trials import annotations, data_file, trials

from asc_index import DamagedIndexError, Index
from asc_index.cli.main import app
from asc_index.collection.lifecycle import repair
from asc_index.engine.storage.manifest import array_prefix

NAME = "Grace Hopper"


@pytest.fixture(scope="module")
def original(tmp_path_factory, dlib_models):
    """An index with one of everything that a user can enter, moved on from format 1."""
    home = tmp_path_factory.mktemp("repair").resolve()
    with tarfile.open(Path(__file__).parents[2] / "format1" / "indexes.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(home)
    shutil.copytree(home / "resnet.asc", home / "format1.asc")
    with Index.open(home / "resnet.asc", models=dlib_models) as index:
        index.add(home / "photos", workers=1)
        index.compact()
        index.people.name_faces([face_of(index, "collins1")], "Eileen Collins")
    return home / "resnet.asc"


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy.asc")


def face_of(index, photo):
    return index.file_status(index.status().roots[-1].path + f"/{photo}.jpg").faces[0].face


def exported(folder):
    with Index.open(folder) as index:
        return annotations(index)


def flip_within(folder, text):
    whole = data_file(folder).read_bytes()
    assert text in whole
    data_file(folder).write_bytes(whole.replace(text, text[:-1] + bytes([text[-1] ^ 1])))


def lose(folder, *prefixes):
    """Damage records in both of their copies."""
    with Index.open(folder) as index, index.engine.read() as reader:
        keys = [key for prefix in prefixes for key in reader.records.keys(prefix)]
        keys += [key[:1].upper() + key[1:] for key in keys]
        records = [bytes(each[:8]) for key in keys if (each := reader.records.transaction.get(key))]
    for header in records:
        flip_within(folder, header)


def test_annotations_survive_the_loss_of_any_page(original, tmp_path, dlib_models, fuzz_seed):
    outcomes = list(trials(original, tmp_path / "copy", 28, fuzz_seed, dlib_models))
    assert {kind for kind, _, report in outcomes if report.faults} >= {"meta", "branch", "leaf"}


def test_a_bad_crop_and_a_bad_person_block_nothing(folder, tmp_path, dlib_models, new_runner):
    before = exported(folder)
    with Index.open(folder) as index:
        face, other = face_of(index, "hopper0"), face_of(index, "collins3")
        crop = index.crop(face)
        with index.engine.read() as reader:
            key = reader.records.keys(b"tpeople")[0]
            person = key + bytes(reader.records.transaction.get(key))
    flip_within(folder, crop[:-2])
    flip_within(folder, person)
    assert exported(folder) == before
    with Index.open(folder, models=dlib_models) as index:
        assert len(index.check()) == 2
        assert len(index.backup(tmp_path / "backup")) == 1
        assert exported(tmp_path / "backup") == before
        index.forget(face=other)
        with pytest.raises(DamagedIndexError, match="asc-index repair"):
            index.crop(face)
        report = index.repair()
        assert (len(report.faults), report.lost, report.to_describe) == (1, [], 1)
        index.add(runner=new_runner())
        assert len(index.crop(face)) > len(crop) / 2
        assert index.people.of(face).name == NAME
        assert index.check() == []


def test_forget_erases_the_mirrors_too(folder):
    assert data_file(folder).read_bytes().count(NAME.encode()) >= 4
    with Index.open(folder) as index:
        index.forget(person=NAME)
    assert not any(NAME.encode() in path.read_bytes() for path in folder.glob("*/*"))


@pytest.mark.parametrize(
    ("table", "lost"),
    [
        (b"people", None),
        (b"tags", None),
        (b"copies", None),
        (b"files", None),
        (b"appearance", None),
        (b"roots", "the path of a folder"),
        (b"photos", "forgotten"),
        (b"faces", f"confirmed as {NAME}"),
        (b"marks", "marked attributes"),
    ],
)
def test_a_table_lost_with_its_mirror(original, folder, dlib_models, new_runner, table, lost):
    lose(folder, b"t" + table + b"\0")
    report = Index.repair(folder, models=dlib_models)
    assert lost in "\n".join(report.lost) if lost else report.lost == []
    with Index.open(folder, models=dlib_models) as index:
        assert index.check() == []
        index.add(original.parent / "photos", runner=new_runner())
        assert index.check() == []
        if table != b"faces":
            assert index.people.of(face_of(index, "hopper2")).name == NAME


@pytest.mark.parametrize("part", ["column", "vectors", "manifest"])
def test_lost_rows_and_columns_are_made_again(original, folder, dlib_models, new_runner, part):
    with Index.open(folder) as index, index.engine.read() as reader:
        size, segment = reader.size, reader.manifest.segments[0].number
    lose(folder, b"m" if part == "manifest" else array_prefix(segment, part))
    report = Index.repair(folder, models=dlib_models)
    assert (report.lost, bool(report.to_describe)) == ([], part != "column")
    with Index.open(folder, models=dlib_models) as index:
        index.add(original.parent / "photos", runner=new_runner())
        assert (len(index), index.check()) == (size, [])
        assert len(index.search(require={"cap": True})) >= 4
    assert exported(folder) == exported(original)


def test_format_1_is_repaired_from_its_lists(original, tmp_path, dlib_models):
    folder = shutil.copytree(original.with_name("format1.asc"), tmp_path / "old")
    before = exported(folder)
    lose(folder, b"tpeople", b"ttags")
    (folder / "current.json").write_bytes(bytes(30))
    assert Index.repair(folder, models=dlib_models).lost == []
    assert exported(folder) == before


def test_the_command_rehearses_and_refuses_what_it_cannot_save(folder):
    def run(*options):
        return CliRunner().invoke(app, ["repair", "--index", str(folder), *options])

    assert run().output == "The index is whole.\n"
    lose(folder, b"tmarks")
    before = data_file(folder).read_bytes()
    assert "marked" in json.loads(run("--dry-run", "--json").output)["lost"][0]
    assert data_file(folder).read_bytes() == before
    lose(folder, b"tmeta\0settings")
    before = data_file(folder).read_bytes()
    assert "restore a backup" in str(run().exception)
    assert data_file(folder).read_bytes() == before


def test_an_index_of_vectors_loses_only_the_damaged_rows(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(3000, 32))
    with Index.create_for_vectors(tmp_path / "index", 32, ["a"]) as index:
        index.add_vectors(vectors, np.ones((3000, 1)))
        index.remove_vectors([5])
        index.engine.maintain(force_dictionary=True)
        with index.engine.read() as reader:
            trace = reader.segments()[0].vector_chunk(1)[0][7].tobytes()
    flip_within(tmp_path / "index", trace)
    report = Index.repair(tmp_path / "index")
    assert (report.lost, report.lost_ids) == (["1,024 vectors"], list(range(1024, 2048)))
    with Index.open(tmp_path / "index") as index:
        assert (len(index), index.check()) == (1975, [])
        assert index.search_vector(vectors[2999], 1, require={"a": True}, plan="probe")[0] == 2999


@pytest.mark.parametrize("may_be_stale", [False, True])
def test_links_outlive_a_repair_unless_a_revoked_one_may_be_back(folder, monkeypatch, may_be_stale):
    with Index.open(folder) as index:
        token = index.shares.add("Ann").token
    lose(folder, b"tcrops\0")
    mend = repair._mend

    def with_doubt(folder, models, writer, losses):
        losses.may_be_stale = may_be_stale
        return mend(folder, models, writer, losses)

    monkeypatch.setattr(repair, "_mend", with_doubt)
    is_told = any("shared links" in line for line in Index.repair(folder).lost)
    with Index.open(folder) as index:
        assert is_told == (index.shares.find(token) is None) == may_be_stale
