"""A search's keywords, from the text that the command line and HTTP take."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from asc_index.collection.search.query import opposite
from asc_index.errors import InputError

_SUREST = 0.9999  # a threshold of 1 could not be told from True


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
    require = must | {name: opposite(wanted) for name, wanted in must_not.items()}
    weights = {"prefer": dict(map(_parse_preference, _split(prefer)))} if prefer else {}
    return {"require": require, "at": parse_point(at), **weights, **others}


def parse_point(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    x, _, y = text.partition(",")
    return _parse_number(x, text, "X,Y"), _parse_number(y, text, "X,Y")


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
