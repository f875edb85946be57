"""Search by indexed faces, uploaded pictures, names, attributes, words, dates and places."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, BinaryIO, Literal, get_origin

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BeforeValidator, Field
from starlette.concurrency import run_in_threadpool

from asc_index.collection import views
from asc_index.collection.search.album import Album, copy_photos, link_photos, zip_photos
from asc_index.collection.search.explain import Explanation
from asc_index.collection.search.export import hits_table, paths_text
from asc_index.collection.search.hits import Hit
from asc_index.collection.search.query import Companion, parse_keywords
from asc_index.errors import InputError, NotFoundError
from asc_index.imaging import encode_jpeg
from asc_index.tables import write_csv
from asc_index.web.fields import MOST_RESULTS, Folder, Id, Strict
from asc_index.web.responses import Json, attachment, csv_file
from asc_index.web.service import Served, Service
from asc_index.web.uploads import PICTURE_BODIES, received

Format = Literal["json", "csv", "paths", "zip"]

MOST_EXAMPLES = 500

router = APIRouter(tags=["search"])


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _from_json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def _many(description: str, **options: Any) -> Any:
    return Field([], max_length=MOST_EXAMPLES, description=description, **options)


Texts = Annotated[list[str], BeforeValidator(_listed)]


class Someone(Strict):
    face: list[Id] = _many("Indexed examples of one person.")
    example: Texts = _many("Examples that /api/describe returned.")
    person: Annotated[list[str | Id], BeforeValidator(_listed)] = _many("Names, or people's ids.")
    with_: Texts = _many("ATTRIBUTE or ATTRIBUTE=P that a hit must have.", alias="with")
    without: Texts = _many("Attributes that a hit must not have.")

    def examples(self, service: Service, pictures: Sequence[BinaryIO] = ()) -> list[Any]:
        profile = service.index.profile
        return [*pictures, *(views.unpack_example(profile, text) for text in self.example)]

    def companion(self, service: Service) -> Companion:
        if len(self.person) > 1:
            raise InputError("together: each one is one person")
        keywords = parse_keywords(**self.model_dump(exclude={"example"}))
        return Companion(self.examples(service), **keywords)


class Criteria(Someone):
    not_face: list[Id] = _many("Indexed faces of someone else.", alias="not")
    together: list[Annotated[Someone, BeforeValidator(_from_json)]] = _many(
        "Further people in the same photo. In an address, each is written as JSON."
    )
    prefer: Texts = _many("ATTRIBUTE or ATTRIBUTE=WEIGHT; negative avoids.")
    text: Texts = _many("Rank by a description.")
    not_text: Texts = _many("Rank this description lower.")
    from_: str | None = Field(None, alias="from", description="1984, 1984-06 or 1984-06-30.")
    to: str | None = Field(None, description="The last year, month or day.")
    near: str | None = Field(None, description="LAT,LON or LAT,LON,KM.")
    place: str | None = Field(None, description="A town, US state or country.")
    under: Folder | None = Field(None, description="Only photos in this folder.")
    sort: Literal["score", "date"] = "score"
    same_person: bool = Field(False, description="The examples show one person, however unlike.")
    expand: bool = Field(True, description="Add the example's confident matches to the query.")
    exact: bool = Field(False, description="Compare with every face.")
    effort: float = Field(1.0, ge=0.1, le=30, description="Scale the work in a large index.")
    min_chance: float | None = Field(None, ge=0, le=1, description="Only hits this likely.")
    each_face: bool = Field(False, description="A hit for each face, not for each photo.")

    def keywords(self, service: Service) -> dict[str, Any]:
        """As `Index.search` takes them."""
        names = {*Criteria.model_fields, "at"} - {"example", "together"}
        together = [each.companion(service) for each in self.together]
        return parse_keywords(**self.model_dump(include=names), together=together)


class SearchOptions(Criteria):
    at: str | None = Field(None, description="X,Y: use the upload's face nearest this pixel.")
    top: int | None = Field(
        None, ge=1, le=MOST_RESULTS, description="How many hits: 20, or in an export all matches."
    )
    all: bool = Field(False, description="List all the matches.")
    format: Format = "json"
    copy_to: Folder | None = Field(None, description="Copy the photos there. POST only.")
    link_to: Folder | None = Field(None, description="Link to them there. POST only.")

    def keywords(self, service: Service) -> dict[str, Any]:
        wants_all = self.all or self.format != "json" or self.copy_to or self.link_to
        return super().keywords(service) | {"top": self.top or ("all" if wants_all else None)}


@dataclass(frozen=True)
class Hits:
    hits: list[Hit]
    matches: int
    remaining: int  # the matches that are not listed
    matches_end: int
    removed: int
    coverage: float | None
    notes: list[str]
    copied: Album | None = None
    linked: Album | None = None


@dataclass(frozen=True)
class ExplainedHit(Hit):
    explanation: dict[str, Any]
    picture: str  # a data: address of the crop, reddest where it gave most


_EXPORT_TYPES = ("text/csv", "text/plain", "application/zip")
EXPORTS: dict[int | str, Any] = {200: {"content": {kind: {} for kind in _EXPORT_TYPES}}}
_HITS: dict[str, Any] = {"response_model": Hits, "responses": EXPORTS}
_SCHEMA = SearchOptions.model_json_schema(ref_template="#/components/schemas/{model}")
_AS_JSON = {"application/json": {"schema": {n: v for n, v in _SCHEMA.items() if n != "$defs"}}}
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
            values[name] += _listed(value)
        else:
            values[name] = value
    return options.model_validate(values)


@router.get("/search", **_HITS)
def search(service: Served, options: Annotated[SearchOptions, Query()]) -> Response:
    """The same `hits` as from `asc-index search --json`, best first."""
    if options.copy_to or options.link_to:
        raise InputError("a search that writes into a folder must be a POST")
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


def exported(hits: Sequence[Hit], format: Format) -> Response:
    if format == "zip":
        headers = attachment("photos.zip")
        return StreamingResponse(zip_photos(hits), media_type="application/zip", headers=headers)
    if format == "paths":
        return Response(paths_text(hits), media_type="text/plain")
    return csv_file("hits.csv", lambda file: write_csv(file, *hits_table(hits)))


def explained(hit: Hit, explanation: Explanation) -> Json:
    picture = encode_jpeg(explanation.picture())
    return Json(hit.to_dict() | {"explanation": explanation, "picture": picture})


def _hits(service: Service, options: SearchOptions, pictures: Sequence[BinaryIO]) -> Response:
    service.warm.wait()
    hits = service.index.search(options.examples(service, pictures), **options.keywords(service))
    albums = {"copied": copy_photos(hits, options.copy_to)} if options.copy_to else {}
    albums |= {"linked": link_photos(hits, options.link_to)} if options.link_to else {}
    if options.format == "json":
        return Json(hits.to_dict() | albums)
    response = exported(hits, options.format)
    response.headers["x-remaining"] = str(hits.remaining)
    return response


def _explained(
    face: int, service: Service, options: SearchOptions, pictures: Sequence[BinaryIO]
) -> Response:
    service.warm.wait()
    held = service.index.hold_search(
        options.examples(service, pictures), **options.keywords(service)
    )
    hits = [hit for hit in held.hits() if hit.face == face]
    if not hits:
        raise NotFoundError(f"face {face} is not among the first {len(held)} hits of that search")
    return explained(hits[0], held.explain(hits)[0])
