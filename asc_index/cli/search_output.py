"""What `asc-index search` prints and saves."""

import io
import os
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from asc_index.cli.options import count_of, print_json, say
from asc_index.display import printable, text_table

if TYPE_CHECKING:
    from asc_index import Hit, Hits, Index
    from asc_index.collection.search.album import Album
    from asc_index.collection.search.explain import Explanation
    from asc_index.collection.search.results import HeldSearch

DRAWING = Path("explain.png")
_HITS_EXPLAINED = 5


@dataclass
class Report:
    hits: "Hits"
    missing: dict[str, str] | None = None  # on a cluster: the shards left out, with the reason
    explanations: "list[Explanation]" = field(default_factory=list)
    album: "Album | None" = None
    _album_line: str = ""

    def explain(
        self,
        held: "HeldSearch",
        indexes: "list[Index]",
        images: list[Path],
        at: tuple[float, float] | None,
        sheet: Path | None,
    ) -> None:
        from asc_index.collection.search.explain_pictures import stage_tiles
        from asc_index.collection.search.export import save_explanation

        self.explanations = held.explain(self.hits[:_HITS_EXPLAINED])
        if sheet is None and any(index.covers(DRAWING) for index in indexes):
            return say("This is a photo folder, so nothing was drawn: name a file with --sheet.")
        stages = stage_tiles(indexes[0].pipeline, images[0], at) if images else []
        save_explanation(sheet or DRAWING, stages, self.hits, self.explanations)
        say(f"The explanation is drawn in {sheet or DRAWING}.")

    def fill(self, folder: Path, links: bool) -> None:
        from asc_index.collection.search.album import copy_photos, link_photos

        self.album = album = (link_photos if links else copy_photos)(self.hits, folder)
        added = count_of(len(album.added), "photo")
        line = f"Linked {added} in {folder}" if links else f"Copied {added} to {folder}"
        self._album_line = line + f"; it held {album.present:,} already" * bool(album.present) + "."

    def show(self, form: str) -> None:
        hits = self.hits
        if form == "json":
            print_json(self._to_dict())
        elif form == "csv":
            _print_csv(hits)
        elif form == "paths":
            paths = dict.fromkeys(hit.path for hit in hits)
            sys.stdout.buffer.write(b"".join(os.fsencode(path) + b"\n" for path in paths))
        elif hits and not self.album:
            print(text_table([_row(hits, hit) for hit in hits]))
        sys.stdout.flush()
        for line in self._remarks(form):
            print(printable(line)) if form == "table" else say(line)
        for shard, reason in (self.missing or {}).items():
            say(f"Partial result: {shard}: {reason}")
        for note in hits.notes:
            say(note)
        if hits.coverage == 1 and hits:
            say("The words covered 100% of the faces searched.")
        if hits.remaining:
            more = "1 more match remains" if hits.remaining == 1 else None
            say(f"{more or f'{hits.remaining:,} more matches remain'}: raise --top, or use --all.")
        if self.album and self.album.failed:
            for failure in self.album.failed:
                say(f"asc-index: {failure.path}: {failure.reason}")
            raise typer.Exit(1)

    def _remarks(self, form: str) -> list[str]:
        explained = zip(self.hits, self.explanations if form != "json" else (), strict=False)
        lines = [f"{hit.rank}: {hit.score:.3f} = {parts.summary()}" for hit, parts in explained]
        return lines + [self._album_line] * bool(self.album)

    def _to_dict(self) -> dict[str, Any]:
        result = self.hits.to_dict()
        for record, explanation in zip(result["hits"], self.explanations, strict=False):
            record["explanation"] = explanation.to_dict()
        if self.missing is not None:
            absent = [{"shard": shard, "reason": why} for shard, why in self.missing.items()]
            result |= {"partial": bool(absent), "missing": absent}
        return result | ({"album": asdict(self.album)} if self.album else {})


def _print_csv(hits: "Hits") -> None:
    from asc_index.collection.search.export import write_hits_csv

    text = io.StringIO()
    write_hits_csv(text, hits)
    sys.stdout.buffer.write(text.getvalue().encode())  # UTF-8, whatever the console's encoding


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
        "box": ",".join(map(str, hit.box)),
        "page": hit.page or None,
        "path": hit.path + f" (+{copies} more)" * bool(copies),
    }
