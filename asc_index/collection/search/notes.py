"""What a search says beside its hits. These sentences reach the page too.

So an option is named only in a last clause, after a colon, which the page leaves out.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime, time
from sys import maxsize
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
    if query.media:
        filters[f"is a {query.media}"] = {"media": query.media}
    if query.under:
        filters[f"is in {query.under}"] = {"under": query.under}
    if query.person and has_example and not query.is_widened:
        filters[f"shows {_names(query.person)}"] = {"person": query.person}
    if absent := query.without_person:
        filters[f"is without {_names(absent)}"] = {"without_person": absent}
    if query.not_photo:
        filters["is not left out"] = {"not_photo": query.not_photo}
    if query.people_asked:
        filters["shows nobody else"] = {"people_asked": query.people_asked}
    if query.faces:
        least, most = query.faces
        span = f"{least} or more" if most == maxsize else f"{least} to {most}"
        counted = count_of(least, "face") if least == most else f"{span} faces"
        filters[f"has {counted}"] = {"faces": query.faces}
    if query.caption:
        filters[f"has {' '.join(query.caption)!r} in its caption"] = {"caption": query.caption}
    return filters


def _names(people: Sequence[str | int]) -> str:
    return " and ".join(each if isinstance(each, str) else f"group {each}" for each in people)


def company(companions: Sequence[Subject]) -> str:
    who = "other person" if len(companions) == 1 else "other people"
    return f"shows the {who} {'as asked' if any(c.query.require for c in companions) else 'too'}"


def all_removed(count: int, causes: Sequence[str], each_face: bool) -> str:
    noun = "face" if each_face else "photo"
    matches = count_of(count, f"{noun} matches", f"{noun}s match")
    return f"{matches}; none {', and none '.join(causes) or 'passes all the filters at once'}."


def no_match(subject: Subject, has_hits: bool) -> str:
    if subject.ranking.asked is None:
        return f"No {'photo' if subject.query.is_about_photos else 'face'} passes the filters."
    return f"Nobody matches well{': these are only the nearest faces' * has_hits}."


def no_fit(query: Query, others: int, has_hits: bool) -> str:
    """`others` met the rest of the search, if it had anything but words."""
    noun = "photo" if query.has_scene else "face"
    verdict = f"No {noun} fits the words well"
    if others:
        verdict = all_removed(others, ["fits the words well"], query.each_face).removesuffix(".")
    verdict += f"{f': these are only the nearest {noun}s' * has_hits}."
    hint = " Words for a face see only the head, and not the whole photo: try --scene."
    return verdict + hint * bool(query.text and not query.scene)


def chosen(count: int, matches: int, wanted: int) -> str:
    rest = ": the others repeat these" * (count < min(matches, wanted))
    return f"Chose {count:,} of {count_of(matches, 'match', 'matches')}{rest}."


def place_meant(query: Query) -> list[str]:
    """Many places share a name, so a search says which it took."""
    if (place := query.place) is None:
        return []
    radius = f", within {place.km:.0f} km" if place.area is None else ""
    others = " and ".join(map(repr, place.namesakes))
    return [
        f"The place is {place.name}{radius}." + f" There are photos of {others} too." * bool(others)
    ]


def undescribed(noun: str, waiting: int, unreadable: int) -> list[str]:
    """The faces or photos that the words could not judge."""
    causes = {
        "not described in words yet: 'asc-index build --words' does that": waiting,
        "not described, and offline or changed": unreadable,
    }
    counts = (
        (count_of(n, f"{noun} that is", f"{noun}s that are"), why) for why, n in causes.items() if n
    )
    return [f"Left out {count} {why}." for count, why in counts]


def unrated(
    subjects: Sequence[Subject],
    saved_phrases: Collection[str],
    count_matches: Callable[[Sequence[Subject]], int],
) -> list[str]:
    """For each saved phrase among the filters, the faces that pass the rest but have no vector."""
    subject, *companions = subjects
    remarks, require = [], subject.query.require
    for name in (name for name in require if name in saved_phrases):
        others = {other: each for other, each in require.items() if other not in saved_phrases}
        query = replace(subject.query, require=others, unrated=name, each_face=True, top=1)
        if count := count_matches([subject._replace(query=query), *companions]):
            remarks.append(
                f"Left out {count_of(count, 'face')} that {name!r} cannot judge until described "
                "in words: 'asc-index build --words' does that."
            )
    return remarks


def awaiting_build(lacks_faceless: bool, unread_captions: int) -> list[str]:
    """What an index from an older release does not hold yet."""
    lacking = ["photos without a face"] * lacks_faceless
    lacking += [f"the captions of {count_of(unread_captions, 'photo')}"] * bool(unread_captions)
    return [f"Left out {each} until the index's next build." for each in lacking]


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
