"""From a page to its faces: detect them, then look closely at full-size pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from asc_index.errors import InputError
from asc_index.faces.window import Window
from asc_index.geometry import Box
from asc_index.imaging import Page
from asc_index.pipeline.models import setup_of
from asc_index.pipeline.preset import Detection, Detector, Fitter, Setup, find_preset
from asc_index.pipeline.records import FoundFace
from asc_index.pipeline.scenes import found_face, points_of, surroundings, window_around
from asc_index.pipeline.settings import Settings


@dataclass(frozen=True)
class FaceFinder:
    """Finds faces and their landmarks. Threads may share it.

    `min_face` is the smallest face to seek, in full-size pixels. With `cropped`, each page is
    taken to be one upright face and nothing is detected.
    """

    detector: Detector
    fitter: Fitter
    min_face: int | None = None
    cropped: bool = False

    @classmethod
    def of(cls, setup: Setup) -> "FaceFinder":
        settings, preset = setup.settings, find_preset(setup.settings.preset)
        fitter = preset.fitter(setup) if preset.fitter else FivePointFitter()
        return cls(preset.detector(setup), fitter, settings.min_face, settings.cropped)

    def find(self, page: Page) -> list[FoundFace]:
        """Every face of the page, largest first."""
        if self.cropped:
            return [self.fitter.in_crop(page)]
        return self.fitter.detected(page, self.detector.detect(page, self.min_face))

    def at_box(self, page: Page, box: Box) -> FoundFace:
        """The face in a box that a user drew, tightly or loosely."""
        inside = box.intersection(Box(0, 0, *page.size))
        if not inside.area:
            width, height = page.size
            raise InputError(
                f"the box {list(box)} covers nothing of {page.name}, which is {width} x {height}"
            )
        return self.fitter.in_box(page, inside)


class FivePointFitter:
    """Takes the detector's five points as they are, and an average face's for a given box."""

    def detected(self, page: Page, detections: Sequence[Detection]) -> list[FoundFace]:
        # Smallest first: it needs the finest decode, which then serves the others.
        ascending = sorted(detections, key=lambda face: face.box.area)
        faces = [self.cut_out(page, face) for face in ascending]
        return [face for face in reversed(faces) if face.box.area]

    def in_box(self, page: Page, box: Box) -> FoundFace:
        return self.cut_out(page, Detection(box, 1.0, points_of(Window.from_box(box))))

    def in_crop(self, page: Page) -> FoundFace:
        return self.in_box(page, Box(0, 0, *page.size))

    def cut_out(self, page: Page, face: Detection) -> FoundFace:
        window = window_around(face.five_points)
        box = face.box.intersection(Box(0, 0, *page.size))
        return found_face(box, face.score, face.five_points, window, surroundings(page, window))


def make_finder(
    preset: str, models: Mapping[str, bytes], min_face: int | None = None, cropped: bool = False
) -> FaceFinder:
    """A preset's finder, from the files that `gather_models` read."""
    return FaceFinder.of(setup_of(Settings(preset, min_face, cropped), models))
