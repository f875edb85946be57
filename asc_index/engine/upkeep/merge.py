"""Choosing segments to merge, and merging them."""

from collections.abc import Sequence

import numpy as np

from asc_index.engine.spec import EngineSpec
from asc_index.engine.storage.manifest import DictionaryInfo, Manifest, SegmentInfo
from asc_index.engine.storage.postings import Postings, read_postings, write_postings
from asc_index.engine.storage.rows import Rows
from asc_index.engine.storage.segment import Segment, fullness, slices
from asc_index.engine.storage.writer import Writer

_COPIED_AT_ONCE = 32768
_GROWTH = 3  # a segment is left alone while it is this many times the size of all smaller ones
_MAX_DEAD_SHARE = 0.25


def _fullness(spec: EngineSpec, info: SegmentInfo) -> float:
    return fullness(spec, info.live, info.postings * info.live / info.rows)


def next_merge(manifest: Manifest) -> list[SegmentInfo]:
    """The segments that are due to become one; none if all is in order."""
    for info in manifest.segments:
        if info.live < (1 - _MAX_DEAD_SHARE) * info.rows:
            return [info]
    ascending = sorted(manifest.segments, key=lambda info: _fullness(manifest.spec, info))
    total, due = 0.0, 0
    for count, info in enumerate(ascending, 1):
        size = _fullness(manifest.spec, info)
        if total + size > 1:
            break
        if size < _GROWTH * total:
            due = count
        total += size
    return ascending[:due]


def fewest_groups(segments: Sequence[Segment]) -> list[list[Segment]]:
    """Divide `segments` into few groups that each fit one segment."""
    groups: list[list[Segment]] = []
    loads: list[float] = []
    for segment in sorted(segments, key=lambda each: -_fullness(each.spec, each.info)):
        size = _fullness(segment.spec, segment.info)
        home = next((index for index, load in enumerate(loads) if load + size <= 1), len(loads))
        if home == len(loads):
            groups.append([])
            loads.append(0.0)
        groups[home].append(segment)
        loads[home] += size
    return groups


def merge_segments(sources: Sequence[Segment], writer: Writer) -> None:
    """Store the live rows of `sources`, which may be another generation's, as a new segment."""
    manifest = writer.manifest
    kept = [np.flatnonzero(source.live()) for source in sources]
    ids = np.concatenate([each.ids()[live] for each, live in zip(sources, kept, strict=True)])
    places = np.empty(len(ids), np.int32)
    places[np.argsort(ids, kind="stable")] = np.arange(len(ids))
    targets = np.split(places, np.cumsum([len(live) for live in kept])[:-1])

    rows = Rows.blank(manifest.spec, len(ids), len(manifest.columns), len(manifest.number_columns))
    for source, live, target in zip(sources, kept, targets, strict=True):
        for part in slices(len(live), _COPIED_AT_ONCE):
            rows.put(target[part], source.read(live[part], manifest))
    segment = Segment.create(writer.records, manifest, rows)
    del rows

    info = manifest.dictionary
    if info and any(source.info.dictionary for source in sources):
        parts = []
        for source, live, target in zip(sources, kept, targets, strict=True):
            new_rows = np.full(source.info.rows, -1, np.int32)
            new_rows[live] = target
            parts.append(_postings_of(source, info, writer).renumbered(new_rows))
        write_postings(segment, manifest, Postings.join(parts))


def _postings_of(source: Segment, info: DictionaryInfo, writer: Writer) -> Postings:
    if source.info.dictionary:
        return read_postings(source, info)
    from asc_index.engine.upkeep.codes import code_segment  # slow to import, and seldom needed

    return code_segment(writer, source)
