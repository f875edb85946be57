"""Group, name and edit people, and take edits back."""

from functools import partial

from fastapi import APIRouter
from pydantic import Field

from asc_index.collection.annotations.results import (
    Edit,
    History,
    MemberList,
    Person,
    PersonList,
    Question,
    RejectedList,
)
from asc_index.errors import NotFoundError
from asc_index.web.fields import Id, Ids, Offset, Strict, Top
from asc_index.web.responses import EMPTY, JOB, Json, listing, so_far
from asc_index.web.service import Served

router = APIRouter(prefix="/people", tags=["people"])


class GroupRequest(Strict):
    strictness: float = Field(0.0, ge=-1, le=1)


class Renaming(Strict):
    name: str | None
    merge: bool = Field(True, description="If false, a name in use is refused.")


class Naming(Strict):
    faces: Ids
    name: str


class Merging(Strict):
    people: list[Id] = Field(min_length=2)


class Hiding(Strict):
    people: Ids


class Splitting(Strict):
    faces: Ids
    name: str | None = None


class Verdict(Strict):
    faces: Ids
    person: Id | None = Field(None, description="By default, each face's present person.")


class Answer(Strict):
    person: Id
    same: bool
    other: Id | None = None
    face: Id | None = None


class Undoing(Strict):
    edit: Id | None = Field(None, description="Refuse, unless it would be this edit.")


@router.get("", response_model=PersonList)
def people(
    service: Served,
    offset: Offset = 0,
    top: Top = 100,
    named: bool | None = None,
    containing: str = "",
    hidden: bool = False,
) -> Json:
    """Named people by name, then unnamed groups, largest first."""
    return Json(
        service.index.people.list(offset, top, named=named, containing=containing, hidden=hidden)
    )


@router.post("/group", **JOB)
def group(service: Served, options: GroupRequest | None = None) -> Json:
    """Start to group the faces into people. All that was entered stays."""
    work = partial(service.index.people.group, strictness=options.strictness if options else 0.0)
    return so_far(service.start("group", work))


@router.post("/name", response_model=Person)
def name_faces(service: Served, naming: Naming) -> Json:
    """Say who some faces are. A new name makes a new person."""
    return Json(service.index.people.name_faces(naming.faces, naming.name))


@router.post("/merge", response_model=Person)
def merge(service: Served, merging: Merging) -> Json:
    """Merge people into the first of them that has a name, else into the first."""
    return Json(service.index.people.merge(merging.people))


@router.post("/hide", **EMPTY)
def hide(service: Served, hiding: Hiding) -> None:
    """Keep strangers out of the lists, the questions and identify. Nothing is erased."""
    service.index.people.hide(hiding.people)


@router.post("/unhide", **EMPTY)
def unhide(service: Served, hiding: Hiding) -> None:
    """Show hidden people again."""
    service.index.people.unhide(hiding.people)


@router.post("/split", response_model=Person)
def split(service: Served, splitting: Splitting) -> Json:
    """Make a new person of some faces."""
    return Json(service.index.people.split(splitting.faces, splitting.name))


@router.post("/confirm", **EMPTY)
def confirm(service: Served, verdict: Verdict) -> None:
    """Say that some faces are a person."""
    service.index.people.confirm(verdict.faces, verdict.person)


@router.post("/reject", **EMPTY)
def reject(service: Served, verdict: Verdict) -> None:
    """Say that some faces are not a person."""
    service.index.people.reject(verdict.faces, verdict.person)


@router.post("/unreject", **EMPTY)
def unreject(service: Served, verdict: Verdict) -> None:
    """Withdraw the faces' rejections of a person, or of everyone."""
    service.index.people.unreject(verdict.faces, verdict.person)


@router.post("/answer", **EMPTY)
def answer(service: Served, given: Answer) -> None:
    """Say whether the person `other`, or else `face`, is `person`."""
    service.index.people.answer(given.person, given.same, other=given.other, face=given.face)


@router.post("/undo", response_model=Edit)
def undo(service: Served, undoing: Undoing | None = None) -> Json:
    """Take back the latest edit of people or marks."""
    return Json(service.index.people.undo(undoing.edit if undoing else None))


@router.post("/redo", response_model=Edit)
def redo(service: Served, redoing: Undoing | None = None) -> Json:
    """Do again the edit that was last undone."""
    return Json(service.index.people.redo(redoing.edit if redoing else None))


@router.get("/history", response_model=History)
def history(service: Served, offset: Offset = 0, top: Top = 100) -> Json:
    """The edits that can be taken back, the latest first."""
    return Json(service.index.people.history(offset, top))


@router.get("/questions", response_model=listing("questions", Question))
def questions(service: Served, top: Top = 20) -> Json:
    """People and lone faces that may be one person, the most useful first."""
    service.warm.wait()
    return Json({"questions": service.index.people.questions(top)})


@router.get("/ungrouped", response_model=MemberList)
def ungrouped(service: Served, offset: Offset = 0, top: Top = 100) -> Json:
    """The faces that belong to nobody."""
    return Json(service.index.people.ungrouped(offset, top))


@router.get("/rejected", response_model=RejectedList)
def rejected(service: Served, offset: Offset = 0, top: Top = 100, person: Id | None = None) -> Json:
    """The faces that were rejected, from one person or from anyone."""
    return Json(service.index.people.rejected(offset, top, who=person))


@router.get("/named", response_model=Person)
def named(service: Served, name: str, exact: bool = False) -> Json:
    """The person of a name. With `exact`, accents count, as they do when naming merges."""
    people = service.index.people
    if (found := people.find(name) if exact else people.get(name)) is None:
        raise NotFoundError(f"nobody in the index is named {name!r}")
    return Json(found)


@router.get("/{person}", response_model=Person)
def person(service: Served, person: Id) -> Json:
    """One person's name and counts."""
    return Json(service.index.people.get(person))


@router.patch("/{person}", response_model=Person)
def rename(service: Served, person: Id, renaming: Renaming) -> Json:
    """Name a person. A name in use merges the two, and null takes the name away."""
    return Json(service.index.people.name(person, renaming.name, merge=renaming.merge))


@router.get("/{person}/faces", response_model=MemberList)
def members(
    service: Served, person: Id, offset: Offset = 0, top: Top = 100, confirmed: bool | None = None
) -> Json:
    """A person's faces: the confirmed, and then the suggestions, likeliest first."""
    return Json(service.index.people.faces(person, offset, top, confirmed=confirmed))
