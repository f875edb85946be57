"""What a build did."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Failure:
    path: str
    reason: str


@dataclass
class BuildReport:
    """Counts of files for one run."""

    added: int = 0  # new to the index, identical copies included
    updated: int = 0  # rewritten in place, or described again by another preset
    moved: int = 0
    unchanged: int = 0
    missing: int = 0  # found gone in this run
    pruned: int = 0
    faceless: int = 0  # of the added and updated, those that show no face
    faces: int = 0  # described in this run
    described: int = 0  # faces made searchable in words in this run
    undescribed: int = 0  # faces that wait for that, as their photos could not be read
    failed: list[Failure] = field(default_factory=list)
    offline: list[str] = field(default_factory=list)  # folders that are missing or empty
    excluded: list[str] = field(default_factory=list)  # the globs that were in force

    def include(self, other: "BuildReport") -> None:
        for name in (each.name for each in fields(self)):
            total = getattr(self, name)
            total += getattr(other, name)
            setattr(self, name, total)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
