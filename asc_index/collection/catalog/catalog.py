"""What anyone may ask of an index's tables, and the transactions that read or change them."""

import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from asc_index.collection.catalog import census
from asc_index.collection.catalog.migration import migrate
from asc_index.collection.catalog.nonhuman_groups import nonhuman_groups
from asc_index.collection.catalog.numbers import FIRST_PHOTO_ROW, digest_start
from asc_index.collection.catalog.records import (
    DIGEST_SIZE,
    FACE_ID_LIMIT,
    FOLDER_KEY_SIZE,
    CopyEntry,
    FaceEntry,
    FileEntry,
    PersonEntry,
    PhotoEntry,
    Root,
    Tag,
    attribute_key,
    key_number,
    key_root,
    number_key,
    root_key,
)
from asc_index.collection.catalog.tables import Tables
from asc_index.engine import Engine, EngineSpec, Writer
from asc_index.errors import DamagedIndexError, NotFoundError
from asc_index.geometry import Box

Result = TypeVar("Result")

_NO_TAG = Tag()


class Catalog(Tables):
    """Read-only views of one transaction: a reader's snapshot, or a writer's."""

    # The index

    @property
    def holds_photos(self) -> bool:
        """Otherwise it holds the user's own vectors."""
        return "settings" in self.meta

    @property
    def epoch(self) -> int:
        """It counts the changes of settings; 0 in an index of vectors."""
        return int(self.meta.get("epoch") or 0)

    @property
    def revision(self) -> str:
        """It changes with the settings or with any model, even one that decides no vector."""
        return f"{self.epoch} {self.meta.get('models')}"

    @property
    def grouping(self) -> dict[str, Any] | None:
        """The options of the last grouping, if one has ever finished."""
        return self.meta.get("grouped")

    @property
    def words_recipe(self) -> dict[str, Any] | None:
        """What made the faces' vectors for search in words."""
        return self.meta.get("words_recipe")

    @property
    def scenes_recipe(self) -> dict[str, Any] | None:
        """What made the photos' vectors."""
        return self.meta.get("scenes_recipe")

    @property
    def wants_words(self) -> bool:
        """Whether every build describes all photos and faces."""
        return bool(self.meta.get("words"))

    def sharding(self) -> tuple[int, int]:
        """Its number among the shards of a collection, and their count; (0, 1) if it is whole."""
        number, count = self.meta.get("shard") or (0, 1)
        return number, count

    def takes(self, photo: bytes) -> bool:
        """Whether a photo belongs here. Only a shard of a larger collection refuses any."""
        number, count = self.sharding()
        return key_number(photo) % count == number

    # Files and photos

    def all_roots(self) -> list[Root]:
        return list(self.roots.values())

    def files_under(self, prefix: bytes = b"") -> Iterator[tuple[bytes, FileEntry]]:
        """The files of a root or folder, by the prefix of their keys."""
        return self.files.items(prefix)

    def file(self, key: bytes) -> FileEntry | None:
        return self.files.get(key)

    def absent_files(self) -> dict[bytes, list[bytes]]:
        """For each photo that may come back, the missing and unreadable files that last held it."""
        files = defaultdict(list)
        for kind in (census.MISSING, census.UNREADABLE):
            for key, _ in self.census.listed(kind):
                files[self.files[key].photo].append(key)
        return dict(files)

    def all_photos(self) -> Iterator[tuple[bytes, PhotoEntry]]:
        return self.photos.items()

    def has_photo(self, photo: bytes) -> bool:
        return photo in self.photos

    def photo(self, photo: bytes) -> PhotoEntry:
        if (entry := self.photos.get(photo)) is None:
            raise NotFoundError("that photo is not in the index")
        return entry

    def photo_by_id(self, text: str) -> bytes:
        """The digest of a photo that a file holds, from the id that hits give."""
        is_id = len(text) == 2 * DIGEST_SIZE and set(text) <= set(string.hexdigits)
        if not (is_id and self.has_copies(digest := bytes.fromhex(text))):
            raise NotFoundError(f"the index has no photo {text}")
        return digest

    def photo_in_row(self, row: int) -> bytes | None:
        """The digest of the photo with this `photo_row`, if a search may find it."""
        held = (key[:DIGEST_SIZE] for key in self.copies.keys(digest_start(row)))
        return next((each for each in held if not self.photos[each].shows_only_the_forgotten), None)

    def held_photos(self) -> set[bytes]:
        return {key[:DIGEST_SIZE] for key in self.transaction.keys(self.copies.name)}

    def has_rows(self, ids: np.ndarray) -> np.ndarray:
        """Which of these ids of faces and of photos' rows a search can find."""
        found, annex = self.transaction.contains(ids), self.transaction.annex
        rows = ids[is_photo := ids >= FIRST_PHOTO_ROW]
        if rows.size and annex:
            found[is_photo] = annex.contains(rows)
        elif rows.size:  # an older release's index, until it is next changed
            found[is_photo] = [bool(self.photo_in_row(row)) for row in rows.tolist()]
        return found

    def numbers(self, name: str, ids: np.ndarray) -> np.ndarray:
        """A number column's values, for faces and photos' rows alike."""
        values, is_photo = np.full(len(ids), np.nan), ids >= FIRST_PHOTO_ROW
        values[~is_photo] = self.transaction.numbers(name, ids[~is_photo])
        if is_photo.any() and (annex := self.transaction.annex):
            values[is_photo] = annex.numbers(name, ids[is_photo])
        return values

    def captions(self) -> Iterator[tuple[bytes, str]]:
        """Each photo that has one, once for each such copy."""
        copies = self.copies.items()
        return ((key[:DIGEST_SIZE], copy.caption) for key, copy in copies if copy.caption)

    def unread_captions(self) -> int:
        """How many photos' headers were last read by a release that took no captions."""
        return len({file.photo for _, file in self.files.items() if file.is_caption_unread})

    def caption_of(self, photo: bytes) -> str | None:
        """The lines of all its copies, each once."""
        return _joined_captions(self.copies.values(photo))

    def paths_and_caption(self, photo: bytes) -> tuple[list[str], str | None]:
        """Both from one pass over the copies, since every hit needs them."""
        copies = {key[DIGEST_SIZE:]: copy for key, copy in self.copies.items(photo)}
        return list(self._stamps(copies)), _joined_captions(copies.values())

    def overview(self, photo: bytes) -> bytes | None:
        """The small picture that a build left for the pass for words, if it is sound."""
        try:
            return self.overviews.get(photo)
        except DamagedIndexError:
            return None

    def orphans(self) -> list[bytes]:
        """The photos that have faces, but that no file holds."""
        return [photo for photo, _ in self.census.listed(census.ORPHANS)]

    def copies_of(self, photo: bytes) -> Iterator[bytes]:
        """The keys of the files that hold this photo now."""
        return (key[DIGEST_SIZE:] for key in self.copies.keys(photo))

    def has_copies(self, photo: bytes) -> bool:
        return next(self.copies_of(photo), None) is not None

    def paths_of(self, photo: bytes) -> list[str]:
        """A photo's full paths, those on roots that are online first."""
        return list(self.stamps_of(photo))

    def stamps_of(self, photo: bytes) -> dict[str, bytes]:
        """The same paths, each with the stamp that its file had."""
        return self._stamps(self.copies_of(photo))

    def _stamps(self, files: Iterable[bytes]) -> dict[str, bytes]:
        places = [(self.roots[key_root(key)], self.files[key]) for key in files]
        ordered = sorted(
            (root.offline, root.locate(file.path), file.stamp) for root, file in places
        )
        return {path: stamp for _, path, stamp in ordered}

    def path_of(self, file: bytes) -> str:
        return self.roots[key_root(file)].locate(self.files[file].path)

    def metadata_of(self, photo: bytes) -> CopyEntry:
        """A photo's date, position and orientation. A copy with a sidecar knows best."""
        copies = sorted(self.copies.values(photo), key=lambda copy: not copy.has_sidecar)
        fields = zip(*copies, CopyEntry(), strict=True)
        known = CopyEntry._make(next((x for x in each if x is not None), None) for each in fields)
        dated = min(copies, key=lambda c: (not c.taken, c.is_dated_by_name), default=known)
        names = ("taken", "taken_end", "date_source", "is_dated_by_name")
        return known._replace(**{name: getattr(dated, name) for name in names})

    def latest_version(self, photo: bytes) -> bytes:
        """What a photo has become, by all the edits that builds have seen."""
        seen = set()
        while photo not in seen and (entry := self.photos.get(photo)) and entry.successor:
            seen.add(photo)
            photo = entry.successor
        return photo

    def folders_of(self, root: int) -> Iterator[bytes]:
        """The key prefix of each folder that has files under a root."""
        after = None
        while first := next(self.transaction.scan("files", root_key(root), after), None):
            prefix = first[0][:FOLDER_KEY_SIZE]
            yield prefix
            after = prefix + b"\xff" * len(first[0])

    def folder_path(self, prefix: bytes) -> bytes | None:
        """A folder's path under its root, unless none of its files is kept with a path."""
        path = next((file.path for file in self.files.values(prefix) if file.path), None)
        return None if path is None else path.rpartition(b"/")[0]

    # Faces

    def has_face(self, face: int) -> bool:
        """Whether a face is live, gone or unplaced. Only its lifecycle knows of a removed one."""
        return 0 <= face < FACE_ID_LIMIT and face in self.faces and face not in self.removed

    def face(self, face: int) -> FaceEntry:
        if not self.has_face(face):
            raise NotFoundError(f"the index has no face {face}")
        return self.faces[face]

    def live_face(self, face: int) -> FaceEntry:
        """That of a face which the engine has just given, and which need not be checked."""
        return self.faces[face]

    def searchable(self, faces: Iterable[int]) -> np.ndarray:
        """The ids of those of the faces that are in the engine."""
        ids = np.array([face for face in faces if 0 <= face < FACE_ID_LIMIT], np.int64)
        return ids[self.transaction.contains(ids)] if ids.size else ids

    def companions(self, face: int) -> list[int]:
        """The other faces that are seen together with a face."""
        entry = self.faces[face]
        faces = self.photos[entry.photo].faces
        if span := entry.locator.span:  # a long video has thousands, of which few are near
            starts, ends = self._times_of(faces)
            faces = tuple(compress(faces, ((starts < span.end) & (ends > span.start)).tolist()))
        others = (other for other in faces if other != face)
        return [other for other in others if self.faces[other].locator.co_occurs(entry.locator)]

    @cached_property
    def _times_of(self) -> Callable[[tuple[int, ...]], np.ndarray]:
        """The starts and the ends of one video's faces."""

        @lru_cache(maxsize=64)
        def times(faces: tuple[int, ...]) -> np.ndarray:
            return np.array([self.faces[face].locator.span or (0, 0, 0) for face in faces]).T[:2]

        return times

    def pictures_of(self, faces: Sequence[int]) -> list[int]:
        """For each of many faces, a number that it shares with its companions."""
        return FaceEntry.pictures_in(self.faces.packed(faces))

    def faces_aside(self) -> dict[bytes, list[int]]:
        """By photo, the faces that it does not list: the removed, and some of the unplaced."""
        aside = defaultdict(list)
        for face in (*self.removed.keys(), *self.unplaced.keys()):
            photo = self.faces[face].photo
            if face not in self.photos[photo].faces:
                aside[photo].append(face)
        return dict(aside)

    def crop(self, face: int) -> bytes:
        """Blank if it is damaged."""
        return self.crops[face]

    def stored_crop(self, face: int) -> bytes:
        """For a face that the user asks for, where damage is an error."""
        self.face(face)
        return self.crops.get(face) or self.crops.blank()

    def sound_crop(self, face: int) -> bytes:
        """A face's crop, or nothing if it is damaged."""
        try:
            return self.crops.get(face) or b""
        except DamagedIndexError:
            return b""

    def descriptions(self, faces: Sequence[int]) -> list[np.ndarray]:
        """The vectors or codewords of live faces."""
        rows, ids = self.transaction, np.array(faces, np.int64)
        return list(rows.vectors(ids) if rows.spec.holds_vectors else rows.codewords(ids))

    @property
    def description_type(self) -> str:
        return "<f4" if self.transaction.spec.holds_vectors else "<u4"

    def shelved_description(self, face: int) -> np.ndarray | None:
        """That of a face which is not live; None if other settings made it."""
        shelved = self.shelved.get(face)
        return None if shelved is None else np.frombuffer(shelved, self.description_type)

    # What the user has said

    def tag(self, face: int) -> Tag:
        return self.tags.get(face) or _NO_TAG

    def name_of(self, face: int) -> str | None:
        person = self.tag(face).person
        return None if person is None else self.people[person].name

    def marks_of(self, face: int) -> dict[str, bool]:
        return self.marks.get(face) or {}

    def is_annotated(self, face: int) -> bool:
        """Whether the user drew, confirmed, rejected or marked a face, which no build can redo."""
        tag = self.tag(face)
        return bool(tag.confirmed or tag.rejected or face in self.marks or self.faces[face].drawn)

    def tags_among(self, faces: Sequence[int]) -> Iterator[tuple[int, Tag]]:
        """The tags that some of many faces have, by their positions."""
        return self.tags.among(faces)

    def marked(self, name: str) -> dict[int, bool]:
        """The faces for which the user has set an attribute."""
        return {face: marks[name] for face, marks in self.marks.items() if name in marks}

    def is_saved_phrase(self, attribute: str) -> bool:
        return attribute_key(attribute) in self.phrases

    def marked_or_drawn(self) -> set[int]:
        drawn = (face for face, entry in self.faces.items() if entry.drawn)
        return {*self.marks.keys(), *filter(self.has_face, drawn)}

    def retracted_boxes(self, photo: bytes) -> list[Box]:
        """Where the user took a name away on the first page, so that sidecars must lose it too."""
        return [Box(*box) for box in self.retracted.get(photo) or ()]

    def unsorted_faces(self) -> list[int]:
        """Those that are yet to be compared with the known people."""
        return list(self.unsorted.keys())

    def has_person(self, person: int) -> bool:
        return person in self.people

    def person(self, person: int) -> PersonEntry:
        return self.people[person]

    def person_name(self, person: int) -> str | None:
        return self.named.get(person)

    def hidden_people(self) -> set[int]:
        """The user's strangers, and the groups of statues and animals that nobody brought back."""
        chosen = dict.fromkeys(nonhuman_groups(self), True) | self.hiding_choices()
        return {person for person, is_hidden in chosen.items() if is_hidden}

    def hiding_choices(self) -> dict[int, bool]:
        """The people whom the user has hidden, or has brought back although they start hidden."""
        return dict(self.hidden.items())

    def has_names(self) -> bool:
        return bool(len(self.named))

    def names(self) -> dict[int, str]:
        return dict(self.named.items())

    def members_of(self, person: int) -> Iterator[tuple[int, bool]]:
        """A person's faces, and whether each is confirmed."""
        return ((key_number(key), flag) for key, flag in self.members.items(number_key(person)))

    def faces_of(self, person: int) -> list[int]:
        return [key_number(key) for key in self.members.keys(number_key(person))]

    def faces_rejected_as(self, person: int) -> list[int]:
        return [key_number(key) for key in self.rejections.keys(number_key(person))]

    def all_members(self) -> tuple[np.ndarray, np.ndarray]:
        """Two columns, sorted by person: each person, and a live face of theirs."""
        return self._live_pairs(self.members.name)

    def all_rejections(self) -> tuple[np.ndarray, np.ndarray]:
        """The same for the live faces that the user said are not that person."""
        return self._live_pairs(self.rejections.name)

    def _live_pairs(self, table: str) -> tuple[np.ndarray, np.ndarray]:
        keys = b"".join(self.transaction.keys(table))
        people, faces = np.frombuffer(keys, ">i8").astype(np.int64).reshape(-1, 2).T
        is_live = self.transaction.contains(faces)
        return people[is_live], faces[is_live]

    def ungrouped_faces(self, grouped: np.ndarray | None = None) -> np.ndarray:
        """The live faces that have no person. `grouped` saves reading `all_members` again."""
        ids = self.transaction.ids()
        return ids[~np.isin(ids, self.all_members()[1] if grouped is None else grouped)]

    def judged_people(self) -> set[int]:
        """Those whom the user named, hid or showed, or for whom a face was judged."""
        others = {key_number(key[:8]) for key in self.rejections.keys()} | {*self.hidden.keys()}
        people = self.people.items()
        return {n for n, entry in people if entry.name or entry.confirmed or n in others}

    def people_and_member_counts(self) -> tuple[int, int]:
        """How many people there are, named or not, and how many faces they have."""
        return len(self.people), len(self.members)


def _joined_captions(copies: Iterable[CopyEntry]) -> str | None:
    captions = filter(None, (copy.caption for copy in copies))
    return "\n".join(dict.fromkeys("\n".join(captions).splitlines())) or None


@contextmanager
def reading(engine: Engine) -> Iterator[Catalog]:
    """The catalogue of one snapshot."""
    with engine.read() as reader:
        yield Catalog(reader)


def writing(engine: Engine, change: Callable[[Catalog], Result]) -> Result:
    """One commit, for which it waits its turn. `change` may be run more than once."""
    return engine.write(lambda writer: change(_migrated(writer)))


def rewriting(
    engine: Engine, change: Callable[[Catalog], Result], spec: EngineSpec | None = None
) -> Result:
    """The same into a new generation, where nothing that was deleted survives.

    The user is waiting, so the engine's upkeep is left to the next build.
    """
    result: Result = engine.rewrite(lambda writer: change(_migrated(writer)), spec, maintains=False)
    return result


def _migrated(writer: Writer) -> Catalog:
    migrate(catalog := Catalog(writer))
    return catalog
