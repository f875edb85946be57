"""The `paper` preset's view of a face: aligned, without its background, and cut into patches."""

from collections.abc import Iterator, Sequence

import numpy as np

from asc_index.descriptors import find_descriptor, patch_corners, patch_histograms
from asc_index.faces import FIVE_POINT_TEMPLATE, face_mask, similarity_transform, transform_points
from asc_index.faces.align import warp
from asc_index.imaging import to_grey
from asc_index.pipeline.appearance import appearance_regions
from asc_index.pipeline.preset import Embeddings, PatchGrid
from asc_index.pipeline.records import FoundFace

# Chosen on people held out of the training set. The bundled dictionaries depend on all of these.
SIDE = 128
PATCH = 16
RADIUS = 3
POINTS = FIVE_POINT_TEMPLATE * 48 + (63.5, 42)
CORNERS = patch_corners(POINTS, PATCH, stride=7)

_BROWS = slice(17, 27)
_FOREHEAD = (0, -22)  # the landmarks stop at the brows, but the patches around the eyes do not
_PATCHES_AT_ONCE = 35


def aligned_face(face: FoundFace) -> np.ndarray:
    """(SIDE, SIDE) grey levels, black outside the outline from forehead to jaw."""
    matrix = similarity_transform(face.five_points, POINTS)
    landmarks = transform_points(matrix, face.landmarks)
    outline = np.vstack([landmarks, landmarks[_BROWS] + _FOREHEAD])
    return warp(to_grey(face.pixels), matrix, SIDE) * face_mask(outline, SIDE)


def face_histograms(
    aligned: np.ndarray, descriptor: str, corners: np.ndarray = CORNERS, mirrored: bool = True
) -> np.ndarray:
    """(patches, bins) counts of one aligned face. Adding its mirror image's evens out pose."""
    counts = patch_histograms(aligned, corners, PATCH, descriptor, RADIUS)
    if mirrored:
        counts += face_histograms(
            np.ascontiguousarray(aligned[:, ::-1]), descriptor, corners, False
        )
    return counts


def is_on_right(patch: int) -> bool:
    return bool(2 * CORNERS[patch, 0] + PATCH > SIDE)


def histograms_by_patch(
    faces: Sequence[np.ndarray], descriptor: str, patches: Sequence[int]
) -> Iterator[np.ndarray]:
    """For each of `patches` in turn, its counts in every aligned face: (faces, bins).

    All patches of a few thousand faces would take gigabytes, so a few are held at a time.
    """
    bins = find_descriptor(descriptor).bins
    for start in range(0, len(patches), _PATCHES_AT_ONCE):
        corners = CORNERS[list(patches[start : start + _PATCHES_AT_ONCE])]
        counts = np.empty((len(corners), len(faces), bins), np.uint16)
        for number, aligned in enumerate(faces):
            counts[:, number] = face_histograms(aligned, descriptor, corners)
        yield from (patch.astype(np.float32) for patch in counts)


class AppearanceEmbedder:
    """Reads a face for its attributes only. The coder, which needs those, then describes it."""

    dim = 0
    grid = PatchGrid(CORNERS, PATCH, RADIUS)

    def aligned(self, face: FoundFace) -> np.ndarray:
        return aligned_face(face)

    def embed(self, faces: Sequence[FoundFace]) -> Embeddings:
        regions = [appearance_regions(face) for face in faces]
        return Embeddings(np.empty((len(faces), 0), np.float32), np.ones(len(faces)), regions)
