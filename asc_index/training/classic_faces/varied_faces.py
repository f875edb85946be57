"""Training faces made to look like the hard ones: small, dark, side-lit or tightly cropped."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from asc_index.faces.align import resizing, transform_points
from asc_index.faces.gradients import even_tones
from asc_index.faces.shape import mirror_landmarks, window_of
from asc_index.faces.window import Window
from asc_index.geometry import Box
from asc_index.training.classic_faces.dlib_labels import SMALLEST_TAUGHT, LabelledPhoto


class VariedFace(NamedTuple):
    grey: np.ndarray  # with even tones
    landmarks: np.ndarray
    window: Window


def varied_samples(
    photos: Sequence[LabelledPhoto], mean_shape: np.ndarray, rounds: int, rng: np.random.Generator
) -> Iterator[VariedFace]:
    """Each face `rounds` times, mirrored every second time. A third of them are left clean."""
    for photo in photos:
        for face in photo.faces:
            if window_of(face, mean_shape).size < SMALLEST_TAUGHT:
                continue
            for mirrored in (np.arange(rounds) + rng.integers(2)) % 2:
                grey, landmarks = photo.grey, face.astype(np.float64)
                if mirrored:
                    grey, landmarks = grey[:, ::-1], mirror_landmarks(landmarks, grey.shape[1])
                yield _vary(grey, landmarks, mean_shape, rng)


def _vary(
    grey: np.ndarray, landmarks: np.ndarray, mean_shape: np.ndarray, rng: np.random.Generator
) -> VariedFace:
    window = window_of(landmarks, mean_shape)
    harm = rng.random(4) < (0.25, 0.4, 0.35, 0.3) if rng.random() < 0.75 else np.zeros(4, bool)
    reach = rng.uniform((0.3, 0.33, 0.3, 0.42), (0.6, 0.8, 0.6, 0.7)) if harm[0] else np.ones(4)
    left, top, right, bottom = (
        (window.x, window.y) * 2 + reach * (-1, -1, 1, 1) * window.size
    ).tolist()
    box = Box(round(left), round(top), round(right - left), round(bottom - top))
    inside = box.intersection(Box(0, 0, grey.shape[1], grey.shape[0]))
    if min(inside.width, inside.height) >= 16:
        grey = grey[inside.top : inside.bottom, inside.left : inside.right]
        landmarks = landmarks - (inside.left, inside.top)

    size = rng.uniform(26, 70) if harm[1] else 128
    if size < window.size:
        height, width = grey.shape
        sides = [max(round(side * size / window.size), 4) for side in (width, height)]
        grey = cv2.resize(grey, sides, interpolation=cv2.INTER_AREA)
        landmarks = transform_points(resizing(sides[0] / width, sides[1] / height), landmarks)
    window = window_of(landmarks, mean_shape)
    if harm[2]:
        grey = _light_unevenly(grey, window, rng)
    if harm[3]:
        grey = darken(grey, rng.uniform(0.08, 0.6), rng)
    return VariedFace(even_tones(np.ascontiguousarray(grey)), landmarks, window)


def _light_unevenly(grey: np.ndarray, window: Window, rng: np.random.Generator) -> np.ndarray:
    """Cast a shadow with a straight edge, usually near upright, and change the tone curve."""
    angle = rng.normal(0, 0.7) + np.pi * rng.integers(2)
    ys, xs = np.ogrid[: grey.shape[0], : grey.shape[1]]
    depth = ((xs - window.x) * np.cos(angle) + (ys - window.y) * np.sin(angle)) / window.size
    lit = 0.5 + 0.5 * np.tanh((depth - rng.normal(0, 0.15)) / rng.uniform(0.04, 0.4))
    tones = (grey / 255) ** np.exp(rng.normal(0.1, 0.35))
    return np.rint(255 * tones * (lit + (1 - lit) * rng.uniform(0.08, 0.6))).astype(np.uint8)


def darken(grey: np.ndarray, exposure: float, rng: np.random.Generator) -> np.ndarray:
    """An underexposed copy, with shot noise and read noise of a random strength."""
    light = grey.astype(np.float32) * np.float32(exposure)
    noise = rng.standard_normal(grey.shape, np.float32) * np.sqrt(light + 4) * rng.uniform(0, 0.9)
    return np.rint(light + noise).clip(0, 255).astype(np.uint8)


def jittered(window: Window, spread: float, rng: np.random.Generator) -> Window:
    """A window off by as much as a detector's (`spread` 1) or, at 2, a careless hand's."""
    right, down, zoom, turn = (spread * rng.normal(0, (0.05, 0.05, 0.1, 0.14))).tolist()
    return window.moved(right, down, float(np.exp(zoom)), turn)
