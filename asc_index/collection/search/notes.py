"""What a search says beside its hits. These sentences reach the page, so they name no option."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime, time
from typing import Any

from asc_index.collection.catalog.numbers import LATITUDE, TAKEN
from asc_index.collection.search.judge import Subject
from asc_index.collection.search.query import Query
from asc_index.display import count_of

# What a face is, and does not have.
_STATES = {name: name for name in ("male", "bald", "blurry", "senior")} | {
    "animal": "an animal",
    "artwork": "an artwork",
    "baby": "a baby",
    "child": "a child",
    "youth": "young",
    "profile": "in profile",
    "wearing_hat": "wearing a hat",
}


def filters_of(query: Query, has_example: bool) -> dict[str, dict[str, Any]]:
    """The fields of each filter, by what it says of a photo: "has eyeglasses"."""
    filters: dict[str, dict[str, Any]] = {
        _attribute(name, wanted): {"require": {name: wanted}}
        for name, wanted in query.require.items()
    }
    if query.from_ or query.to:
        ends = (("from", query.from_), ("up to", query.to))
        span = " ".join(f"{word} {_day(end)}" for word, end in ends if end)
        filters[f"is dated {span}"] = {"from_": query.from_, "to": query.to}
    if query.near:
        phrase = "was taken within {2:g} km of {0:g}, {1:g}".format(*query.near)
        filters[phrase] = {"near": query.near}
    if query.place:
        filters[f"was taken in {query.place.name}"] = {"place": query.place}
    if query.under:
        filters[f"is in {query.under}"] = {"under": query.under}
    if query.person and has_example:
        people = (each if isinstance(each, str) else f"group {each}" for each in query.person)
        filters[f"shows {' and '.join(people)}"] = {"person": query.person}
    return filters


def company(companions: Sequence[Subject]) -> str:
    who = "other person" if len(companions) == 1 else "other people"
    return f"shows the {who} {'as asked' if any(c.query.require for c in companions) else 'too'}"


def all_removed(count: int, causes: Sequence[str], each_face: bool) -> str:
    noun = "face" if each_face else "photo"
    matches = count_of(count, f"{noun} matches", f"{noun}s match")
    return f"{matches}; none {', and none '.join(causes) or 'passes all the filters at once'}."


def no_match(subject: Subject, is_words_alone: bool, has_hits: bool) -> str:
    if subject.ranking.asked is None and not is_words_alone:
        return "No face passes the filters."
    verdict = "No face fits the words well" if is_words_alone else "Nobody matches well"
    return f"{verdict}{': these are only the nearest faces' * has_hits}."


def place_meant(query: Query) -> list[str]:
    """Many places share a name, so a search says which it took."""
    if (place := query.place) is None:
        return []
    radius = f", within {place.km:.0f} km" if place.area is None else ""
    others = " and ".join(map(repr, place.namesakes))
    return [
        f"The place is {place.name}{radius}." + f" There are photos of {others} too." * bool(others)
    ]


def coverage(share: float) -> list[str]:
    percent = min(max(round(100 * share), 1), 99) if share else 0
    line = f"The words covered {percent}% of the faces searched: the others are not described yet."
    return [line] * (share < 1)


def lacking_metadata(query: Query, columns: Collection[str]) -> list[str]:
    return [
        f"No photo has a known {noun}; an index from an older release gets them at its next build."
        for column, noun in _facts_needed(query).items()
        if column not in columns
    ]


def hidden_unknowns(
    subjects: Sequence[Subject], count_matches: Callable[[Sequence[Subject]], int]
) -> list[str]:
    """How many more would match, but for a filter that asks what is not known of them."""
    subject, *companions = subjects
    if not (nouns := _facts_needed(query := subject.query).values()):
        return []
    unknowns = subject._replace(query=replace(query, wants_unknowns=True, top=1))
    count = count_matches([unknowns, *companions])
    left_out = count_of(count, "face" if query.each_face else "photo")
    return [f"Left out {left_out} with no known {' or '.join(nouns)}."] if count else []


def _facts_needed(query: Query) -> dict[str, str]:
    asked = (
        (TAKEN, "date", query.from_ or query.to),
        (LATITUDE, "position", query.near or query.place),
    )
    return {column: noun for column, noun, is_asked in asked if is_asked}


def _attribute(name: str, wanted: bool | float) -> str:
    words = _STATES.get(name) or name.replace("_", " ")
    if name in _STATES or name.partition("_")[0].endswith("ing"):
        phrase = f"is {words}" if wanted > 0 else f"is not {words}"
    else:
        phrase = f"has {words}" if wanted > 0 else f"is without {words}"
    return phrase if type(wanted) is bool else f"{phrase} at {100 * abs(wanted):g}% or more"


def _day(end: datetime) -> str:
    is_whole_day = end.time() in (time.min, time(23, 59, 59))
    return str(end.date() if is_whole_day else end)
