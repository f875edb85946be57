"""Local pattern descriptors: grey pictures in, code images and histograms out."""

from asc_index.descriptors.catalogue import DESCRIPTORS, Descriptor, find_descriptor
from asc_index.descriptors.counting import code_images, histograms, patch_histograms
from asc_index.descriptors.distance import chi_square, nearest_neighbours
from asc_index.descriptors.patches import COMPONENTS, PATCH_COUNT, patch_corners

__all__ = [
    "COMPONENTS",
    "DESCRIPTORS",
    "PATCH_COUNT",
    "Descriptor",
    "chi_square",
    "code_images",
    "find_descriptor",
    "histograms",
    "nearest_neighbours",
    "patch_corners",
    "patch_histograms",
]
