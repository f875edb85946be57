"""Filters for a search's `where`. An unknown value passes only `Unknown` or `Unrated`."""

import math
from dataclasses import dataclass
from numbers import Real

from asc_index.errors import InputError

EARTH_RADIUS_KM = 6371.0088


def _require_between(what: str, value: float, low: float, high: float) -> None:
    if not isinstance(value, Real) or not low <= value <= high:
        raise InputError(f"{what} must be a number from {low:g} to {high:g}, not {value!r}")


@dataclass(frozen=True)
class Between:
    """The number `name` is from `low` to `high`, both included."""

    name: str
    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        for bound in (self.low, self.high):
            _require_between(f"a bound on '{self.name}'", bound, -math.inf, math.inf)


@dataclass(frozen=True)
class Likely:
    """The probability of the attribute `name` is from `low` to `high`, both included."""

    name: str
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        for bound in (self.low, self.high):
            _require_between(f"a threshold on '{self.name}'", bound, 0, 1)


@dataclass(frozen=True)
class Near:
    """The numbers `latitude` and `longitude`, in degrees, lie within `km` of this point."""

    latitude: float
    longitude: float
    km: float

    def __post_init__(self) -> None:
        _require_between("a latitude", self.latitude, -90, 90)
        _require_between("a longitude", self.longitude, -180, 180)
        _require_between("a distance in km", self.km, 0, math.inf)


@dataclass(frozen=True)
class Unknown:
    """The number `name` is not known."""

    name: str


@dataclass(frozen=True)
class Unrated:
    """The probability of the attribute `name` is not known."""

    name: str


@dataclass(frozen=True)
class AnyOf:
    """At least one of the conditions is met."""

    conditions: tuple["Condition", ...]


Condition = Between | Likely | Near | Unknown | Unrated | AnyOf
