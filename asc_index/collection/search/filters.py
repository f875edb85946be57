"""Dates, positions, counts and captions' words as a user gives them."""

import calendar
import re
import string
from contextlib import suppress
from datetime import date, datetime, time
from numbers import Integral
from sys import maxsize
from typing import Any

from asc_index.errors import InputError

NEAR_KM = 10.0
_YEAR_MONTH_DAY = re.compile(r"(\d{4})(?:[-/.:](\d\d?)(?:[-/.:](\d\d?))?)?")
_RANGE = re.compile(r"(\d{1,9}) *(?:- *(\d{0,9}))?", re.ASCII)
_PUNCTUATION = string.punctuation + "«»“”„\u2018\u2019¿¡。、"
_LONGEST_WORDS = 200  # characters


def period(value: object) -> tuple[datetime, datetime]:
    """The first and last second of a year, month, day or moment. Any time zone is ignored."""
    if isinstance(value, str | date | Integral):
        text = value.isoformat() if isinstance(value, date) else str(value).strip()
        with suppress(ValueError):
            if parts := _YEAR_MONTH_DAY.fullmatch(text):
                year, month, day = parts.groups()
                first = datetime(int(year), int(month or 1), int(day or 1))
                last = first.replace(month=int(month or 12))
                days = calendar.monthrange(last.year, last.month)[1]
                return first, datetime.combine(last.replace(day=int(day or days)), time(23, 59, 59))
            with suppress(ValueError):
                return period(date.fromisoformat(text))
            moment = datetime.fromisoformat(text).replace(tzinfo=None)
            return moment, moment if text.count(":") > 1 else moment.replace(second=59)
    raise InputError(f"{value!r:.60} is not a date such as 1984, 1984-06 or 1984-06-30")


def position(value: Any) -> tuple[float, float, float]:
    """Latitude, longitude and radius, from two or three numbers or from `LAT,LON[,KM]`."""
    with suppress(TypeError, ValueError):
        numbers = [float(each) for each in (value.split(",") if isinstance(value, str) else value)]
        latitude, longitude, km = numbers if len(numbers) == 3 else (*numbers, NEAR_KM)
        if abs(latitude) <= 90 and abs(longitude) <= 180 and 0 < km < float("inf"):
            return latitude, longitude, km
    raise InputError(
        f"{value!r:.60} is not a position LAT,LON[,KM], "
        "with a latitude within 90 degrees, a longitude within 180 and a radius above 0"
    )


def seconds_in(value: object) -> float:
    """A time in a video, from seconds or from `[H:]M:S`."""
    with suppress(ValueError):
        parts = [float(each) for each in str(value).split(":")]
        seconds = sum(part * 60**place for place, part in enumerate(reversed(parts)))
        if len(parts) <= 3 and min(parts) >= 0 and seconds < 10**6:
            return seconds
    raise InputError(f"{value!r:.60} is not a time in a video, such as 75.5 or 1:15.5")


def face_counts(value: Any) -> tuple[int, int]:
    """The least and the most, from a pair or from `MIN[-MAX]`. A bare 0 can only mean none."""
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    text = "-".join("" if n is None else str(n) for n in value) if is_pair else str(value).strip()
    if parts := _RANGE.fullmatch(text):
        least, most = int(parts[1]), 0 if text == "0" else int(parts[2] or maxsize)
        if least <= most:
            return least, most
    raise InputError(f"{value!r:.60} is not a number of faces such as 3 (or more), 2-4, 1-1 or 0")


def caption_words(text: str) -> str:
    """The words with a space between them, and without the punctuation around them."""
    if len(text) > _LONGEST_WORDS:
        raise InputError(
            f"a caption's words are too long: the limit is {_LONGEST_WORDS} characters"
        )
    words = (word.strip(_PUNCTUATION) for word in text.replace(",", " ").split())
    if plain := " ".join(filter(None, words)):
        return plain
    raise InputError(f"{text!r} holds no word to look for in captions")
