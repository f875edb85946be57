"""The appearance features of training photos' faces, and of varied copies of them.

Animals and artworks are few, so each is posed several times. People get the same wear as they do,
so that a grey, faded, blurred or closely cut print is no sign of one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from asc_index.attributes.names import NONHUMAN_ATTRIBUTES
from asc_index.errors import ImageError, InputError
from asc_index.geometry import Box
from asc_index.imaging import encode_jpeg, open_pages, read_picture
from asc_index.pipeline import Pipeline
from asc_index.pipeline.face_views import without_colour
from asc_index.pipeline.records import FoundFace
from asc_index.progress import Progress
from asc_index.training.sampling import labelled_face, on_every_core

_POSES = 12
_POSED_SIDE = 640
_SMALLEST_WORN = 14  # pixels across a face


class Examples(NamedTuple):
    """Each array has a row an example."""

    appearance: np.ndarray
    photos: np.ndarray  # the place of its photo
    is_plain: np.ndarray  # the photo's own face, as a build sees it
    boxes: np.ndarray  # of the plain ones


def measure_examples(
    pipeline: Pipeline, paths: Sequence[Path], labels: np.ndarray, progress: Progress | None = None
) -> Examples:
    """`labels` has a row a photo, and a column for each of `NONHUMAN_ATTRIBUTES`."""
    pipeline.check_ready()

    def appearance(face: FoundFace) -> np.ndarray:
        prepared = pipeline.prepare(face)
        return pipeline.read_attributes(prepared, pipeline.regions(prepared))[1]

    def measure(place: int) -> list[tuple[np.ndarray, int, bool, Box]]:
        rng, has = (
            np.random.default_rng(place),
            dict(zip(NONHUMAN_ATTRIBUTES, labels[place], strict=True)),
        )
        faces = _posed if 1 in has.values() else _as_it_is
        rows = []
        for face, is_plain in faces(pipeline, paths[place], rng):
            copies = [face, _worn(face, rng)]
            if has["artwork"] == 1:
                copies.append(_recoloured(face, rng))
            rows += [(appearance(x), place, is_plain and x is face, face.box) for x in copies]
        return rows

    rows = [row for each in on_every_core(measure, range(len(paths)), progress) for row in each]
    if not rows:
        raise InputError("no face was found in those photos")
    return Examples(*(np.array([row[field] for row in rows]) for field in range(4)))


def _as_it_is(
    pipeline: Pipeline, path: Path, rng: np.random.Generator
) -> Iterator[tuple[FoundFace, bool]]:
    if face := labelled_face(pipeline, path):
        yield face, True


def _posed(
    pipeline: Pipeline, path: Path, rng: np.random.Generator
) -> Iterator[tuple[FoundFace, bool]]:
    """The largest face. A detector that misses it often finds it turned, mirrored or zoomed."""
    try:
        page, rgb = next(open_pages(path)), read_picture(path, _POSED_SIDE)
        yield from ((face, True) for face in pipeline.finder.find(page)[:1])
    except ImageError:
        return
    height, width = rgb.shape[:2]
    for pose in range(1, _POSES):
        turn, zoom = rng.normal(0, 10), np.exp(rng.normal(0, 0.25))
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), turn, zoom)
        posed = cv2.warpAffine(rgb, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        page = next(open_pages(np.ascontiguousarray(posed[:, :: (-1) ** pose])))
        yield from ((face, False) for face in pipeline.finder.find(page)[:1])


def _worn(face: FoundFace, rng: np.random.Generator) -> FoundFace:
    """As in an old print or a crowd: by chance grey or tinted, faded, small, grainy, cut."""
    is_grey, is_tinted, is_faded, is_small, is_cut = rng.random(5) < (0.4, 0.4, 0.4, 0.4, 0.35)
    if is_cut:
        face = _cut_close(face, rng)
    light = (without_colour(face.pixels) if is_grey else face.pixels).astype(np.float32) / 255
    light = (light * np.exp(rng.normal(0, 0.16 * is_tinted, 3))).clip(0, 1)
    light **= np.exp(rng.normal(0, 0.3))
    if is_faded:
        light = np.interp(light, (0, 1), (rng.uniform(0, 0.35), rng.uniform(0.7, 1)))
    size = face.pixels.shape[1::-1]
    scale = min(rng.uniform(1, 3) * _SMALLEST_WORN / face.inner_box.width, 1) if is_small else 1
    small = cv2.resize(light, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    grain = rng.normal(0, rng.uniform(0, 6), (*small.shape[:2], 1))
    pixels = np.rint(255 * small + grain).clip(0, 255).astype(np.uint8)
    pixels = read_picture(encode_jpeg(pixels, int(rng.integers(45, 95))))
    return replace(face, pixels=cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC))


def _cut_close(face: FoundFace, rng: np.random.Generator) -> FoundFace:
    """An animal's head often fills its photo, which must not be the sign of one."""
    inner, (height, width) = face.inner_box, face.pixels.shape[:2]
    left, top, right, bottom = (inner.width * rng.uniform(-0.05, 0.4, 4)).astype(int).tolist()
    around = Box(
        inner.left - left, inner.top - top, inner.width + left + right, inner.height + top + bottom
    )
    if not (kept := around.intersection(face.visible)).area:
        return face
    rows = np.arange(height).clip(kept.top, kept.bottom - 1)
    columns = np.arange(width).clip(kept.left, kept.right - 1)
    return replace(face, pixels=face.pixels[np.ix_(rows, columns)], visible=kept)


def _recoloured(face: FoundFace, rng: np.random.Generator) -> FoundFace:
    """Stone, metal and paint come in any hue."""
    hsv = cv2.cvtColor(face.pixels, cv2.COLOR_RGB2HSV_FULL)
    hsv[..., 0] += np.uint8(rng.integers(256))
    return replace(face, pixels=cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL))
