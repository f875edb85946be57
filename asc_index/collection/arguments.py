"""Checks of a caller's arguments. Each takes a value and its name, and gives the plain form."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from asc_index.errors import InputError

Check = Callable[[Any, str], Any]
PathLike = str | os.PathLike[str]


def wrong(name: str, wanted: str, value: object) -> InputError:
    return InputError(f"{name} must be {wanted}, not {value!r:.60}")


def check(wanted: str, test: Callable[[Any], bool], plain: Callable[[Any], Any]) -> Check:
    def checked(value: Any, name: str) -> Any:
        if not test(value):
            raise wrong(name, wanted, value)
        return plain(value)

    return checked


def each(check: Check) -> Check:
    """For many values, or one that stands for a list of one."""
    return lambda values, name: tuple(check(value, name) for value in one_or_many(values))


def optional(check: Check) -> Check:
    return lambda value, name: None if value is None else check(value, name)


def instance(kind: Any, wanted: str) -> Check:
    return check(wanted, lambda value: isinstance(value, kind), lambda value: value)


def one_or_many(value: Any) -> Iterable[Any]:
    is_one = isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)
    return [value] if is_one else value


def is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def is_finite(value: object) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def is_bool(value: object) -> bool:
    """Python's or NumPy's. A command's help must not wait for NumPy to load."""
    return type(value).__name__ == "bool"


def is_flag(value: object) -> bool:
    return (isinstance(value, numbers.Real) or is_bool(value)) and value in (True, False)


FLAG = check("True or False", is_flag, bool)
TEXT = instance(str, "text")
PATH = instance(str | os.PathLike, "a path")
NUMBER = check("a number", is_finite, float)
COUNT = check("a whole number, 0 or more", lambda value: is_whole(value) and value >= 0, int)
FACE = check("a face's id, which is a whole number", is_whole, int)
POINT = check(
    "a point (x, y)", lambda value: list(map(is_finite, one_or_many(value))) == [True, True], tuple
)
PROGRESS = optional(instance(Callable, "a function of done and total"))
