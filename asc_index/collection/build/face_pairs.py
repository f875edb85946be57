"""Decide which faces of a photo that was described again are the ones already known."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from asc_index.collection.build.describe import SAME_SPOT
from asc_index.geometry import Box
from asc_index.pipeline.records import FaceRecord

# Least likeness of two renderings of one picture of a face: at the same spot, and anywhere.
# The second lets a face survive a crop or a turn of its photo.
_VECTOR_COSINE = (0.85, 0.9)  # in `resnet`, one pair of strangers in sixty passes 0.7
_CODEWORD_SHARE = (0.35, 0.45)
_FINGERPRINT_AGREEMENT = (0.86, 0.92)


@dataclass(frozen=True)
class Trace:
    """What is known of an earlier face. Its description is gone if it was forgotten."""

    page: int
    box: Box
    fingerprint: int
    description: np.ndarray | None = None  # a vector or codewords


def fingerprint(crop: bytes) -> int:
    """64 bits that say where a crop, shrunk to 9 by 8 pixels, brightens to the right."""
    from PIL import Image

    with Image.open(io.BytesIO(crop), formats=["JPEG"]) as image:
        grey = np.asarray(image.convert("L").resize((9, 8), Image.Resampling.BOX))
    return int.from_bytes(np.packbits(grey[:, 1:] > grey[:, :-1]).tobytes(), "big")


def match_by_place(traces: Sequence[Trace], faces: Sequence[FaceRecord]) -> dict[int, int]:
    """Pair the faces of the same pixels. Maps positions in `faces` to positions in `traces`."""
    return pair_best_first(
        (overlap, new, old)
        for old, trace in enumerate(traces)
        for new, face in enumerate(faces)
        if trace.page == face.page and (overlap := trace.box.overlap(face.box)) >= SAME_SPOT
    )


def match_by_likeness(traces: Sequence[Trace], faces: Sequence[FaceRecord]) -> dict[int, int]:
    """Pair the faces of a rewritten file.

    The place alone would not do: another portrait saved under the same name has its face there too.
    """
    prints = [fingerprint(face.crop) for face in faces] if traces else []
    pairs = []
    for old, trace in enumerate(traces):
        for new, face in enumerate(faces):
            likeness, (at_same_spot, anywhere) = _likeness(trace, face, prints[new])
            overlap = trace.box.overlap(face.box) if trace.page == face.page else 0.0
            if likeness >= (at_same_spot if overlap >= SAME_SPOT else anywhere):
                pairs.append((likeness + overlap, new, old))
    return pair_best_first(pairs)


def _likeness(trace: Trace, face: FaceRecord, bits: int) -> tuple[float, tuple[float, float]]:
    if trace.description is not None and face.vector is not None:
        return float(trace.description @ face.vector), _VECTOR_COSINE
    if trace.description is not None and face.codewords is not None:
        shared = np.intersect1d(trace.description, face.codewords).size
        return shared / max(face.codewords.size, trace.description.size, 1), _CODEWORD_SHARE
    return 1 - (trace.fingerprint ^ bits).bit_count() / 64, _FINGERPRINT_AGREEMENT


def pair_best_first(pairs: Iterable[tuple[float, int, int]]) -> dict[int, int]:
    matches: dict[int, int] = {}
    taken = set()
    for _, new, old in sorted(pairs, reverse=True):
        if new not in matches and old not in taken:
            matches[new] = old
            taken.add(old)
    return matches
