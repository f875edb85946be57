"""Windows for the cascade to learn from: faces, and whatever it still mistakes for one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from asc_index.faces.align import compose, warp
from asc_index.faces.cascade import Cascade, Level, pyramid
from asc_index.faces.channels import FACE, REACH, TURNS, channels_of, feature_offsets
from asc_index.faces.gradients import CELL, even_tones
from asc_index.faces.proposals import alike
from asc_index.faces.shape import window_of
from asc_index.faces.window import Window
from asc_index.training.classic_faces.dlib_labels import LabelledPhoto
from asc_index.training.classic_faces.varied_faces import darken, varied_samples

_EIGHTH = 2 * math.pi / TURNS
_HARD = 0.8  # a teacher's score
_SLACK = 4  # cells around a window, so that its contrast is measured as it is in a whole picture


def face_examples(
    photos: Sequence[LabelledPhoto], mean_shape: np.ndarray, rounds: int, rng: np.random.Generator
) -> np.ndarray:
    """(n, features): faces off by as much as the nearest scanned window can be."""
    cells = 2 * (REACH + _SLACK) + 1
    offsets = feature_offsets(cells, cells) + _SLACK * (cells + 1)
    examples = []
    # Faces that the teacher barely found (turned away, half hidden) are rare, so they count more.
    hard = [replace(photo, scores=photo.scores * (photo.scores < _HARD)) for photo in photos]
    for sample in varied_samples([*photos, *hard, *hard], mean_shape, rounds, rng):
        # Diagonal windows read slightly different cells, so both kinds are learned.
        turn = int(rng.random() < 0.35)
        right, down, zoom, tilt = rng.uniform(-1, 1, 4) * (0.05, 0.05, 0.13, 0.55 * _EIGHTH)
        window = sample.window.moved(right, down, math.exp(zoom), tilt - turn * _EIGHTH)
        patch = _distorted_patch(sample.grey, window, cells * CELL, rng)
        examples.append(channels_of(patch).ravel()[offsets[turn]])
    return np.array(examples)


def _distorted_patch(
    grey: np.ndarray, window: Window, side: int, rng: np.random.Generator
) -> np.ndarray:
    """The window's patch, a little stretched, and sometimes partly hidden by other texture."""
    centre = np.full(2, (side - 1) / 2)
    stretch = np.eye(2) + rng.normal(0, 0.04, (2, 2))
    distortion = np.column_stack([stretch, centre - stretch @ centre])
    patch = warp(grey, compose(distortion, window.to_patch(FACE, side)), side)
    if rng.random() < 0.15:
        bearing = rng.uniform(0, 2 * math.pi)
        place = centre + FACE * rng.uniform(0.4, 0.7) * np.array([np.cos(bearing), np.sin(bearing)])
        hidden = np.hypot(*(np.indices(patch.shape) - place[:, None, None])) < 0.36 * FACE
        patch[hidden] = np.roll(patch.T, rng.integers(side, size=2), axis=(0, 1))[hidden]
    return patch


def false_examples(
    photos: Sequence[LabelledPhoto],
    mean_shape: np.ndarray,
    cascade: Cascade | None,
    wanted: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Up to about `wanted` windows that hold no face and pass the cascade, with their scores."""
    examples, scores = [], []
    count = 0
    for grey, faces in _backgrounds(photos, mean_shape, rng):
        for level in pyramid(even_tones(grey), rng.uniform(28, 38)):
            turns, cells, sums = _passing(level, cascade, rng)
            false = np.flatnonzero(~alike(level.windows(turns, cells)[:, None], faces).any(axis=1))
            # A few from each level of many pictures teach more than many from a few.
            chosen = rng.permutation(false)[: 2 + level.channels[0].size // 600]
            offsets = feature_offsets(*level.channels.shape[1:])
            examples.append(level.channels.ravel()[offsets[turns[chosen]] + cells[chosen, None]])
            scores.append(sums[chosen])
            count += len(chosen)
        if count >= wanted:
            break
    return np.concatenate(examples), np.concatenate(scores)


def _passing(
    level: Level, cascade: Cascade | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if cascade:
        return cascade.survivors(level.channels)
    _, rows, columns = level.channels.shape
    turns, ys, xs = rng.integers((TURNS, rows - 2 * REACH, columns - 2 * REACH), size=(32, 3)).T
    return turns, ys * columns + xs, np.zeros(len(turns), np.int16)


def _backgrounds(
    photos: Sequence[LabelledPhoto], mean_shape: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The photos in random order with their faces' windows, and some made-up clutter."""
    for index in rng.permutation(len(photos)):
        photo = photos[index]
        faces = np.array([window_of(face, mean_shape) for face in photo.landmarks]).reshape(-1, 4)
        dark = rng.random() < 0.15
        yield darken(photo.grey, rng.uniform(0.08, 0.4), rng) if dark else photo.grey, faces
        if rng.random() < 0.12:
            yield _clutter(rng), faces[:0]


def _clutter(rng: np.random.Generator, side: int = 256) -> np.ndarray:
    """Overlapping blots or cloudy noise: portraits hold little that is like foliage or gravel."""
    picture = np.full((side, side), 128, np.float32)
    if rng.random() < 0.6:
        for radius in rng.uniform(2, 5) / np.sqrt(rng.uniform(0.004, 1, 700)):
            centre = rng.uniform(0, side, 2).tolist()
            axes = (2 * radius * np.exp(rng.normal(0, 0.5, 2))).tolist()
            cv2.ellipse(picture, (centre, axes, rng.uniform(0, 180)), (rng.uniform(30, 225),), -1)
    roughness = rng.uniform(2, 25)
    for cells in (8, 16, 32, 64, 128):
        noise = rng.standard_normal((cells, cells), np.float32) * roughness * rng.random()
        picture += cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)
    return picture.clip(0, 255).astype(np.uint8)
