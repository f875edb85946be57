"""Places by name, and the country and time zone of a position, offline.

The data is GeoNames' list of towns of 1,000 people or more (CC BY 4.0), as packed by
scripts/pack_places.py.
"""

import json
import lzma
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from asc_index.errors import InputError
from asc_index.modelstore.archive import bundled_models_folder
from asc_index.modelstore.cache import remembered

_KM_PER_DEGREE = 111.2
_FARTHEST_TOWN_KM = 300
_CLEAR_LEAD = 5  # a place with this many times the weight of the next is the one that is meant
_OTHER_NAME_WEIGHT = 1 / 5  # lists of other names hold old names and airport codes too
_STATE_WEIGHT = 1 / 25  # "New York" is the city
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe"}


class Place(NamedTuple):
    """A town is the circle of `km` around `centre`. A country or state is the positions whose
    `region_of` lies within `regions`, both ends included."""

    name: str
    centre: tuple[float, float]
    km: float
    regions: tuple[int, int] | None = None


class _Region(NamedTuple):
    name: str
    spellings: list[str]
    codes: list[str]  # they serve only after a comma
    low: int
    high: int


@lru_cache(maxsize=256)  # a page asks again with every change of its search
def find_place(name: str) -> Place:
    """The town, country or US state that a name means, as in "Zürich" or "Paris, Texas"."""
    wanted, *within = [folded(part) for part in name.split(",") if part.strip()] or [""]
    found = sorted(_candidates(wanted), key=lambda each: -each[0]) if wanted else []
    if not found:
        raise InputError(
            f"no town, country or US state is called {name!r}; write it as 'Paris' or "
            "'Paris, Texas', or give its position with --near LAT,LON"
        )
    everywhere = found
    for part in within:
        regions = [r for r in _regions().values() if part in r.spellings or part in r.codes]
        found = [each for each in found if any(r.low <= each[1] <= r.high for r in regions)]
    if not found:
        raise InputError(
            f"{name!r} is not known; after the comma comes a country or US state, as in "
            + _listed([place for _, _, place in everywhere])
        )
    (weight, _, best), *others = found
    rivals = [
        place
        for other_weight, _, place in others
        if (place.regions and best.regions)
        or (other_weight * _CLEAR_LEAD > weight and not _is_part(place, best))
    ]
    if rivals:
        raise InputError(
            f"{name!r} could be {_listed([best, *rivals])}; say which, or use --near LAT,LON"
        )
    return best


def region_of(latitude: float, longitude: float) -> int:
    """A number for the country and state of the nearest town; 0 if there is none for 300 km.

    It is the country's ISO 3166 number times 100, plus the state's place in the order of codes.
    """
    town = _nearest_town(latitude, longitude)
    return 0 if town is None else int(town["region"])


def time_zone_at(latitude: float, longitude: float) -> tzinfo:
    """That of the nearest town, or at sea that of the longitude."""
    if (town := _nearest_town(latitude, longitude)) is not None:
        with suppress(ZoneInfoNotFoundError):
            return ZoneInfo(_array("zones")[town["zone"]])
    return timezone(timedelta(hours=round(longitude / 15)))


def _nearest_town(latitude: float, longitude: float) -> np.void | None:
    towns, latitudes, longitudes = _towns()
    for km in (5, 40, _FARTHEST_TOWN_KM):
        reach = km / _KM_PER_DEGREE
        band = np.array([latitude - reach, latitude + reach], latitudes.dtype)
        first, last = latitudes.searchsorted(band).tolist()
        distances = _km_apart((latitude, longitude), latitudes[first:last], longitudes[first:last])
        if first < last and distances[nearest := distances.argmin()] <= km:
            return towns[first + nearest]
    return None


def _km_apart(at: tuple[float, float], latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """On a flat map, which is good for some hundred kilometres."""
    across = (180 - abs(180 - abs(longitudes - at[1]))) * math.cos(math.radians(at[0]))
    return np.sqrt(across**2 + (latitudes - at[0]) ** 2) * _KM_PER_DEGREE


def _is_part(place: Place, whole: Place) -> bool:
    if whole.regions:
        return whole.regions[0] <= region_of(*place.centre) <= whole.regions[1]
    return not place.regions and bool(_km_apart(whole.centre, *np.array(place.centre)) < whole.km)


def _listed(places: list[Place]) -> str:
    shown = [
        repr(p.name) + ("" if p.regions else f" ({p.centre[0]:.2f},{p.centre[1]:.2f})")
        for p in places[:5]
    ]
    return " or ".join(shown) + (f" or {len(places) - 5} more" if len(places) > 5 else "")


def _candidates(wanted: str) -> Iterator[tuple[float, int, Place]]:
    """Each place of this name, with its weight and its region."""
    towns, regions = _towns()[0], _regions()
    for region in regions.values():
        if wanted in region.spellings:
            inside = towns[(region.low <= towns["region"]) & (towns["region"] <= region.high)]
            if len(inside):
                weight = inside["people"].sum() * (_STATE_WEIGHT if region.low % 100 else 1)
                centre = _centre(inside[inside["people"].argmax()])
                yield weight, region.low, Place(region.name, centre, 0, (region.low, region.high))
    lines, at, number = _names(), 0, 0
    for match in re.finditer(re.escape(f"|{wanted}|".encode(errors="replace")) + b".*", lines):
        number += lines.count(b"\n", at, match.start())
        at = match.start()
        name, own, *_ = lines[lines.rfind(b"\n", 0, at) + 1 : match.end()].decode().split("|")
        people, code = int(towns[number]["people"]), int(towns[number]["region"])
        weight = max(people, 500) * (1 if own in (wanted, f"{wanted} city") else _OTHER_NAME_WEIGHT)
        km = round(min(max(math.sqrt(people) / 90, 5), 40))
        name = f"{name}, {regions[code].name.partition(',')[0].removesuffix(' State')}"
        yield weight, code, Place(name, _centre(towns[number]), km)


def _centre(town: np.void) -> tuple[float, float]:
    return round(float(town["latitude"]), 4), round(float(town["longitude"]), 4)


def folded(text: str) -> str:
    """Without case, accents and punctuation, as the packed names are."""
    text = re.sub(
        "[\u0300-\u036f.'\u2018\u2019\u02bb]+", "", unicodedata.normalize("NFKD", text.casefold())
    )
    for letter, plain in _PLAIN_LETTERS.items():
        text = text.replace(letter, plain)
    text = re.sub(" {2,}", " ", text.replace("-", " ")).strip(" ")
    return text.replace("saint ", "st ").replace("sankt ", "st ")


@cache
def _array(key: str) -> np.ndarray:
    with np.load(bundled_models_folder() / "places.npz") as arrays:
        return arrays[key]


@cache
def _regions() -> dict[int, _Region]:
    return {each["low"]: _Region(**each) for each in json.loads(_array("regions").item())}


@cache
def _towns() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From south to north, with their latitudes and longitudes apart, for speed."""
    towns = _array("towns")
    return towns, towns["latitude"].copy(), towns["longitude"].copy()


@cache
def _names() -> bytes:
    """A line for each town: its name, then its folded names, each followed by a bar."""
    name = f"town-names-2-{_array('version')}"
    return remembered(name, lambda: lzma.decompress(_array("names").data))
