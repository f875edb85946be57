"""Which patches and attributes gave a hit its score. Only what an index stores is needed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from asc_index.descriptors import COMPONENTS, PATCH_COUNT
from asc_index.engine import CodewordQuery
from asc_index.faces import similarity_transform, transform_points
from asc_index.geometry import Box
from asc_index.imaging import open_pages, read_picture
from asc_index.pipeline.face_views import THUMBNAIL_POINTS, THUMBNAIL_SIDE
from asc_index.pipeline.stages import Pipeline
from asc_index.presets.paper.patches import CORNERS, PATCH, POINTS

_FACE_IN_CROP = Box(23, 29, 82, 82)
_CELL = 14
_CELLS = [
    Box(29 + _CELL * column, 36 + _CELL * row, _CELL, _CELL)
    for row in range(5)
    for column in range(5)
]
_CELL_NAMES = (
    *("brows", "brows", "brows", "brows", "brows"),
    *("eyes", "eyes", "nose", "eyes", "eyes"),
    *("cheeks", "nose", "nose", "nose", "cheeks"),
    *("cheeks", "mouth", "mouth", "mouth", "cheeks"),
    *("chin", "chin", "chin", "chin", "chin"),
)
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_HEAT = np.array([255, 64, 0])


class StoredFace(NamedTuple):
    description: np.ndarray  # a vector or codewords
    attributes: Mapping[str, float | None]
    crop: bytes


class PatchPart(NamedTuple):
    component: str  # the part of the face that it belongs to
    outline: tuple[tuple[float, float], ...]  # four (x, y), as fractions of the crop's side
    part: float


@dataclass(frozen=True)
class Explanation:
    """A score is `identity`, plus the parts in `attributes`, plus `other`."""

    score: float
    identity: float  # the cosine, or the share of the query's codewords
    attributes: dict[str, float]  # largest effect first
    absent: tuple[str, ...]  # those of them that the face lacks, which may be just what counts
    other: float  # from the faces around it and the query, and those marked as someone else
    patches: tuple[PatchPart, ...]  # their parts sum to `identity`
    is_estimate: bool  # of the patches' parts
    past_threshold: bool  # the signatures differ by more than T, so no codeword counts
    crop: bytes

    @property
    def components(self) -> dict[str, float]:
        """The patches' parts by facial component, largest first."""
        totals: dict[str, float] = {}
        for patch in self.patches:
            totals[patch.component] = totals.get(patch.component, 0) + patch.part
        return _largest_first(totals)

    def leading_attributes(self, count: int = 3) -> list[str]:
        """The attributes with the largest effects, as in "not bald +0.0041"."""
        return [
            f"{'not ' * (name in self.absent)}{name} {part:+.4f}"
            for name, part in list(self.attributes.items())[:count]
        ]

    def adjustments(self) -> list[str]:
        """`other` in words, if it is large enough to show."""
        return [f"adjusted by other faces {self.other:+.3f}"] * (abs(self.other) >= 5e-4)

    def summary(self) -> str:
        """The sum, in one line."""
        lines = ["past the threshold T"] if self.past_threshold else []
        if self.patches:
            parts = ", ".join(f"{name} {part:.3f}" for name, part in self.components.items())
            lines.append(f"face {self.identity:.3f} ({'about: ' * self.is_estimate}{parts})")
        if self.attributes:
            shown = self.leading_attributes()
            parts = ", ".join(shown)
            more = ", ..." * (len(self.attributes) > len(shown))
            lines.append(f"attributes {sum(self.attributes.values()):+.3f} ({parts}{more})")
        return "; ".join(lines + self.adjustments()) or "no example or attribute gave it a score"

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        values = {name: value for name, value in vars(self).items() if name != "crop"}
        patches = [patch._asdict() for patch in self.patches]
        return values | {"components": self.components, "patches": patches}

    def picture(self, side: int = 256) -> np.ndarray:
        """The crop in grey, reddest where the patches gave most: RGB, (side, side, 3)."""
        grey = cv2.cvtColor(cv2.resize(read_picture(self.crop), (side, side)), cv2.COLOR_RGB2GRAY)
        total, cover = np.zeros((2, side, side), np.float32)
        for patch in self.patches:
            (left, top), _, (right, bottom), _ = np.rint(np.array(patch.outline) * side).astype(int)
            total[top:bottom, left:right] += max(patch.part, 0)
            cover[top:bottom, left:right] += 1
        heat = cv2.GaussianBlur(total / cover.clip(min=1), (0, 0), side / 100)
        opacity = 0.7 * (heat / max(heat.max(), 1e-12))[..., None] ** 2
        return np.rint(grey[..., None] * (1 - opacity) + _HEAT * opacity).astype(np.uint8)


def explain_hit(
    pipeline: Pipeline,
    query: np.ndarray | CodewordQuery | None,
    weights: Mapping[str, float],
    face: StoredFace,
    score: float,
) -> Explanation:
    """Split the `score` that a face got for a query, given as the engine took it."""
    known = {name: p for name, p in face.attributes.items() if p is not None}
    attributes = {name: w * (2 * known[name] - 1) for name, w in weights.items() if name in known}
    patches: list[PatchPart] = []
    past_threshold = False
    if isinstance(query, CodewordQuery):
        differing = sum((known[a] > 0.5) != bit for a, bit in query.signature.items() if a in known)
        past_threshold = query.max_hamming is not None and differing > query.max_hamming
        patches = [] if past_threshold else _shared_codewords(pipeline, query, face.description)
    elif query is not None:
        patches = _blurred_cells(pipeline, query, face)
    identity = sum(patch.part for patch in patches)
    return Explanation(
        score=float(score),
        identity=identity,
        attributes=_largest_first(attributes),
        absent=tuple(name for name in attributes if known[name] <= 0.5),
        other=float(score) - identity - sum(attributes.values()),
        patches=tuple(patches),
        is_estimate=isinstance(query, np.ndarray),
        past_threshold=past_threshold,
        crop=face.crop,
    )


def _shared_codewords(
    pipeline: Pipeline, query: CodewordQuery, codewords: np.ndarray
) -> list[PatchPart]:
    shared = np.isin(query.words, codewords)
    assert pipeline.coder is not None
    patches = pipeline.coder.patches_of(query.words[shared])
    parts = np.bincount(patches, query.word_weights[shared], PATCH_COUNT)
    to_crop = similarity_transform(POINTS, THUMBNAIL_POINTS)
    outlines = transform_points(to_crop, CORNERS[:, None] + PATCH * _SQUARE - 0.5) + 0.5
    components = np.repeat(COMPONENTS, PATCH_COUNT // len(COMPONENTS))
    return [_patch(*each) for each in zip(components, outlines, parts, strict=True)]


def _blurred_cells(pipeline: Pipeline, query: np.ndarray, face: StoredFace) -> list[PatchPart]:
    """Share a cosine out by how far it falls when each cell of the crop is blurred.

    A compact vector mixes all patches, and the features that it came from are not stored.
    """
    page = next(open_pages(face.crop))
    found, crop = pipeline.finder.at_box(page, _FACE_IN_CROP), page.view(1)
    landmarks = transform_points(found.to_page, found.landmarks).astype(np.float32)
    found = replace(found, landmarks=landmarks, inner_box=_FACE_IN_CROP)
    blurred = cv2.GaussianBlur(crop, (0, 0), _CELL / 2)

    def cosine(cell: Box) -> float:
        pixels, area = crop.copy(), np.s_[cell.top : cell.bottom, cell.left : cell.right]
        pixels[area] = blurred[area]
        return float(pipeline.describe_face(replace(found, pixels=pixels)).description @ query)

    identity = float(face.description @ query)
    falls = cosine(Box(0, 0, 0, 0)) - np.array([cosine(cell) for cell in _CELLS])
    shares = (falls * np.sign(identity)).clip(min=0) + 1e-9
    return [
        _patch(name, (cell.left, cell.top) + _CELL * _SQUARE, identity * share)
        for name, cell, share in zip(_CELL_NAMES, _CELLS, shares / shares.sum(), strict=True)
    ]


def _patch(component: str, outline: np.ndarray, part: float) -> PatchPart:
    fractions = (outline / THUMBNAIL_SIDE).round(4).tolist()
    return PatchPart(str(component), tuple((x, y) for x, y in fractions), float(part))


def _largest_first(parts: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(parts.items(), key=lambda item: -abs(item[1])))
