"""List, teach and correct attributes."""

from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import Field

from asc_index.attributes.names import new_name, resolve
from asc_index.collection.annotations.taught import Attribute
from asc_index.errors import InputError
from asc_index.web.fields import Id, Strict
from asc_index.web.responses import EMPTY, Json, listing
from asc_index.web.service import Served

router = APIRouter(tags=["attributes"])


@dataclass(frozen=True)
class MarkedFaces:
    positives: list[int]
    negatives: list[int]


class Draft(Strict):
    name: str


class _Examples(Strict):
    positives: list[Id] = Field([])
    negatives: list[Id] = Field([])


class Lesson(_Examples, Draft):
    text: str | None = Field(None, description="A phrase to start from, which needs no marks.")
    new: bool = Field(False, description="Refuse a name that an attribute has already.")


class Marking(_Examples):
    withdrawn: list[Id] = Field([])


class Correction(Strict):
    value: bool | None


@router.get("/attributes", response_model=listing("attributes", Attribute))
def attributes(service: Served) -> Json:
    """Bundled and taught attributes, with how many faces are marked for each."""
    return Json({"attributes": service.index.attributes()})


@router.post("/attributes", response_model=Attribute)
def teach(service: Served, lesson: Lesson) -> Json:
    """Teach a new attribute, or add examples to a taught one. It can be searched at once."""
    service.warm.wait()
    if lesson.new and (name := new_name(lesson.name)) in service.index.attribute_names:
        raise InputError(f"there is an attribute called {name!r} already: choose another name")
    return Json(service.index.teach(**lesson.model_dump(exclude={"new"})))


@router.get("/attributes/{name}/marks", response_model=MarkedFaces)
def marks(service: Served, name: str) -> Json:
    """The faces that were marked as having an attribute, and as not having it."""
    marked = service.index.marks(name).items()
    sides = ([face for face, value in marked if value is side] for side in (True, False))
    return Json(MarkedFaces(*sides))


@router.post("/attributes/drafts", response_model=Attribute)
def start_draft(service: Served, draft: Draft) -> Json:
    """Start an attribute that has no marks yet. One that is there stays as it is."""
    return Json(service.index.mark(draft.name, {}))


@router.patch("/attributes/{name}/marks", response_model=Attribute)
def mark(service: Served, name: str, marking: Marking) -> Json:
    """Set or withdraw some marks, and keep the others. It learns as soon as there are enough."""
    index, sides = service.index, (marking.positives, marking.negatives, marking.withdrawn)
    values = zip(sides, (True, False, None), strict=True)
    changes = {face: value for faces, value in values for face in faces}
    if len(changes) != sum(len(set(faces)) for faces in sides):
        raise InputError("a face cannot be marked in two ways at once")
    service.warm.wait()
    return Json(index.mark(resolve(name, index.attribute_names), changes))


@router.delete("/attributes/{name}", **EMPTY)
def unteach(service: Served, name: str) -> None:
    """Delete a taught attribute with its examples."""
    service.index.unteach(name)


@router.put("/faces/{face}/attributes/{name}", **EMPTY)
def correct(service: Served, face: Id, name: str, correction: Correction) -> None:
    """Overrule one face's attribute. A value of null withdraws the correction."""
    service.index.correct(face, name, correction.value)
