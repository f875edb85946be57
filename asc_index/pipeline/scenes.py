"""A face's surroundings, cut from the full-size page."""

import math
from typing import NamedTuple

import numpy as np

from asc_index.faces.align import compose, invert, resizing, similarity_transform, transform_points
from asc_index.faces.shape import FIVE_POINTS_IN_WINDOW
from asc_index.faces.window import Window
from asc_index.geometry import Box
from asc_index.imaging import Page
from asc_index.pipeline.records import FoundFace

DESCRIBED_FACE = 128  # a larger face is shrunk to this width; no descriptor reads finer
SURROUNDINGS = 2.5  # face widths: room for a hat, hair and a tie


class Scene(NamedTuple):
    pixels: np.ndarray
    to_page: np.ndarray
    page_size: tuple[int, int]


def read_scene(page: Page, box: Box, scale: float) -> Scene:
    pixels = page.region(box, scale)
    to_page = resizing(box.width / pixels.shape[1], box.height / pixels.shape[0])
    to_page[:, 2] += box.left, box.top
    return Scene(pixels, to_page, page.size)


def surroundings(page: Page, face: Window, enough: float = DESCRIBED_FACE) -> Scene:
    """The page is not decoded again for a face that is `enough` pixels wide as it is decoded."""
    box = face._replace(size=max(face.size * SURROUNDINGS, 8)).box
    finest = page.decoded_scale if face.size * page.decoded_scale >= enough else 1
    return read_scene(page, box, min(DESCRIBED_FACE / face.size, finest))


def window_around(five_points: np.ndarray) -> Window:
    """Fitted from the face to the template: the other way round, a profile would seem small."""
    return Window.from_matrix(invert(similarity_transform(five_points, FIVE_POINTS_IN_WINDOW)))


def points_of(window: Window) -> np.ndarray:
    """Where an average face in this window has its five points."""
    return transform_points(window.matrix, FIVE_POINTS_IN_WINDOW)


def found_face(
    box: Box, confidence: float, landmarks: np.ndarray, window: Window, scene: Scene
) -> FoundFace:
    """Turn a square scene upright without resampling it. The arguments are in the page's frame."""
    quarters = round(window.angle / (math.pi / 2))
    side = len(scene.pixels)
    centre = (side - 1) / 2
    unturn = invert(Window(centre, centre, 1).matrix)
    turn = compose(Window(centre, centre, 1, quarters * math.pi / 2).matrix, unturn)
    to_page = compose(scene.to_page, turn)
    to_scene = invert(to_page)
    corners = transform_points(to_scene, np.array([(0, 0), scene.page_size]) - 0.5) + 0.5
    near, far = np.sort(np.rint(corners).clip(0, side).astype(int), axis=0)
    return FoundFace(
        box,
        confidence,
        np.ascontiguousarray(np.rot90(scene.pixels, quarters)),
        transform_points(to_scene, landmarks).astype(np.float32),
        to_page,
        window.transformed(to_scene).box,
        Box(*near.tolist(), *(far - near).tolist()),
    )
