"""Describe and compare pictures, with no index."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from asc_index import display
from asc_index.attributes.names import NONHUMAN_ATTRIBUTES
from asc_index.collection.arguments import PATH, POINT, TEXT, PathLike, instance, optional
from asc_index.collection.report import AsDict
from asc_index.geometry import Box
from asc_index.modelstore.sessions import check_device
from asc_index.pipeline import Pipeline, Settings, default_preset, gather_models
from asc_index.pipeline.models import models_folder
from asc_index.pipeline.records import FaceRecord, FoundFace
from asc_index.ranking.calibration import MATCH

if TYPE_CHECKING:
    from asc_index.imaging import ImageSource

Point = tuple[float, float]


@dataclass(frozen=True, eq=False)
class DescribedFace:
    """Places are in full-size pixels of the page as displayed."""

    page: int
    box: Box
    confidence: float  # the detector's
    quality: float  # from 0, which tells nobody apart, to 1
    landmarks: np.ndarray = field(repr=False)  # (5, 2) or (68, 2): x and y
    aligned: np.ndarray = field(repr=False)  # the picture that the embedder reads
    vector: np.ndarray | None = field(repr=False)  # of length 1; None if it has codewords
    codewords: np.ndarray | None = field(repr=False)
    attributes: dict[str, float | None] = field(repr=False)  # None where unknown
    crop: bytes = field(repr=False)  # a small upright JPEG

    def _repr_html_(self) -> str:
        has = (name for name, chance in self.attributes.items() if (chance or 0) > 0.5)
        return display.html_faces(repr(self), [(self.crop, ", ".join(has))])


@dataclass(frozen=True)
class Comparison(AsDict):
    chance: float  # that both faces are one person's
    score: float  # their cosine, or the share of their codewords
    is_match: bool
    preset: str
    boxes: tuple[Box, Box]  # the faces that were compared


def describe(
    image: "ImageSource",
    preset: str | None = None,
    *,
    models: PathLike | None = None,
    settings: Settings | None = None,
    device: str | None = None,
) -> list[DescribedFace]:
    """Every face of a picture, page by page and largest first. See `Index.create` for the rest."""
    from asc_index.imaging import tried_pages
    from asc_index.imaging.metadata import sidecar_orientation

    pipeline = _pipeline(preset, models, settings, device)
    orientation = sidecar_orientation(str(image)) if isinstance(image, str | Path) else None
    faces = []
    for page in tried_pages(image, orientation=orientation):
        found = pipeline.finder.find(page)
        records = pipeline.describe_faces(found, page.number)
        faces += [_described(pipeline, *each) for each in zip(found, records, strict=True)]
    return faces


def compare(
    first: "ImageSource",
    second: "ImageSource",
    preset: str | None = None,
    *,
    at_first: Point | None = None,
    at_second: Point | None = None,
    models: PathLike | None = None,
    settings: Settings | None = None,
    device: str | None = None,
) -> Comparison:
    """Do two pictures show one person? It takes the largest face of each, or that nearest `at`."""
    at_first, at_second = (optional(POINT)(at, "a face's place") for at in (at_first, at_second))
    pipeline = _pipeline(preset, models, settings, device)
    one, other = map(pipeline.describe_query, (first, second), (at_first, at_second))
    scores, chances = pipeline.ranker.compare([one.example, other.example])
    score, chance = float(scores[0, 1]), float(chances[0, 1])
    return Comparison(chance, score, chance >= MATCH, pipeline.preset.name, (one.box, other.box))


def settings_for(
    preset: str | None, settings: Settings | None, models: PathLike | None
) -> Settings:
    """The preset is the best whose files are at hand, unless one is named."""
    instance(Settings | None, "a Settings")(settings, "settings")
    optional(TEXT)(preset, "preset")
    settings = settings or Settings(preset or default_preset(models))
    return replace(settings, preset=preset or settings.preset)


def _pipeline(
    preset: str | None, models: PathLike | None, settings: Settings | None, device: str | None
) -> Pipeline:
    folder = models_folder(optional(PATH)(models, "models"))
    return _loaded(settings_for(preset, settings, folder), folder, check_device(device))


@lru_cache(maxsize=2)
def _loaded(settings: Settings, folder: Path | None, device: str) -> Pipeline:
    pipeline = Pipeline(settings, gather_models(settings, folder), folder, device)
    pipeline.check_ready()
    return pipeline


def _described(pipeline: Pipeline, found: FoundFace, record: FaceRecord) -> DescribedFace:
    from asc_index.faces import transform_points

    chances = (None if np.isnan(each) else each for each in record.attributes.tolist())
    attributes = dict(zip(pipeline.attribute_names, chances, strict=True))
    if model := pipeline.nonhuman_model:
        more = zip(
            NONHUMAN_ATTRIBUTES, model.probabilities(record.appearance).tolist(), strict=True
        )
        attributes |= {name: chance for name, chance in more if name not in attributes}
    return DescribedFace(
        record.page,
        record.box,
        float(found.confidence),
        record.quality,
        transform_points(found.to_page, found.landmarks),
        pipeline.embedder.aligned(pipeline.prepare(found)),
        record.vector,
        record.codewords,
        attributes,
        record.crop,
    )
