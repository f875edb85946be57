"""The options that choose a preset and change its settings."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asc_index.cli.parameters import PATH, Decorator, option, together
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index.pipeline import Settings

Chosen = dict[str, Any]
SETTINGS = {
    "preset": option("--preset NAME", "sface, resnet, lop or paper."),
    "min_face": option("--min-face PIXELS", "Look for faces down to this width.", int),
    "cropped": option(
        "--cropped/--no-cropped", "Take each photo as one face; detect nothing.", default=None
    ),
    "binning": option("--binning MODE", "For dark faces: auto, off, digital or sensor."),
    "descriptor": option("--descriptor NAME", "The patch descriptor of lop and paper."),
    "assignments": option(
        "--set NAME=VALUE",
        "A setting of paper, such as atoms=800.",
        name="assignments",
        multiple=True,
    ),
    "recognizer": option(
        "--recognizer FILE.onnx", "Your own face network for sface, or none.", PATH
    ),
}


def settings_options(*names: str) -> Decorator:
    """These options, or all. The command gets them as `chosen`, to pass to `chosen_settings`."""
    names = names or tuple(SETTINGS)

    def decorate(command: Callable[..., None]) -> Any:
        @wraps(command)
        def gathered(**values: Any) -> None:
            chosen = {name: values.pop(name) for name in names}
            command(chosen=chosen, **values)

        return together(*(SETTINGS[name] for name in names))(gathered)

    return decorate


def chosen_settings(
    base: "Settings",
    *,
    preset: str | None = None,
    min_face: int | None = None,
    cropped: bool | None = None,
    binning: str | None = None,
    descriptor: str | None = None,
    assignments: list[str] | None = None,
    recognizer: Path | None = None,
) -> "Settings":
    """Return `base` with the options that were given, which are those that are not None."""
    from asc_index.pipeline.preset import require_option

    asked: dict[str, Any] = {"min_face": min_face, "cropped": cropped, "recognizer": recognizer}
    for name, word in (("preset", preset), ("binning", binning), ("descriptor", descriptor)):
        asked[name] = word if word is None else word.lower()
    settings = replace(base, **{name: value for name, value in asked.items() if value is not None})
    if str(recognizer).lower() == "none" or (settings.preset != base.preset and not recognizer):
        settings = replace(settings, recognizer=None)
    for setting, flag, is_given in (
        ("descriptor", "--descriptor", descriptor is not None),
        ("paper", "--set", assignments),
        ("recognizer", "--recognizer", recognizer),
    ):
        if is_given:
            require_option(settings.preset, setting, flag)
    if not assignments:
        return settings
    values = settings.to_dict()
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}")
        name = name.strip().lower().replace("-", "_")
        values["paper"][name] = _parse_value(text.strip(), like=values["paper"].get(name))
    return settings.from_dict(values)


def _parse_value(text: str, like: object) -> object:
    if isinstance(like, tuple | list):
        return tuple(word.strip() for word in text.split(",") if word.strip())
    if text.lower() in ("none", "off"):
        return None
    try:
        return json.loads(text)
    except ValueError:
        return text
