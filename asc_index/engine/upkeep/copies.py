"""Filling a new generation by re-insertion, which carries over no deleted byte."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path

from asc_index.engine.spec import EngineSpec
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.environment import Environment, Transaction, new_environment
from asc_index.engine.storage.manifest import (
    COUNTS,
    FIRST_SIDE_NUMBER,
    TABLES,
    Manifest,
    array_prefix,
)
from asc_index.engine.storage.records import Records
from asc_index.engine.storage.segment import Segment
from asc_index.engine.storage.writer import Writer
from asc_index.engine.upkeep.maintenance import take_step, write_to
from asc_index.engine.upkeep.merge import fewest_groups, merge_segments

_COMMIT_BYTES = 32 << 20


def fill_new(spec: EngineSpec, tables: Mapping[str, Mapping[bytes, bytes]], path: Path) -> None:
    def put_tables(writer: Writer) -> None:
        for table, records in tables.items():
            for key, value in records.items():
                writer.put(table, key, value)

    with new_environment(path) as target:
        _start(target, Manifest.empty(spec))
        write_to(target, put_tables)


def fill_backup(source: Contents, path: Path) -> None:
    with new_environment(path) as target:
        _copy_records(source, b"", target)


def fill_rewritten(source: Writer, spec: EngineSpec | None, path: Path) -> None:
    """Copy the tables and, unless `spec` is new, the live rows in as few segments as hold them."""
    source.finish()
    with new_environment(path) as target:
        if spec is None:
            _copy_rows(source, target)
        else:
            _start(target, Manifest.empty(spec))
        _copy_records(source, COUNTS, target)
        _copy_records(source, TABLES, target)


def _start(target: Environment, manifest: Manifest) -> None:
    target.transact(lambda transaction: manifest.save(Records(target, transaction)))


def _copy_rows(source: Writer, target: Environment) -> None:
    info = source.manifest.dictionary
    if info and info.saw_removed_rows:  # an atom may be little more than one removed vector
        info = None
    _start(target, dataclasses.replace(source.manifest, segments=[], dictionary=info, side=None))
    if info:
        _copy_records(source, array_prefix(info.number), target)
    for group in fewest_groups(source.segments()):
        write_to(target, functools.partial(merge_segments, group))
    for group in fewest_groups(source.side.segments() if source.side else []):
        write_to(target, functools.partial(_copy_side_vectors, group))
    while write_to(target, take_step):
        pass


def _copy_side_vectors(sources: list[Segment], writer: Writer) -> None:
    side = writer.manifest.side or Manifest(sources[0].spec, {}, FIRST_SIDE_NUMBER)
    writer.manifest.side = side
    merge_segments(sources, Writer(writer.records, side))


def _copy_records(source: Contents, prefix: bytes, target: Environment) -> None:
    """Copy and verify the records under `prefix`, in commits of bounded size."""

    def copy_from(start: bytes, transaction: Transaction) -> bytes | None:
        records, copied = Records(target, transaction), 0
        for key, payload in source.records.scan(prefix, start):
            if copied > _COMMIT_BYTES:
                return key
            records.put(key, payload, last=key.startswith(TABLES))
            copied += len(key) + len(payload)
        return None

    start: bytes | None = prefix or b"\0"
    while start is not None:
        start = target.transact(functools.partial(copy_from, start))
