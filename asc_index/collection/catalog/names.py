"""Find people by the names that the user gave them."""

import difflib
import unicodedata
from collections.abc import Iterable

from asc_index.collection.arguments import is_whole
from asc_index.collection.catalog.catalog import Catalog
from asc_index.errors import InputError, NotFoundError

# Letters that people type without their stroke or as two, and that Unicode does not take apart.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
    | {"þ": "th", "\u2019": "'"}
)


def comparable_name(name: str) -> str:
    """Names that differ only in case, spacing, Unicode form or a curled apostrophe are one name.

    It does not fold case, as that would make Strauß a Strauss.
    """
    return " ".join(unicodedata.normalize("NFKC", name).lower().replace("\u2019", "'").split())


def plain_name(name: str) -> str:
    """A name without its accents, for looking it up and for sorting."""
    if name.isascii():
        return " ".join(name.lower().split())
    letters = unicodedata.normalize("NFKD", name.casefold()).translate(_PLAIN_LETTERS)
    return " ".join("".join(char for char in letters if not "\u0300" <= char <= "\u036f").split())


def find_person(catalog: Catalog, name: str) -> int | None:
    wanted = comparable_name(name)
    people = catalog.named.items()
    return next((person for person, known in people if comparable_name(known) == wanted), None)


def resolve_name(name: str, known: Iterable[str]) -> str:
    """The name that a search means: the same one, or else the only one that differs in accents."""
    known = list(dict.fromkeys(known))
    for key in (comparable_name, plain_name):
        wanted = key(name)
        alike = {comparable_name(each): each for each in known if key(each) == wanted}
        if len(alike) == 1:
            return alike.popitem()[1]
    raise _unknown_person(name, known)


def _unknown_person(name: str, known: Iterable[str]) -> NotFoundError:
    plain = {each: plain_name(each) for each in known}
    close = difflib.get_close_matches(plain_name(name), set(plain.values()), n=3)
    nearest = [each for key in close for each in plain if plain[each] == key]
    hint = f"did you mean {' or '.join(map(repr, nearest))}?" if nearest else "see 'people list'"
    return NotFoundError(f"nobody in the index is named {name!r}: {hint}")


def require_person(catalog: Catalog, person: str | int) -> int:
    """The id of a person given by name or by id. Edits come this way, so accents count."""
    if isinstance(person, str):
        if (found := find_person(catalog, person)) is None:
            raise _unknown_person(person, catalog.named.values())
        return found
    if not is_whole(person):
        raise InputError(f"a person is given by id or by name, not by {person!r}")
    if len(catalog.searchable([person := int(person)])):
        raise InputError(f"{person} is the id of a face, and a person's id or name is needed here")
    if not 0 <= person < 2**63 or person not in catalog.people:
        raise NotFoundError(f"the index has no person {person}")
    return person
