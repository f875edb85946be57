"""Places by name, and the country and time zone of a position, offline. See docs/places.md."""

from asc_index.places.naming import Place, find_place
from asc_index.places.positions import NOWHERE, nearest_towns, time_zone_at

__all__ = ["NOWHERE", "Place", "find_place", "nearest_towns", "time_zone_at"]
