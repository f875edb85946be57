"""Which files beside a photo speak of it: XMP sidecars, and the JSON of Google Takeout."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePath

from asc_index.imaging.formats import suffix_of
from asc_index.imaging.source import opened
from asc_index.imaging.xmp import LARGEST_PACKET

_SUPPLEMENT = "supplemental-metadata"
_SHORTEST_CUT = 40  # bytes; Takeout cuts names at about 46
_COPY = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
# Google Photos adds a word in the user's language to an edit's name, and may then cut it short.
_EDITED = re.compile(r"(?<=.)-[^-(\d]*(?=(\(\d+\))?$)")
_ARCHIVE_TOP = re.compile(r"takeout|google.(ph|f)oto", re.IGNORECASE)


def is_sidecar_name(name: str) -> bool:
    return suffix_of(name) in (".xmp", ".json") and not name.startswith("._")


def read_sidecar(path: str) -> bytes:
    """A sidecar's bytes, or just enough of them to show that it is over the limit."""
    with opened(path, path) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, LARGEST_PACKET + 1))


class Sidecars:
    """The sidecars among the names of one folder's files. Letter case does not count.

    `elsewhere` gives the names in the same folder of a Takeout archive's other parts, by its path.
    """

    def __init__(
        self, names: Iterable[str], elsewhere: Mapping[str, Collection[str]] | None = None
    ) -> None:
        self._elsewhere = [(at, own, Sidecars(own)) for at, own in (elsewhere or {}).items()]
        self._xmp: dict[str, list[str]] = {}
        self._json: dict[tuple[str, str], str] = {}  # by what is left of the photo's name, and copy
        for name in sorted(filter(is_sidecar_name, names)):
            stem, suffix = os.path.splitext(_folded(name))
            if suffix == ".xmp":
                self._xmp.setdefault(stem, []).append(name)
                continue
            self._json.setdefault((stem, ""), name)
            title, copy = _split_copy(stem)
            head, dot, tail = title.rpartition(".")
            self._json[head if dot and _SUPPLEMENT.startswith(tail) else title, copy] = name
        titles = [title for title, _ in self._json]
        cuts = {len(title) for title in titles if len(os.fsencode(title)) >= _SHORTEST_CUT}
        self._cuts = sorted(cuts, reverse=True)
        self._json_by_stem = {(os.path.splitext(t)[0], c): n for (t, c), n in self._json.items()}

    def of(self, photo: str) -> tuple[str, ...]:
        """The names of a photo's sidecars, best first: `a.jpg.xmp`, `a.xmp`, Takeout's JSON.

        One in another part of the archive is given by its whole path.
        """
        if not (self._xmp or self._json or self._elsewhere):
            return ()
        stem, suffix = os.path.splitext(_folded(photo))
        found = (
            self._xmp_named(stem + suffix, photo),
            self._xmp_named(stem, os.path.splitext(photo)[0]),
            next(self._takeouts(photo, stem, suffix), None),
        )
        return tuple(dict.fromkeys(filter(None, found)))

    def _xmp_named(self, folded: str, exact: str) -> str | None:
        return max(self._xmp.get(folded, ()), key=lambda name: name[:-4] == exact, default=None)

    def _takeout(self, stem: str, suffix: str) -> str | None:
        """The JSON of `a(1).jpg` is `a(1).jpg.json` or `a.jpg(1).json`, either maybe cut short."""
        readings = (_split_copy(stem), (stem, ""))
        keys = [
            *((base + end, copy) for end in (suffix, "") for base, copy in reversed(readings)),
            *(((base + suffix)[:cut], copy) for base, copy in readings for cut in self._cuts),
        ]
        return next(filter(None, map(self._json.get, keys)), None)

    def _takeouts(self, photo: str, stem: str, suffix: str) -> Iterator[str]:
        """An edited version has no JSON of its own, and may be the JPEG of a HEIC file."""
        # A part that has a photo of this name keeps its JSON for that one.
        parts = [
            ("", self),
            *((at, own) for at, names, own in self._elsewhere if photo not in names),
        ]
        stems = [stem]
        while (original := _EDITED.sub("", stems[-1], 1)) != stems[-1]:
            stems.append(original)
        for each in stems:
            for folder, part in parts:
                by_stem = part._json_by_stem.get(_split_copy(each)) if each != stem else None
                if name := part._takeout(each, suffix) or by_stem:
                    yield os.path.join(folder, name)


def other_parts(folder: str) -> list[str]:
    """The same folder in the other parts of a Takeout archive, which were unpacked side by side.

    The names of the parts differ only in their numbers, as `takeout-001` and `Takeout 2` do.
    """

    def unnumbered(name: str) -> str:
        return re.sub(r"[\W\d_]", "", name.lower())

    steps, found = PurePath(os.path.abspath(folder)).parts, []
    for level, step in enumerate(steps[1:], 1):
        if any(map(_ARCHIVE_TOP.match, steps[level : level + 2])):
            above = os.path.join(*steps[:level])
            with suppress(OSError):
                twins = (n for n in os.listdir(above) if unnumbered(n) == unnumbered(step))
                found += [os.path.join(above, n, *steps[level + 1 :]) for n in twins if n != step]
    return sorted(filter(os.path.isdir, found))


def sidecars_in_reach(folder: str) -> Sidecars:
    """Those of a folder's photos. A folder that cannot be listed has none."""

    def names_in(path: str) -> set[str]:
        try:
            return set(os.listdir(path or "."))
        except OSError:
            return set()

    return Sidecars(names_in(folder), {part: names_in(part) for part in other_parts(folder)})


def sidecar_paths(photo: str) -> list[str]:
    """The sidecars of one photo. For a folder's photos, `sidecars_in_reach` lists it only once."""
    folder, name = os.path.split(photo)
    return [os.path.join(folder, sidecar) for sidecar in sidecars_in_reach(folder).of(name)]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _split_copy(stem: str) -> tuple[str, str]:
    match = _COPY.fullmatch(stem)
    assert match is not None
    return match[1], match[2] or ""
