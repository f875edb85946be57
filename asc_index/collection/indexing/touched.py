"""From paths at which something happened, the least parts of the roots that must be looked at."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial

from asc_index.collection.arguments import PathLike
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import Root
from asc_index.collection.indexing.subtrees import Subtree, stored_roots
from asc_index.collection.media.roots import find_root, holds_photos, is_online
from asc_index.collection.media.walk import Skipping, is_within, join

_MOST_TREES = 16  # each costs a pass over the root's list of folders, so more are one walk


def touched_subtrees(catalog: Catalog, paths: Iterable[PathLike]) -> list[Subtree]:
    """A path may be gone, left out, or under no root.

    A file stands for all of its folder's files, among which are its sidecars and its RAW file.
    """
    finder = _Finder(catalog)
    parts = set(filter(None, (finder.part_at(os.fspath(path)) for path in paths)))
    trees = Counter(part.root for part in parts if not part.is_shallow)
    subtrees = []
    for root in sorted({part.root for part in parts}, key=lambda root: root.path):
        offline = not is_online(catalog, root)
        own = [part for part in parts if part.root == root]
        if offline or root.offline or trees[root] > _MOST_TREES:
            own = [Subtree(root, b"", offline)]
        own.sort(key=lambda part: (part.start.split(b"/"), part.is_shallow))
        tree = None
        for part in own:
            if tree is None or not is_within(part.start, tree):
                subtrees.append(part._replace(root=replace(root, offline=offline)))
                tree = tree if part.is_shallow else part.start
    return subtrees


class _Finder:
    """Thousands of paths share a few folders, so it remembers what it learns of those."""

    def __init__(self, catalog: Catalog) -> None:
        self._roots = {root.path: root for root in stored_roots(catalog).values()}
        self._place_of = cache(partial(find_root, self._roots))
        self._skipping = cache(Skipping)
        self._known_folders = cache(partial(_known_folders, catalog))

    def part_at(self, path: str) -> Subtree | None:
        if path in self._roots:
            return Subtree(self._roots[path], b"", False)
        folder, name = (path, "") if os.path.isdir(path) else os.path.split(path)
        if (place := self._place_of(folder)) is None:
            return None
        root, start = place
        relative = join(start, os.fsencode(name))
        if self._skipping(root).skips_path(relative + b"/" * (not name and bool(start))):
            return None
        is_file = os.path.isfile(path) or (name and relative not in self._known_folders(root))
        while start and not self._is_walked(root, start):
            start, is_file = start.rpartition(b"/")[0], False
        return Subtree(root, start, False, is_shallow=bool(is_file))

    def _is_walked(self, root: Root, start: bytes) -> bool:
        """Only a walk from above can tell whether a link is followed, and whether it is offline."""
        if os.path.realpath(folder := root.locate(start)) == folder:
            return os.path.isdir(folder)
        return start in self._known_folders(root) and holds_photos(root, start)


def _known_folders(catalog: Catalog, root: Root) -> set[bytes]:
    """Those with catalogued files, at any depth."""
    known = set()
    for folder in map(catalog.folder_path, catalog.folders_of(root.number)):
        while folder and folder not in known:
            known.add(folder)
            folder = folder.rpartition(b"/")[0]
    return known
