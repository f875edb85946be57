"""`Shares`, which an index offers as `index.shares`."""

import hashlib
import secrets
from dataclasses import asdict, dataclass, field

from asc_index.collection.annotations.verdicts import clean_name
from asc_index.collection.arguments import FLAG
from asc_index.collection.catalog.catalog import Catalog, reading, writing
from asc_index.collection.catalog.names import comparable_name, plain_name
from asc_index.display import timestamp
from asc_index.engine import Engine
from asc_index.errors import InputError, NotFoundError


@dataclass(frozen=True)
class Share:
    name: str  # of its holder
    can_name: bool
    created: str  # ISO 8601


@dataclass(frozen=True)
class NewShare(Share):
    token: str = field(repr=False)  # the index keeps only its hash, so it is given this once


class Shares:
    """Each change is a commit, which every server of the index heeds at its next request."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add(self, name: str, *, can_name: bool = False) -> NewShare:
        """Make a link with which to search, look and download. `can_name` allows naming too."""
        share = Share(clean_name(name), FLAG(can_name, "can_name"), timestamp())
        if not share.name.strip("."):  # a browser could not put it in an address, to revoke it
            raise InputError("a link's name needs more than dots")
        token = secrets.token_hex(20)  # chat programs cut a link at a trailing - or _

        def store(catalog: Catalog) -> None:
            if _key_of_name(catalog, share.name):
                raise InputError(f"{share.name} has a link already: revoke it, or use another name")
            catalog.shares[_key(token)] = asdict(share)

        writing(self._engine, store)
        return NewShare(**asdict(share), token=token)

    def list(self) -> list[Share]:
        """The links that work, by name."""
        with reading(self._engine) as catalog:
            shares = [Share(**fields) for fields in catalog.shares.values()]
        return sorted(shares, key=lambda share: plain_name(share.name))

    def revoke(self, name: str) -> Share:
        """End a link at once. What its holder has named stays."""
        name = clean_name(name)

        def drop(catalog: Catalog) -> Share:
            if (key := _key_of_name(catalog, name)) is None:
                raise NotFoundError(f"there is no link named {name!r}")
            share = Share(**catalog.shares[key])
            catalog.shares.discard(key)
            return share

        return writing(self._engine, drop)

    def find(self, token: str) -> Share | None:
        """The link that has this token, unless it was revoked."""
        with reading(self._engine) as catalog:
            fields = catalog.shares.get(_key(token))
        return None if fields is None else Share(**fields)


def _key(token: str) -> bytes:
    """A token is 160 random bits, so neither salt nor a slow hash would add anything."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _key_of_name(catalog: Catalog, name: str) -> bytes | None:
    wanted, shares = comparable_name(name), catalog.shares.items()
    return next((key for key, each in shares if comparable_name(each["name"]) == wanted), None)
