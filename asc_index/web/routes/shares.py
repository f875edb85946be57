"""The owner's links for other people."""

from dataclasses import asdict, dataclass

from fastapi import APIRouter
from pydantic import Field

from asc_index.collection.sharing.shares import NewShare, Share
from asc_index.web.addresses import link_to
from asc_index.web.fields import Strict
from asc_index.web.responses import Json, listing
from asc_index.web.service import Served

router = APIRouter(prefix="/shares", tags=["sharing"])


class Sharing(Strict):
    name: str
    can_name: bool = Field(False, description="Its holder may also name and answer questions.")


@dataclass(frozen=True)
class Link(NewShare):
    url: str


@router.get("", response_model=listing("shares", Share, origin=str, is_local=bool))
def shares(service: Served) -> Json:
    """The links that work. With `is_local`, no other machine can reach this server."""
    reach = {"origin": service.reach.origin, "is_local": service.reach.is_local}
    return Json({"shares": service.index.shares.list()} | reach)


@router.post("", response_model=Link, status_code=201)
def add_share(service: Served, sharing: Sharing) -> Json:
    """Make a lasting link. Its token is given only this once."""
    share = service.index.shares.add(sharing.name, can_name=sharing.can_name)
    return Json(Link(**asdict(share), url=link_to(service.reach.origin, share.token)), 201)


@router.delete("/{name:path}", response_model=Share)
def revoke_share(service: Served, name: str) -> Json:
    """End a link at once."""
    return Json(service.index.shares.revoke(name))
