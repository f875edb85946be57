"""The towns and areas of places.npz, as scripts/pack_places.py packs them."""

import json
import lzma
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from asc_index.modelstore.archive import bundled_models_folder
from asc_index.modelstore.cache import remembered

STEPS_A_DEGREE = 1000
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe"}


class Towns(NamedTuple):
    """A row a town. Nameless ones without people mark the borders of regions in empty land."""

    latitude: np.ndarray
    longitude: np.ndarray
    people: np.ndarray
    km: np.ndarray  # its radius
    zone: np.ndarray  # a place in `zones()`
    area: np.ndarray  # the one that follows its name, as in "Paris, Texas"


class Territory(NamedTuple):
    """A country, region or island, which is a set of towns."""

    name: str  # which no other place has
    title: str  # without its country
    weight: int  # how likely it is to be meant, on the scale of a town's people
    seat: int  # its largest town
    edges: list[int]  # where each run of its towns starts and stops, ascending


class Named(NamedTuple):
    number: int  # of the town or area
    title: str
    is_own: bool  # the name is its main one, or for an area one of them


def folded(text: str) -> str:
    """Without case, accents and punctuation, as the packed names are."""
    text = re.sub(
        "[\u0300-\u036f.'\u2018\u2019\u02bb]+", "", unicodedata.normalize("NFKD", text.casefold())
    )
    for letter, plain in _PLAIN_LETTERS.items():
        text = text.replace(letter, plain)
    text = re.sub(" {2,}", " ", text.replace("-", " ")).strip(" ")
    return text.replace("saint ", "st ").replace("sankt ", "st ")


def look_up(kind: str, wanted: str) -> Iterator[Named]:
    """The "towns" or "areas" that have a folded name.

    Each has a line: its title, its own names, an empty name and its other names, each with a bar.
    """
    if not wanted or "|" in wanted:
        return
    lines, at, number = _text(f"{kind}_names"), 0, 0
    for match in re.finditer(re.escape(f"|{wanted}|".encode(errors="replace")) + b".*", lines):
        number += lines.count(b"\n", at, match.start())
        at = match.start()
        title, *names = lines[lines.rfind(b"\n", 0, at) + 1 : match.end()].decode().split("|")
        yield Named(number, title, wanted in names[: names.index("")])


@cache
def towns() -> Towns:
    """Positions are stored as the steps from row to row, which are small."""
    columns = np.frombuffer(_text("towns"), "<i4").reshape(len(Towns._fields), -1)
    latitudes, longitudes, *rest = columns
    return Towns(latitudes.cumsum() / STEPS_A_DEGREE, longitudes.cumsum() / STEPS_A_DEGREE, *rest)


@cache
def areas() -> list[Territory]:
    return [Territory(*fields) for fields in json.loads(_text("areas"))]


@cache
def zones() -> list[str]:
    return _text("zones").decode().split()


@cache
def _text(key: str) -> bytes:
    """Unpacking takes a second, so it is done once."""
    with np.load(bundled_models_folder() / "places.npz") as arrays:
        name = f"places-{key}-{arrays['version']}"
        return remembered(name, lambda: lzma.decompress(arrays[key].data))
