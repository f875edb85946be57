"""Give imported boxes their faces, describing those that the detector missed."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from asc_index.collection.build.face_pairs import SAME_SPOT, pair_best_first
from asc_index.collection.build.report import Failure
from asc_index.collection.catalog.face_store import FaceStore
from asc_index.collection.catalog.tables import Catalog
from asc_index.collection.history import Recording
from asc_index.collection.people.commit import commit_part
from asc_index.collection.people.drawn_boxes import describe_box, free_box, store_drawn
from asc_index.collection.profile import Profile
from asc_index.engine import Engine
from asc_index.errors import ImageError, InputError, NotFoundError
from asc_index.geometry import Box
from asc_index.pipeline.records import FaceRecord

_BOXES_A_COMMIT = 64
# Some programs frame the whole head: their box holds most of ours, and is a few times as large.
_HELD_SHARE, _LEAST_OVERLAP = 0.8, 0.12


class MissedFace(NamedTuple):
    source: str  # the file to blame
    photo: bytes
    page: int
    box: Box


def match_boxes(boxes: Sequence[Box], faces: Sequence[Box]) -> dict[int, int]:
    """Pair boxes with the faces that they frame, by their positions in the two lists."""
    return pair_best_first(
        (overlap, number, place)
        for number, box in enumerate(boxes)
        for place, face in enumerate(faces)
        if (overlap := box.overlap(face)) >= SAME_SPOT
        or (
            overlap >= _LEAST_OVERLAP
            and box.intersection(face).area >= _HELD_SHARE * min(box.area, face.area)
        )
    )


def draw_missed(
    engine: Engine,
    profile: Profile,
    recording: Recording,
    missed: Sequence[MissedFace],
    skipped: list[Failure],
    on_box: Callable[[], None],
) -> dict[int, int]:
    """The new face of each box, by its position. Those that cannot be drawn go to `skipped`."""
    faces: dict[int, int] = {}
    for start in range(0, len(missed), _BOXES_A_COMMIT):
        records = {}
        for number, (source, photo, page, box) in enumerate(
            missed[start : start + _BOXES_A_COMMIT], start
        ):
            on_box()
            try:
                with engine.read() as reader:
                    catalog = Catalog(reader)
                    inside, paths = free_box(catalog, photo, page, box), catalog.paths_of(photo)
                    turn = catalog.photos[photo].orientation
                records[number] = describe_box(profile, photo, paths, page, inside, turn)
            except (ImageError, InputError, NotFoundError) as error:
                skipped.append(Failure(source, str(error)))
        stored, refused = commit_part(
            engine, recording, partial(_store, profile.epoch, missed, records)
        )
        faces |= stored
        skipped += refused
    if faces:
        engine.maintain()
    return faces


def _store(
    epoch: int, missed: Sequence[MissedFace], records: dict[int, FaceRecord], catalog: Catalog
) -> tuple[dict[int, int], list[Failure]]:
    store, faces, refused = FaceStore(catalog), {}, []
    for number, record in records.items():
        try:
            faces[number] = store_drawn(store, epoch, missed[number].photo, record)
        except (InputError, NotFoundError) as error:
            refused.append(Failure(missed[number].source, str(error)))
    store.flush()
    return faces, refused
