"""Search by indexed faces, uploaded pictures, names and attributes."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, BinaryIO, Literal, get_origin

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from asc_index.collection import views
from asc_index.collection.search.export import write_hits_csv
from asc_index.collection.search.hits import Hit
from asc_index.collection.search.query import parse_point, parse_preference, requirements
from asc_index.errors import InputError, NotFoundError
from asc_index.imaging import encode_jpeg
from asc_index.web.fields import MOST_RESULTS, Folder, Id, Strict
from asc_index.web.responses import Json
from asc_index.web.service import Served, Service
from asc_index.web.uploads import PICTURE_BODIES, received

MOST_EXAMPLES = 500

router = APIRouter(tags=["search"])


class SearchOptions(Strict):
    face: list[Id] = Field(
        [], max_length=MOST_EXAMPLES, description="Indexed examples of one person."
    )
    example: list[str] = Field(
        [], max_length=MOST_EXAMPLES, description="Examples that /api/describe returned."
    )
    not_: list[Id] = Field(
        [], alias="not", max_length=MOST_EXAMPLES, description="Indexed faces of someone else."
    )
    person: list[str] = Field([], description="Only photos that show all of these people.")
    with_: list[str] = Field([], alias="with", description="Attributes that a hit must have.")
    without: list[str] = Field([], description="Attributes that a hit must not have.")
    prefer: list[str] = Field([], description="ATTRIBUTE or ATTRIBUTE=WEIGHT; negative avoids.")
    at: str | None = Field(None, description="X,Y: use the upload's face nearest this pixel.")
    under: Folder | None = Field(None, description="Only photos in this folder.")
    expand: bool = Field(True, description="Add the example's confident matches to the query.")
    exact: bool = Field(False, description="Compare with every face.")
    effort: float = Field(1.0, ge=0.1, le=30, description="Scale the work in a large index.")
    top: int = Field(20, ge=1, le=MOST_RESULTS, description="How many hits.")
    min_chance: float | None = Field(None, ge=0, le=1, description="Only hits this likely.")
    each_face: bool = Field(False, description="A hit for each face, not for each photo.")
    format: Literal["json", "csv"] = "json"

    def examples(self, service: Service, pictures: Sequence[BinaryIO]) -> list[Any]:
        profile = service.index.profile
        return [*pictures, *(views.unpack_example(profile, text) for text in self.example)]

    def keywords(self) -> dict[str, Any]:
        """As `Index.search` takes them."""
        return {
            "face": self.face,
            "not_face": self.not_,
            "person": self.person,
            "require": requirements(self.with_, self.without),
            "prefer": dict(map(parse_preference, self.prefer)),
            "at": None if self.at is None else parse_point(self.at),
            "under": self.under,
            "expand": self.expand,
            "exact": self.exact,
            "effort": self.effort,
            "top": self.top,
            "min_chance": self.min_chance,
            "each_face": self.each_face,
        }


@dataclass(frozen=True)
class Hits:
    hits: list[Hit]


@dataclass(frozen=True)
class ExplainedHit(Hit):
    explanation: dict[str, Any]
    picture: str  # a data: address of the crop, reddest where it gave most


_HITS: dict[str, Any] = {"response_model": Hits, "responses": {200: {"content": {"text/csv": {}}}}}
_AS_JSON = {"application/json": {"schema": SearchOptions.model_json_schema()}}
_SEARCH_BODY = {"requestBody": {"content": PICTURE_BODIES | _AS_JSON}}


async def _answer_with_body(
    request: Request,
    service: Service,
    options: SearchOptions,
    answer: Callable[[Service, SearchOptions, Sequence[BinaryIO]], Response],
) -> Response:
    """Answer for the options of the address together with those of the body, and its pictures."""
    async with received(request, service) as upload:
        work = partial(answer, service, _merged(options, upload.options), upload.pictures)
        return await (service.decode(work) if upload.pictures else run_in_threadpool(work))


def _merged(options: SearchOptions, more: Sequence[tuple[str, Any]]) -> SearchOptions:
    values = options.model_dump(by_alias=True)
    fields = SearchOptions.model_fields.items()
    lists = {each.alias or name for name, each in fields if get_origin(each.annotation) is list}
    for name, value in more:
        if name in lists:
            values[name] += value if isinstance(value, list) else [value]
        else:
            values[name] = value
    return options.model_validate(values)


@router.get("/search", **_HITS)
def search(service: Served, options: Annotated[SearchOptions, Query()]) -> Response:
    """The same `hits` as from `asc-index search --json`, best first."""
    return _hits(service, options, [])


@router.post("/search", **_HITS, openapi_extra=_SEARCH_BODY)
async def search_by_upload(
    request: Request, service: Served, options: Annotated[SearchOptions, Query()]
) -> Response:
    """Search by pictures of one person, which are not kept. The body may hold options too."""
    return await _answer_with_body(request, service, options, _hits)


@router.post("/explain/{face}", response_model=ExplainedHit, openapi_extra=_SEARCH_BODY)
async def explain(
    request: Request, service: Served, face: Id, options: Annotated[SearchOptions, Query()]
) -> Response:
    """One hit of a search, with the parts of its score. The photo may be offline."""
    return await _answer_with_body(request, service, options, partial(_explained, face))


@router.post(
    "/describe",
    response_model=views.QueryPhoto,
    openapi_extra={"requestBody": {"required": True, "content": PICTURE_BODIES}},
)
async def describe(request: Request, service: Served) -> Json:
    """Every face of one picture, each with an `example` to search by. Nothing is kept."""
    async with received(request, service) as upload:
        if len(upload.pictures) != 1 or upload.options:
            raise InputError("send exactly one picture, as the body or as a form's file")
        picture = upload.pictures[0]
        return Json(await service.decode(lambda: views.read_query(service.index.profile, picture)))


def _hits(service: Service, options: SearchOptions, pictures: Sequence[BinaryIO]) -> Response:
    service.warm.wait()
    hits = service.index.search(options.examples(service, pictures), **options.keywords())
    if options.format == "json":
        return Json(Hits(hits))
    text = io.StringIO(newline="")
    write_hits_csv(text, hits)
    download = {"content-disposition": 'attachment; filename="hits.csv"'}
    return Response(text.getvalue(), media_type="text/csv", headers=download)


def _explained(
    face: int, service: Service, options: SearchOptions, pictures: Sequence[BinaryIO]
) -> Response:
    service.warm.wait()
    examples, keywords = options.examples(service, pictures), options.keywords()
    hits = [hit for hit in service.index.search(examples, **keywords) if hit.face == face]
    if not hits:
        raise NotFoundError(f"face {face} is not among the first {options.top} hits of that search")
    (explanation,) = service.index.explain(hits, examples, **keywords)
    extras = {"explanation": explanation, "picture": encode_jpeg(explanation.picture())}
    return Json(hits[0].to_dict() | extras)
