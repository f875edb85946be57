"""From a table's bytes to its text."""

import locale
import math
import os
import re

from asc_index.errors import InputError

_NOT_WESTERN = re.compile(  # how other code pages look when they are read as Western
    r"[A-Za-z][³¹¿¾]|[³¹¾£¥¯ºª][a-z]|[œŒ](?![uU])|ñ[b-df-hj-np-tv-xz]"  # Polish, Romanian
    r"|[aeiou][æè]\b|[øè][aiouáí]|[ìù][a-z]|õ(?!e)"  # Croatian, Czech, Hungarian
    r"|[ýÝþÞðÐ]"  # Turkish
    r"|[^\0-\x7f\xa0]{3}|ƒ"  # other scripts
)
_SAVE_AGAIN = "save it as .xlsx or 'CSV UTF-8'"


class EncodingError(InputError):
    """A table does not show its encoding."""


def decoded(data: bytes, path: str, encoding: str | None) -> tuple[str, str]:
    """The text, and a sentence on how else it could be read, if that is in doubt.

    Excel's plain CSV is in the system's code page. A guess among all of them is often wrong.
    """
    from charset_normalizer import from_bytes

    if encoding:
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
        raise EncodingError(f"{path}: its encoding is unclear; {_SAVE_AGAIN}")
    text = str(match)
    if match.encoding != "cp1252":
        return text, ""
    if odd := _NOT_WESTERN.search(text):
        line, word = _word_at(text, odd.start())
        cause = f"its encoding is unclear, as {word!r} does not look like Western text"
        raise EncodingError(f"{path}, line {line}: {cause}; {_SAVE_AGAIN}")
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
