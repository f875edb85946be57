"""`asc-index status`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from asc_index.cli.common_options import INDEX_AND_JSON, open_index
from asc_index.cli.output import LISTED, first_of, show
from asc_index.cli.parameters import PATH, argument
from asc_index.display import count_of, sentence, stretch

if TYPE_CHECKING:
    from asc_index.collection.indexing.status import FileStatus, Status


@click.command()
@argument("[PHOTOS]...", "Photos to ask about.", PATH)
@INDEX_AND_JSON
def status(photos: tuple[Path, ...], folder: Path | None, as_json: bool) -> None:
    """Show what the index holds, or why a photo is not found.

    \b
    Examples:
      asc-index status
      asc-index status ~/Pictures/1984/picnic.jpg
    """
    index = open_index(folder)
    whole, files = index.status(), index.file_statuses(photos)
    lines = [line for file in files for line in _file_lines(file)] or _lines(whole)
    show(as_json, whole.to_dict() | ({"files": files} if files else {}), *lines)


def _lines(whole: "Status") -> list[str]:
    if whole.preset is None:
        return [f"{count_of(whole.faces, 'vector')}; format {whole.format}."]
    lines = [
        f"{count_of(whole.faces, 'face')} in {count_of(whole.photos, 'photo')}; "
        f"{whole.preset} preset, format {whole.format}."
    ]
    if whole.unfinished:
        lines.append("A build is running, or was cut short: 'asc-index build' finishes it.")
    if whole.newer_models:
        lines.append(
            "This release has newer models. 'asc-index build --upgrade' moves the index to them, "
            "and keeps all that you entered."
        )
    if whole.words or whole.described_photos:
        lines.append(f"Photos searchable by scene: {whole.described_photos:,} of {whole.photos:,}")
    if whole.words or whole.described:
        advice = "; 'asc-index build --words' does the rest" * (whole.described < whole.faces)
        lines.append(f"Faces searchable in words: {whole.described:,} of {whole.faces:,}{advice}")
    for count, label in (
        (whole.people, "Named people"),
        (whole.paths - whole.photos, "Identical copies"),
        (whole.faceless, "Photos with no face"),
        (whole.pending, "Photos that wait for 'asc-index build'"),
        (whole.missing, "Photos that are gone ('build --prune' deletes their records)"),
        (whole.unplaced, "Annotated faces that wait in 'asc-index unplaced list'"),
        (whole.forgotten, "Forgotten photos"),
    ):
        lines += [f"{label}: {count:,}"] if count else []
    for root in whole.roots:
        notes = ["offline"] * root.offline + ["unfinished"] * root.unfinished
        notes += [f"without {glob}" for glob in root.exclude]
        lines.append(f"Folder: {root.path}" + (f" ({', '.join(notes)})" if notes else ""))
        lines += [f"Offline: {link}" for link in root.offline_links]
    failed = [f"{each.path}: {each.reason}" for each in whole.unlisted + whole.failed]
    lines += first_of(failed, "Skipped ")
    lines += [f"Gone: {path}" for path in whole.gone[:LISTED]]
    if (more := whole.missing - LISTED) > 0:
        lines.append(f"Gone: {more:,} more; --json lists up to 500.")
    return lines


def _file_lines(file: "FileStatus") -> list[str]:
    lines = [f"{file.path}: {file.state}" + (f". {sentence(file.reason)}" if file.reason else "")]
    taken = file.taken
    if taken and (end := file.taken_end):  # a bare day, month or year is what its two ends share
        taken = next(taken[:length] for length in (10, 7, 4) if taken[:length] == end[:length])
    source = file.date_source and f"(from {file.date_source})"
    known = [taken, source, file.location and "at {:.5f},{:.5f}".format(*file.location)]
    if any(known):
        lines.append(f"  taken {' '.join(filter(None, known))}")
    for face in file.faces:
        page = f" on page {face.page}" if len(file.sizes) > 1 else ""
        page += f" during {stretch(face.start, face.end)}" if face.span else ""
        name = f": {face.label}" if face.person else ""
        lines.append(f"  face {face.face} at {','.join(map(str, face.box))}{page}{name}")
    return lines
