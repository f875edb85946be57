"""The parts of the roots that a build looks at, and those that a build has left unfinished."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from asc_index.collection.arguments import PathLike
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import NO_PHOTO, Root, root_key
from asc_index.collection.media.roots import find_root, is_online, require_photos
from asc_index.collection.media.walk import anchor_patterns, is_within, join, relative_to

ALL_UNFINISHED = "unfinished"


class Subtree(NamedTuple):
    """The part of a root that one build looks at."""

    root: Root
    start: bytes
    offline: bool
    is_shallow: bool = False  # without the folders in it

    @property
    def path(self) -> str:
        return self.root.locate(self.start)


def plan_subtrees(
    catalog: Catalog, paths: Iterable[PathLike], exclude: Iterable[str] | None, every_root: bool
) -> list[Subtree]:
    """Choose what to walk. With `exclude` None, each root keeps the globs of its last build."""
    roots = {root.path: root for root in stored_roots(catalog).values()}
    named = list(paths)
    wanted: dict[tuple[str, bytes], bool] = {}  # the value says whether the user named it
    number = max((root.number for root in roots.values()), default=0)
    for path in sorted(named, key=lambda path: len(os.path.realpath(path))):
        found = find_root(roots, path)
        if found is None or (found[1] and not _was_catalogued(catalog, *found)):
            require_photos(path)
        if found is None:
            number += 1
            found = Root(number, os.path.realpath(path)), b""
            roots[found[0].path] = found[0]
        wanted[found[0].path, found[1]] = True

    # A root inside a named folder is walked as the root that it already is.
    folders = [roots[top].locate(start) for top, start in wanted]
    folders = [folder for folder in folders if os.path.isdir(folder)]
    for top in roots:
        inside = any(relative_to(top, folder) is not None for folder in folders)
        if inside or every_root:
            wanted.setdefault((top, b""), inside or not named)

    patterns = None if exclude is None else anchor_patterns(exclude)
    subtrees: list[Subtree] = []
    for (top, start), is_named in sorted(wanted.items(), key=_parents_first):
        root = roots[top]
        if subtrees and subtrees[-1].root.path == top and is_within(start, subtrees[-1].start):
            continue
        if patterns is not None and is_named:
            kept = root.exclude if start else ()  # a part's build does not lift the root's globs
            root = replace(root, exclude=tuple(dict.fromkeys(kept + patterns)))
        subtrees.append(_look_at(catalog, root, start))
    return subtrees


def emptied_roots(catalog: Catalog) -> list[Root]:
    """The roots that are gone from disk and whose photos have all turned up elsewhere."""
    return [
        root
        for root in catalog.roots.values()
        if (root.offline or not os.path.exists(root.path))
        and all(file.photo == NO_PHOTO for file in catalog.files.values(root_key(root.number)))
    ]


def _parents_first(item: tuple[tuple[str, bytes], bool]) -> tuple[str, list[bytes]]:
    (top, start), _ = item
    return top, start.split(b"/")


def _look_at(catalog: Catalog, root: Root, start: bytes) -> Subtree:
    if is_online(catalog, root, start):
        return Subtree(replace(root, offline=False), start, offline=False)
    root_is_offline = not start or not is_online(catalog, root)
    return Subtree(replace(root, offline=root_is_offline), start, offline=True)


def _was_catalogued(catalog: Catalog, root: Root, start: bytes) -> bool:
    """Whether photos were once there, so that their absence is an outage and not a typing slip."""
    if os.path.isfile(root.locate(start)):
        return False
    folders = map(catalog.folder_path, catalog.folders_of(root.number))
    return any(folder is not None and is_within(folder, start) for folder in folders)


def stored_roots(catalog: Catalog) -> dict[int, Root]:
    """The roots as they are stored. Format 2 had one flag, which stands for all of each."""
    is_flagged = ALL_UNFINISHED in catalog.meta
    return {
        n: replace(root, unfinished=("",)) if is_flagged else root
        for n, root in catalog.roots.items()
    }


def with_progress(root: Root, subtrees: Iterable[Subtree], is_finished: bool) -> Root:
    """A root, once a build has begun or finished these parts."""
    own = (each for each in subtrees if each.root.number == root.number and not each.offline)
    starts = [join(each.start, b"." * each.is_shallow) for each in own]
    others = [p for p in root.unfinished if not any(is_within(os.fsencode(p), s) for s in starts)]
    return replace(root, unfinished=(*others, *map(os.fsdecode, () if is_finished else starts)))
