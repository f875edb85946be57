"""Erase photos, faces and people, leaving only what stops a build from adding them again."""

import hashlib
import os
from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from asc_index.collection.annotations.fitting import refit_all
from asc_index.collection.annotations.forgetting import forget_photos, former_selves, prune_history
from asc_index.collection.annotations.store import erase_person
from asc_index.collection.catalog.catalog import Catalog, reading, rewriting
from asc_index.collection.catalog.records import OUTDATED, FileEntry, FileState, key_root, root_key
from asc_index.collection.lifecycle.faces import Lifecycle
from asc_index.collection.lifecycle.photos import delete_photos, drop_root, set_aside
from asc_index.collection.lifecycle.targets import Target, earlier_versions, removed_twins
from asc_index.collection.report import AsDict
from asc_index.engine import Engine
from asc_index.errors import InputError


@dataclass(frozen=True)
class Forgotten(AsDict):
    """What `forget` erased, or would erase."""

    faces: tuple[int, ...]
    paths: tuple[str, ...]  # of the photos that it touches
    likely: tuple[int, ...] = ()  # faces in no group that probably show one of the people
    token: str = ""  # as `expect`, it allows the erasure of just this
    suggested: tuple[int, ...] = ()  # of `faces`, those of the people that nobody confirmed
    possible: tuple[int, ...] = ()  # faces that may belong with these. They stay unless named.


class Offers(NamedTuple):
    """Faces that are not a person's, but may show them."""

    likely: frozenset[int] = frozenset()
    possible: frozenset[int] = frozenset()


def forget(
    engine: Engine,
    choose: Callable[[Catalog], Target],
    dry_run: bool = False,
    expect: str | None = None,
    find_offers: Callable[[Catalog, Collection[int]], Offers] = lambda catalog, people: Offers(),
    with_likely: bool = False,
) -> Forgotten:
    """Erase in one rewrite of the index, and report what that rewrite found to erase."""
    with reading(engine) as catalog:
        first = choose(catalog)
        offers = find_offers(catalog, first.people)
        if dry_run or expect is not None:  # a wrong token is refused before the long rewrite
            preview = _Erasure(catalog, first, offers, with_likely).report(expect)
            if dry_run:
                return preview

    def erase(catalog: Catalog) -> Forgotten:
        # Chosen again: a build or an edit may have come in between.
        erasure = _Erasure(catalog, choose(catalog), offers, with_likely)
        report = erasure.report(expect)
        erasure.carry_out()
        catalog.count_up("erasures")  # by which a server knows to drop what it holds
        return report

    return rewriting(engine, erase)


class _Erasure:
    """All that goes with a target."""

    def __init__(self, catalog: Catalog, target: Target, offers: Offers, with_likely: bool) -> None:
        self._catalog, self._target, self._with_likely = catalog, target, with_likely
        self._aside = catalog.faces_aside()
        self._root_files = {
            key: file
            for root in target.roots
            for key, file in catalog.files.items(root_key(root))
            if file.path or file.state is FileState.PRESENT
        }
        # A root's photos are not kept out, so that it can be added again.
        self._deleted = {
            file.photo
            for file in self._root_files.values()
            if file.photo in catalog.photos
            and all(key_root(key) in target.roots for key in catalog.copies_of(file.photo))
        }
        self._deleted |= self._forerunners(self._deleted)
        self._photos = target.photos | earlier_versions(catalog, target.photos, self._aside)
        self._faces = target.faces | self._faces_in(self._photos)
        there = set(filter(catalog.has_face, offers.likely)) - self._faces
        self._likely = {face for face in there if not catalog.tag(face).confirmed}
        self._possible = self._faces_in(self._forerunners(target.photos)).union(
            filter(catalog.has_face, offers.possible)
        )

    def report(self, expect: str | None) -> Forgotten:
        catalog, target = self._catalog, self._target
        faces = self._faces | self._faces_in(self._deleted)
        sure = _digest(faces, target.photos, target.people, target.files, self._root_files)
        token = sure + _digest(self._likely)
        compared = len(token) if self._with_likely else len(token) // 2
        if expect is not None and str(expect)[:compared] != token[:compared]:
            raise InputError(
                "what would be erased has changed since it was shown: look at it again"
            )
        photos = target.photos | {catalog.faces[face].photo for face in self._erased}
        moved = dict(target.moved)
        paths = {path for photo in photos - moved.keys() for path in catalog.paths_of(photo)}
        paths.update(moved.values(), map(catalog.path_of, (*target.files, *self._root_files)))
        members = (member for person in target.people for member in catalog.members_of(person))
        return Forgotten(
            faces=tuple(sorted(faces | self._erased)),
            paths=tuple(sorted(paths)),
            likely=tuple(sorted(self._likely)),
            token=token,
            suggested=tuple(sorted(face for face, is_confirmed in members if not is_confirmed)),
            possible=tuple(sorted(self._possible - faces - self._likely)),
        )

    def carry_out(self) -> None:
        catalog, target, life = self._catalog, self._target, Lifecycle(self._catalog)
        if not catalog.census.is_stored:
            catalog.census.store()
        people = former_selves(catalog, target.people)
        names = list(filter(None, map(catalog.person_name, target.people)))
        removed = removed_twins(catalog, self._erased, people)
        removed.update(face for photo in self._photos for face in self._aside.get(photo, ()))
        for face in self._erased | removed:
            life.erase(face)
        if self._photos or target.files:
            self._erase_paths(life)
        for root in target.roots:
            drop_root(life, root)
        delete_photos(life, self._deleted)
        set_aside(life)  # which drops what edits have left of earlier versions
        life.flush()
        for person in target.people:
            erase_person(catalog, person)
        forget_photos(catalog, self._photos)
        prune_history(catalog, people, names)
        refit_all(catalog)  # a taught classifier is made of its examples' features

    @property
    def _erased(self) -> frozenset[int]:
        return self._faces | self._likely if self._with_likely else self._faces

    def _forerunners(self, photos: Container[bytes]) -> set[bytes]:
        """The photos whose files these have taken, whether by an edit or not."""
        others = {*self._catalog.orphans(), *self._aside}
        return {photo for photo in others if self._catalog.latest_version(photo) in photos}

    def _faces_in(self, photos: Iterable[bytes]) -> frozenset[int]:
        catalog = self._catalog
        faces = (f for p in photos for f in (*catalog.photos[p].faces, *self._aside.get(p, ())))
        return frozenset(filter(catalog.has_face, faces))

    def _erase_paths(self, life: Lifecycle) -> None:
        catalog, unreadable = self._catalog, self._target.files
        for photo in self._photos:
            life.change_photo(photo, epoch=OUTDATED, forgotten=True, sharpness=None)
            life.photo_rows.renew(photo)
        files = catalog.files.items()
        for key, file in [(k, f) for k, f in files if f.photo in self._photos or k in unreadable]:
            catalog.copies.discard(file.photo + key)
            catalog.files[key] = FileEntry(FileState.FORGOTTEN, file.photo, file.stamp)
            root, path = catalog.roots[key_root(key)], os.fsdecode(file.path)
            catalog.roots[root.number] = replace(
                root,
                unlisted=tuple(each for each in root.unlisted if each[0] != path),
                unfinished=tuple(each for each in root.unfinished if not each or each != path),
            )


def _digest(*sets: Iterable[Any]) -> str:
    return hashlib.sha256(repr(list(map(sorted, sets))).encode()).hexdigest()[:8]
