"""From a table's bytes to its text."""

import codecs
import locale
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from asc_index.errors import InputError

_NOT_WESTERN = re.compile(  # how other code pages look when they are read as Western
    r"[A-Za-z][³¹¿¾]|[³¹¾£¥¯ºª][a-z]|[œŒ](?![uU])|ñ[b-df-hj-np-tv-xz]"  # Polish, Romanian
    r"|[aeiou][æè]\b|[øè][aiouáí]|[ìù][a-z]|õ(?!e)"  # Croatian, Czech, Hungarian
    r"|[ýÝþÞðÐ]"  # Turkish
    r"|[^\0-\x7f\xa0]{3}|ƒ"  # other scripts
)
_REMEDY = (
    "save it as .xlsx or 'CSV UTF-8', or give its encoding (--encoding), "
    "such as cp1252 for Western text or cp1250 for Central European"
)

_stated: ContextVar[str | None] = ContextVar("encoding", default=None)


@contextmanager
def table_encoding(name: str | None) -> Iterator[None]:
    """Within it, this thread reads text tables as `name`, unless they are marked as UTF-8."""
    token = _stated.set(name or _stated.get())
    try:
        yield
    finally:
        _stated.reset(token)


def decoded(data: bytes, path: str) -> tuple[str, str]:
    """The text, and a sentence on how else it could be read, if that is in doubt.

    Excel's plain CSV is in the system's code page. A guess among all of them is often wrong.
    """
    from charset_normalizer import from_bytes

    if (encoding := _stated.get()) and not data.startswith(codecs.BOM_UTF8):
        try:
            return data.decode(encoding).removeprefix("\N{BYTE ORDER MARK}"), ""
        except UnicodeError:
            raise InputError(f"{path}: it is not in the encoding {encoding}") from None
        except (LookupError, ValueError):
            raise InputError(f"{encoding!r:.60} is not an encoding such as cp1250") from None
    code_page = locale.getencoding() if os.name == "nt" else "cp1252"
    fitting = from_bytes(data, cp_isolation=["utf_8", "utf_16", code_page], threshold=math.inf)
    # The library's own ranking puts Chinese in UTF-8 below its reading as Western letters.
    match = min(fitting, key=lambda each: not each.encoding.startswith("utf"), default=None)
    if match is None:
        raise InputError(f"{path}: its encoding is unclear; {_REMEDY}")
    text = str(match)
    if match.encoding != "cp1252":
        return text, ""
    if odd := _NOT_WESTERN.search(text):
        line, word = _word_at(text, odd.start())
        cause = f"its encoding is unclear, as {word!r} does not look like Western text"
        raise InputError(f"{path}, line {line}: {cause}; {_REMEDY}")
    other = data.decode("cp1250", "replace")  # both have a letter a byte
    unlike = (m.start() for m in re.finditer(r"[^\0-\x7f]", text) if other[m.start()] != m[0])
    if (at := next(unlike, None)) is None:
        return text, ""
    line, word = _word_at(text, at)
    doubt = f"{word!r} was read as Western text, and would be {_word_at(other, at)[1]!r} in cp1250"
    return text, f"{path}, line {line}: the encoding is not stated, so {doubt}"


def _word_at(text: str, at: int) -> tuple[int, str]:
    """Its line, and the word."""
    before, after = re.split(r"[\s,;|\"]", text[:at][-30:]), re.split(r"[\s,;|\"]", text[at:][:30])
    return text.count("\n", 0, at) + 1, before[-1] + after[0]
