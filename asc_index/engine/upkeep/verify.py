"""Verifying everything in a snapshot: each checksum, and each reference between records."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from asc_index.engine.storage.contents import Contents
from asc_index.engine.storage.dictionary import StoredDictionary
from asc_index.engine.storage.manifest import (
    ARRAYS,
    COUNTS,
    TABLES,
    array_prefix,
    table_key,
    table_of,
)
from asc_index.engine.storage.postings import read_postings
from asc_index.engine.storage.records import mirror_key
from asc_index.engine.storage.rows import decode_vectors
from asc_index.engine.storage.segment import CHUNK_ROWS, Segment, slices
from asc_index.errors import DamagedIndexError

_MAX_PROBLEMS = 100
_END = (b"", b"")


def find_problems(contents: Contents) -> list[str]:
    """One line for each fault. References are followed only once all checksums hold."""
    problems = []
    tables: Counter[str] = Counter()
    owners = set()
    for key in contents.records.keys(b""):
        try:
            contents.records.get(key)
        except DamagedIndexError as error:
            problems.append(str(error))
            if len(problems) == _MAX_PROBLEMS:
                break
        if key.startswith(TABLES):
            tables[table_of(key)] += 1
        elif key.startswith(ARRAYS):
            owners.add(key[: len(array_prefix(0))])
    if not problems:
        try:
            for cause in _broken_references(contents, tables, owners):
                problems.append(str(contents.records.environment.damaged(cause)))
        except DamagedIndexError as error:
            problems.append(str(error))
    return problems


def _broken_references(
    contents: Contents, tables: Counter[str], owners: set[bytes]
) -> Iterator[str]:
    manifest = contents.manifest
    for table in {*tables, *(key[1:].decode() for key in contents.records.keys(COUNTS))}:
        if contents.count(table) != tables[table]:
            yield f"the table '{table}' has {tables[table]} records, not {contents.count(table)}"
    for table in manifest.mirrored:
        head = table_key(table, b"")
        copies = (contents.records.scan(each, each) for each in (head, mirror_key(head)))
        if any(
            a[1] != b[1] or a[0][1:] != b[0][1:] for a, b in zip_longest(*copies, fillvalue=_END)
        ):
            yield f"the table '{table}' differs from its mirror"
    parts = [Contents(contents.records, each) for each in manifest.parts()]
    listed = [each.number for part in parts for each in part.manifest.segments]
    if manifest.dictionary:
        listed.append(manifest.dictionary.number)
        StoredDictionary.load(contents.records, manifest.dictionary, manifest.spec.dim)
    if owners != {array_prefix(number) for number in listed}:
        yield "its manifest does not list the segments and dictionaries that it holds"
    for part in parts:
        if not np.isin(part.side_ids(), part.ids()).all():
            yield "a side vector belongs to no row"
        if (np.diff(part.ids()) == 0).any():
            yield "an id is in two segments"
        for segment in part.segments():
            for fault in _segment_faults(part, segment):
                yield f"segment {segment.info.number} {fault}"


def _segment_faults(contents: Contents, segment: Segment) -> Iterator[str]:
    if (np.diff(segment.ids(), prepend=-1) <= 0).any():
        yield "has ids out of order"
    for number in contents.manifest.columns.values():
        segment.column(number)
    for number in contents.manifest.number_columns.values():
        segment.numbers(number)
    if segment.spec.dim:
        for chunk in range(segment.chunk_count):
            lengths = np.linalg.norm(decode_vectors(*segment.vector_chunk(chunk)), axis=1)
            if not np.allclose(lengths, 1, atol=1e-3):
                yield "has vectors that are not of length 1"
        if segment.info.dictionary and contents.manifest.dictionary:
            posted = np.bincount(read_postings(segment, contents.manifest.dictionary).rows)
            if len(posted) != segment.info.rows or not posted.all():
                yield "has postings that are not of exactly its rows"
    elif segment.info.bitmaps:
        for part in slices(segment.info.rows, CHUNK_ROWS):
            segment.codewords(np.arange(segment.info.rows)[part])
    elif not _postings_match_codewords(segment):
        yield "has postings that differ from its rows' codewords"


def _postings_match_codewords(segment: Segment) -> bool:
    if not segment.info.postings:
        return not (segment.word_starts().any() or segment.buckets().any())
    from asc_index.engine.storage.codewords import invert_codewords

    def whole(part: str) -> np.ndarray:
        pieces = (segment.word_piece(part, piece) for piece in range(segment.piece_count))
        return np.concatenate([np.empty(0, np.uint32), *pieces])

    words, starts = whole("words"), segment.word_starts().astype(np.int64)
    buckets, entries = invert_codewords(words, starts, segment.bucket_shift, segment.bucket_count)
    return np.array_equal(buckets, segment.buckets()) and np.array_equal(entries, whole("entries"))
