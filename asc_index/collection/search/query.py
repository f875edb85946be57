"""What a search asks for, checked once."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from asc_index.attributes.names import resolve_sense
from asc_index.collection.arguments import (
    FACE,
    FLAG,
    NUMBER,
    PATH,
    POINT,
    TEXT,
    Check,
    check,
    each,
    is_finite,
    is_flag,
    is_whole,
    one_or_many,
    wrong,
)
from asc_index.collection.search.filters import period, position
from asc_index.errors import InputError
from asc_index.ranking.calibration import MATCH
from asc_index.ranking.ranker import Example

if TYPE_CHECKING:
    from asc_index.imaging import ImageSource
    from asc_index.places import Place

    Images = ImageSource | Example | Sequence[ImageSource | Example] | None

Value = TypeVar("Value", bool, float)
Ids = int | Iterable[int] | None
Who = str | int | Iterable[str | int] | None
Phrases = str | Iterable[str] | None
Day = str | int | date | None

_SUREST = 0.9999  # a threshold of 1 could not be told from True


@dataclass(frozen=True)
class Companion:
    """A further person whom each photo must show. The fields are as in `Index.search`."""

    image: "Images" = None
    at: tuple[float, float] | None = None
    face: Ids = None
    person: str | int | None = None
    require: Mapping[str, bool | float] | None = None


@dataclass(frozen=True)
class Query:
    """The keywords of `Index.search`, apart from its pictures. It pickles."""

    require: Mapping[str, bool | float] = field(default_factory=dict)
    prefer: Mapping[str, float] = field(default_factory=dict)
    at: tuple[float, float] | None = None
    face: tuple[int, ...] = ()
    not_face: tuple[int, ...] = ()
    person: tuple[str | int, ...] = ()
    text: tuple[str, ...] = ()
    not_text: tuple[str, ...] = ()
    under: str | None = None
    from_: datetime | None = None
    to: datetime | None = None
    near: tuple[float, float, float] | None = None
    place: "Place | None" = None
    min_chance: float | None = None
    top: int | None = 20  # None for all the matches
    is_top_given: bool = False
    sort: str = "score"
    each_face: bool = False
    same_person: bool = False
    expand: bool = True
    exact: bool = False
    effort: float = 1.0
    plan: str | None = None

    @classmethod
    def of(cls, **keywords: Any) -> "Query":
        """Check keywords as a caller gives them: None for unset, one value for a list of one."""
        if unknown := keywords.keys() - _CHECKS.keys():
            raise InputError(f"a search has no option {min(unknown)!r}")
        given = {n: value for n, value in keywords.items() if value is not None}
        values = {name: _CHECKS[name](value, name) for name, value in given.items()}
        query = cls(**values, is_top_given=bool(values.get("top")))
        if both := set(query.face) & set(query.not_face):
            raise InputError(f"face {min(both)} is given both as an example and as someone else")
        if query.from_ and query.to and query.from_ > query.to:
            raise InputError(f"the dates run backwards, from {given['from_']} to {given['to']}")
        if query.has_words and query.prefer:
            raise InputError("words and preferences cannot both order one search")
        return query

    @property
    def has_words(self) -> bool:
        return bool(self.text or self.not_text)

    @property
    def least_match(self) -> float:
        """The chance from which a hit counts as a match."""
        is_set = self.min_chance or (self.min_chance == 0 and self.top is None)
        return (self.min_chance or 0) if is_set else MATCH

    def resolved(self, known: Sequence[str]) -> "Query":
        """The same query with the attributes spelled as the index spells them."""
        require, prefer = _respelled(self.require, known), _respelled(self.prefer, known)
        return replace(self, require=require, prefer=prefer)

    def for_companion(self, companion: Companion) -> "Query":
        theirs = {own.name: getattr(companion, own.name) for own in fields(companion)[1:]}
        shared = ("top", "min_chance", "same_person", "expand", "exact", "effort", "plan")
        return replace(Query.of(**theirs), **{name: getattr(self, name) for name in shared})


def companions(together: object) -> list[Companion]:
    """`together` as a caller gives it: one companion or many, each perhaps as a dict."""
    found = []
    for other in [] if together is None else one_or_many(together):
        with suppress(TypeError):
            other = Companion(**other) if isinstance(other, Mapping) else other
        if not isinstance(other, Companion):
            raise wrong("together", "a list of Companion(image, at, face, person, require)", other)
        found.append(other)
    return found


def parse_keywords(
    *,
    with_: Iterable[str] = (),
    without: Iterable[str] = (),
    prefer: Iterable[str] = (),
    at: str | None = None,
    **others: Any,
) -> dict[str, Any]:
    """A search's or a companion's keywords, from the text that the command line and HTTP take.

    The first three are comma lists of `ATTRIBUTE`, `ATTRIBUTE=P` or `ATTRIBUTE=WEIGHT`.
    """
    must, must_not = (dict(map(_parse_filter, _split(part))) for part in (with_, without))
    if both := must.keys() & must_not.keys():
        raise InputError(f"{min(both)!r} cannot be both required and ruled out")
    require = must | {name: _opposite(wanted) for name, wanted in must_not.items()}
    weights = {"prefer": dict(map(_parse_preference, _split(prefer)))} if prefer else {}
    return {"require": require, "at": parse_point(at), **weights, **others}


def parse_point(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    x, _, y = text.partition(",")
    return _parse_number(x, text, "X,Y"), _parse_number(y, text, "X,Y")


def _respelled(values: Mapping[str, Value], known: Sequence[str]) -> dict[str, Value]:
    """Values by the attributes' names in `known`. An opposite's value is turned round."""
    result: dict[str, Value] = {}
    for name, value in values.items():
        column, is_same = resolve_sense(name, known)
        value = value if is_same else _opposite(value)
        if result.setdefault(column, value) != value:
            raise InputError(f"the attribute {column!r} is given twice, with different values")
    return result


def certainty_weights(require: Mapping[str, bool | float]) -> dict[str, float]:
    """Weights that put first the faces that most surely pass the filters."""
    return {name: 1.0 if wanted > 0 else -1.0 for name, wanted in require.items()}


def _opposite(value: Any) -> Any:
    return not value if isinstance(value, bool | np.bool_) else -value


def _split(texts: Iterable[str]) -> list[str]:
    """A blank text stays, to be refused: a script's empty variable must not lift a filter."""
    lists = ([part.strip() for part in text.split(",") if part.strip()] or [text] for text in texts)
    return [part for parts in lists for part in parts]


def _parse_filter(text: str) -> tuple[str, bool | float]:
    name, equals, number = text.partition("=")
    if not equals:
        return name, True
    if not 0 < (threshold := _parse_number(number, text, "ATTRIBUTE=P")) <= 1:
        raise InputError(f"{text!r}: a threshold is a probability, above 0 and up to 1")
    return name.strip(), min(threshold, _SUREST)


def _parse_preference(text: str) -> tuple[str, float]:
    name, equals, weight = text.partition("=")
    return name, _parse_number(weight, text, "ATTRIBUTE=WEIGHT") if equals else 1.0


def _parse_number(part: str, text: str, form: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(part)):
            return number
    raise InputError(f"{text!r} is not of the form {form}: {part!r} is no number")


def _by_attribute(check_one: Check) -> Check:
    def check_all(values: Any, name: str) -> dict[str, Any]:
        if not isinstance(values, Mapping) or not all(isinstance(key, str) for key in values):
            raise wrong(name, "a dict by attribute name, such as {'smiling': True}", values)
        return {key: check_one(value, f"{name}[{key!r}]") for key, value in values.items()}

    return check_all


def _place(value: object, name: str) -> "Place":
    from asc_index.places import find_place

    return find_place(TEXT(value, name))


def _person(value: str | int) -> str | int:
    """Digits are the id of a person or an unnamed group."""
    is_name = isinstance(value, str) and not (value.isascii() and value.isdigit())
    return value if is_name or len(str(value)) >= 20 else int(value)


_CHECKS: dict[str, Check] = {
    "require": _by_attribute(
        check(
            "True or False, or a least probability",
            lambda value: is_flag(value) or (is_finite(value) and abs(value) < 1),
            lambda value: bool(value) if is_flag(value) else float(value),
        )
    ),
    "prefer": _by_attribute(NUMBER),
    "at": POINT,
    "face": each(FACE),
    "not_face": each(FACE),
    "person": each(
        check("a name or an id", lambda value: isinstance(value, str) or is_whole(value), _person)
    ),
    "text": each(TEXT),
    "not_text": each(TEXT),
    "under": lambda value, name: os.path.abspath(PATH(value, name)),
    "from_": lambda value, name: period(value)[0],
    "to": lambda value, name: period(value)[1],
    "near": lambda value, name: position(value),
    "place": _place,
    "min_chance": check("from 0 to 1", lambda value: is_finite(value) and 0 <= value <= 1, float),
    "top": check(
        "a whole number, 1 or more, or 'all'",
        lambda value: str(value) == "all" or (is_whole(value) and value >= 1),
        lambda value: None if value == "all" else int(value),
    ),
    "sort": check("'score' or 'date'", lambda value: str(value) in ("score", "date"), str),
    "each_face": FLAG,
    "same_person": FLAG,
    "expand": FLAG,
    "exact": FLAG,
    "effort": NUMBER,
    "plan": TEXT,
}
