"""Dates as headers and file names write them, and the local time that several of them give."""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from asc_index.places import time_zone_at

_FIRST_YEAR = 1826  # of the oldest photograph
_UNSET_CLOCKS = (datetime(1904, 1, 1), datetime(1970, 1, 1))
_WIDEST_ZONE = timedelta(hours=14)
_DATE = re.compile(
    r"(\d{4})(?:[-:/.](\d\d?)(?:[-:/.](\d\d?)(?:[T ]+(\d\d?):(\d\d)(?::(\d\d))?)?)?)?(?!\d)"
)
_OFFSET = re.compile(r"(?:Z|([-+])([01]\d):?([0-5]\d)?)$")
_IN_NAME = re.compile(
    r"(?P<maker>(?:img|vid|pxl|pano|photo|screenshot|signal|burst|wp|win|dji)[-_ ]?)?"
    r"(?<!\d)(?P<year>(?:18|19|20)\d\d)(?P<mark>[-_.]?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d)"
    r"(?:(?P<gap>[-_t]|,? (?:[^\W\d]+ ){0,2})?(?P<hour>\d\d|(?<= )\d)(?P<colon>[-_.:]?)"
    r"(?P<minute>\d\d)(?P=colon)(?P<second>\d\d)(?:\d{3})?(?:\s?(?P<half>[ap]m))?(?![^\W_]))?"
    r"(?!\d)"
)


class Dated(NamedTuple):
    """What one source says of when a photo was taken. With a zone, it is an instant."""

    time: datetime
    source: str
    end: datetime | None = None  # the last second of a bare year, month or day


def parse_date(text: str, source: str, offset: str = "") -> Dated | None:
    """As EXIF or XMP write it. EXIF keeps the offset from UTC in a tag of its own."""
    if not (match := _DATE.match(text)):
        return None
    year, month, day, hour, minute, second = map(int, match.groups("0"))
    try:
        # Some phones count the hour after midnight as 24.
        time = datetime(year, month or 1, day or 1, 0 if hour == 24 else hour, minute, second)
    except ValueError:
        return None
    if not (match[4] and day):
        last_month = month or 12
        last_day = (month and day) or calendar.monthrange(year, last_month)[1]
        return believable(time, source, datetime(year, last_month, last_day, 23, 59, 59))
    if time in _UNSET_CLOCKS:
        return None
    return believable(time.replace(tzinfo=_zone(text[match.end() :]) or _zone(offset)), source)


def parse_png_date(text: str, source: str) -> Dated | None:
    """The standard suggests the form of an email's date, and many programs write EXIF's."""
    with suppress(ValueError, OverflowError):
        time = parsedate_to_datetime(text)
        is_afternoon = " PM" in text and time.hour < 12
        return believable(time + timedelta(hours=12 * is_afternoon), source)
    return parse_date(text, source)


def date_in_name(name: str, source: str) -> Dated | None:
    """Eight digits may be any number, unless dashes, a time or a camera's prefix mark them."""
    for match in _IN_NAME.finditer(name.lower()):
        day, is_marked = "-".join(match.group("year", "month", "day")), match["mark"] in ("-", "_")
        if not is_marked and "-00" in day:
            continue
        texts = [day] if is_marked or match["maker"] else []
        if match["hour"] and (texts or match["gap"]):
            hour = int(match["hour"])
            hour = hour % 12 + 12 * (match["half"] == "pm") if match["half"] else hour
            texts.insert(0, f"{day} {hour}:{match['minute']}:{match['second']}")
        if dated := next(filter(None, (parse_date(text, source) for text in texts)), None):
            return dated
    return None


def believable(time: datetime, source: str, end: datetime | None = None) -> Dated | None:
    return Dated(time, source, end) if _FIRST_YEAR <= time.year <= datetime.now().year + 1 else None


def is_long_before(one: Dated, other: Dated) -> bool:
    """By more than time zones could explain."""
    last, first = (one.end or one.time).replace(tzinfo=None), other.time.replace(tzinfo=None)
    return first - last > 2 * _WIDEST_ZONE


def local_date(dates: Sequence[Dated], location: tuple[float, float] | None) -> Dated | None:
    """The first date. An instant is told by the camera's clock, else in the place's zone.

    Failing both, it is told in the first zone that is given. UTC counts last, since programs
    write it when they do not know the local time.
    """
    if not dates or dates[0].time.tzinfo is None:
        return next(iter(dates), None)
    first, instant = dates[0], dates[0].time
    written = instant.replace(tzinfo=None)
    # An editor adds its own computer's offset to the clock's time, and so does not change that.
    slack = timedelta(0) if instant.utcoffset() else _WIDEST_ZONE
    for time, _, end in dates:
        if not (time.tzinfo or end) and abs(time - written) <= slack:
            return first._replace(time=time)
    zones = (t.tzinfo for t, *_ in dates if t.utcoffset() and abs(t - instant) <= _WIDEST_ZONE)
    zone = time_zone_at(*location) if location else next(zones, UTC)
    return first._replace(time=instant.astimezone(zone).replace(tzinfo=None))


def _zone(text: str) -> tzinfo | None:
    if not (match := _OFFSET.search(text)):
        return None
    offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)
