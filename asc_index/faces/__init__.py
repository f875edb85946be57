"""Detecting faces, placing their landmarks and aligning them. Arrays in, arrays out.

The detectors and landmarkers load compiled code, so import each from its own module.
"""

from asc_index.faces.align import align_face, face_mask, similarity_transform, transform_points
from asc_index.faces.shape import FIVE_POINT_TEMPLATE, MIRRORED, five_points, mirror_landmarks

__all__ = [
    "FIVE_POINT_TEMPLATE",
    "MIRRORED",
    "align_face",
    "face_mask",
    "five_points",
    "mirror_landmarks",
    "similarity_transform",
    "transform_points",
]
