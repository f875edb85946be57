"""Making a sound generation from what is left of a damaged one."""

import functools
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from asc_index.engine.spec import MIN_DIM, EngineSpec
from asc_index.engine.storage import folder as folders
from asc_index.engine.storage.dictionary import StoredDictionary
from asc_index.engine.storage.environment import Environment, Transaction, new_environment
from asc_index.engine.storage.locks import WriterLock, lease
from asc_index.engine.storage.manifest import (
    ARRAYS,
    COUNTS,
    SPACERS,
    TABLES,
    Manifest,
    array_prefix,
    table_of,
)
from asc_index.engine.storage.pages import PageFile
from asc_index.engine.storage.postings import delete_postings, read_postings
from asc_index.engine.storage.records import Records, make_record, payload_of
from asc_index.engine.storage.rows import UNKNOWN
from asc_index.engine.storage.salvage import Salvage, latest_meta
from asc_index.engine.storage.segment import CHUNK_ROWS, PIECE_SHIFT, Segment, slices
from asc_index.engine.storage.writer import Writer
from asc_index.engine.upkeep.copies import Record, store_all
from asc_index.engine.upkeep.maintenance import take_step, write_to
from asc_index.engine.upkeep.merge import merge_segments
from asc_index.errors import DamagedIndexError, StoreError

Result = TypeVar("Result")


@dataclass
class Losses:
    """What neither a record nor its mirror could supply."""

    records: Counter[str] = field(default_factory=Counter)  # by table
    rows: int = 0
    ids: list[int] = field(default_factory=list)  # of those rows, as far as they are known
    side_vectors: int = 0
    columns: Counter[str] = field(default_factory=Counter)  # the rows that lack a value now
    manifest: bool = False  # and with it all rows: the mender must `reset` the writer
    may_be_stale: bool = False  # records may be older than the latest commit


def unrepairable(folder: object, cause: str) -> DamagedIndexError:
    return DamagedIndexError(
        f"{folder} cannot be repaired, and is left as it was: {cause}; restore a backup"
    )


def repair_folder(
    folder: Path, mend: Callable[[Writer, Losses], Result], dry_run: bool = False
) -> Result:
    """Replace the current generation. `mend` makes the tables agree with what is left."""

    def fill(source: Path, path: Path) -> None:
        with new_environment(path) as target:
            stale = _salvage_into(target, source)
            results.append(target.transact(functools.partial(_mend, target, mend, stale)))
            while not dry_run and write_to(target, take_step):
                pass

    results: list[Result] = []
    lock = WriterLock.of(folder)
    with lease(folder), lock.held(), lock.turn:
        try:
            if (current := folders.surviving_generation(folder)) is None:
                raise unrepairable(folder, "its data file is gone")
            source = folders.generation_path(folder, current)
            if dry_run:
                with tempfile.TemporaryDirectory(prefix=folders.TRASH, dir=folder) as scratch:
                    fill(source, Path(scratch))
            else:
                folders.restore_pointer(folder, current)
                folders.clear_leftovers(folder, current)
                folders.publish_generation(folder, current + 1, functools.partial(fill, source))
                folders.clear_leftovers(folder, current + 1)
        except OSError as error:
            raise StoreError(f"cannot repair {folder}: {error.strerror}") from error
    return results[-1]


def _salvage_into(target: Environment, source: Path) -> bool:
    """Store one sound copy of each record, and say whether some may be outdated."""
    with open(source / "data.mdb", "rb") as file:
        if (meta := latest_meta(source, file)) is None:
            raise unrepairable(source.parent, "both of its meta pages are lost")
        salvage = Salvage(PageFile(file, meta))
        store_all(target, _first_copies(salvage))
    return salvage.may_be_stale


def _first_copies(salvage: Salvage) -> Iterator[Record]:
    for key, record in salvage.records():
        if key and not key.startswith(SPACERS):
            own = key[:1].lower() + key[1:]
            yield own, record if own == key else make_record(own, payload_of(record))


def _mend(
    target: Environment,
    mend: Callable[[Writer, Losses], Result],
    may_be_stale: bool,
    transaction: Transaction,
) -> Result:
    records, losses = Records(target, transaction), Losses(may_be_stale=may_be_stale)
    try:
        manifest = Manifest.load(records)
    except DamagedIndexError:
        manifest, losses.manifest = Manifest.empty(EngineSpec(MIN_DIM)), True
    writer = Writer(records, manifest)
    _recount(writer, losses)
    mirrored, manifest.mirrored = manifest.mirrored, []
    for table in mirrored:
        writer.mirror(table)
    _mend_rows(writer, losses)
    result = mend(writer, losses)
    writer.finish()
    return result


def _recount(writer: Writer, losses: Losses) -> None:
    found = Counter(map(table_of, writer.records.keys(TABLES)))
    for table in {*found, *(key[1:].decode() for key in writer.records.keys(COUNTS))}:
        if (missing := writer.count(table) - found[table]) > 0:
            losses.records[table] = missing
        writer.store_count(table, found[table])


def _survives(read: Callable[..., object], *arguments: object) -> bool:
    try:
        read(*arguments)
    except DamagedIndexError:
        return False
    return True


def _mend_rows(writer: Writer, losses: Losses) -> None:
    manifest, records = writer.manifest, writer.records
    info = manifest.dictionary
    if info and not _survives(StoredDictionary.load, records, info, manifest.spec.dim):
        writer.drop_dictionary()
    for segment in writer.segments():
        _mend_segment(writer, segment, losses)
    if annex := writer.annex:  # the mender makes its rows and numbers again
        for segment in annex.segments():
            _mend_segment(annex, segment, Losses())
    for rows in filter(None, (writer, annex)):
        if side := rows.side:
            before = side.size
            for segment in side.segments():
                _mend_segment(side, segment, Losses())
            side.remove(side.ids()[~rows.contains(side.ids())])
            losses.side_vectors += before - side.size
    owners = [each.number for part in manifest.parts() for each in part.segments]
    owners += [manifest.dictionary.number] if manifest.dictionary else []
    listed = set(map(array_prefix, owners))
    for key in records.keys(ARRAYS):
        if key[: len(array_prefix(0))] not in listed:
            records.delete(key)


def _mend_segment(writer: Writer, segment: Segment, losses: Losses) -> None:
    """Keep the rows whose vectors or codewords are whole. A lost column becomes unknown."""
    manifest, info = writer.manifest, segment.info
    if info.live == info.rows:
        segment.put_live(np.ones(info.rows, bool))
    if not (_survives(segment.ids) and _survives(segment.live)):
        losses.rows += info.live
        writer.drop_segment(segment)
        return
    live, whole = segment.live(), _whole_rows(segment)
    losses.ids += segment.ids()[live & ~whole].tolist()
    losses.rows += int((live & ~whole).sum())
    segment.put_live(live & whole)
    for name, number in manifest.columns.items():
        if not _survives(segment.column, number):
            segment.put_column(number, np.full(info.rows, UNKNOWN, np.uint16))
            losses.columns[name] += info.live
    for name, number in manifest.number_columns.items():
        if not _survives(segment.numbers, number):
            segment.put_numbers(number, np.full(info.rows, np.nan))
            losses.columns[name] += info.live
    if info.dictionary and not _survives(read_postings, segment, manifest.dictionary):
        delete_postings(segment)
    if manifest.dictionary and not whole.all():
        manifest.dictionary.saw_removed_rows = True
    if info.live:  # written anew, it has its mirrors and its inverted lists again
        merge_segments([segment], writer)
    writer.drop_segment(segment)


def _whole_rows(segment: Segment) -> np.ndarray:
    whole = np.zeros(segment.info.rows, bool)
    if not (segment.spec.dim or _survives(segment.word_starts)):
        return whole
    if segment.spec.dim or segment.info.bitmaps:
        read = segment.vector_chunk if segment.spec.dim else segment.tile
        for chunk, part in enumerate(slices(len(whole), CHUNK_ROWS)):
            whole[part] = _survives(read, chunk)
        return whole
    lost = [not _survives(segment.word_piece, "words", n) for n in range(segment.piece_count)]
    lost_before, starts = np.cumsum([0, *lost, 0]), segment.word_starts().astype(np.int64)
    return lost_before[starts[:-1] >> PIECE_SHIFT] == lost_before[-(-starts[1:] >> PIECE_SHIFT)]
