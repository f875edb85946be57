"""What a search gives: its hits, as a script, a terminal and a notebook see them."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from asc_index import display
from asc_index.collection.catalog.catalog import reading
from asc_index.collection.search.hits import Hit
from asc_index.engine import Engine
from asc_index.errors import ImageError, StoreError

_SMALL_PHOTO = 192  # pixels


class Hits(list[Hit]):
    """A search's hits in order, and what it knows of those that are not listed."""

    matches: int = 0  # in the whole search: an example's likely matches, or all that pass
    remaining: int = 0  # the matches after these hits
    matches_end: int = 0  # the place in this list after its last match
    removed: int = 0  # the person's photos, if the filters removed them all
    coverage: float | None = None  # in a search by words, the share of the hits that it judged
    notes: Sequence[str] = ()
    asked: Mapping[str, bool] = {}  # the query's attributes, and whether each is wanted
    shows_quality: bool = False  # it chose or ordered the hits
    _folders: Sequence[Path] = ()

    def to_dict(self) -> dict[str, Any]:
        """As `search --json` prints it."""
        facts = ("matches", "remaining", "matches_end", "removed", "coverage", "notes")
        return {"hits": [hit.to_dict() for hit in self]} | {n: getattr(self, n) for n in facts}

    def to_records(self) -> list[dict[str, Any]]:
        """Flat rows, for `pandas.DataFrame`."""
        return [hit.to_record() for hit in self]

    def measures(self, hit: Hit) -> dict[str, str]:
        """What put a hit here, as it is shown: its chance, and the attributes' probabilities."""
        shown = {} if hit.chance is None else {"match": f"{hit.chance:.0%}"}
        if self.coverage is not None:
            shown["words"] = f"{hit.score:.0%}"
        if self.shows_quality:
            shown["quality"] = f"{hit.quality:.0%}"
        for name, is_wanted in self.asked.items():
            has_it = hit.attributes.get(name)
            text = "?" if has_it is None else f"{has_it if is_wanted else 1 - has_it:.0%}"
            shown[name if is_wanted else f"not {name}"] = text
        return shown

    def captions(self) -> list[str]:
        """For a sheet: each hit's measures, its person, and enough of its path to find the file."""
        folders = [Path(hit.path).parent.parts for hit in self]
        shared = len(list(takewhile(lambda p: len(set(p)) == 1, zip(*folders, strict=False))))
        captions = []
        for hit, folder in zip(self, folders, strict=True):
            first, *more = [f"{value} {name}" for name, value in self.measures(hit).items()] or [""]
            lines = [f"{hit.rank}. {first}", *more, hit.times, hit.label, (hit.taken or "")[:10]]
            lines += ["".join(f"{part}/" for part in folder[shared:]), os.path.basename(hit.path)]
            captions.append(
                "\n".join(filter(None, [*lines, f"page {hit.page}" if hit.page else ""]))
            )
        return captions

    def __repr__(self) -> str:
        rows = [
            {"rank": hit.rank, **self.measures(hit), "person": hit.label}
            | {"time": hit.times, "path": hit.path}
            for hit in self[: display.ROWS_SHOWN]
        ]
        return "\n".join(filter(None, [self._summary(len(rows)), display.text_table(rows)]))

    def _repr_html_(self) -> str:
        shown = self[: display.FACES_SHOWN]
        crops = _stored_crops(self._folders, [hit.face for hit in shown if hit.face is not None])
        pictures = (_small_photo(hit) if hit.face is None else crops.get(hit.face) for hit in shown)
        tiles = zip(pictures, self.captions(), strict=False)
        return display.html_faces(self._summary(len(shown)), tiles)

    def _summary(self, shown: int) -> str:
        counts = display.count_of(len(self), "hit")
        counts += f", the first {shown} shown" * (shown < len(self))
        counts += f"; {self.matches:,} in all match" * (self.matches not in (0, len(self)))
        counts += f", {self.remaining:,} of them not listed" * bool(self.remaining)
        return " ".join([f"{counts}.", *self.notes])


def _small_photo(hit: Hit) -> bytes | None:
    """None if it is offline, or its file has changed."""
    from asc_index.collection.media.originals import Original
    from asc_index.imaging import encode_jpeg
    from asc_index.imaging.metadata import sidecar_orientation

    original = Original.among(hit.photo, hit.paths)._replace(
        orientation=sidecar_orientation(hit.path)
    )
    with suppress(ImageError), original.frame(hit.locator) as page:
        return encode_jpeg(page.view(min(_SMALL_PHOTO / max(page.size), 1)))
    return None


def _stored_crops(folders: Sequence[Path], faces: Sequence[int]) -> dict[int, bytes]:
    """The indexes are opened anew, since a notebook often shows hits after closing them."""
    crops: dict[int, bytes] = {}
    for folder in folders:
        with suppress(StoreError), Engine.open(folder) as engine, reading(engine) as catalog:
            crops |= {face: crop for face in faces if (crop := catalog.sound_crop(face))}
    return crops
