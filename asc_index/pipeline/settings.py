"""The choices that decide how photos become face records. An index stores its own."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from asc_index.errors import InputError
from asc_index.pipeline.paper_settings import PaperSettings
from asc_index.pipeline.registry import ALWAYS_AT_HAND, module_of

BINNINGS = ("auto", "off", "digital", "sensor")
SMALLEST_MIN_FACE = 12


@dataclass(frozen=True)
class Settings:
    """A preset, and what may be changed in it."""

    preset: str = ALWAYS_AT_HAND
    min_face: int | None = None  # in full-size pixels; None scales with the photo
    cropped: bool = False  # each photo is one face, so nothing is detected
    binning: str = "auto"
    descriptor: str = "lop"  # of the patches, in `lop` and `paper`
    paper: PaperSettings = field(default_factory=PaperSettings)
    recognizer: str | None = None  # the user's own face network, an ONNX file, in `sface`

    def __post_init__(self) -> None:
        module_of(self.preset)
        _check_choice("binning", self.binning, BINNINGS)
        if self.min_face is not None and not (
            isinstance(self.min_face, int) and self.min_face >= SMALLEST_MIN_FACE
        ):
            raise InputError(
                f"the smallest face must be a whole number of pixels, {SMALLEST_MIN_FACE} or more, "
                f"not {self.min_face!r}"
            )
        if self.recognizer is not None:
            path = os.path.abspath(os.path.expanduser(self.recognizer))
            object.__setattr__(self, "recognizer", path)
        if self.descriptor != Settings.descriptor:  # the catalogue is slow to import
            from asc_index.descriptors import find_descriptor

            object.__setattr__(self, "descriptor", find_descriptor(self.descriptor).name)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Settings":
        paper: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in values.get("paper", {}).items()
        }
        for kind, given in ((cls, values), (PaperSettings, paper)):
            known = tuple(setting.name for setting in fields(kind))
            for name in given:
                _check_choice("setting", name, known)
        return cls(**{**values, "paper": PaperSettings(**paper)})


def _check_choice(what: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"unknown {what} {value!r}: choose from {', '.join(choices)}")
