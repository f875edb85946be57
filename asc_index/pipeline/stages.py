"""The stages of a preset, in order: find, prepare, identify, read attributes, code."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from asc_index.attributes.names import STABLE_ATTRIBUTES
from asc_index.errors import InputError, NoFaceError, NotFoundError
from asc_index.geometry import Box
from asc_index.modelfile import ModelArrays
from asc_index.modelshapes import numbers
from asc_index.modelstore.fetched import RESNET_FILES, FetchedFile
from asc_index.pipeline.models import (
    ModelsDir,
    attribute_model_name,
    identity_model_name,
    models_folder,
    open_model,
)
from asc_index.pipeline.paper_settings import codeword_count
from asc_index.pipeline.records import FaceRecord, PhotoRecord
from asc_index.pipeline.settings import Settings

if TYPE_CHECKING:
    from asc_index.attributes.classifiers import AttributeModel
    from asc_index.descriptors.projection import Projection
    from asc_index.engine import CodewordQuery
    from asc_index.imaging import ImageSource
    from asc_index.pipeline.finding import FaceFinder, FoundFace
    from asc_index.pipeline.measuring import Measurer
    from asc_index.presets.paper.describer import PaperDescriber

# What a preference of weight 1 adds to the cosine of a face that surely has the attribute. It
# reorders one person's photos, and seldom lifts a stranger above them.
_PREFERENCE_STEPS = {"lop": 0.06, "resnet": 0.03}


class Pipeline:
    """Describes photos by one preset and one set of models.

    It holds no state but its loaded models, so threads may share it and any process gives the
    same records. Each stage loads at first use.
    """

    def __init__(
        self, settings: Settings, models: Mapping[str, bytes], models_dir: ModelsDir = None
    ) -> None:
        self.settings = settings
        self.models = models
        self.models_dir = models_dir

    def __reduce__(self) -> tuple[Any, ...]:
        return Pipeline, (self.settings, dict(self.models), self.models_dir)

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return self.attribute_model.names

    @property
    def stable_attributes(self) -> tuple[str, ...]:
        """The attributes that partition the engine's atoms."""
        if self._is_paper:
            return ()
        return tuple(name for name in STABLE_ATTRIBUTES if name in self.attribute_names)

    @cached_property
    def dim(self) -> int:
        """The length of a face's vector; 0 for `paper`."""
        if self._is_paper:
            return 0
        return len(numbers(self._identity_model(), "offset", None))

    @property
    def codeword_count(self) -> int:
        return codeword_count(self.settings) if self._is_paper else 0

    @property
    def fetched_files(self) -> tuple[FetchedFile, ...]:
        """The files that this preset needs and the index does not hold."""
        return RESNET_FILES if self.settings.preset == "resnet" else ()

    def check_ready(self) -> None:
        """Raise ModelError, saying how to get the file, if a fetched one is missing or wrong."""
        for file in self.fetched_files:
            file.verified_path(models_folder(self.models_dir))

    def describe_photo(
        self,
        source: "ImageSource | BinaryIO",
        name: str | None = None,
        on_page: Callable[[], object] | None = None,
    ) -> PhotoRecord:
        """Every face of every page. `on_page` is called between one page and the next."""
        from asc_index.imaging import open_pages

        sizes: list[tuple[int, int]] = []
        faces = []
        for page in open_pages(source, name):
            if on_page and sizes:
                on_page()
            sizes.append(page.size)
            faces += [self.describe_face(found, page.number) for found in self.finder.find(page)]
        return PhotoRecord(tuple(sizes), tuple(faces))

    def describe_query(
        self, source: "ImageSource | BinaryIO", at: tuple[float, float] | None = None
    ) -> FaceRecord:
        """The face that a query picture stands for."""
        return self.describe_face(*self.find_query_face(source, at))

    def find_query_face(
        self, source: "ImageSource | BinaryIO", at: tuple[float, float] | None = None
    ) -> tuple["FoundFace", int]:
        """The largest face, or that nearest `at`, on the first page with any; and its page."""
        from asc_index.imaging import open_pages

        if at is not None and not (len(at) == 2 and all(map(math.isfinite, at))):
            raise InputError(f"a place in a picture is two numbers, x and y, not {at!r}")
        for page in open_pages(source):
            if faces := self.finder.find(page):
                if at is None:
                    return max(faces, key=lambda face: face.box.area), page.number
                return min(faces, key=lambda face: _remoteness(face.box, at)), page.number
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the query picture"
        raise NoFaceError(f"no face found in {name}")

    def describe_box(self, source: "ImageSource | BinaryIO", page: int, box: Box) -> FaceRecord:
        """The face in a box that a user drew."""
        from asc_index.imaging import open_pages

        for candidate in open_pages(source):
            if candidate.number == page:
                return self.describe_face(self.finder.at_box(candidate, box), page)
        raise NotFoundError(f"the picture has no page {page}; pages are counted from 0")

    def describe_face(self, found: "FoundFace", page_number: int = 0) -> FaceRecord:
        from asc_index.pipeline.views import thumbnail

        face = self.prepare(found)
        measured = self.measurer.measure(face)
        probabilities, appearance = self.attribute_model.read(measured.regions, measured.monochrome)
        vector = None if measured.identity is None else self._projection.project(measured.identity)
        codewords = self.paper.codewords(face, probabilities) if self._is_paper else None
        return FaceRecord(
            page_number, found.box, vector, codewords, probabilities, appearance, thumbnail(found)
        )

    def prepare(self, found: "FoundFace") -> "FoundFace":
        """The face as descriptors read it: a toned print made grey, and a dark one binned."""
        from asc_index.pipeline.views import prepare

        return prepare(found, self.settings.binning)

    def attribute_probabilities(self, prepared: "FoundFace") -> np.ndarray:
        measured = self.measurer.measure(prepared)
        return self.attribute_model.read(measured.regions, measured.monochrome)[0]

    def attribute_weights(
        self, example_probabilities: np.ndarray | None, prefer: Mapping[str, float]
    ) -> dict[str, float]:
        """The engine's `weights` for a query. `prefer` may name taught attributes too.

        Only `paper` counts the example's own attributes. In the others, a face without glasses
        must find the same person with them.
        """
        if self._is_paper:
            return self.paper.attribute_weights(example_probabilities, prefer)
        step = _PREFERENCE_STEPS[self.settings.preset]
        return {name: step * weight for name, weight in prefer.items()}

    def codeword_query(
        self,
        codewords: Sequence[np.ndarray],
        probabilities: np.ndarray | None,
        prefer: Mapping[str, float],
    ) -> "CodewordQuery":
        """The `paper` preset's query for the codewords of one or more examples."""
        return self.paper.query(codewords, probabilities, prefer)

    @cached_property
    def finder(self) -> "FaceFinder":
        from asc_index.pipeline.finding import make_finder

        settings = self.settings
        return make_finder(settings.preset, self.models, settings.min_face, settings.cropped)

    @cached_property
    def measurer(self) -> "Measurer":
        from asc_index.pipeline.measuring import make_measurer

        return make_measurer(self.settings, self.finder, models_folder(self.models_dir))

    @cached_property
    def attribute_model(self) -> "AttributeModel":
        from asc_index.attributes.classifiers import AttributeModel

        name = attribute_model_name(self.settings.preset)
        return AttributeModel(open_model(self.models, name))

    @cached_property
    def paper(self) -> "PaperDescriber":
        from asc_index.presets.paper.describer import PaperDescriber

        return PaperDescriber(self.settings, self.models, self.attribute_names)

    @cached_property
    def _projection(self) -> "Projection":
        from asc_index.descriptors.projection import Projection

        return Projection(self._identity_model())

    def _identity_model(self) -> ModelArrays:
        return open_model(self.models, identity_model_name(self.settings.preset))

    @property
    def _is_paper(self) -> bool:
        return self.settings.preset == "paper"


def _remoteness(box: Box, at: tuple[float, float]) -> tuple[bool, float]:
    """A face that holds the point comes first, so a small neighbour never steals a click."""
    holds = box.left <= at[0] < box.right and box.top <= at[1] < box.bottom
    return not holds, math.dist(box.centre, at)
