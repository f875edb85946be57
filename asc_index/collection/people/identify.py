"""Say who is in photos that need not be in the index. Nothing is stored."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from html import escape
from typing import Any, BinaryIO

import numpy as np

from asc_index.collection.arguments import PathLike, one_or_many
from asc_index.collection.catalog.catalog import Catalog, reading
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.catalog.records import Root
from asc_index.collection.describing.task import Outcome, Task, run_task
from asc_index.collection.describing.worker_pool import LocalRunner
from asc_index.collection.media.files import Unreadable, content_of, digest_of
from asc_index.collection.media.roots import photos_in
from asc_index.collection.report import Failure
from asc_index.collection.search.person_search import PersonSearch
from asc_index.collection.search.sample import draw_sample
from asc_index.display import FACES_SHOWN, html_faces, stretch
from asc_index.engine import Engine
from asc_index.errors import ImageError, InputError
from asc_index.geometry import Box
from asc_index.imaging.formats import suffix_of
from asc_index.imaging.metadata import read_metadata
from asc_index.imaging.sidecars import Sidecars
from asc_index.imaging.video_access import holds_video
from asc_index.pipeline import Pipeline
from asc_index.pipeline.records import FaceRecord
from asc_index.progress import Progress
from asc_index.ranking.assignment import share_out
from asc_index.ranking.calibration import MATCH

Photo = PathLike | bytes | BinaryIO

CANDIDATES = 3
_FACES_JUDGED = 64
_FEWEST_FOR_WORKERS = 4  # fewer photos are read sooner than a worker starts
_SURE = 1 - 1e-6
_SEEN_TWICE = 0.05  # the share of its odds that a name keeps when another face of the page has it
# A kinship model is trained to be wary, as a search calls faces matches with no rival to check it.
_WARINESS = 4


@dataclass(frozen=True)
class Candidate:
    person: str
    chance: float
    id: int  # the person's
    face: int  # the likest of the person's faces
    crop: bytes = field(repr=False)  # of that face


@dataclass(frozen=True)
class Identified:
    path: str
    page: int
    box: Box
    person: str | None  # None unless the first candidate is a match
    chance: float  # the first candidate's
    candidates: tuple[Candidate, ...]  # the likeliest first
    crop: bytes = field(repr=False)  # a small upright JPEG
    start: float | None = None  # these three are as in a `Face`
    end: float | None = None
    time: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if k != "crop"})


@dataclass(frozen=True)
class Identification:
    faces: tuple[Identified, ...]
    faceless: tuple[str, ...]  # photos in which no face was found
    failed: tuple[Failure, ...]

    def __iter__(self) -> Iterator[Identified]:
        return iter(self.faces)

    def __len__(self) -> int:
        return len(self.faces)

    def to_dict(self) -> dict[str, Any]:
        faces, failed = [each.to_dict() for each in self], list(map(asdict, self.failed))
        return {"faces": faces, "faceless": list(self.faceless), "failed": failed}

    def to_html(self, limit: int | None = None) -> str:
        """Each face beside its candidates."""
        named = sum(each.person is not None for each in self)
        parts = [f"<p>Faces: {len(self):,}. With a suggested name: {named:,}.</p>"]
        for face in self.faces[:limit]:
            verdict = f"Suggested: {face.person}\n{face.chance:.0%}" if face.person else "No match"
            others = ((each.crop, f"{each.person}\n{each.chance:.0%}") for each in face.candidates)
            place = f"{face.path}, page {face.page}" if face.page else face.path
            place += "" if face.start is None else f", {stretch(face.start, face.end)}"
            parts.append("<hr>" + html_faces(place, [(face.crop, verdict), *others]))
        notes = [f"{path}: no face found" for path in self.faceless]
        notes += [f"{each.path}: {each.reason}" for each in self.failed]
        if limit is not None and len(self) > limit:
            notes.insert(0, f"{len(self) - limit:,} more faces are not shown.")
        return "\n".join(parts + [f"<p>{escape(note)}</p>" for note in notes[:limit]])

    def _repr_html_(self) -> str:
        return self.to_html(FACES_SHOWN)


def identify(
    engine: Engine,
    profile: Profile,
    photos: Photo | Iterable[Photo],
    workers: int | None,
    progress: Progress,
) -> Identification:
    with reading(engine) as catalog:
        known, sample = _Known(catalog), draw_sample(catalog).sample
    profile.pipeline.check_ready()
    faces, faceless = list[Identified](), []
    failed: list[Failure] = []
    given = [photos] if isinstance(photos, io.IOBase) else one_or_many(photos)
    files = [file for photo in given for file in _files(photo, failed)]
    if not files and not failed:
        raise InputError("no photos were found there")
    for done, (task, outcome) in enumerate(_described(profile.pipeline, files, workers), 1):
        if isinstance(outcome, Unreadable):
            failed.append(Failure(task.path, outcome.reason))
        elif not outcome.record.faces:
            faceless.append(task.path)
        else:
            with reading(engine) as catalog:
                if catalog.epoch != profile.epoch:
                    raise InputError("the index's settings changed meanwhile: identify again")
                search = PersonSearch(catalog, profile, sample)
                faces += known.identified(catalog, search, task, outcome.record.faces)
        progress(done, len(files))
    return Identification(tuple(faces), tuple(faceless), tuple(failed))


class _Known:
    """The faces that the named people are known by: the confirmed ones, if they have any."""

    def __init__(self, catalog: Catalog) -> None:
        hidden = catalog.hidden_people()
        self._names = {n: name for n, name in catalog.names().items() if n not in hidden}
        self._owners: dict[int, int] = {}
        for person in self._names:
            members = list(catalog.members_of(person))
            best = any(flag for _, flag in members)
            self._owners |= {face: person for face, flag in members if flag == best}
        self._faces = catalog.searchable(sorted(self._owners))
        self._people = np.array([self._owners[face] for face in self._faces.tolist()])
        if not len(self._faces):
            raise InputError("nobody in the index has a name yet: see 'asc-index people name'")

    def identified(
        self, catalog: Catalog, search: PersonSearch, task: Task, faces: Sequence[FaceRecord]
    ) -> Iterator[Identified]:
        """A face is one person at most, and the faces that are seen together compete for each."""
        found = [self._likest(search, f, _rejections(catalog, task.photo, f)) for f in faces]
        pairs = [(row, person) for row, likest in enumerate(found) for person in likest]
        alone = np.array([found[row][person][1] for row, person in pairs])
        rows, people = np.array(pairs, int).reshape(-1, 2).T
        pages = np.array([face.page + face.moment for face in faces])[rows]
        boldness = _WARINESS if search.knows_kin else 1
        names = np.unique(pages << 32 | people, return_inverse=True)[1]
        shared = share_out(boldness * alone / (1 - alone), rows, names, _SEEN_TWICE)
        chances = dict(zip(pairs, shared.tolist(), strict=True))
        for row, (face, likest) in enumerate(zip(faces, found, strict=True)):
            ranked = sorted((-chances[row, p], p, known) for p, (known, _) in likest.items())
            candidates = tuple(
                Candidate(self._names[person], -less, person, known, catalog.crop(known))
                for less, person, known in ranked[:CANDIDATES]
            )
            chance = candidates[0].chance if candidates else 0.0
            name = candidates[0].person if chance >= MATCH else None
            said = name, chance, candidates
            yield Identified(task.path, face.page, face.box, *said, face.crop, *(face.span or ()))

    def _likest(
        self, search: PersonSearch, face: FaceRecord, refused: Sequence[int]
    ) -> dict[int, tuple[int, float]]:
        """For the likeliest people, their likest face and its chance."""
        ranking, best = search.ranking([face.example]), dict[int, tuple[int, float]]()
        while len(best) < CANDIDATES:  # one person's faces may fill a whole search
            done = [*best, *refused]
            among = self._faces[~np.isin(self._people, done)] if done else self._faces
            if not (chances := search.chances(ranking, among, _FACES_JUDGED)):
                break
            for known, chance in chances.items():
                best.setdefault(self._owners[known], (known, min(chance, _SURE)))
        return best


def _rejections(catalog: Catalog, photo: bytes, face: FaceRecord) -> tuple[int, ...]:
    """Whom the user has said that this very face is not, if its photo is in the index."""
    for other in catalog.photo(photo).faces if catalog.has_photo(photo) else ():
        if catalog.face(other).locator.is_same_spot(face.locator):
            return catalog.tag(other).rejected
    return ()


def _files(photo: object, failed: list[Failure]) -> Iterator[str | Task]:
    """The paths of the photos that an argument stands for, or its content as a task."""
    if isinstance(photo, bytes | io.IOBase):
        data = photo if isinstance(photo, bytes) else photo.read()
        name = str(getattr(photo, "name", "the picture"))
        yield Task(name, digest_of(io.BytesIO(data)), data=data)
    elif not isinstance(photo, str | os.PathLike):
        raise InputError(f"a photo is a path, bytes or an open file, not {type(photo).__name__}")
    elif os.path.isdir(photo):
        root = Root(0, os.path.abspath(photo))
        yield from map(root.locate, photos_in(root, failed=failed))
    elif os.path.lexists(photo):
        yield os.path.abspath(photo)
    else:
        raise InputError(f"{os.fspath(photo)}: no such folder or file")


def _described(
    pipeline: Pipeline, files: list[str | Task], workers: int | None
) -> Iterator[tuple[Task, Outcome]]:
    """Each photo's faces in order, from the workers of a build."""
    sidecars_in = lru_cache(maxsize=1)(_sidecars_in)
    pending: deque[tuple[Task, Outcome | Future[Outcome]]] = deque()

    def first() -> tuple[Task, Outcome]:
        task, outcome = pending.popleft()
        return task, outcome.result() if isinstance(outcome, Future) else outcome

    with closing(LocalRunner(workers)) as runner:
        in_flight = runner.start(pipeline)
        for file in files:
            task, failure = (file, None) if isinstance(file, Task) else _task(file, sidecars_in)
            if len(files) < _FEWEST_FOR_WORKERS and (failure or not _is_video(task)):
                while pending:
                    yield first()
                yield task, failure or run_task(pipeline, task)
                continue
            pending.append((task, failure or runner.submit(task)))
            if len(pending) >= in_flight:
                yield first()
        while pending:
            yield first()


def _is_video(task: Task) -> bool:
    """Those are read by a worker, however few they are."""
    with suppress(OSError, ImageError), task.open() as file:
        return holds_video(file, task.path)
    return False


def _sidecars_in(folder: str) -> Sidecars:
    try:
        return Sidecars(name for name in os.listdir(folder) if suffix_of(name) == ".xmp")
    except OSError:
        return Sidecars([])


def _task(path: str, sidecars_in: Callable[[str], Sidecars]) -> tuple[Task, Unreadable | None]:
    photo = content_of(path, epoch=0).photo
    if not isinstance(photo, bytes):
        return Task(path, b""), photo or Unreadable("it is not a photo")
    folder, name = os.path.split(path)
    sidecars = [os.path.join(folder, each) for each in sidecars_in(folder).of(name)]
    orientation = read_metadata(path, sidecars).orientation if sidecars else None
    return Task(path, photo, orientation=orientation), None
