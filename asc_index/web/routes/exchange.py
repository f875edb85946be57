"""Names to and from other programs."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from asc_index.collection.annotations.results import Imported
from asc_index.errors import InputError
from asc_index.progress import Progress
from asc_index.web.fields import Folder, Strict
from asc_index.web.responses import JOB, Json, attachment, csv_file, so_far
from asc_index.web.service import Served
from asc_index.web.uploads import FILES_BODY, received

router = APIRouter(prefix="/people", tags=["people"])

_FILES: dict[int | str, Any] = {200: {"content": {"text/csv": {}, "application/json": {}}}}


class ExportRequest(Strict):
    folder: Folder
    unconfirmed: bool = False
    short_names: bool = False
    overwrite: bool = False


class ImportRequest(Strict):
    folder: Folder | None = Field(None, description="By default, beside and inside the photos.")
    overwrite: bool = False


@router.post("/export", **JOB)
def export_xmp(service: Served, request: ExportRequest) -> Json:
    """Start to write XMP sidecars with the named faces into a folder on the server's machine."""
    export = partial(service.index.people.export_xmp, **request.model_dump())
    return so_far(service.start("export", export))


@router.post("/import", **JOB)
def import_xmp(service: Served, request: ImportRequest | None = None) -> Json:
    """Start to read names from XMP and from Google Takeout's JSON."""
    asked = request or ImportRequest.model_construct()
    read = partial(service.index.people.import_xmp, asked.folder, overwrite=asked.overwrite)
    return so_far(service.start("import", read))


@router.get("/export", response_class=Response, responses=_FILES)
def export_file(
    service: Served, format: Literal["csv", "json"] = "csv", unconfirmed: bool = False
) -> Response:
    """The table of photos and names, or as JSON everything that was entered."""
    people = service.index.people
    if format == "csv":
        return csv_file("names.csv", partial(people.export_table, unconfirmed=unconfirmed))
    headers = attachment("names.json")
    return Response(people.export_typed(), media_type="application/json", headers=headers)


@router.post("/import/file", openapi_extra=FILES_BODY, **JOB)
async def import_file(
    request: Request,
    service: Served,
    overwrite: bool = False,
    forget: bool = False,
    encoding: str | None = None,
) -> Json:
    """Start to read a spreadsheet of names, or a JSON export, sent as a form's file.

    With `forget`, what a JSON export says was forgotten is erased here too, for good. `encoding`
    is that of a text table which is not Unicode, such as cp1250.
    """
    async with received(request, service) as upload:
        (file,) = upload.exactly(1)
        name, data, people = Path(file.name), file.read(), service.index.people

    def work(progress: Progress) -> Imported:
        if name.suffix.lower() == ".json":
            return people.import_typed(
                data, name=name.name, forget=forget, overwrite=overwrite, progress=progress
            )
        with TemporaryDirectory() as folder:  # the readers of spreadsheets need a file
            table = Path(folder, "table" + (name.suffix if name.suffix[1:].isalnum() else ""))
            table.write_bytes(data)
            try:
                imported = people.import_table(
                    table, overwrite=overwrite, encoding=encoding, progress=progress
                )
            except InputError as error:
                raise InputError(str(error).replace(str(table), name.name)) from None
        skipped = (replace(f, path=f.path.replace(str(table), name.name)) for f in imported.skipped)
        notes = (note.replace(str(table), name.name) for note in imported.notes)
        return replace(imported, skipped=tuple(skipped), notes=tuple(notes))

    return await run_in_threadpool(so_far, service.start("import", work))
