"""`People`, which an index offers as `index.people`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TextIO

from asc_index.collection.annotations import history, undo, verdicts
from asc_index.collection.annotations.editing import Editing, edit
from asc_index.collection.annotations.results import (
    Edit,
    Exported,
    Grouping,
    History,
    Imported,
    MemberList,
    Membership,
    Merged,
    Person,
    PersonList,
    Question,
    RejectedList,
)
from asc_index.collection.annotations.roster import Roster, membership
from asc_index.collection.annotations.store import bring_back, set_hidden
from asc_index.collection.annotations.verdicts import clean_name
from asc_index.collection.arguments import FACE, PathLike, each, one_or_many
from asc_index.collection.catalog.catalog import Catalog, Result, reading, writing
from asc_index.collection.catalog.names import find_person, require_person, resolve_name
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.lifecycle import drawn_boxes
from asc_index.collection.lifecycle.faces import Lifecycle
from asc_index.collection.people import review
from asc_index.collection.people.cluster import groups
from asc_index.collection.people.questions import questions
from asc_index.collection.search.person_search import suggestion_chances
from asc_index.engine import Engine
from asc_index.errors import InputError, NotFoundError
from asc_index.modelstore.sessions import check_device
from asc_index.progress import Progress, no_progress

if TYPE_CHECKING:
    from asc_index.collection.people.identify import Identification, Photo

Who = int | str  # a person's id or name
FaceIds = int | Iterable[int]


class People:
    """Threads may share one. Each edit survives builds and regrouping, and can be undone.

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
        hidden: bool = False,
    ) -> PersonList:
        """Named people by name, then unnamed groups from the largest down; or the hidden ones."""
        with reading(self._engine) as catalog:
            return Roster(catalog).page(offset, limit, named, containing, hidden)

    def get(self, who: Who) -> Person:
        with reading(self._engine) as catalog:
            return _shown(catalog, _looked_up(catalog, who))

    def find(self, name: str) -> Person | None:
        """The person who has this name, and with whom `name` would therefore merge another."""
        with reading(self._engine) as catalog:
            person = find_person(catalog, clean_name(name))
            return _shown(catalog, person) if person and catalog.person(person).faces else None

    def faces(
        self, who: Who, offset: int = 0, limit: int | None = None, *, confirmed: bool | None = None
    ) -> MemberList:
        """A person's faces, the confirmed first and then the suggestions, likeliest first."""
        profile = self._profile()
        with reading(self._engine) as catalog:
            person = _looked_up(catalog, who)
            return review.member_page(catalog, profile, person, offset, limit, confirmed)

    def of(self, face: int) -> Membership:
        profile = self._profile()
        with reading(self._engine) as catalog:
            found = membership(catalog, FACE(face, "face"))
            chances = suggestion_chances(catalog, profile, [found.face])
        return replace(found, chance=chances.get(found.face))

    def likely(self, who: Who, offset: int = 0, limit: int | None = None) -> MemberList:
        """The faces in no group that match a person, the likeliest first."""
        profile = self._profile()
        with reading(self._engine) as catalog:
            return review.likely_page(catalog, profile, _looked_up(catalog, who), offset, limit)

    def ungrouped(self, offset: int = 0, limit: int | None = None) -> MemberList:
        with reading(self._engine) as catalog:
            return review.ungrouped_page(catalog, offset, limit)

    def rejected(
        self, offset: int = 0, limit: int | None = None, *, who: Who | None = None
    ) -> RejectedList:
        """Faces that were rejected, from `who` or anyone, and not confirmed as another since."""
        with reading(self._engine) as catalog:
            person = None if who is None else require_person(catalog, who)
            return review.rejected_page(catalog, person, offset, limit)

    def questions(self, limit: int = 20) -> tuple[Question, ...]:
        """People and lone faces that may be one person, the most useful first. See `answer`."""
        profile = self._profile()
        with reading(self._engine) as catalog:
            return questions(catalog, profile, limit)

    def answer(
        self, person: Who, same: bool, *, other: Who | None = None, face: int | None = None
    ) -> None:
        """Say whether the person `other`, or else `face`, is `person`. It is not asked again."""
        if other is None:
            if face is None:
                raise InputError("an answer needs the other person, or a face")
            (self.confirm if same else self.reject)(face, person)
        elif same:
            self.merge([person, other])
        else:
            self._edit("reject", lambda c: verdicts.set_apart(c, *_people(c, [person, other])))

    def name(self, who: Who, name: str | None, *, merge: bool = True) -> Person:
        """Name a group, which confirms its faces, or rename a person. None takes the name back.

        A name that someone else has merges the two and returns `Merged`, whose id is the one to
        use. With `merge=False` it is an error.
        """
        name = None if name is None else clean_name(name)

        editing = Editing(self._engine, "name")

        def apply(catalog: Catalog) -> Person:
            person = require_person(catalog, who)
            owner = None if name is None else find_person(catalog, name)
            if owner is None or owner == person:
                if name is None or catalog.person_name(person):
                    editing.action = "rename" if name else "unname"
                return _shown(catalog, verdicts.rename(catalog, person, name))
            if not catalog.person(owner).faces:
                return _shown(catalog, verdicts.merge(catalog, [owner, person]))
            if not merge:
                raise InputError(
                    f"{catalog.person_name(owner)} is the name of person {owner} already"
                )
            editing.action = "merge"
            result = _shown(catalog, verdicts.merge(catalog, [owner, person]))
            return Merged(**vars(result), merged=(owner, person))

        return editing.commit(apply)

    def name_faces(self, faces: FaceIds, name: str) -> Person:
        """Confirm faces as the person of that name, who is made if new."""
        ids, name = _ids(faces), clean_name(name)
        return self._edit("name", lambda c: _shown(c, verdicts.name_faces(c, _faces(c, ids), name)))

    def name_photo(self, photo: PathLike, name: str) -> Person:
        """Confirm the only or clearly main face of an indexed photo as the person of that name."""
        from asc_index.collection.people.main_face import main_face

        with reading(self._engine) as catalog:
            try:
                face = main_face(catalog, drawn_boxes.find_photo(catalog, photo))
            except InputError as error:
                raise InputError(f"{photo}: {error}") from None
        return self.name_faces(face, name)

    def merge(self, whos: Iterable[Who]) -> Person:
        """Make people one: the first that has a name, else the first."""
        chosen = [*one_or_many(whos)]
        return self._edit("merge", lambda c: _shown(c, verdicts.merge(c, _people(c, chosen))))

    def split(self, faces: FaceIds, name: str | None = None) -> Person:
        """Take faces from their person for good, and make them another."""
        ids, name = _ids(faces), None if name is None else clean_name(name)
        editing = Editing(self._engine, "split", faces=len(ids))
        return editing.commit(lambda c: _shown(c, verdicts.split(c, _faces(c, ids), name)))

    def confirm(self, faces: FaceIds, who: Who | None = None) -> None:
        """Say that faces are `who`, or else the people that they belong to now."""
        ids = _ids(faces)
        self._edit("confirm", lambda c: verdicts.confirm(c, _verdicts(c, ids, who)))

    def reject(self, faces: FaceIds, who: Who | None = None) -> None:
        """Say that faces are not `who`, or else not the people that they belong to now."""
        ids = _ids(faces)
        self._edit("reject", lambda c: verdicts.reject(c, _verdicts(c, ids, who)))

    def unreject(self, faces: FaceIds, who: Who | None = None) -> None:
        """Withdraw the faces' rejections of `who`, or of everyone, and sort them again."""
        ids, editing = _ids(faces), Editing(self._engine, "unreject")

        def withdraw(catalog: Catalog) -> None:
            person = None if who is None else require_person(catalog, who)
            verdicts.unreject(catalog, _faces(catalog, ids), person)

        editing.commit(withdraw)
        groups.sort_faces(self._engine, self._profile(), ids, editing)

    def hide(self, whos: Who | Iterable[Who]) -> None:
        """Keep strangers out of lists, questions and `identify`. Searches still find them."""
        chosen = [*one_or_many(whos)]
        self._edit("hide", lambda c: set_hidden(c, _people(c, chosen), True))

    def unhide(self, whos: Who | Iterable[Who]) -> None:
        chosen = [*one_or_many(whos)]
        self._edit("unhide", lambda c: bring_back(c, _people(c, chosen)))

    def history(self, offset: int = 0, limit: int | None = None) -> History:
        """The edits of people and of attribute marks, the latest first."""
        with reading(self._engine) as catalog:
            return undo.history_page(catalog, offset, limit)

    def clear_history(self) -> None:
        """Make all edits final, and drop the earlier names and removed faces that undo needs."""

        def clear(catalog: Catalog) -> None:
            history.clear(catalog)
            Lifecycle(catalog).delete_unneeded()

        writing(self._engine, clear)

    def undo(self, edit: int | None = None) -> Edit:
        """Take back the latest edit, and return it. Given its number, refuse to undo another."""
        return self._step_back(edit, is_redo=False)

    def redo(self, edit: int | None = None) -> Edit:
        """Do again the edit that was last undone, unless there has been another edit since."""
        return self._step_back(edit, is_redo=True)

    def draw(
        self,
        photo: PathLike | bytes,
        box: Sequence[int],
        page: int = 0,
        name: str | None = None,
        time: float | None = None,
    ) -> int:
        """Add a face that the detector missed, and return its id.

        `photo` is a path or a digest, and `box` is (left, top, width, height) in full-size pixels
        of the photo as displayed. In a video, `time` gives the frame, in seconds.
        """
        profile, name = self._profile(), None if name is None else clean_name(name)
        place = drawn_boxes.checked_locator(page, box, time)
        with reading(self._engine) as catalog:
            digest = drawn_boxes.find_photo(catalog, photo)
        record = drawn_boxes.describe_box(self._engine, profile, digest, place)

        def add(catalog: Catalog) -> tuple[int, bool]:
            life = Lifecycle(catalog)
            face = drawn_boxes.store_drawn(life, profile.epoch, digest, record)
            life.flush()
            if name is not None:
                verdicts.name_faces(catalog, [face], name)
                verdicts.note_sorted(catalog, [face])
            return face, name is None and catalog.people_and_member_counts()[0] > 0

        editing = Editing(self._engine, "draw")
        face, is_unsorted = editing.commit(add)
        if is_unsorted:
            groups.sort_faces(self._engine, profile, [face], editing)
        return face

    def erase_box(self, face: int) -> None:
        """Remove a face that was drawn."""
        self._edit("erase", lambda catalog: drawn_boxes.erase_box(catalog, FACE(face, "face")))

    def group(self, *, strictness: float = 0.0, progress: Progress | None = None) -> Grouping:
        """Sort all faces into people. From then on, each build sorts the faces that it adds.

        `strictness` runs from -1, for fewer and larger groups, to 1, for purer ones.
        """
        return groups.group(self._engine, self._profile(), strictness, progress or no_progress)

    def identify(
        self,
        photos: "Photo | Iterable[Photo]",
        *,
        workers: int | None = None,
        device: str | None = None,
        progress: Progress | None = None,
    ) -> "Identification":
        """The likeliest named people for each face in files, folders or bytes. Stores nothing."""
        from asc_index.collection.people.identify import identify

        profile = self._profile()
        profile = profile if device is None else profile.on_device(check_device(device))
        return identify(self._engine, profile, photos, workers, progress or no_progress)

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

        It reads XMP and Google Takeout's JSON. A name without a box is placed by recognition.
        Where the user has said otherwise of a face in this index, that stays, unless `overwrite`.
        """
        from asc_index.collection.people.exchange.xmp_import import XmpImport

        job = XmpImport(self._engine, self._profile(), overwrite)
        return job.run(source, progress or no_progress)

    def export_table(self, file: PathLike | TextIO, *, unconfirmed: bool = False) -> Exported:
        """Write the confirmed names as CSV, a row a face and file. `unconfirmed` adds the rest."""
        from asc_index.collection.people.exchange.name_table import export_table

        profile = self._profile()
        with reading(self._engine) as catalog:
            return export_table(catalog, profile, file, unconfirmed)

    def import_table(
        self,
        path: PathLike,
        *,
        overwrite: bool = False,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> Imported:
        """Take names from a spreadsheet of photo and person, with optional box columns.

        A name without a box is placed by recognition. A row that is unclear, or whose name fits no
        face, is listed in the result's `skipped`. `encoding` is that of a text file, such as
        "cp1250", and is needed only if that is neither Unicode nor Western.
        """
        from asc_index.collection.people.exchange.name_import import NameImport
        from asc_index.collection.people.exchange.name_table import import_table

        job = NameImport(self._engine, self._profile(), overwrite)
        return import_table(job, path, encoding, progress or no_progress)

    def export_typed(self) -> bytes:
        """All annotations, as JSON."""
        from asc_index.collection.people.exchange.json_export import export_annotations

        self._profile()  # refuses an index of vectors
        with reading(self._engine) as catalog:
            return export_annotations(catalog)

    def import_typed(
        self,
        data: bytes,
        *,
        name: str = "the file",
        forget: bool = False,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> Imported:
        """Add what `export_typed` gave. `forget` also erases for good what was forgotten there."""
        from asc_index.collection.people.exchange.json_format import parse_annotations
        from asc_index.collection.people.exchange.json_import import JsonImport

        job = JsonImport(self._engine, self._profile(), overwrite, parse_annotations(data, name))
        return job.run(forget, progress or no_progress)

    def forget_typed(self, data: bytes, *, name: str = "the file") -> int:
        """Only erase what an export says was forgotten, and count those faces."""
        from asc_index.collection.people.exchange.json_format import parse_annotations
        from asc_index.collection.people.exchange.json_import import JsonImport

        return JsonImport(
            self._engine, self._profile(), False, parse_annotations(data, name)
        ).forget()

    def _edit(self, action: str, change: Callable[[Catalog], Result]) -> Result:
        return edit(self._engine, action, change)

    def _step_back(self, expected: int | None, is_redo: bool) -> Edit:
        step, released = writing(
            self._engine, lambda c: undo.step_back(c, Lifecycle(c), expected, is_redo)
        )
        if released:
            groups.sort_faces(self._engine, self._profile(), released)
        return step


def _shown(catalog: Catalog, person: int) -> Person:
    return Roster(catalog).people([person])[0]


def _verdicts(catalog: Catalog, ids: Sequence[int], who: Who | None) -> dict[int, int]:
    faces = _faces(catalog, ids)
    if who is None:
        return verdicts.present_people(catalog, faces)
    return dict.fromkeys(faces, require_person(catalog, who))


def _ids(faces: FaceIds) -> list[int]:
    if not (ids := each(FACE)(faces, "face")):
        raise InputError("no face was given")
    return list(dict.fromkeys(ids))


def _faces(catalog: Catalog, ids: Sequence[int]) -> Sequence[int]:
    for face in ids:
        catalog.face(face)
    return ids


def _people(catalog: Catalog, whos: Iterable[Who]) -> list[int]:
    return [require_person(catalog, who) for who in whos]


def _looked_up(catalog: Catalog, who: Who) -> int:
    """For looking at, where a name may lack its accents, and a person with no faces is nobody."""
    who = resolve_name(who, catalog.names().values()) if isinstance(who, str) else who
    person = require_person(catalog, who)
    if not catalog.person(person).faces:
        raise NotFoundError(
            f"{catalog.person_name(person) or f'person {person}'} has no faces left"
        )
    return person
