"""What `asc-index search` prints and saves."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from asc_index.cli.output import print_csv, say, show
from asc_index.display import count_of, text_table

if TYPE_CHECKING:
    from asc_index import Hit, Hits, Index
    from asc_index.collection.search.album import Album
    from asc_index.collection.search.explain import Explanation

DRAWING = Path("explain.png")


class Output(NamedTuple):
    """Where the hits go."""

    as_json: bool
    as_csv: bool
    as_paths: bool
    copy_to: Path | None
    link_to: Path | None
    numbered: bool

    @property
    def is_export(self) -> bool:
        return bool(self.as_csv or self.as_paths or self.copy_to or self.link_to)


def draw_explanation(
    sheet: Path | None,
    indexes: "Sequence[Index]",
    images: Sequence[Path],
    at: tuple[float, float] | None,
    time: str | None,
    hits: "Hits",
    explanations: "Sequence[Explanation]",
) -> None:
    from asc_index.collection.search.explain_pictures import stage_tiles
    from asc_index.collection.search.export import save_explanation
    from asc_index.collection.search.filters import seconds_in
    from asc_index.collection.search.requests import with_frames

    if sheet is None and any(index.covers(DRAWING) for index in indexes):
        return say("This is a photo folder, so nothing was drawn: name a file with --sheet.")
    pictures = with_frames(images, None if time is None else seconds_in(time))
    stages = stage_tiles(indexes[0].pipeline, pictures[0], at) if images else []
    save_explanation(sheet or DRAWING, stages, hits, explanations)
    say(f"The explanation is drawn in {sheet or DRAWING}.")


def show_hits(
    output: Output,
    hits: "Hits",
    explanations: "Sequence[Explanation]",
    missing: Mapping[str, str] | None,
) -> None:
    """Fill any album, and print. On a cluster, `missing` has the shards that were left out."""
    album, album_lines = _fill_album(hits, output)
    explained = zip(hits, explanations, strict=False)
    sums = [f"{hit.rank}: {hit.score:.3f} = {parts.summary()}" for hit, parts in explained]
    if output.as_csv or output.as_paths:
        from asc_index.collection.search.export import hits_table, paths_text

        print_csv(*hits_table(hits)) if output.as_csv else sys.stdout.buffer.write(paths_text(hits))
        say(*sums, *album_lines)
    elif output.as_json:
        show(True, _as_json(hits, explanations, missing, album))
        say(*album_lines)
    else:
        rows = [] if album else [_row(hits, hit) for hit in hits]
        show(False, hits, *text_table(rows).splitlines(), *sums, *album_lines)
    sys.stdout.flush()
    say(*(f"Partial result: {shard}: {why}" for shard, why in (missing or {}).items()), *hits.notes)
    if hits.coverage == 1 and hits:
        say(f"The words covered 100% of the {'faces' if hits[0].box else 'photos'} searched.")
    if 0 < hits.matches_end == hits.matches - hits.remaining < len(hits):
        first = "hit matches" if hits.matches_end == 1 else f"{hits.matches_end:,} hits match"
        say(f"The first {first}; the others are only the nearest.")
    if hits.remaining:
        more = count_of(hits.remaining, "more match remains", "more matches remain")
        say(f"{more}: raise --top, or use --all.")
    if album and album.failed:
        say(*(f"asc-index: {failure.path}: {failure.reason}" for failure in album.failed))
        sys.exit(1)


def _fill_album(hits: "Hits", output: Output) -> "tuple[Album | None, list[str]]":
    if not (folder := output.copy_to or output.link_to):
        return None, []
    from asc_index.collection.search.album import copy_photos, link_photos

    album = (link_photos if output.link_to else copy_photos)(hits, folder, output.numbered)
    added = count_of(len(album.added), "photo")
    line = f"Linked {added} in {folder}" if output.link_to else f"Copied {added} to {folder}"
    return album, [line + f"; it held {album.present:,} already" * bool(album.present) + "."]


def _as_json(
    hits: "Hits",
    explanations: "Sequence[Explanation]",
    missing: Mapping[str, str] | None,
    album: "Album | None",
) -> dict[str, Any]:
    result = hits.to_dict()
    for record, explanation in zip(result["hits"], explanations, strict=False):
        record["explanation"] = explanation
    if missing is not None:
        absent = [{"shard": shard, "reason": why} for shard, why in missing.items()]
        result |= {"partial": bool(absent), "missing": absent}
    return result | ({"album": album} if album else {})


def _row(hits: "Hits", hit: "Hit") -> dict[str, object]:
    """With no example, or with words, probabilities stand in for the score."""
    has_score = hit.chance is not None and hits.coverage is None
    copies = len(hit.paths) - 1
    return {
        "rank": hit.rank,
        "score": f"{hit.score:.3f}" if has_score else None,
        **{"chance" if n == "match" else n: value for n, value in hits.measures(hit).items()},
        "face": hit.face,
        "person": hit.label,
        "and": ", ".join(each.label or str(each.face) for each in hit.together),
        "taken": hit.taken and hit.taken[:10],
        "box": hit.box and ",".join(map(str, hit.box)),
        "page": hit.page or None,
        "time": hit.times,
        "path": hit.path + f" (+{copies} more)" * bool(copies),
    }
