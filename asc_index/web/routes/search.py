"""Search by indexed faces, uploaded pictures, names, attributes, words, dates and places."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any, BinaryIO, Literal, get_origin

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BeforeValidator, Field, create_model
from starlette.concurrency import run_in_threadpool

from asc_index.collection.search.album import Album, copy_photos, link_photos, zip_photos
from asc_index.collection.search.export import hits_table, paths_text
from asc_index.collection.search.held import HeldSearch
from asc_index.collection.search.hits import Hit
from asc_index.collection.search.query import FORMS, Companion, Form
from asc_index.collection.search.query_text import parse_keywords
from asc_index.errors import InputError
from asc_index.imaging import encode_jpeg
from asc_index.tables import write_csv
from asc_index.web.examples import unpack_example
from asc_index.web.fields import MOST_RESULTS, Folder, Id, Strict
from asc_index.web.holder import holder
from asc_index.web.redaction import redacted_hits
from asc_index.web.responses import Json, attachment, csv_file
from asc_index.web.service import Served, Service
from asc_index.web.uploads import PICTURE_BODIES, received

Format = Literal["json", "csv", "paths", "zip"]

MOST_EXAMPLES = 500
NUMBERED = "Start the names of copies, links and a zip's files with their place among the hits."

router = APIRouter(tags=["search"])


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _from_json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def _many(description: str, **options: Any) -> Any:
    return Field([], max_length=MOST_EXAMPLES, description=description, **options)


Texts = Annotated[list[str], BeforeValidator(_listed)]


def _model_field(name: str, form: Form) -> tuple[Any, Any]:
    flag = form.usage.split()[0].removeprefix("--").replace("-", "_")
    kind = {int: Id, str | int: str | Id, Path: Folder}.get(form.type, form.type)
    kind = Literal[kind] if isinstance(kind, tuple) else kind
    if form.type is bool:
        is_on = flag.startswith("no_")
        return bool, Field(is_on, description=f"If false: {form.help}" if is_on else form.help)
    alias = None if flag == name else flag
    if form.many:
        return Annotated[GenericAlias(list, kind), BeforeValidator(_listed)], _many(
            form.help, alias=alias
        )
    least, most = form.bounds or (None, None)
    most = MOST_RESULTS if form.type is int else most
    field = Field(form.default, alias=alias, description=form.help, ge=least, le=most)
    return kind if form.default is not None else kind | None, field


def _with_fields(base: type[Strict], names: Iterable[str]) -> Any:
    """A model with these of `Query`'s fields."""
    fields: dict[str, Any] = {name: _model_field(name, FORMS[name]) for name in names}
    return create_model(f"{base.__name__}Fields", __base__=base, **fields)


_OF_ONE_REQUEST = ("at", "time", "top")  # a held search has no upload, and is read by pages
_PERSONAL = [
    name for name, form in FORMS.items() if form.is_personal and name not in _OF_ONE_REQUEST
]
_SHARED = [name for name in FORMS if name not in (*_PERSONAL, *_OF_ONE_REQUEST)]


class Someone(_with_fields(Strict, _PERSONAL)):  # type: ignore[misc]
    example: Texts = _many("Examples that /api/describe returned.")

    def examples(self, service: Service, pictures: Sequence[BinaryIO] = ()) -> list[Any]:
        profile = service.index.profile
        return [*pictures, *(unpack_example(profile, text) for text in self.example)]

    def companion(self, service: Service) -> Companion:
        if len(self.person) > 1:
            raise InputError("together: each one is one person")
        keywords = parse_keywords(**self.model_dump(exclude={"example"}))
        return Companion(self.examples(service), **keywords)


class Criteria(_with_fields(Someone, _SHARED)):  # type: ignore[misc]
    together: list[Annotated[Someone, BeforeValidator(_from_json)]] = _many(
        "Further people in the same photo. In an address, each is written as JSON."
    )

    def keywords(self, service: Service) -> dict[str, Any]:
        """As `Index.search` takes them."""
        together = [each.companion(service) for each in self.together]
        return parse_keywords(**self.model_dump(include=set(FORMS)), together=together)


class SearchOptions(_with_fields(Criteria, _OF_ONE_REQUEST)):  # type: ignore[misc]
    all: bool = Field(False, description="List all the matches.")
    format: Format = "json"
    copy_to: Folder | None = Field(None, description="Copy the photos there. POST only.")
    link_to: Folder | None = Field(None, description="Link to them there. POST only.")
    numbered: bool = Field(False, description=NUMBERED)

    def keywords(self, service: Service) -> dict[str, Any]:
        wants_all = self.all or self.format != "json" or self.copy_to or self.link_to
        return super().keywords(service) | {"top": self.top or ("all" if wants_all else None)}


@dataclass(frozen=True)
class SearchAnswer:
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
_HITS: dict[str, Any] = {"response_model": SearchAnswer, "responses": EXPORTS}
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


def exported(hits: Sequence[Hit], format: Format, numbered: bool) -> Response:
    if format == "zip":
        pieces = zip_photos(hits, numbered, names_only=holder() is not None)
        headers = attachment("photos.zip")
        return StreamingResponse(pieces, media_type="application/zip", headers=headers)
    hits = redacted_hits(hits) if holder() else hits
    if format == "paths":
        return Response(paths_text(hits), media_type="text/plain")
    return csv_file("hits.csv", lambda file: write_csv(file, *hits_table(hits)))


def explained(held: HeldSearch, face: int) -> Json:
    [explanation] = held.explain([hit := held.hit_of(face)])
    picture = encode_jpeg(explanation.picture())
    return Json(hit.to_dict() | {"explanation": explanation, "picture": picture})


def _hits(service: Service, options: SearchOptions, pictures: Sequence[BinaryIO]) -> Response:
    service.warm.wait()
    hits = service.index.search(options.examples(service, pictures), **options.keywords(service))
    ways = (("copied", copy_photos, options.copy_to), ("linked", link_photos, options.link_to))
    albums = {name: put(hits, folder, options.numbered) for name, put, folder in ways if folder}
    if options.format == "json":
        return Json(hits.to_dict() | albums)
    response = exported(hits, options.format, options.numbered)
    response.headers["x-remaining"] = str(hits.remaining)
    return response


def _explained(
    face: int, service: Service, options: SearchOptions, pictures: Sequence[BinaryIO]
) -> Response:
    service.warm.wait()
    held = service.index.hold_search(
        options.examples(service, pictures), **options.keywords(service)
    )
    return explained(held, face)
