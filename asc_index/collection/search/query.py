"""What a search asks for, apart from its examples."""

import math
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from asc_index.attributes.names import resolve
from asc_index.errors import InputError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Query:
    """The keywords of `Index.search`."""

    require: Mapping[str, bool] = field(default_factory=dict)  # attribute: must or must not have
    prefer: Mapping[str, float] = field(default_factory=dict)  # a negative weight avoids
    at: tuple[float, float] | None = None  # picks the face in each query image
    face: Sequence[int] = ()  # indexed faces as further examples
    not_face: Sequence[int] = ()  # indexed faces of someone else
    person: Sequence[str] = ()  # only photos that show all of these people
    under: str | None = None  # only photos in this folder
    min_chance: float | None = None
    top: int = 20
    each_face: bool = False  # a hit for every face, not for each photo's best
    expand: bool = True  # add the example's confident matches to the query
    exact: bool = False
    effort: float = 1.0
    plan: str | None = None  # force "scan", "bitmap" or "probe"

    @classmethod
    def of(cls, **keywords: Any) -> "Query":
        """Check keywords as a caller gives them: None for unset, one value for a list of one."""
        values = {name: value for name, value in keywords.items() if value is not None}
        for name in values.keys() & {"face", "not_face"}:
            values[name] = tuple(map(_face_id, _one_or_many(values[name])))
        if "person" in values:
            values["person"] = tuple(map(str, _one_or_many(values["person"])))
        if "under" in values:
            values["under"] = os.path.abspath(values["under"])
        query = cls(**values)
        query._check()
        return query

    def resolved(self, known: Sequence[str]) -> "Query":
        """The same query with the attributes spelled as the index spells them."""
        require = {name: bool(wanted) for name, wanted in respelled(self.require, known).items()}
        return replace(self, require=require, prefer=respelled(self.prefer, known))

    def _check(self) -> None:
        if not isinstance(self.top, numbers.Integral) or self.top < 1:
            raise InputError(f"top must be a whole number, 1 or more, not {self.top!r}")
        if self.min_chance is not None and not 0 <= self.min_chance <= 1:
            raise InputError(f"the least chance must be from 0 to 1, not {self.min_chance}")
        if self.at is not None and (len(self.at) != 2 or not all(map(_is_finite, self.at))):
            raise InputError(f"at must be a point (x, y), not {self.at!r}")
        for name, wanted in self.require.items():
            if wanted not in (True, False):
                raise InputError(f"require[{name!r}] must be True or False, not {wanted!r}")
        for name, weight in self.prefer.items():
            if not _is_finite(weight):
                raise InputError(f"the weight of {name!r} must be a number, not {weight!r}")
        if both := set(self.face) & set(self.not_face):
            raise InputError(f"face {min(both)} is given both as an example and as someone else")


def requirements(with_: Iterable[str], without: Iterable[str]) -> dict[str, bool]:
    must, must_not = dict.fromkeys(with_, True), dict.fromkeys(without, False)
    if both := must.keys() & must_not.keys():
        raise InputError(f"{min(both)!r} cannot be both required and ruled out")
    return must | must_not


def parse_preference(text: str) -> tuple[str, float]:
    """Read `ATTRIBUTE` or `ATTRIBUTE=WEIGHT`."""
    name, equals, weight = text.partition("=")
    return name, _parse_number(weight, text, "ATTRIBUTE=WEIGHT") if equals else 1.0


def parse_point(text: str) -> tuple[float, float]:
    x, _, y = text.partition(",")
    return _parse_number(x, text, "X,Y"), _parse_number(y, text, "X,Y")


def _parse_number(part: str, text: str, form: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(part)):
            return number
    raise InputError(f"{text!r} is not of the form {form}: {part!r} is no number")


def respelled(values: Mapping[str, Value], known: Sequence[str]) -> dict[str, Value]:
    """Values by attribute, with each name spelled as in `known`."""
    result: dict[str, Value] = {}
    for name, value in values.items():
        if result.setdefault(name if name in known else resolve(name, known), value) != value:
            raise InputError(f"the attribute {name!r} is given twice, with different values")
    return result


def certainty_weights(require: Mapping[str, bool]) -> dict[str, float]:
    """Weights that put first the faces that most surely pass the filters."""
    return {name: 1.0 if wanted else -1.0 for name, wanted in require.items()}


def _is_finite(value: object) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def _one_or_many(value: Any) -> Iterable[Any]:
    return [value] if isinstance(value, str) or not isinstance(value, Iterable) else value


def _face_id(value: object) -> int:
    if not isinstance(value, numbers.Integral):
        raise InputError(f"a face's id is a whole number, not {value!r}")
    return int(value)
