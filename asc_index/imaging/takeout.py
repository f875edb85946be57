"""The JSON file in which Google Takeout says what Google Photos knew of a photo."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from asc_index.errors import InputError

_MALFORMED = (LookupError, TypeError, ValueError, OverflowError)


class Takeout(NamedTuple):
    taken: datetime | None = None  # in UTC
    positions: tuple[tuple[float, float], ...] = ()  # the user's correction, then the camera's
    people: tuple[str, ...] = ()
    is_trashed: bool = False
    description: str = ""  # its "title" is only the file's name


def parse_takeout(data: bytes) -> Takeout:
    """A field that is absent or malformed says nothing, so neither does another program's JSON."""
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON ({error})") from None
    taken, positions, people = None, [], []
    with suppress(*_MALFORMED):
        if (seconds := int(fields["photoTakenTime"]["timestamp"])) not in (0, -1):
            taken = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    for key in ("geoData", "geoDataExif"):
        with suppress(*_MALFORMED):
            positions.append((float(fields[key]["latitude"]), float(fields[key]["longitude"])))
    with suppress(*_MALFORMED):
        names = (each.get("name") for each in fields["people"] if isinstance(each, dict))
        people = [name for name in names if isinstance(name, str) and name.strip()]
    is_trashed = isinstance(fields, dict) and fields.get("trashed") is True
    written = fields.get("description") if isinstance(fields, dict) else None
    description = written if isinstance(written, str) else ""
    return Takeout(taken, tuple(positions), tuple(people), is_trashed, description)
