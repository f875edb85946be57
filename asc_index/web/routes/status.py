"""What the index holds, and the jobs that change it."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from asc_index.collection.annotations.results import Edit, History
from asc_index.collection.indexing.status import FileStatus, Status, paths_like
from asc_index.collection.indexing.watcher import WatchStatus
from asc_index.collection.sharing.shares import Share
from asc_index.errors import NotFoundError
from asc_index.pipeline import Settings
from asc_index.pipeline.preset import require_option
from asc_index.web.fields import Folder, Strict, Top
from asc_index.web.holder import holder
from asc_index.web.jobs import Job, JobStatus, Kind
from asc_index.web.responses import EMPTY, JOB, Json, listing, so_far
from asc_index.web.service import Served, Service

_SETTINGS = {"preset", "recognizer", "min_face", "cropped"}

router = APIRouter(tags=["status"])


@dataclass(frozen=True)
class Activity:
    holder: Share | None  # of the link that asks, who is not told of `index`, `jobs` or `watching`
    watching: WatchStatus | None  # None if the server does not watch
    index: str | None
    version: str
    faces: int | None  # None while there is no index
    is_partial: bool  # a build is running, or did not finish
    erasures: int  # pictures that were fetched under another number may show what is erased
    last_edit: Edit | None
    undone: Edit | None  # the edit that a redo would do again
    jobs: dict[Kind, JobStatus]


@dataclass(frozen=True)
class ServedStatus(Status):
    index: str
    indexing: bool
    jobs: dict[Kind, JobStatus]


class BuildRequest(Strict):
    paths: list[Folder] = Field([], description="By default, the folders that the index knows.")
    index: Folder | None = Field(None, description="Where to make the index, if there is none.")
    preset: str | None = None
    recognizer: Folder | None = None
    min_face: int | None = None
    cropped: bool | None = None
    exclude: list[str] | None = None
    words: bool | None = None
    device: str | None = None
    upgrade: bool = False
    prune: bool = False
    retry_failed: bool = False

    def settings(self, base: Settings) -> Settings:
        given = self.model_dump(include=_SETTINGS, exclude_none=True)
        if self.preset not in (None, base.preset):
            base = replace(base, recognizer=None)
        if self.recognizer is not None:
            require_option(self.preset or base.preset, "recognizer", "recognizer")
        return replace(base, **given)


class RepairRequest(Strict):
    dry_run: bool = False


@router.get("/status", response_model=ServedStatus)
def status(service: Served) -> Json:
    """Counts, folders and skipped files, as from `asc-index status --json`, and the jobs."""
    jobs = service.jobs.statuses()  # first, so that a build that is done has its final counts
    indexing = "build" in jobs and jobs["build"].state in ("running", "stopping")
    extras = {"index": str(service.index.folder), "indexing": indexing, "jobs": jobs}
    return Json(service.index.status().to_dict() | extras)


@router.get("/activity", response_model=Activity)
def activity(service: Served) -> Json:
    """Cheap enough to poll. `version` changes whenever the index does."""
    erasures = service.follow_erasures()
    jobs = service.jobs.statuses()
    known: dict[str, object] = {"index": str(service.folder), "jobs": jobs, "erasures": erasures}
    index = service.opened()
    history = History(0, ()) if index is None else index.people.history(limit=1)
    edits = {"last_edit": next(iter(history), None), "undone": history.undone}
    known["watching"] = service.watching.status
    if share := holder():
        known |= {"index": None, "jobs": {}, "watching": None}
        edits = {n: e if e and e.by == share.name else None for n, e in edits.items()}
    return Json(known | service.state() | edits | {"holder": share})


@router.get("/files", response_model=listing("files", FileStatus, remaining=int))
def files(
    service: Served, path: Annotated[str, Query(min_length=1, pattern="^[^\\x00]*$")], top: Top = 20
) -> Json:
    """Why a file is or is not found. `path` is its whole path, or a part of a known file's."""
    with service.index.catalog() as catalog:
        paths = paths_like(catalog, path)
    found = service.index.file_statuses(paths[:top])
    return Json({"files": found, "remaining": len(paths) - len(found)})


@router.post("/build", **JOB)
def build(service: Served, options: BuildRequest | None = None) -> Json:
    """Take in what has changed. The first build makes the index."""
    options = options or BuildRequest.model_construct()
    service.create(options.paths, options.index, options.settings)
    keywords = options.model_dump(exclude={"index", *_SETTINGS})
    keywords["settings"] = options.settings(service.index.profile.settings)
    return so_far(service.start_build(**keywords))


@router.post("/repair", **JOB)
def repair(service: Served, options: RepairRequest | None = None) -> Json:
    """Start to save all that is sound in a damaged index. The result says what was lost."""
    index, dry_run = service.index, bool(options and options.dry_run)
    return so_far(service.start("repair", lambda progress: index.repair(dry_run=dry_run)))


@router.get("/builds", response_model=listing("builds", JobStatus))
def builds(service: Served) -> Json:
    """What this server's builds did, the latest first."""
    service.follow_erasures()
    return Json({"builds": service.jobs.builds})


@router.get("/jobs/{kind}", response_model=JobStatus)
def job(service: Served, kind: Kind) -> Json:
    """The latest job of a kind."""
    return Json(_latest(service, kind).status)


@router.delete("/jobs/{kind}", **JOB)
def stop_job(service: Served, kind: Kind) -> Json:
    """Stop a job. What it has finished stays."""
    latest = _latest(service, kind)
    latest.stop()
    return so_far(latest)


@router.post("/jobs/{kind}/dismiss", **EMPTY)
def dismiss_job(service: Served, kind: Kind) -> None:
    """Stop reporting a job that has ended."""
    service.jobs.dismiss(kind)


def _latest(service: Service, kind: Kind) -> Job:
    if (latest := service.jobs.latest().get(kind)) is None:
        raise NotFoundError(f"no {kind} has run since the server started")
    return latest
