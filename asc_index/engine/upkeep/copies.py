"""Filling a new generation by re-insertion, which carries over no deleted byte."""

import contextlib
import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from asc_index.engine.spec import EngineSpec
from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.environment import Environment, Transaction, new_environment
from asc_index.engine.storage.manifest import (
    ARRAYS,
    COUNTS,
    MANIFEST_KEY,
    Manifest,
    array_prefix,
    put_spacers,
    table_key,
)
from asc_index.engine.storage.records import Records, hole_for, is_sound, make_record, mirror_key
from asc_index.engine.storage.segment import Segment
from asc_index.engine.storage.writer import Writer
from asc_index.engine.upkeep.maintenance import take_step, write_to
from asc_index.engine.upkeep.merge import fewest_groups, merge_segments
from asc_index.errors import DamagedIndexError

_COMMIT_BYTES = 32 << 20
Record = tuple[bytes, bytes]  # a key, and a value with its checksums


def fill_new(spec: EngineSpec, tables: Mapping[str, Mapping[bytes, bytes]], path: Path) -> None:
    def put_tables(writer: Writer) -> None:
        for table, records in tables.items():
            for key, value in records.items():
                writer.put(table, key, value)

    with new_environment(path) as target:
        _start(target, Manifest.empty(spec))
        write_to(target, put_tables)


def fill_backup(source: Contents, path: Path) -> list[str]:
    """Returns a line for each record that is damaged, in the copy as in the source."""
    holes: list[str] = []
    with new_environment(path) as target:
        store_all(target, _tables(source, holes, mirrors=True))
        for prefix in (ARRAYS, COUNTS, MANIFEST_KEY):
            store_all(target, _verified(source, mirror_key(prefix)))
            store_all(target, _verified(source, prefix))
        if source.format > 1:
            target.transact(lambda transaction: put_spacers(Records(target, transaction)))
        store_all(target, _tables(source, holes))
    return holes


def fill_rewritten(source: Writer, spec: EngineSpec | None, path: Path, maintains: bool) -> None:
    """Copy the tables and, unless `spec` is new, the live rows in as few segments as hold them.

    The annex is copied either way.
    """
    source.finish()
    with new_environment(path) as target:
        store_all(target, _tables(source, [], mirrors=True))
        if spec is None:
            _copy_rows(source, target)
            while maintains and write_to(target, take_step):
                pass
        else:
            mirrored = source.manifest.mirrored
            _start(target, dataclasses.replace(Manifest.empty(spec), mirrored=mirrored))
        if annex := source.annex:
            _copy_annex(annex, target)
        store_all(target, [*_verified(source, mirror_key(COUNTS)), *_verified(source, COUNTS)])
        store_all(target, _tables(source, []))


def _start(target: Environment, manifest: Manifest) -> None:
    target.transact(lambda transaction: manifest.save(Records(target, transaction)))


def _copy_rows(source: Writer, target: Environment) -> None:
    info = source.manifest.dictionary
    if info and info.saw_removed_rows:  # an atom may be little more than one removed vector
        info = None
    _start(target, dataclasses.replace(_without_rows(source.manifest), dictionary=info))
    if info:
        store_all(target, _verified(source, array_prefix(info.number)))
    _copy_segments(source, target, lambda manifest: manifest)


def _copy_annex(source: Writer, target: Environment) -> None:
    write_to(target, lambda to: setattr(to.manifest, "annex", _without_rows(source.manifest)))
    _copy_segments(source, target, operator.attrgetter("annex"))


def _without_rows(manifest: Manifest) -> Manifest:
    return dataclasses.replace(manifest, segments=[], side=None, annex=None)


def _copy_segments(
    source: Writer, target: Environment, home: Callable[[Manifest], Manifest]
) -> None:
    """The rows of `source` and their side vectors, into one part of the target's manifest."""

    def copy(group: list[Segment], is_side: bool, writer: Writer) -> None:
        part = home(writer.manifest)
        if is_side:
            part.side = part.side or part.empty_side(group[0].spec)
            part = part.side
        merge_segments(group, Writer(writer.records, part))

    for rows in filter(None, (source, source.side)):
        for group in fewest_groups(rows.segments()):
            write_to(target, functools.partial(copy, group, rows is not source))


def _verified(source: Contents, prefix: bytes) -> Iterator[Record]:
    """The records under `prefix`. A damaged one is taken from its other copy."""
    for key, record in source.records.scan_unverified(prefix, prefix):
        if not is_sound(key, record):
            if (other := source.records.get(key[:1].swapcase() + key[1:])) is None:
                raise source.records.failure(key)
            record = make_record(key, other)
        yield key, record


def _tables(source: Contents, holes: list[str], mirrors: bool = False) -> Iterator[Record]:
    """A damaged record that has no mirror stays damaged, for `repair`, and is named in `holes`."""
    for table in [key[1:].decode() for key, _ in _verified(source, COUNTS)]:
        head = table_key(table, b"")
        if table in source.manifest.mirrored:
            yield from _mirrored(source, table, mirror_key(head) if mirrors else head)
        elif not mirrors:
            for key, record in source.records.scan_unverified(head, head):
                if not is_sound(key, record):
                    holes.append(str(source.records.failure(key)))
                    record = hole_for(record)
                yield key, record


def _mirrored(source: Contents, table: str, head: bytes) -> Iterator[Record]:
    """One copy of a table as it is stored, or from the first fault on as it is read."""
    done = None
    with contextlib.suppress(DamagedIndexError):
        for key, record in source.records.scan_unverified(head, head):
            if not is_sound(key, record):
                raise source.records.failure(key)
            yield (done := key), record
        return
    for key, value in source.scan(table, after=done and done[len(head) :]):
        yield head + key, make_record(head + key, value)


def store_all(target: Environment, records: Iterable[Record]) -> None:
    """In commits of bounded size. Of two records with one key, the first stays."""

    def commit(transaction: Transaction) -> None:
        for key, record in batch:
            # Appending fills the pages, and is refused for a key that is not the last.
            if not transaction.put(key, record, append=True):
                transaction.put(key, record, overwrite=False)

    batch, size = [], 0
    for each in records:
        batch.append(each)
        if (size := size + len(each[1]) + 200) > _COMMIT_BYTES:
            target.transact(commit)
            batch, size = [], 0
    if batch:
        target.transact(commit)
