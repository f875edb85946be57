"""Which town, country, region or island a name means."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from asc_index.errors import InputError
from asc_index.places.gazetteer import areas, folded, look_up, towns
from asc_index.places.positions import on_globe

CODE_MARK = ","  # before a packed name, such as "tx", that serves only after a comma
_CLEAR_LEAD = 5  # a place with this many times the weight of the next is the one that is meant
_FAR_FETCHED = 1000  # and one with this many times less is not, whatever photos were taken there
_OTHER_NAME_WEIGHT = 1 / 10  # lists of other names hold old names and airport codes too
_LEAST_WEIGHT = 500
_MOST_LISTED = 5


class Place(NamedTuple):
    """A town is the circle of `km` around `centre`. Any other place is a set of towns."""

    name: str
    centre: tuple[float, float]
    km: float
    area: int | None = None
    namesakes: tuple[str, ...] = ()  # the other places of that name where photos were taken

    def holds(self, nearest: ArrayLike) -> np.ndarray:
        """Whether an area holds the positions that have these `nearest_towns`."""
        assert self.area is not None
        return np.asarray(np.searchsorted(areas()[self.area].edges, nearest, "right") % 2 == 1)


class _Candidate(NamedTuple):
    weight: float
    town: int  # itself, or its largest
    place: Place


def find_place(
    name: str, count_photos: Callable[[list[Place]], Sequence[int]] | None = None
) -> Place:
    """The place that a name means, as in "Zürich", "Tuscany" or "Paris, Texas".

    Of several, it is one for which `count_photos` gives any: by far the largest, or else the one
    with most. With no photos in any of them, only by far the largest will do.
    """
    found = _called(name)
    likely = [each for each in found if each.weight * _FAR_FETCHED >= found[0].weight]
    if count_photos and len(likely) > 1:
        counts = count_photos([each.place for each in likely])
        if visited := [(count, each) for count, each in zip(counts, likely, strict=True) if count]:
            close = [pair for pair in visited if _is_close(pair[1], visited[0][1])]
            chosen = max(close, key=lambda pair: pair[0])[1]
            others = [each.place.name for _, each in visited if not _are_nested(each, chosen)]
            return chosen.place._replace(namesakes=tuple(others[:_MOST_LISTED]))
    best = found[0]
    if rivals := [each for each in found if _is_close(each, best) and not _are_nested(each, best)]:
        raise InputError(
            f"{name!r} could be {_listed([best, *rivals])}; say which, or use --near LAT,LON"
        ).mended_by("choose_place", choices=_choices([best, *rivals]))
    return best.place


@lru_cache(maxsize=256)  # a page asks again with every change of its search
def _called(name: str) -> list[_Candidate]:
    """The places of a name, the likeliest first."""
    wanted, *within = [folded(part) for part in name.split(",") if part.strip()] or [""]
    found = everywhere = sorted(_candidates(wanted), key=lambda each: -each.weight)
    if not found:
        raise InputError(
            f"no town, country, region or island is called {name!r}; write it as 'Paris' or "
            "'Paris, Texas', or give its position with --near LAT,LON"
        )
    for part in within:
        named = (*look_up("areas", part), *look_up("areas", CODE_MARK + part))
        wholes = [_area(each.number) for each in named]
        found = [each for each in found if any(whole.holds(each.town) for whole in wholes)]
    if not found:
        raise InputError(
            f"{name!r} is not known; after the comma comes a country, region or island, as in "
            + _listed(everywhere)
        ).mended_by("choose_place", choices=_choices(everywhere))
    return found


def _candidates(wanted: str) -> Iterator[_Candidate]:
    for number, _, is_own in look_up("areas", wanted):
        area = areas()[number]
        yield _Candidate(_weight(area.weight, is_own), area.seat, _area(number))
    known = towns()
    for number, title, is_own in look_up("towns", wanted):
        whole = areas()[known.area[number]].title
        place = Place(f"{title}, {whole}", _centre(number), int(known.km[number]))
        yield _Candidate(_weight(int(known.people[number]), is_own), number, place)


def _weight(people: int, is_own_name: bool) -> float:
    return max(people, _LEAST_WEIGHT) * (1 if is_own_name else _OTHER_NAME_WEIGHT)


def _area(number: int) -> Place:
    area = areas()[number]
    return Place(area.name, _centre(area.seat), 0, number)


def _centre(town: int) -> tuple[float, float]:
    return float(towns().latitude[town]), float(towns().longitude[town])


def _is_close(candidate: _Candidate, best: _Candidate) -> bool:
    return candidate.weight * _CLEAR_LEAD > best.weight


def _are_nested(first: _Candidate, second: _Candidate) -> bool:
    """A place and its own district or province are no rivals."""

    def lies_in(part: _Candidate, whole: Place) -> bool:
        if whole.area is not None:
            return bool(whole.holds(part.town))
        apart = np.linalg.norm(on_globe(*whole.centre) - on_globe(*part.place.centre))
        return part.place.area is None and bool(apart < whole.km)

    return lies_in(first, second.place) or lies_in(second, first.place)


def _choices(candidates: list[_Candidate]) -> list[dict[str, str]]:
    """Each with the option that selects it. Two towns of one region can share even a full name."""
    places = [each.place for each in candidates]
    names = [place.name for place in places]
    return [
        {"label": p.name, "place": p.name}
        if p.area is not None or names.count(p.name) == 1
        else {"label": f"{p.name} ({_position(p)})", "near": f"{_position(p)},{p.km}"}
        for p in places[:_MOST_LISTED]
    ]


def _position(place: Place) -> str:
    return f"{place.centre[0]:.2f},{place.centre[1]:.2f}"


def _listed(candidates: list[_Candidate]) -> str:
    shown = [
        repr(p.name) + (f" ({_position(p)})" if p.area is None else "")
        for _, _, p in candidates[:_MOST_LISTED]
    ]
    more = len(candidates) - _MOST_LISTED
    return " or ".join(shown) + (f" or {more} more" if more > 0 else "")
