"""Searches that the server holds, so that all their pages, exports and explanations agree."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from asc_index.collection.search.held import HeldSearch
from asc_index.collection.search.histogram import Bin
from asc_index.collection.search.hits import Hit
from asc_index.collection.search.sample import fair_order
from asc_index.errors import IndexLockedError, InputError, NotFoundError
from asc_index.progress import Progress
from asc_index.web.fields import MOST_RESULTS, Id, Offset
from asc_index.web.jobs import PATIENCE_SECONDS, JobStatus
from asc_index.web.responses import EMPTY, Json
from asc_index.web.routes.search import (
    EXPORTS,
    NUMBERED,
    Criteria,
    ExplainedHit,
    Format,
    explained,
    exported,
)
from asc_index.web.service import Served, Service

NEAREST_OTHERS = 200
_Held = tuple[HeldSearch, dict[str, Any]]  # with the state of the index when it was searched

router = APIRouter(prefix="/searches", tags=["search"])


class Holding(Criteria):
    list_: Literal["sample", "unsure", "marked"] | None = Field(
        None, alias="list", description="In place of a search: all faces, or those of `attribute`."
    )
    attribute: str | None = None


@dataclass(frozen=True)
class HeldPage:
    search: str  # its id
    total: int
    matches: int  # they come first
    removed: int
    notes: list[str]
    coverage: float | None
    histogram: list[Bin]
    undated: int
    version: str  # of the index when it was searched, as are the next two
    faces: int
    is_partial: bool
    hits: list[Hit]


@dataclass(frozen=True)
class Unfinished:
    search: str
    progress: JobStatus


_UNFINISHED: dict[int | str, Any] = {202: {"model": Unfinished}}


@router.post("", response_model=HeldPage, status_code=201, responses=_UNFINISHED)
def hold(service: Served, options: Holding) -> Response:
    """Run a search, and hold all its matches and then the 200 nearest others, in their order."""
    index = service.index

    def work(progress: Progress) -> _Held:
        service.warm.wait()
        state = service.state()  # first, so that what a build adds meanwhile counts as new
        if options.list_ is None:
            keywords = options.keywords(service)
            keywords.update(progress=progress, others=NEAREST_OTHERS)
            return index.hold_search(options.examples(service), **keywords), state
        if not (name := options.attribute or "") and options.list_ != "sample":
            raise InputError(f"the list {options.list_!r} needs an attribute")
        if options.list_ == "marked":
            return index.hold_faces(list(index.marks(name))), state
        with index.engine.read() as reader:
            faces = fair_order(reader, name if options.list_ == "unsure" else None)
        return index.hold_faces(faces), state

    service.follow_erasures()
    return _page(service, service.searches.start(work), 0, 0, 201)


@router.get("/{search}", response_model=HeldPage, responses=_UNFINISHED | EXPORTS)
def page(
    service: Served,
    search: str,
    offset: Offset = 0,
    top: Annotated[int | None, Query(ge=1, le=MOST_RESULTS)] = None,
    format: Format = "json",
    numbered: Annotated[bool, Query(description=NUMBERED)] = False,
) -> Response:
    """Some hits, with the names that they have now: 100, or in an export all the matches."""
    if format == "json":
        return _page(service, search, offset, top or 100)
    held = _finished(service, search)
    hits = held.page(offset, top or max(held.summary()["matches"] - offset, 0))
    return exported(hits, format, numbered)


@router.get("/{search}/explain/{face}", response_model=ExplainedHit)
def explain_held(service: Served, search: str, face: Id) -> Json:
    """One hit with the parts of its score."""
    return explained(_finished(service, search), face)


@router.delete("/{search}", **EMPTY)
def release(service: Served, search: str) -> None:
    """Stop a search, and free its memory."""
    service.searches.drop(search)


def _outcome(service: Service, search: str) -> _Held | JobStatus:
    service.follow_erasures()
    job = service.searches.get(search)
    job.wait(PATIENCE_SECONDS)
    if (status := job.status).state in ("running", "stopping"):  # read once: it may end just now
        return status
    if status.state != "done":
        service.searches.drop(search)
        raise job.failure or NotFoundError("that search was stopped: search again")
    held: _Held = status.result
    return held


def _finished(service: Service, search: str) -> HeldSearch:
    if isinstance(held := _outcome(service, search), JobStatus):
        raise IndexLockedError("that search is still running")
    return held[0]


def _page(service: Service, search: str, offset: int, top: int, status: int = 200) -> Json:
    if isinstance(held := _outcome(service, search), JobStatus):
        return Json(Unfinished(search, held), 202)
    found, state = held
    hits = [hit.to_dict() for hit in found.page(offset, top)]
    return Json({"search": search, **found.summary(), **state, "hits": hits}, status)
