"""Find people by the names that the user gave them."""

import difflib
import unicodedata
from collections.abc import Iterable

from asc_index.collection.catalog.tables import Catalog
from asc_index.errors import NotFoundError


def comparable_name(name: str) -> str:
    """Names that differ only in case, spacing or Unicode form are one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def named_people(catalog: Catalog) -> dict[str, int]:
    """Each person who has a name, by that name."""
    return {name: person for person, name in catalog.named.items()}


def find_person(catalog: Catalog, name: str) -> int | None:
    wanted = comparable_name(name)
    people = named_people(catalog).items()
    return next((person for known, person in people if comparable_name(known) == wanted), None)


def unknown_person(name: str, known: Iterable[str]) -> NotFoundError:
    nearest = difflib.get_close_matches(name, list(known), n=3)
    hint = f"did you mean {' or '.join(map(repr, nearest))}?" if nearest else "see 'people list'"
    return NotFoundError(f"nobody in the index is named {name!r}: {hint}")


def require_person(catalog: Catalog, person: str | int) -> int:
    """The id of a person given by name or by id."""
    if isinstance(person, int):
        if not 0 <= person < 2**63 or person not in catalog.people:
            raise NotFoundError(f"the index has no person {person}")
        return person
    found = find_person(catalog, person)
    if found is None:
        raise unknown_person(person, named_people(catalog))
    return found
