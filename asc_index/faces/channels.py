"""The features of the proposal cascade, and how to read them for a face at any of eight angles."""

import functools

import cv2
import numpy as np

from asc_index.compiled import kernel
from asc_index.faces.directions import DIRECTIONS
from asc_index.faces.gradients import direction_planes

CHANNELS = DIRECTIONS + 2  # and their sum, and brightness
FACE = 24  # the width in pixels at which the cascade sees a face
REACH = 7  # cells from a window's centre to its farthest feature
TURNS = DIRECTIONS  # turning a window by one direction only renames the direction channels

_PLACES = np.array(
    [
        (x, y)
        for y in range(-REACH, REACH + 1)
        for x in range(-REACH, REACH + 1)
        if x * x + y * y <= REACH * REACH + 1
    ]
)
FEATURES = CHANNELS * len(_PLACES)


def channels_of(grey: np.ndarray) -> np.ndarray:
    """(10, height // 2, width // 2) int8 from 0 to 127, each relative to the contrast nearby."""
    planes = direction_planes(grey)
    _, rows, columns = planes.shape
    energy = planes.sum(axis=0)
    light = cv2.resize(grey[: 2 * rows, : 2 * columns], (columns, rows), None, 0, 0, cv2.INTER_AREA)
    relief = cv2.subtract(light, cv2.blur(light, (7, 7)), dtype=cv2.CV_32F)
    channels = np.empty((CHANNELS, rows, columns), np.int8)
    _normalise(
        planes.reshape(DIRECTIONS, -1),
        energy.ravel(),
        relief.ravel(),
        cv2.blur(energy, (7, 7)).ravel(),
        channels.reshape(CHANNELS, -1),
    )
    return channels


@kernel(fastmath=True)
def _normalise(
    planes: np.ndarray,
    energy: np.ndarray,
    relief: np.ndarray,
    contrast: np.ndarray,
    channels: np.ndarray,
) -> None:
    gain = contrast  # overwritten
    for cell in range(len(gain)):
        gain[cell] = np.float32(32) / (contrast[cell] + np.float32(3))
    for k in range(CHANNELS):
        source = planes[k] if k < DIRECTIONS else energy if k == DIRECTIONS else relief
        factor = np.float32(3 if k < DIRECTIONS else 1 if k == DIRECTIONS else 0.8)
        middle = np.float32(0 if k <= DIRECTIONS else 64)
        channel = channels[k]
        for cell in range(len(gain)):
            value = np.int32(middle + factor * source[cell] * gain[cell])
            channel[cell] = min(max(value, np.int32(0)), np.int32(127))


@functools.cache
def _turned_features() -> np.ndarray:
    """(turns, features, 3): the channel, row and column that a turned window reads."""
    turned = np.empty((TURNS, CHANNELS, len(_PLACES), 3), np.int32)
    for turn in range(TURNS):
        places = (_PLACES @ (1, 1j)) * np.exp(2j * np.pi * turn / TURNS)
        channels = np.arange(CHANNELS)
        channels[:DIRECTIONS] = (channels[:DIRECTIONS] + turn) % DIRECTIONS
        turned[turn, :, :, 0] = channels[:, None]
        turned[turn, :, :, 1] = np.rint(places.imag)
        turned[turn, :, :, 2] = np.rint(places.real)
    return turned.reshape(TURNS, FEATURES, 3)


@functools.lru_cache(maxsize=64)
def feature_offsets(rows: int, columns: int) -> np.ndarray:
    """(turns, features) uint32: where each lies in flat channels, from a window's top left cell."""
    channel, row, column = _turned_features().transpose(2, 0, 1)
    return ((channel * rows + row + REACH) * columns + column + REACH).astype(np.uint32)
