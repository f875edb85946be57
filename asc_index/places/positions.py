"""The time zone of a position, and the town by which it belongs to a country or region."""

from contextlib import suppress
from datetime import timedelta, timezone, tzinfo
from functools import lru_cache
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from asc_index.places.gazetteer import towns, zones

if TYPE_CHECKING:
    from scipy.spatial import KDTree

NOWHERE = -1
EARTH_RADIUS_KM = 6371
_FARTHEST_AT_SEA_KM = 300


def time_zone_at(latitude: float, longitude: float) -> tzinfo:
    """At sea, and in a zone that is newer than this machine's list, that of the longitude."""
    from tzfpy import get_tz

    with suppress(ZoneInfoNotFoundError, ValueError):
        return ZoneInfo(get_tz(longitude, latitude))
    return timezone(timedelta(hours=round(longitude / 15)))


def nearest_towns(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """For each position, the nearest town in its own time zone; or NOWHERE.

    The zones' outlines follow national borders closely, so that town is in the same country.
    """
    from tzfpy import get_tz

    numbers = {name: number for number, name in enumerate(zones())}
    names = map(get_tz, longitudes.tolist(), latitudes.tolist())
    zone = np.array([numbers.get(name, NOWHERE) for name in names], int)
    points, found = on_globe(latitudes, longitudes), np.full(len(zone), NOWHERE)
    for number in np.unique(zone).tolist():
        tree, rows = _towns_in(number)
        reach = _FARTHEST_AT_SEA_KM if number == NOWHERE else np.inf
        nearest = tree.query(points[zone == number], distance_upper_bound=reach)[1]
        found[zone == number] = np.append(rows, NOWHERE)[nearest]
    return found


def on_globe(latitudes: np.ndarray | float, longitudes: np.ndarray | float) -> np.ndarray:
    """Points in space, in kilometres, between which a straight line is near enough the distance."""
    up, around = np.radians(latitudes), np.radians(longitudes)
    unit = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
    return EARTH_RADIUS_KM * np.stack(unit, axis=-1)


@lru_cache(maxsize=32)
def _towns_in(zone: int) -> tuple["KDTree", np.ndarray]:
    """Those of a zone; for NOWHERE, all."""
    from scipy.spatial import KDTree

    known = towns()
    rows = np.flatnonzero((known.zone == zone) | (zone == NOWHERE))
    return KDTree(on_globe(known.latitude[rows], known.longitude[rows]), balanced_tree=False), rows
