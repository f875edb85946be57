"""Where the sidecar of a photo lies, beside it or in a folder that mirrors the collection."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import FileState, Root, file_key
from asc_index.imaging.formats import RAW_SUFFIXES, suffix_of

SUFFIX = ".xmp"


class PhotoFile(NamedTuple):
    name: str
    photo: bytes


@dataclass(frozen=True)
class Folder:
    """The indexed photos of one folder."""

    path: str
    under_root: tuple[str, ...]
    label: str  # its root's folder in a mirror; empty if the index has only one root
    files: tuple[PhotoFile, ...]

    def mirrored(self, mirror: str) -> str:
        return os.path.join(mirror, *filter(None, (self.label, *self.under_root)))


def photo_folders(catalog: Catalog) -> list[Folder]:
    roots = catalog.all_roots()
    tops = {root.number: _top(catalog, root) for root in roots}
    labels = _labels(sorted(set(tops.values())))
    folders: dict[tuple[str, tuple[str, ...]], list[PhotoFile]] = defaultdict(list)
    for root in roots:
        for prefix in catalog.folders_of(root.number):
            for _, file in catalog.files_under(prefix):
                if file.state is FileState.PRESENT:
                    path = os.fsdecode(file.path) or os.path.basename(root.path)
                    *parents, name = path.split("/")
                    folders[tops[root.number], tuple(parents)].append(PhotoFile(name, file.photo))
    return [
        Folder(os.path.join(top, *parents), parents, labels[top], tuple(sorted(files)))
        for (top, parents), files in sorted(folders.items())
    ]


def _top(catalog: Catalog, root: Root) -> str:
    """The folder that a root's paths start from: the one above it, if the root is a file."""
    is_file = catalog.file(file_key(root.number, b"")) is not None
    return os.path.dirname(root.path) if is_file else root.path


def _labels(tops: Sequence[str]) -> dict[str, str]:
    """Each root's last name, with as many of the names before it as tell it from the others."""
    if len(tops) == 1:
        return {tops[0]: ""}
    parts = {
        top: [part.strip(":/\\").replace("\\", "-") or "root" for part in PurePath(top).parts]
        for top in tops
    }
    lengths = dict.fromkeys(tops, 1)
    while True:
        labels = {top: "-".join(parts[top][-lengths[top] :]) for top in tops}
        counts = Counter(label.casefold() for label in labels.values())
        clashing = [top for top in tops if counts[labels[top].casefold()] > 1]
        if not (longer := [top for top in clashing if lengths[top] < len(parts[top])]):
            return labels | {top: f"{labels[top]}-{n}" for n, top in enumerate(clashing, 1)}
        lengths |= {top: lengths[top] + 1 for top in longer}


def stem_of(name: str) -> str:
    return os.path.splitext(name)[0]


def by_stem(files: Iterable[PhotoFile]) -> dict[str, list[PhotoFile]]:
    stems = defaultdict(list)
    for file in files:
        stems[stem_of(file.name).casefold()].append(file)
    return stems


def owner_of_short_name(files: Sequence[PhotoFile], extension: str = "") -> PhotoFile | None:
    """Which of `a.jpg` and `a.nef` is meant by `a.xmp`. Adobe's programs mean the RAW file."""
    stated = [file for file in files if suffix_of(file.name) == f".{extension.lower()}"]
    raw = [file for file in files if suffix_of(file.name) in RAW_SUFFIXES]
    candidates = stated or raw or files
    return candidates[0] if len({file.photo for file in candidates}) == 1 else None


def sidecars_in(folder: str) -> Iterator[str]:
    """The names of a folder's sidecars, whatever the case of their extension."""
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return
    yield from (n for n in sorted(names) if suffix_of(n) == SUFFIX and not n.startswith("._"))
