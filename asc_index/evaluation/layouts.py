"""Who is in a photo, judged from where it lies and what it is called."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from asc_index.errors import InputError

_FERET = re.compile(
    r"(\d{5})(?:_\d{6}_[a-z]{2}|[a-z]{2}\d{3}[a-z]*_\d{6})(?:_\w)?\.", re.IGNORECASE
)
_CASIA = re.compile(r"(\d{3})_\d\.")
_NAME_AND_NUMBER = re.compile(r"(.*\D)[_ -]\d{1,4}\.\w+$")
CFP = re.compile(r"([^/]+)/(frontal|profile)[-/]\d+\.\w+$")  # the person, and the pose
_CALTECH = re.compile(r"image_\d{4}\.", re.IGNORECASE)
_CAMERA_PREFIXES = re.compile(r"_?(img|image|dsc\w?|dji|pic|photo|scan)\b", re.IGNORECASE)


def _from_name(pattern: re.Pattern[str]) -> Callable[[PurePosixPath], str | None]:
    return lambda photo: match[1] if (match := pattern.match(photo.name)) else None


def _top_folder(photo: PurePosixPath) -> str | None:
    return photo.parts[0] if len(photo.parts) > 1 else None


def _own_folder_or_name(photo: PurePosixPath) -> str | None:
    return photo.parent.name or _from_name(_NAME_AND_NUMBER)(photo)


LAYOUTS: dict[str, Callable[[PurePosixPath], str | None]] = {
    "folders": _top_folder,
    "lfw": _from_name(_NAME_AND_NUMBER),
    "pubfig": _own_folder_or_name,
    "feret": _from_name(_FERET),
    "casia": _from_name(_CASIA),
    "cfp": lambda photo: match[1] if (match := CFP.search(str(photo))) else None,
}


def is_caltech(photos: Sequence[PurePosixPath]) -> bool:
    """Caltech Faces is one folder of numbered files; it says nothing of who they show."""
    return len({p.parent for p in photos}) == 1 and all(_CALTECH.match(p.name) for p in photos)


def detect_layout(photos: Sequence[PurePosixPath], folder: str) -> str:
    """The layout of photos whose paths start below the folders that they all share."""
    depths = {len(photo.parts) for photo in photos}
    if all(_FERET.match(photo.name) for photo in photos):
        return "feret"
    if all(CFP.search(str(photo)) for photo in photos):
        return "cfp"
    if 2 in depths:
        return "folders"
    for layout in ("casia", "lfw"):
        people = [LAYOUTS[layout](photo) for photo in photos]
        if all(
            person and photo.parent.name in ("", person) and not _CAMERA_PREFIXES.match(person)
            for photo, person in zip(photos, people, strict=True)
        ):
            return layout
    if depths == {1}:
        raise InputError(
            f"{folder}: nothing says who is in each photo; put each person's photos in a "
            "subfolder, or give --labels"
        )
    deep = max(photos, key=lambda photo: len(photo.parts))
    raise InputError(
        f"{folder}: is the person in {deep} '{deep.parts[0]}' or '{deep.parent.name}'? "
        "Give --layout folders for the first or --layout pubfig for the second"
    )


def without_feret_copies(photos: Sequence[PurePosixPath]) -> list[PurePosixPath]:
    """Colour FERET holds each shot in three sizes and in grey; keep the best that is there."""
    lesser = ("smaller", "thumbnails", "gray_feret")

    def grade(photo: PurePosixPath) -> int:
        parts = [part.lower() for part in photo.parent.parts]
        grades = (n for n, word in enumerate(lesser, 1) if any(p.startswith(word) for p in parts))
        return max(grades, default=0)

    best = min(map(grade, photos))
    kept: dict[str, PurePosixPath] = {}
    for photo in photos:
        if grade(photo) == best:
            kept.setdefault(photo.name.partition(".")[0], photo)  # x.ppm beside x.ppm.bz2
    return list(kept.values())
