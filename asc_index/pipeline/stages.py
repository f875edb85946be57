"""The stages of a preset, in order: find, prepare, identify, read attributes, code."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from asc_index.attributes.names import NONHUMAN_ATTRIBUTES, STABLE_ATTRIBUTES
from asc_index.engine import EngineSpec
from asc_index.errors import InputError, NoFaceError
from asc_index.geometry import Box
from asc_index.modelstore.fetched import FetchedFile
from asc_index.pipeline.models import ModelsDir, flaw_model, nonhuman_model, setup_of, signature_of
from asc_index.pipeline.preset import Coder, Embedder, Learner, Preset, find_preset
from asc_index.pipeline.records import FaceRecord, FoundFace, PhotoRecord
from asc_index.pipeline.registry import module_of, register_preset
from asc_index.pipeline.settings import Settings
from asc_index.ranking.ranker import Ranker

if TYPE_CHECKING:
    from asc_index.attributes.classifiers import AttributeModel
    from asc_index.attributes.flaws import FlawModel
    from asc_index.attributes.nonhuman import NonhumanModel
    from asc_index.imaging import ImageSource
    from asc_index.pipeline.finding import FaceFinder

_FACES_AT_ONCE = 32


class Pipeline:
    """Describes photos by one preset and one set of models.

    It holds no state but its loaded models, so threads may share it and any process gives the
    same records. Each stage loads at first use.
    """

    def __init__(
        self,
        settings: Settings,
        models: Mapping[str, bytes],
        models_dir: ModelsDir = None,
        device: str = "cpu",
    ) -> None:
        self.settings = settings
        self.models = models
        self.models_dir = models_dir
        self.device = device
        self.preset: Preset = find_preset(settings.preset)
        self.setup = setup_of(settings, models, models_dir, device)

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.settings, dict(self.models), self.models_dir, self.device
        return _restore, (module_of(self.settings.preset), *arguments)

    @property
    def attribute_names(self) -> tuple[str, ...]:
        """Those of a `FaceRecord`. The `nonhuman_model`'s follow from its appearance."""
        return self.attribute_model.names if self.attribute_model else ()

    @property
    def has_vectors(self) -> bool:
        """Whether it describes a face by a vector, and not by codewords."""
        return self.preset.coder is None

    @cached_property
    def spec(self) -> EngineSpec:
        """What the engine holds for each face."""
        later = NONHUMAN_ATTRIBUTES if self.nonhuman_model else ()
        names = tuple(dict.fromkeys((*self.attribute_names, *later)))
        if self.coder:
            return EngineSpec(codeword_count=self.coder.codeword_count, attributes=names)
        stable = tuple(name for name in STABLE_ATTRIBUTES if name in names)
        return EngineSpec(dim=self.embedder.dim, attributes=names, partition=stable)

    @cached_property
    def signature(self) -> str:
        """Equal in two pipelines whose faces can be compared."""
        return signature_of(self.setup)

    @property
    def fetched_files(self) -> tuple[FetchedFile, ...]:
        """The files that this preset needs and the index does not hold."""
        return self.preset.fetched_files + self.preset.pinned_files(self.setup)

    def check_ready(self) -> None:
        """Raise ModelError, saying how to get the file, if a fetched one is missing or wrong."""
        for file in self.fetched_files:
            file.verified_path(self.setup.folder)

    def describe_photo(
        self,
        source: "ImageSource | BinaryIO",
        name: str | None = None,
        orientation: int | None = None,
    ) -> PhotoRecord:
        """Every face of every page. `orientation` is a sidecar's."""
        from asc_index.imaging import open_pages

        record = PhotoRecord((), ())
        for page in open_pages(source, name, orientation):
            faces = self.describe_faces(self.finder.find(page), page.number)
            record = record.with_page(page.number, page.size, faces)
        return record

    def describe_query(
        self, source: "ImageSource | BinaryIO", at: tuple[float, float] | None = None
    ) -> FaceRecord:
        """The face that a query picture stands for."""
        return self.describe_face(*self.find_query_face(source, at))

    def find_query_face(
        self, source: "ImageSource | BinaryIO", at: tuple[float, float] | None = None
    ) -> tuple[FoundFace, int]:
        """The largest face, or that nearest `at`, on the first page with any; and its page."""
        from asc_index.imaging import tried_pages
        from asc_index.imaging.metadata import sidecar_orientation

        if at is not None and not (len(at) == 2 and all(map(math.isfinite, at))):
            raise InputError(f"a place in a picture is two numbers, x and y, not {at!r}")
        is_path = isinstance(source, str | os.PathLike)
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the query picture"
        for page in tried_pages(source, orientation=sidecar_orientation(name) if is_path else None):
            if faces := self.finder.find(page):
                if at is None:
                    return max(faces, key=lambda face: face.box.area), page.number
                return min(faces, key=lambda face: _remoteness(face.box, at)), page.number
        raise NoFaceError(f"no face found in {name}")

    def describe_box(
        self, source: "ImageSource | BinaryIO", page: int, box: Box, orientation: int | None = None
    ) -> FaceRecord:
        """The face in a box that a user drew. `orientation` is a sidecar's."""
        from asc_index.imaging import open_page

        found = self.finder.at_box(open_page(source, page, orientation=orientation), box)
        return self.describe_face(found, page)

    def describe_face(self, found: FoundFace, page_number: int = 0) -> FaceRecord:
        return self.describe_faces([found], page_number)[0]

    def describe_faces(self, found: Sequence[FoundFace], page_number: int = 0) -> list[FaceRecord]:
        starts = range(0, len(found), _FACES_AT_ONCE)
        batches = (found[start : start + _FACES_AT_ONCE] for start in starts)
        return [record for batch in batches for record in self._describe(batch, page_number)]

    def _describe(self, found: Sequence[FoundFace], page: int) -> Iterator[FaceRecord]:
        from asc_index.imaging.overview import face_sharpness
        from asc_index.pipeline.face_views import thumbnail

        faces = [self.prepare(each) for each in found]
        vectors, qualities, regions = self.embedder.embed(faces)
        for row, face in enumerate(faces):
            # With no classifiers, attributes can still be taught from the vector.
            probabilities, appearance = np.empty(0, np.float32), vectors[row].astype(np.float16)
            if self.attribute_model:
                probabilities, appearance = self.read_attributes(face, regions[row])
            codewords = self.coder.codewords(face, probabilities) if self.coder else None
            crop = thumbnail(found[row])
            if self.flaw_model:  # after the coder, so that an upgrade leaves codewords valid
                probabilities = self.flaw_model.revised(
                    self.attribute_names, probabilities, crop, appearance
                )
            yield FaceRecord(
                page,
                face.box,
                None if self.coder else vectors[row],
                codewords,
                probabilities,
                appearance,
                crop,
                float(qualities[row]),
                sharpness=face_sharpness(crop),
            )

    def prepare(self, found: FoundFace) -> FoundFace:
        """The face as descriptors read it: a toned print made grey, and a dark one binned."""
        from asc_index.pipeline.face_views import prepare

        return prepare(found, self.settings.binning)

    def regions(self, prepared: FoundFace) -> Sequence[np.ndarray]:
        """What the attribute classifiers read of a face."""
        return self.embedder.embed([prepared]).regions[0]

    def read_attributes(
        self, prepared: FoundFace, regions: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A face's probabilities and appearance features."""
        from asc_index.pipeline.appearance import cut_off
        from asc_index.pipeline.face_views import is_grey

        assert self.attribute_model is not None
        return self.attribute_model.read(regions, is_grey(prepared), cut_off(prepared))

    def attribute_probabilities(self, prepared: FoundFace) -> np.ndarray:
        return self.read_attributes(prepared, self.regions(prepared))[0]

    @cached_property
    def finder(self) -> "FaceFinder":
        from asc_index.pipeline.finding import FaceFinder

        return FaceFinder.of(self.setup)

    @cached_property
    def embedder(self) -> Embedder:
        return self.preset.embedder(self.setup)

    @cached_property
    def attribute_model(self) -> "AttributeModel | None":
        from asc_index.attributes.classifiers import AttributeModel

        name = self.preset.attributes
        return AttributeModel(self.setup.arrays(name)) if name else None

    @cached_property
    def nonhuman_model(self) -> "NonhumanModel | None":
        return nonhuman_model(self.preset, self.models.get)

    @cached_property
    def flaw_model(self) -> "FlawModel | None":
        return flaw_model(self.preset, self.models.get)

    @cached_property
    def coder(self) -> Coder | None:
        return self.preset.coder(self.setup) if self.preset.coder else None

    @cached_property
    def learner(self) -> Learner | None:
        """The learner, if these settings need a model that must come from the collection."""
        learner = self.preset.learner(self.setup)
        return learner if learner and learner.needs_learning else None

    @cached_property
    def ranker(self) -> Ranker:
        return self.preset.ranker(self.setup)


def _restore(module: str, settings: Settings, *arguments: Any) -> Pipeline:
    """A worker process has not heard of a preset that the user's script registered."""
    register_preset(settings.preset, module)
    return Pipeline(settings, *arguments)


def _remoteness(box: Box, at: tuple[float, float]) -> tuple[bool, float]:
    """A face that holds the point comes first, so a small neighbour never steals a click."""
    holds = box.left <= at[0] < box.right and box.top <= at[1] < box.bottom
    return not holds, math.dist(box.centre, at)
