"""The work that keeps searches fast as an index changes. Each step is a commit of its own."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from asc_index.engine.storage.environment import Environment, Transaction
from asc_index.engine.storage.manifest import Manifest, SegmentInfo, atom_count
from asc_index.engine.storage.records import Records
from asc_index.engine.storage.writer import Writer
from asc_index.engine.upkeep.merge import merge_segments, next_merge

_MIN_CODED_ROWS = 512  # a smaller segment is scanned in about the time that probing takes


class Step(Enum):
    LEARN = auto()
    MERGE = auto()
    CODE = auto()
    CALIBRATE = auto()


def write_to(environment: Environment, change: Callable[[Writer], Any], commit: bool = True) -> Any:
    def work(transaction: Transaction) -> Any:
        records = Records(environment, transaction)
        writer = Writer(records, Manifest.load(records))
        result = change(writer)
        if commit:
            writer.finish()
        return result

    return environment.transact(work, commit=commit)


def due_step(manifest: Manifest) -> Step | None:
    if _needs_dictionary(manifest):
        return Step.LEARN
    if any(map(next_merge, manifest.parts())):
        return Step.MERGE
    if manifest.dictionary is None:
        return None
    if _uncoded(manifest):
        return Step.CODE
    measured = manifest.dictionary.calibration
    if measured is None or manifest.size < measured.size / 2:
        return Step.CALIBRATE
    grown = manifest.dictionary.added - measured.added > measured.size / 2
    return Step.CALIBRATE if grown else None


def _needs_dictionary(manifest: Manifest) -> bool:
    info, size = manifest.dictionary, manifest.size
    if not manifest.spec.dim or not size:
        return False
    if info is None:
        return manifest.always_code or size >= manifest.spec.coded_from
    outgrown = not info.atoms // 2 <= atom_count(size) <= info.atoms
    replaced = info.added > 0.8 * size
    drifted = info.misfits > max(0.02 * size, 0.1 * info.added)
    return outgrown or replaced or drifted


def _uncoded(manifest: Manifest) -> list[SegmentInfo]:
    """Until the first calibration, and whenever coding is forced, every segment is coded."""
    first = manifest.dictionary is not None and manifest.dictionary.calibration is None
    least = 1 if manifest.always_code or first else _MIN_CODED_ROWS
    return [info for info in manifest.segments if not info.dictionary and info.rows >= least]


def take_step(writer: Writer) -> bool:
    """Do the most pressing piece of work, and say whether more is due."""
    manifest = writer.manifest
    step = due_step(manifest)
    if step is Step.MERGE:
        owner = Writer(writer.records, next(filter(next_merge, manifest.parts())))
        due = next_merge(owner.manifest)
        sources = [segment for segment in owner.segments() if segment.info in due]
        merge_segments(sources, owner)
        for source in sources:
            owner.drop_segment(source)
    elif step is not None:
        from asc_index.engine.upkeep import codes  # small indexes never pay for this import

        if step is Step.LEARN:
            codes.learn_dictionary(writer)
        elif step is Step.CODE:
            info = _uncoded(manifest)[0]
            codes.post_segment(writer, writer.segments()[manifest.segments.index(info)])
        else:
            codes.measure_effort(writer)
    return due_step(manifest) is not None
