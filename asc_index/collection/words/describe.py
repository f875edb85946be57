"""Make faces' vectors from their photos, on all cores: for a build, or for one search."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from asc_index.collection.catalog.catalog import reading
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.media.originals import Original
from asc_index.collection.words.stored import (
    Origin,
    WordVector,
    held,
    is_stored,
    origin_of,
    store,
    store_or_hold,
)
from asc_index.engine import Engine
from asc_index.errors import ImageError
from asc_index.imaging import open_pages, read_picture
from asc_index.machine import map_ahead, usable_cores
from asc_index.progress import Progress, no_progress
from asc_index.words.heads import cut_head, fit_head
from asc_index.words.model import shared_model

MOST_FOR_A_SEARCH = 2000
_COMMIT_SECONDS = 5.0
_LARGE_DECODE_BYTES = 300_000_000
_one_large_decode = threading.Lock()


class _Photo(NamedTuple):
    original: Original
    faces: dict[int, Origin]
    crops: dict[int, bytes]  # to stand in if no copy can be read


class _Head(NamedTuple):
    face: int
    place: Origin
    pixels: np.ndarray
    is_stand_in: bool


def describe_all(
    engine: Engine, profile: Profile, workers: int | None = None, progress: Progress | None = None
) -> tuple[int, int]:
    """Describe the faces that lack a vector. Count those done and those left.

    What is finished is committed every few seconds, so a stopped run is taken up where it was.
    """
    with reading(engine) as catalog:
        ids = catalog.reader.ids()
        lacking = ids[~is_stored(catalog, ids)]
    done = 0

    def keep(batch: list[WordVector]) -> None:
        nonlocal done
        done += store(engine, batch)

    _describe(engine, profile, lacking, keep, workers, progress, stand_ins=False)
    return done, len(lacking) - done


def describe_missing(
    engine: Engine, profile: Profile, ids: np.ndarray, progress: Progress | None = None
) -> None:
    """Give `phrase_scores` the vectors of these faces, the first `MOST_FOR_A_SEARCH` lacking.

    They are only held in memory if the index is read-only or locked. So are those of offline
    photos, which are made from the small stored crops.
    """
    with reading(engine) as catalog:
        lacking = ids[~is_stored(catalog, ids)]
        lacking = np.delete(lacking, list(held(catalog, lacking)))
    keep = partial(store_or_hold, engine)
    _describe(engine, profile, lacking[:MOST_FOR_A_SEARCH], keep, None, progress, stand_ins=True)


def _describe(
    engine: Engine,
    profile: Profile,
    ids: np.ndarray,
    keep: Callable[[list[WordVector]], None],
    workers: int | None,
    progress: Progress | None,
    stand_ins: bool,
) -> None:
    if not len(ids):
        return
    model = shared_model(profile.models_folder, profile.pipeline.device)
    show, workers = progress or no_progress, workers or usable_cores()

    def describe(heads: list[_Head]) -> list[WordVector]:
        vectors = model.describe([head.pixels for head in heads])
        return [
            WordVector(head.face, head.place, vector, head.is_stand_in)
            for head, vector in zip(heads, vectors, strict=True)
        ]

    finished: list[WordVector] = []
    done, last_commit = 0, time.monotonic()
    show(0, len(ids))
    pool = ThreadPoolExecutor(workers, "words")  # the runtime and the decoders release the GIL
    try:
        photos = _photos(engine, ids, stand_ins)
        heads = itertools.chain.from_iterable(map_ahead(pool, _cut_heads, photos, workers))
        batches = iter(lambda: list(itertools.islice(heads, model.batch)), [])
        for batch in map_ahead(pool, describe, batches, 2 * workers):
            finished += batch
            show(done := done + len(batch), len(ids))
            if time.monotonic() - last_commit > _COMMIT_SECONDS:
                due, finished = finished, []
                keep(due)
                last_commit = time.monotonic()
    finally:
        pool.shutdown(cancel_futures=True)
        if finished:
            keep(finished)
    show(len(ids), len(ids))


def _photos(engine: Engine, ids: np.ndarray, with_crops: bool) -> Iterator[_Photo]:
    """Each photo once, with those of its faces that are among `ids`. No snapshot stays open."""
    waiting = set(ids.tolist())
    for first in ids.tolist():
        if first not in waiting:
            continue
        with reading(engine) as catalog:
            if (place := origin_of(catalog, first)) is None:
                continue
            entry = catalog.photo(place.photo)
            faces = {f: at for f in entry.faces if f in waiting and (at := origin_of(catalog, f))}
            crops = {face: catalog.crop(face) for face in faces if with_crops}
            original = Original.of(catalog, place.photo)
        waiting -= faces.keys()
        yield _Photo(original, faces, crops)


def _cut_heads(photo: _Photo) -> list[_Head]:
    """From the first copy that still holds what was indexed, else from the stored crops."""
    # The smallest face needs the finest decode, which then serves the others.
    faces = sorted(photo.faces.items(), key=lambda each: each[1].locator.box.area)
    with suppress(OSError, ImageError), photo.original.open() as file:
        heads = []
        for page in open_pages(file, orientation=photo.original.orientation):
            with _one_large_decode if page.memory > _LARGE_DECODE_BYTES else nullcontext():
                heads += [
                    _Head(face, place, cut_head(page, place.locator.box), False)
                    for face, place in faces
                    if place.locator.page == page.number
                ]
        return heads
    return [
        _Head(face, photo.faces[face], fit_head(read_picture(crop)), True)
        for face, crop in photo.crops.items()
    ]
