"""`People`, which an index offers as `index.people`."""

import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from asc_index.collection.build.roots import PathLike
from asc_index.collection.catalog.face_store import Rows
from asc_index.collection.catalog.names import require_person
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.people import drawn_boxes, edit
from asc_index.collection.people.cluster import groups
from asc_index.collection.people.commit import commit
from asc_index.collection.people.edit import clean_name
from asc_index.collection.people.pages import Listing, member_page, membership
from asc_index.collection.people.results import (
    Exported,
    Grouping,
    Imported,
    MemberList,
    Membership,
    Person,
    PersonList,
    Progress,
    no_progress,
)
from asc_index.collection.profile import Profile
from asc_index.engine import Engine
from asc_index.errors import InputError

Who = int | str  # a person's id or name
FaceIds = int | Iterable[int]


class People:
    """Threads may share one. Each edit is one commit, and survives builds and regrouping.

    A face that the user has judged is confirmed. Any other is a suggestion, which `group` may
    revise. Long jobs call `progress(done, total)`; an exception from it stops the job.
    """

    def __init__(self, engine: Engine, profile: Callable[[], Profile]) -> None:
        self._engine = engine
        self._profile = profile

    def list(
        self,
        offset: int = 0,
        limit: int | None = None,
        *,
        named: bool | None = None,
        containing: str = "",
    ) -> PersonList:
        """Named people by name, then unnamed groups from the largest down."""
        with self._read() as catalog:
            return Listing(catalog).page(offset, limit, named, containing)

    def get(self, who: Who) -> Person:
        with self._read() as catalog:
            return Listing(catalog).people([_person(catalog, who)])[0]

    def faces(
        self, who: Who, offset: int = 0, limit: int | None = None, *, confirmed: bool | None = None
    ) -> MemberList:
        """A person's faces, with the most doubtful last."""
        with self._read() as catalog:
            return member_page(catalog, _person(catalog, who), offset, limit, confirmed)

    def of(self, face: int) -> Membership:
        with self._read() as catalog:
            return membership(catalog, *_faces(catalog, _ids([face])))

    def name(self, who: Who, name: str | None) -> Person:
        """Name a group, which confirms its faces, or rename a person. None takes the name away.

        A name that someone else has merges the two: use the id that is returned.
        """
        name = None if name is None else clean_name(name)
        return self._edit(lambda catalog: edit.rename(catalog, _person(catalog, who), name))

    def name_faces(self, faces: FaceIds, name: str) -> Person:
        """Confirm faces as the person of that name, who is made if new."""
        ids, name = _ids(faces), clean_name(name)
        return self._edit(lambda catalog: edit.name_faces(catalog, _faces(catalog, ids), name))

    def merge(self, whos: Iterable[Who]) -> Person:
        """Make people one: the first that has a name, else the first."""
        chosen = [whos] if isinstance(whos, int | str) else [*whos]
        return self._edit(
            lambda catalog: edit.merge(catalog, [_person(catalog, who) for who in chosen])
        )

    def split(self, faces: FaceIds, name: str | None = None) -> Person:
        """Take faces from their person for good, and make them another."""
        ids, name = _ids(faces), None if name is None else clean_name(name)
        return self._edit(lambda catalog: edit.split(catalog, _faces(catalog, ids), name))

    def confirm(self, faces: FaceIds, who: Who | None = None) -> None:
        """Say that faces are `who`, or else the people that they belong to now."""
        self._judge(edit.confirm, _ids(faces), who)

    def reject(self, faces: FaceIds, who: Who | None = None) -> None:
        """Say that faces are not `who`, or else not the people that they belong to now."""
        self._judge(edit.reject, _ids(faces), who)

    def draw(
        self, photo: PathLike | bytes, box: Sequence[int], page: int = 0, name: str | None = None
    ) -> int:
        """Add a face that the detector missed, and return its id.

        `photo` is a path or a digest, and `box` is (left, top, width, height) in full-size pixels
        of the photo as displayed.
        """
        profile, name = self._profile(), None if name is None else clean_name(name)
        with self._read() as catalog:
            digest = drawn_boxes.find_photo(catalog, photo)
            inside, paths = (
                drawn_boxes.free_box(catalog, digest, page, box),
                catalog.paths_of(digest),
            )
        record = drawn_boxes.describe_box(profile, digest, paths, int(page), inside)

        def store(catalog: Catalog) -> tuple[int, bool]:
            rows = Rows(catalog)
            face = drawn_boxes.store_drawn(rows, profile.epoch, digest, record)
            rows.flush()
            if name is not None:
                edit.name_faces(catalog, [face], name)
                catalog.unsorted.discard(face)
            return face, face in catalog.unsorted

        face, is_unsorted = commit(self._engine, store)
        if is_unsorted:
            groups.sort_faces(self._engine, profile, [face])
        return face

    def erase_box(self, face: int) -> None:
        """Remove a face that was drawn."""
        commit(self._engine, lambda catalog: drawn_boxes.erase_box(catalog, *_ids([face])))

    def group(self, *, strictness: float = 0.0, progress: Progress | None = None) -> Grouping:
        """Sort all faces into people. From then on, each build sorts the faces that it adds.

        `strictness` runs from -1, for fewer and larger groups, to 1, for purer ones.
        """
        return groups.group(self._engine, self._profile(), strictness, progress or no_progress)

    def export_xmp(
        self,
        folder: PathLike,
        *,
        unconfirmed: bool = False,
        short_names: bool = False,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Exported:
        """Write confirmed names as MWG face regions, into new sidecars or those that are there.

        `unconfirmed` adds the suggestions. `short_names` writes `a.xmp` and not `a.jpg.xmp`.
        `overwrite` replaces a name that another program gave to the same face.
        """
        from asc_index.collection.people.exchange.xmp_export import XmpExport

        self._profile()  # refuses an index of vectors
        job = XmpExport(self._engine, unconfirmed, short_names, overwrite)
        return job.run(folder, progress or no_progress)

    def import_xmp(
        self,
        source: PathLike | None = None,
        *,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Imported:
        """Take names from the sidecars and photos at `source`, or else of the whole collection.

        Where the user has said otherwise of a face in this index, that stays, unless `overwrite`.
        """
        from asc_index.collection.people.exchange.xmp_import import XmpImport

        return XmpImport(self._engine, self._profile(), overwrite).run(
            source, progress or no_progress
        )

    def export_typed(self) -> bytes:
        """Everything that users typed, as JSON."""
        from asc_index.collection.people.exchange.json_export import export_typed

        self._profile()  # refuses an index of vectors
        with self._read() as catalog:
            return export_typed(catalog)

    def import_typed(
        self,
        data: bytes,
        *,
        name: str = "the file",
        forget: bool = True,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Imported:
        """Add what `export_typed` gave, and with `forget`, erase what was forgotten there."""
        from asc_index.collection.people.exchange.json_format import parse_typed
        from asc_index.collection.people.exchange.json_import import TypedImport

        job = TypedImport(self._engine, self._profile(), parse_typed(data, name), overwrite)
        return job.run(forget, progress or no_progress)

    @contextmanager
    def _read(self) -> Iterator[Catalog]:
        with self._engine.read() as reader:
            yield Catalog(reader)

    def _edit(self, change: Callable[[Catalog], int]) -> Person:
        def apply(catalog: Catalog) -> Person:
            person = change(catalog)
            if person not in catalog.people:  # it had a name and nothing else
                return Person(person, None, 0, 0, None)
            return Listing(catalog).people([person])[0]

        return commit(self._engine, apply)

    def _judge(
        self, judge: Callable[[Catalog, dict[int, int]], None], ids: Sequence[int], who: Who | None
    ) -> None:
        def apply(catalog: Catalog) -> None:
            faces = _faces(catalog, ids)
            if who is None:
                judge(catalog, edit.present_people(catalog, faces))
            else:
                judge(catalog, dict.fromkeys(faces, _person(catalog, who)))

        commit(self._engine, apply)


def _ids(faces: FaceIds) -> list[int]:
    given = list(faces) if isinstance(faces, Iterable) else [faces]
    if not given:
        raise InputError("no face was given")
    for face in given:
        if not isinstance(face, numbers.Integral):
            raise InputError(f"a face's id is a whole number, not {face!r}")
    return list(dict.fromkeys(map(int, given)))


def _faces(catalog: Catalog, ids: Sequence[int]) -> Sequence[int]:
    for face in ids:
        catalog.face(face)
    return ids


def _person(catalog: Catalog, who: Who) -> int:
    if not isinstance(who, numbers.Integral | str):
        raise InputError(f"a person is given by id or by name, not by {who!r}")
    if isinstance(who, int) and len(catalog.searchable([who])):
        raise InputError(f"{who} is the id of a face, and a person's id or name is needed here")
    return require_person(catalog, who if isinstance(who, str) else int(who))
