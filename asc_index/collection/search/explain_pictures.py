"""Pictures of the stages that a query goes through, and of why its hits matched."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from asc_index.collection.search.explain import Explanation
from asc_index.descriptors import COMPONENTS, code_images, find_descriptor
from asc_index.geometry import Box
from asc_index.imaging import ImageSource, open_page, open_pages
from asc_index.imaging.sheet import Tile, contact_sheet
from asc_index.pipeline.preset import PatchGrid
from asc_index.pipeline.records import FoundFace
from asc_index.pipeline.stages import Pipeline

_SIDE = 256
_COLUMNS = 5
_GREEN = (0, 230, 80)
_COMPONENT_COLOURS = ((86, 180, 233), (0, 200, 130), (240, 228, 66), (230, 130, 0), (220, 110, 190))


def stage_tiles(
    pipeline: Pipeline, image: ImageSource, at: tuple[float, float] | None = None
) -> list[Tile]:
    """The box, landmarks, aligned face, grid and code image of a query picture's face.

    A network has no patches or codes, so its stages end with the aligned face.
    """
    found, number = pipeline.find_query_face(image, at)
    page = open_page(image, number)
    scale = _SIDE / max(page.size)
    whole, box = page.view(scale).copy(), found.box.scaled(scale)
    cv2.rectangle(whole, (box.left, box.top), (box.right, box.bottom), _GREEN, 2)
    tiles = [Tile(whole, "Box"), Tile(_landmarks(found), "Landmarks")]

    aligned, grid = pipeline.embedder.aligned(pipeline.prepare(found)), pipeline.embedder.grid
    tiles.append(Tile(aligned, "Aligned face"))
    if grid is not None:
        kind = find_descriptor(pipeline.settings.descriptor)
        codes = code_images(aligned, kind.name, grid.radius)[-1]
        shown = "directions" if kind.has_classes else "codes"
        levels = cv2.applyColorMap(codes * (255 // max(codes.max(), 1)), cv2.COLORMAP_VIRIDIS)
        tiles.append(Tile(_grid(aligned, grid), f"{len(grid.corners)} patches, by their centres"))
        tiles.append(Tile(_enlarged(levels[..., ::-1]), f"{kind.name.upper()} {shown}"))
    return tiles


def explanation_sheet(
    stages: Sequence[Tile], explained: Sequence[tuple[str, Explanation]]
) -> Image.Image:
    """Rows of `stage_tiles`, then each hit's heat map over its caption and its score's parts."""
    hits = [Tile(each.picture(_SIDE), _caption(caption, each)) for caption, each in explained]
    sheets = [contact_sheet(tiles, _COLUMNS, _SIDE) for tiles in (stages, hits) if tiles]
    size = max((s.width for s in sheets), default=1), max(sum(s.height for s in sheets), 1)
    whole, top = Image.new("RGB", size, "white"), 0
    for sheet in sheets:
        whole.paste(sheet, (0, top))
        top += sheet.height
    return whole


def _caption(caption: str, explanation: Explanation) -> str:
    lines = [caption, f"score {explanation.score:.3f}"]
    if explanation.past_threshold:
        lines.append("past the threshold T")
    elif explanation.patches:
        best = next(iter(explanation.components))
        lines += [f"face {explanation.identity:.3f}, shown in red", f"most at the {best}"]
    lines += explanation.adjustments()
    leading = explanation.leading_attributes()
    if len(leading) < len(explanation.attributes):
        lines.append(f"attributes {sum(explanation.attributes.values()):+.3f}, such as")
    return "\n".join(lines + leading)


def _landmarks(found: FoundFace) -> np.ndarray:
    inner, margin = found.inner_box, found.inner_box.width // 4
    around = Box(inner.left - margin, inner.top - margin, *(inner.width + 2 * margin,) * 2)
    scale = _SIDE / max(around.width, 1)
    picture = next(open_pages(found.pixels)).region(around, scale).copy()
    for x, y in (found.landmarks + 0.5 - (around.left, around.top)) * scale:
        cv2.circle(picture, (int(x), int(y)), 2, _GREEN, -1, cv2.LINE_AA)
    return picture


def _grid(aligned: np.ndarray, grid: PatchGrid) -> np.ndarray:
    """Patches overlap too much to outline them all: each component's middle one is."""
    scale = _SIDE / len(aligned)
    picture = cv2.cvtColor(cv2.resize(aligned, (_SIDE, _SIDE)), cv2.COLOR_GRAY2RGB)
    groups = np.split(grid.corners * scale, len(COMPONENTS))
    side = round(grid.patch * scale)
    for corners, colour in zip(groups, _COMPONENT_COLOURS, strict=True):
        for x, y in corners + side / 2:
            cv2.circle(picture, (int(x), int(y)), 2, colour, -1, cv2.LINE_AA)
        left, top = map(int, corners[len(corners) // 2])
        cv2.rectangle(picture, (left, top), (left + side, top + side), colour)
    return picture


def _enlarged(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_NEAREST)
