"""What a build did."""

from collections import Counter
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from asc_index.display import sentence
from asc_index.geometry import Box


class AsDict:
    """Gives a dataclass the form that `--json` prints."""

    def to_dict(self: Any) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Failure:
    path: str
    reason: str


@dataclass(frozen=True)
class AnnotatedFace(AsDict):
    """A face that is in no photo now, with what the user said of it."""

    face: int
    path: str | None  # of the photo that it was in, if that is known
    page: int
    box: Box  # before the photo changed
    person: str | None  # confirmed
    rejected: tuple[str, ...]  # the people whom it is not
    marks: dict[str, bool]
    drawn: bool

    @property
    def summary(self) -> str:
        marks = (name if has_it else f"not {name}" for name, has_it in self.marks.items())
        said = [self.person, *(f"not {name}" for name in self.rejected), *marks]
        return ", ".join(filter(None, said)) or "a drawn box"


@dataclass
class BuildReport(AsDict):
    """Counts of files for one run."""

    added: int = 0  # new to the index, identical copies included
    updated: int = 0  # rewritten in place, or described again by another preset
    moved: int = 0
    unchanged: int = 0
    missing: int = 0  # found gone in this run
    pruned: int = 0
    paired: int = 0  # RAW files and Live Photos' videos, for which the JPEG beside them stands
    sound_only: int = 0  # left out in this run: video files without a picture
    trashed: int = 0  # left out in this run, as Takeout's JSON marks them as deleted
    faceless: int = 0  # of the added and updated, those that show no face
    redated: int = 0  # of the unchanged, those with a new date or position
    faces: int = 0  # described in this run
    described: int = 0  # faces made searchable in words in this run
    undescribed: int = 0  # faces that wait for that, as their photos could not be read
    described_photos: int = 0  # the same two for whole photos, which are searched by their scenes
    undescribed_photos: int = 0
    upgraded: bool = False  # the index was moved to newer models
    regrouped: int = 0  # faces whose suggested person changed with that
    passed_over: dict[str, int] = field(default_factory=dict)  # pictures and videos, by suffix
    failed: list[Failure] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)  # the paths of the missing
    waiting: list[str] = field(default_factory=list)  # files that a watcher found being written
    offline: list[str] = field(default_factory=list)  # folders and links, missing or empty
    suppressed: list[str] = field(default_factory=list)  # new files that show something forgotten
    excluded: list[str] = field(default_factory=list)  # the globs that were in force
    unplaced: list[AnnotatedFace] = field(default_factory=list)  # all that wait for the user
    dropped: list[AnnotatedFace] = field(default_factory=list)  # with the pruned photos

    @property
    def notes(self) -> list[str]:
        """Sentences on what the user could do about the files that were passed over."""
        from asc_index.imaging.formats import passed_over_kind  # slow to import

        if not any(passed_over_kind(f"a.{suffix}") == "video" for suffix in self.passed_over):
            return []
        from asc_index.imaging.video_access import NO_EXTRA

        return [sentence(NO_EXTRA)]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"notes": self.notes}

    def include(self, other: "BuildReport") -> None:
        for name in (each.name for each in fields(self)):
            total, more = getattr(self, name), getattr(other, name)
            if isinstance(total, dict):
                total = dict(Counter(total) + Counter(more))
            else:
                total += more
            setattr(self, name, total)
