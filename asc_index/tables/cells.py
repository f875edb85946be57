"""What one cell means."""

import functools
import math
import re
import unicodedata

from asc_index.errors import InputError

# Text that a spreadsheet might run, with any apostrophes that already shield it.
FORMULA = re.compile(r"['\s]*[=+\-@\t\r]")

# Spreadsheets write their booleans in the user's language.
_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "wahr", "vrai", "verdadero", "vero", "waar"), 1.0),
    **dict.fromkeys(("false", "no", "n", "falsch", "faux", "falso", "onwaar"), 0.0),
    **dict.fromkeys(("", "nan", "na", "n/a", "#n/a", "null", "none", "unknown", "?"), math.nan),
}
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?) ?(%?)", re.ASCII)


@functools.lru_cache(maxsize=256)
def parse_number(cell: str) -> float | None:
    """A number, 1 or 0 for yes or no, NaN for unknown, or None for anything else."""
    text = unicodedata.normalize("NFKC", cell).casefold().replace("\N{MINUS SIGN}", "-")
    if text in _WORDS:
        return _WORDS[text]
    match = _NUMBER.fullmatch(text)
    if not match:
        return None
    value = float(match[1].replace(",", ".")) / (100 if match[2] else 1)
    return value if abs(value) < 1e30 else None


def parse_pixels(cell: str) -> float:
    """A length in a picture, which a spreadsheet may have written with a mark for thousands."""
    if re.fullmatch(r"[1-9][0-9]?[.,][0-9]{3}", cell):
        raise InputError(f"{cell!r} could be thousands or a fraction: write a whole number")
    number = parse_number(re.sub(r"(?<=\d)\s(?=\d{3}$)", "", cell))
    if number is None or cell.endswith("%"):
        raise InputError(f"{cell[:60]!r} is not a number of pixels")
    return number
