"""The JSON file that holds all annotations. docs/names.md describes it."""

import json
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from asc_index.collection.annotations.verdicts import clean_name
from asc_index.errors import InputError
from asc_index.geometry import Box, Locator, Span
from asc_index.words.files import DIM
from asc_index.words.phrase import LONGEST_PHRASE

FORMAT = "asc-index people"
VERSION = 1
LARGEST_FILE = 1 << 30

_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Offset = Annotated[int, Field(gt=-(2**30), lt=2**30)]
_Side = Annotated[int, Field(gt=0, lt=2**30)]
_Time = Annotated[float, Field(ge=0, lt=10**6)]
_Weight = Annotated[float, Field(gt=-1e6, lt=1e6)]
_Attribute = Annotated[str, Field(pattern=r"^\w{1,64}$")]


def _checked_span(span: tuple[float, float, float]) -> tuple[float, float, float]:
    start, end, time = (round(each, 3) for each in span)
    if not (start <= time <= end and start < end):
        raise ValueError("a span is a start, a later end, and a time between them")
    return start, end, time


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class SavedPerson(_Record):
    id: int  # means something only inside the file
    name: Annotated[str, AfterValidator(clean_name)] | None = None
    hidden: bool = False
    shown: bool = False  # although such a group starts hidden


class SavedPlace(_Record):
    page: _Count = 0
    box: tuple[_Offset, _Offset, _Side, _Side]
    span: Annotated[tuple[_Time, _Time, _Time], AfterValidator(_checked_span)] | None = None
    fingerprint: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    detail: Annotated[str, Field(pattern="^([0-9a-f]{64})?$")] = ""

    @property
    def locator(self) -> Locator:
        return Locator(self.page, Box(*self.box), Span(*self.span) if self.span else None)


class SavedFace(SavedPlace):
    drawn: bool = False
    person: int | None = None
    confirmed: bool = False
    pinned: bool = False
    rejected: tuple[int, ...] = ()
    marks: dict[_Attribute, bool] = {}


class SavedPhoto(_Record):
    digest: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    paths: tuple[str, ...] = ()  # under their roots; none for a forgotten photo
    faces: tuple[SavedFace, ...] = ()
    forgotten: bool = False
    forgotten_faces: tuple[SavedPlace, ...] = ()


class SavedPhrase(_Record):
    text: Annotated[str, Field(max_length=LONGEST_PHRASE)]
    weights: Annotated[tuple[_Weight, ...], Field(min_length=DIM, max_length=DIM)]
    bias: _Weight


class Annotations(_Record):
    format: Literal["asc-index people"]
    version: int
    people: tuple[SavedPerson, ...] = ()
    taught: tuple[_Attribute, ...] = ()
    phrases: dict[_Attribute, SavedPhrase] = {}  # that taught attributes started from
    photos: tuple[SavedPhoto, ...] = ()


def parse_annotations(data: bytes, name: str) -> Annotations:
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: not JSON, or cut short ({error})") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        is_takeout = isinstance(content, dict) and "photoTakenTime" in content
        advice = "; for Takeout's names, import the photo or its folder" * is_takeout
        raise InputError(f"{name}: not a file that 'asc-index people export' wrote{advice}")
    if content.get("version") != VERSION:
        raise InputError(f"{name}: not of version {VERSION}; a newer asc-index may read it")
    try:
        saved = Annotations.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = " ".join(".".join(map(str, first["loc"])).split())[:100]
        raise InputError(f"{name}: {place}: {first['msg']}") from None
    known = {person.id for person in saved.people}
    if len(known) < len(saved.people):
        raise InputError(f"{name}: two people have the same id")
    for face in (face for photo in saved.photos for face in photo.faces):
        if unknown := {face.person, *face.rejected} - known - {None}:
            raise InputError(f"{name}: a face refers to person {unknown.pop()}, who is not listed")
    return saved
