"""Make the vectors of photos and of their faces, on all cores: for a build, or for one search."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from asc_index.collection.catalog.catalog import reading
from asc_index.collection.catalog.numbers import FIRST_PHOTO_ROW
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
from asc_index.geometry import Locator, Span
from asc_index.imaging import Page, open_pages, read_picture
from asc_index.imaging.overview import OVERVIEW_SIDE, overview
from asc_index.imaging.video_access import holds_video
from asc_index.machine import map_ahead, usable_cores
from asc_index.progress import Progress, no_progress
from asc_index.words.heads import cut_head, fit_head, head_around
from asc_index.words.model import shared_model

MOST_FOR_A_SEARCH = 2000
_MOST_FRAMES, _SECONDS_A_FRAME = 5, 2  # from which the scene of a video is described
_COMMIT_SECONDS = 5.0
_LARGE_DECODE_BYTES = 300_000_000
_one_large_decode = threading.Lock()


class _Photo(NamedTuple):
    original: Original
    faces: dict[int, Origin]
    crops: dict[int, bytes]  # to stand in if no copy can be read


class _Scene(NamedTuple):
    original: Original
    row: int
    place: Origin
    overview: bytes | None  # as the build left it


class _Picture(NamedTuple):
    id: int
    place: Origin
    frames: list[np.ndarray]  # one, or a few of a video
    is_stand_in: bool


def describe_all(
    engine: Engine, profile: Profile, workers: int | None = None, progress: Progress | None = None
) -> list[tuple[int, int]]:
    """Describe the photos that lack a vector, then the faces. Of each, count those done and left.

    What is finished is committed every few seconds, so a stopped run is taken up where it was.
    """
    with reading(engine) as catalog:
        parts = filter(None, (catalog.reader.annex, catalog.reader))
        ids = np.concatenate([part.ids() for part in parts])
        lacking = ids[~is_stored(catalog, ids)]
    kept: list[int] = []

    def keep(batch: list[WordVector]) -> None:
        kept.extend(store(engine, batch))

    _describe(engine, profile, lacking, keep, workers, progress, stand_ins=False)
    is_done, is_photo = np.isin(lacking, kept), lacking >= FIRST_PHOTO_ROW
    return [(int(is_done[k].sum()), int((~is_done[k]).sum())) for k in (is_photo, ~is_photo)]


def describe_missing(
    engine: Engine, profile: Profile, ids: np.ndarray, progress: Progress | None = None
) -> None:
    """Make the vectors of these faces or photos' rows, the first `MOST_FOR_A_SEARCH` lacking.

    They are only held in memory if the index is read-only or locked. So are those of offline
    photos' faces, which are made from the small stored crops.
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

    def describe(pictures: list[_Picture]) -> list[WordVector]:
        vectors = model.describe([frame for picture in pictures for frame in picture.frames])
        parts = np.split(vectors, np.cumsum([len(picture.frames) for picture in pictures])[:-1])
        return [
            WordVector(picture.id, picture.place, _mean(own), picture.is_stand_in)
            for picture, own in zip(pictures, parts, strict=True)
        ]

    finished: list[WordVector] = []
    done, last_commit = 0, time.monotonic()
    show(0, len(ids))
    pool = ThreadPoolExecutor(workers, "words")  # the runtime and the decoders release the GIL
    try:
        photos = _photos(engine, ids, stand_ins)
        pictures = itertools.chain.from_iterable(map_ahead(pool, _pictures, photos, workers))
        batches = iter(lambda: list(itertools.islice(pictures, model.batch)), [])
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


def _mean(vectors: np.ndarray) -> np.ndarray:
    total = vectors.sum(axis=0)
    return np.asarray(total / np.linalg.norm(total) if len(vectors) > 1 else total)


def _photos(engine: Engine, ids: np.ndarray, with_crops: bool) -> Iterator[_Photo | _Scene]:
    """Each photo's row, and each photo with its faces among `ids`. No snapshot stays open."""
    waiting = set(ids.tolist())
    for first in ids.tolist():
        if first not in waiting:
            continue
        with reading(engine) as catalog:
            if (place := origin_of(catalog, first)) is None:
                continue
            original = Original.of(catalog, place.photo)
            if first >= FIRST_PHOTO_ROW:
                work: _Photo | _Scene = _Scene(
                    original, first, place, catalog.overview(place.photo)
                )
            else:
                own = waiting.intersection(catalog.photo(place.photo).faces)
                faces = {face: at for face in own if (at := origin_of(catalog, face))}
                work = _Photo(original, faces, {f: catalog.crop(f) for f in faces if with_crops})
                waiting -= own
        yield work


def _pictures(work: _Photo | _Scene) -> list[_Picture]:
    return _whole_picture(work) if isinstance(work, _Scene) else _cut_heads(work)


def _whole_picture(scene: _Scene) -> list[_Picture]:
    """With the heads of forgotten faces painted out. There is none if the photo is offline."""
    original, row, place, kept = scene
    if place.locator.span:
        return _some_frames(scene, place.locator.span.end)
    if kept and not place.erased:
        return [_Picture(row, place, [read_picture(kept)], False)]
    with suppress(OSError, ImageError), original.frame(place.locator) as page:
        with _turn_to_decode(page):
            pixels = read_picture(overview(page)).copy()
        for gone in (each.locator for each in place.erased if each.locator.page == page.number):
            head = head_around(gone.box)
            edges = np.multiply([head[:2], (head.right, head.bottom)], len(pixels)) / page.size
            (left, top), (right, bottom) = np.rint(edges).clip(0).astype(int)
            pixels[top:bottom, left:right] = 128
        return [_Picture(row, place, [pixels], False)]
    return []


def _some_frames(scene: _Scene, duration: float) -> list[_Picture]:
    """Evenly spread over a video. None is taken while a forgotten face is in view."""
    count = min(math.ceil(duration / _SECONDS_A_FRAME), _MOST_FRAMES)
    places = (Locator(0, span=Span.around((n + 0.5) * duration / count)) for n in range(count))
    erased = [each.locator for each in scene.place.erased]
    wanted, frames = [at for at in places if not any(map(at.co_occurs, erased))], []
    for place in wanted:
        with suppress(OSError, ImageError), scene.original.frame(place) as page:
            frames.append(read_picture(overview(page)))
    if not wanted:
        frames.append(np.full((OVERVIEW_SIDE, OVERVIEW_SIDE, 3), 128, np.uint8))
    return [_Picture(scene.row, scene.place, frames, False)] if frames else []


def _turn_to_decode(page: Page) -> AbstractContextManager[object]:
    return _one_large_decode if page.memory > _LARGE_DECODE_BYTES else nullcontext()


def _head_in_video(original: Original, face: int, place: Origin) -> _Picture:
    with original.frame(place.locator) as page:
        return _Picture(face, place, [cut_head(page, place.locator.box)], False)


def _cut_heads(photo: _Photo) -> list[_Picture]:
    """From the first copy that still holds what was indexed, else from the stored crops."""
    # The smallest face needs the finest decode, which then serves the others.
    faces = sorted(photo.faces.items(), key=lambda each: each[1].locator.box.area)
    with suppress(OSError, ImageError), photo.original.open() as file:
        if holds_video(file):
            return [_head_in_video(photo.original, *each) for each in faces]
        heads = []
        for page in open_pages(file, orientation=photo.original.orientation):
            with _turn_to_decode(page):
                heads += [
                    _Picture(face, place, [cut_head(page, place.locator.box)], False)
                    for face, place in faces
                    if place.locator.page == page.number
                ]
        return heads
    return [
        _Picture(face, photo.faces[face], [fit_head(read_picture(crop))], True)
        for face, crop in photo.crops.items()
    ]
