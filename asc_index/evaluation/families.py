"""Albums in which every face is labelled, each measured in an index of its own."""

import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asc_index.collection.describing.task import Outcome, Runner, Task
from asc_index.collection.describing.worker_pool import LocalRunner
from asc_index.collection.index import Index
from asc_index.collection.tracing.face_pairs import pair_boxes
from asc_index.errors import InputError
from asc_index.evaluation.datasets import Dataset, list_photos, some_of
from asc_index.evaluation.detection import BOX_TITLES
from asc_index.evaluation.intervals import Ratio
from asc_index.evaluation.matches import NOT_FOUND, LabelledFaces, score_people
from asc_index.evaluation.rankings import Rankings
from asc_index.evaluation.results import AlbumEvaluation
from asc_index.evaluation.retrieval import Protocol
from asc_index.geometry import Box
from asc_index.pipeline import Pipeline
from asc_index.progress import Progress, stepper
from asc_index.tables.labels import unified_names
from asc_index.tables.photos import read_photo_table

FEWEST_FOR_QUERIES = 4  # of a person whose faces are queries, unless the caller says otherwise
_TABLE = "faces.csv"


class Label(NamedTuple):
    box: Box
    person: str


@dataclass(frozen=True)
class Albums:
    """Each folder of photos is one album, such as a family's."""

    dataset: Dataset  # it names no people
    labels: tuple[list[Label], ...]  # of each photo

    def by_folder(self) -> list[list[int]]:
        folders = defaultdict(list)
        for photo, path in enumerate(self.dataset.paths):
            folders[path.parent].append(photo)
        return list(folders.values())


def read_albums(folder: Path, table: Path | None = None) -> Albums | None:
    """The photos of a folder that a table of faces names; None if no table near it names one."""
    top = Path(os.path.realpath(folder))
    near = (above / _TABLE for above in (top, *top.parents[:2]))
    if (path := table or next(filter(Path.is_file, near), None)) is None:
        return None
    try:
        listed, rows = read_photo_table(
            path, BOX_TITLES | {"person": ("name", "identity", "label")}
        )
        if lacking := [name for name in (*BOX_TITLES, "person") if name not in listed.columns]:
            raise InputError(f"{path}: it has no column '{lacking[0]}'")
    except InputError:
        if table:
            raise
        return None  # the name is a common one
    names, labels = list_photos(folder), defaultdict(list)
    boxes = np.transpose([listed.pixels(name) for name in BOX_TITLES])
    places, people = rows.locate([top / n for n in names]), unified_names(listed.column("person"))
    for row, place, box, person in zip(listed.rows, places, boxes, people, strict=True):
        if not (np.isfinite(box).all() and box[2:].min() > 0 and person):
            raise listed.error(row, "a face needs a left, a top, a width, a height and a person")
        if place is not None:
            labels[place].append(Label(Box(*map(round, box.tolist())), person))
    if not labels:
        if table:
            raise InputError(f"{table}: it names none of the photos in {top}")
        return None
    left_out = [name for place, name in enumerate(names) if place not in labels]
    notes = (f"Photos left out, as no row names them: {some_of(left_out)}",) if left_out else ()
    kept = tuple(str(names[place]) for place in sorted(labels))
    dataset = Dataset(top, kept, ("",) * len(kept), "faces", notes)
    return Albums(dataset, tuple(labels[place] for place in sorted(labels)))


def evaluate_albums(
    albums: Albums,
    create: Callable[[Path], Index],
    protocol: Protocol,
    workers: int | None,
    progress: Progress | None,
) -> AlbumEvaluation:
    """`create` makes an empty index in a folder. `progress` counts albums."""
    folders, paths = albums.by_folder(), albums.dataset.paths
    parts, faces, missed, step = [], 0, 0, stepper(progress, len(folders))
    with closing(LocalRunner(workers)) as runner:
        for number, photos in enumerate(folders):
            with tempfile.TemporaryDirectory() as scratch, create(Path(scratch, "album")) as index:
                index.add([paths[photo] for photo in photos], runner=_KeptRunning(runner))
                labelled = _labelled(index, albums, photos, number, protocol)
                ranked = {"map": _average_precisions(index, labelled, protocol)}
                parts.append(ranked | score_people(index, labelled, protocol, lambda: None))
                faces, settings = faces + len(index), index.profile.settings
                missed += int((labelled.ids == NOT_FOUND).sum())
            step()
    ratios = {key: Ratio.joined(part[key] for part in parts) for key in parts[0]}
    if not len(ratios["map"].people):
        raise InputError(
            f"{albums.dataset.folder}: nobody has {protocol.min_photos} faces or more in one "
            "folder, so there is no query; lower --min-photos"
        )
    notes = [f"Labelled faces that were not found, and count as missed: {missed:,}"] * bool(missed)
    return AlbumEvaluation(
        albums.dataset,
        settings,
        faces,
        (*albums.dataset.notes, *notes),
        ratios,
        len(folders),
        protocol.seed,
    )


@dataclass
class _KeptRunning:
    """Lets many small builds share one set of workers, which take longer to start than an album."""

    runner: Runner

    def start(self, pipeline: Pipeline) -> int:
        return self.runner.start(pipeline)

    def submit(self, task: Task) -> Future[Outcome]:
        return self.runner.submit(task)

    def close(self) -> None:
        pass


def _labelled(
    index: Index, albums: Albums, photos: Sequence[int], album: int, protocol: Protocol
) -> LabelledFaces:
    ids, people, paths = [], [], albums.dataset.paths
    for photo, file in zip(photos, index.file_statuses(paths[p] for p in photos), strict=True):
        labels = albums.labels[photo]
        pairs = pair_boxes([each.box for each in labels], [face.box for face in file.faces])
        ids += [file.faces[pairs[n]].face if n in pairs else NOT_FOUND for n in range(len(labels))]
        people += [f"{album} {each.person}" for each in labels]
    totals, taken, queries = Counter(people), Counter[str](), []
    for place, person in enumerate(people):
        taken[person] += 1
        most = protocol.queries_per_person or totals[person]
        if totals[person] >= max(protocol.min_photos, 2) and taken[person] <= most:
            queries.append(place)
    return LabelledFaces(np.array(ids, np.int64), np.array(people), np.array(queries, np.int64))


def _average_precisions(index: Index, labelled: LabelledFaces, protocol: Protocol) -> Ratio:
    ids, people, queries = labelled

    def order(query: int) -> list[int]:
        if ids[query] == NOT_FOUND:
            return []
        ranked, _ = index.rank(face=ids[query], **protocol.search_options)
        return [place for face in ranked.tolist() for place in places[face]]

    places = defaultdict(list)
    for place, face in enumerate(ids.tolist()):
        places[face].append(place)
    precisions = np.empty(0)
    if len(queries):
        precisions = Rankings.collect(people, queries, map(order, queries)).average_precisions()
    return Ratio(precisions, np.ones(len(queries)), people[queries])
