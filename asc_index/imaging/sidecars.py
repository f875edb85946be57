"""Which files beside a photo speak of it: XMP sidecars, and the JSON of Google Takeout."""

import os
import re
import unicodedata
from collections.abc import Iterable

from asc_index.imaging.formats import suffix_of
from asc_index.imaging.source import opened
from asc_index.imaging.xmp import LARGEST_PACKET

_SUPPLEMENT = "supplemental-metadata"
_SHORTEST_CUT = 40  # bytes; Takeout cuts names at about 46
_COPY = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
_EDITED = re.compile(
    r"-(edit(ed?|ado|at)?|edi?|effects|smile|mix|bearbeitet|modifié|modificato|ha editado|bewerkt"
    r"|edytowane|redigert|redigerad|redigeret|muokattu|upraveno|измененный|編集済み|已修改|수정됨)"
    r"(?=(\(\d+\))?$)"
)


def is_sidecar_name(name: str) -> bool:
    return suffix_of(name) in (".xmp", ".json") and not name.startswith("._")


def read_sidecar(path: str) -> bytes:
    """A sidecar's bytes, or just enough of them to show that it is over the limit."""
    with opened(path, path) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, LARGEST_PACKET + 1))


class Sidecars:
    """The sidecars among the names of one folder's files. Letter case does not count."""

    def __init__(self, names: Iterable[str]) -> None:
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
        """The names of a photo's sidecars, best first: `a.jpg.xmp`, `a.xmp`, Takeout's JSON."""
        if not self._xmp and not self._json:
            return ()
        stem, suffix = os.path.splitext(_folded(photo))
        found = (
            self._xmp_named(stem + suffix, photo),
            self._xmp_named(stem, os.path.splitext(photo)[0]),
            self._takeout(stem, suffix) or self._takeout_of_original(stem, suffix),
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

    def _takeout_of_original(self, stem: str, suffix: str) -> str | None:
        """An edited version has no JSON of its own, and may be the JPEG of a HEIC file."""
        original = _EDITED.sub("", stem)
        if original == stem:
            return None
        return self._takeout(original, suffix) or self._json_by_stem.get(_split_copy(original))


def sidecar_paths(photo: str) -> list[str]:
    """The sidecars of one photo. For a folder's photos, `Sidecars` lists it only once."""
    folder, name = os.path.split(photo)
    try:
        names = os.listdir(folder or ".")
    except OSError:
        return []
    return [os.path.join(folder, sidecar) for sidecar in Sidecars(names).of(name)]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _split_copy(stem: str) -> tuple[str, str]:
    match = _COPY.fullmatch(stem)
    assert match is not None
    return match[1], match[2] or ""
