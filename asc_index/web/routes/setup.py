"""What a first run needs: the machine's folders, and the models."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
from fastapi import APIRouter

from asc_index.errors import NotFoundError
from asc_index.pipeline import default_preset
from asc_index.pipeline.inventory import Download, fetch_models, list_downloads
from asc_index.pipeline.registry import BEST_FIRST
from asc_index.web.fields import Folder, Strict
from asc_index.web.responses import EMPTY, JOB, Json, so_far
from asc_index.web.service import Served

_REMOVABLE = ("/Volumes/", "/media/", "/mnt/", "/run/media/")

router = APIRouter(tags=["setup"])


@dataclass(frozen=True)
class NamedFolder:
    name: str
    path: str


@dataclass(frozen=True)
class Folders:
    path: str
    parent: str | None
    folders: list[NamedFolder]
    places: list[NamedFolder]  # where photos usually are


@dataclass(frozen=True)
class Models:
    default_preset: str  # what a new index takes now
    best_preset: str
    downloads: list[Download]


class FetchRequest(Strict):
    preset: str | None = None
    words: bool = False
    url: str | None = None


class Opening(Strict):
    index: Folder


@router.post("/open", **EMPTY)
def open_index(service: Served, opening: Opening) -> None:
    """If the server has no index yet, serve the one in this folder."""
    service.open(opening.index)


@router.get("/folders", response_model=Folders)
def folders(path: Folder | None = None) -> Json:
    """The folders in a folder of the server's machine, by default the home folder. No files."""
    folder = Path(os.path.abspath(path or Path.home()))
    if not os.path.isdir(folder):
        raise NotFoundError(f"{folder}: there is no such folder")
    with os.scandir(folder) as entries:
        found = [
            NamedFolder(entry.name, entry.path)
            for entry in entries
            if not entry.name.startswith(".") and os.path.isdir(entry)
        ]
    parent = None if folder.parent == folder else str(folder.parent)
    found.sort(key=lambda each: each.name.casefold())
    return Json(Folders(str(folder), parent, found, _usual_places()))


@router.get("/models", response_model=Models)
def models(service: Served) -> Json:
    """What each preset, and search in words, has still to download."""
    folder = service.models if service.models and service.models.is_dir() else None
    return Json(Models(default_preset(folder), BEST_FIRST[0], list_downloads(service.models)))


@router.post("/models/fetch", **JOB)
def fetch(service: Served, options: FetchRequest | None = None) -> Json:
    """Start to download models from their makers. The job counts bytes."""
    work = partial(fetch_models, service.models, **(options or FetchRequest()).model_dump())
    return so_far(service.jobs.start("fetch", work))


def _usual_places() -> list[NamedFolder]:
    home = Path.home()
    mounts = (Path(each.mountpoint) for each in psutil.disk_partitions(all=True))
    drives = [path for path in mounts if path.drive or str(path).startswith(_REMOVABLE)]
    named = {"Home": home, "Pictures": home / "Pictures"} | {p.name or str(p): p for p in drives}
    return [NamedFolder(name, str(path)) for name, path in named.items() if os.path.isdir(path)]
