"""Gathering what an index pins of its preset: model files, and the recipe beside them."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from asc_index.errors import ModelError
from asc_index.modelstore.archive import bundled_models_folder, unpack_arrays
from asc_index.modelstore.fetched import FetchedFile
from asc_index.pipeline.preset import Preset, Setup, find_preset, missing_model, require_option
from asc_index.pipeline.registry import BEST_FIRST, preset_names
from asc_index.pipeline.settings import Settings

if TYPE_CHECKING:
    from asc_index.attributes.flaws import FlawModel
    from asc_index.attributes.nonhuman import NonhumanModel

ModelsDir = str | os.PathLike[str] | None

RECIPE_FILE = "recipe.json"


def models_folder(models_dir: ModelsDir) -> Path | None:
    """The folder that the caller named, else `$ASC_INDEX_MODELS`, else None."""
    named = models_dir or os.environ.get("ASC_INDEX_MODELS")
    return Path(named).expanduser().absolute() if named else None


def existing_models_folder(models_dir: ModelsDir) -> Path | None:
    """As `models_folder`, but a mistyped name is refused: it would silently pick other models."""
    folder = models_folder(models_dir)
    if folder is not None and not folder.is_dir():
        raise ModelError(
            f"{folder} is not a folder of models: "
            f"mend the name, or make it with 'asc-index models fetch --models {folder}'"
        )
    return folder


def default_preset(models_dir: ModelsDir = None) -> str:
    """The best preset whose files are at hand.

    A damaged file counts as at hand, so that it is reported and not passed over.
    """
    folder = existing_models_folder(models_dir)
    return next(
        name
        for name in BEST_FIRST
        if all(file.locate(folder) for file in find_preset(name).fetched_files)
    )


def fetched_files(preset: str | None = None) -> list[FetchedFile]:
    """The files that a preset, or any preset, needs from other makers."""
    presets = map(find_preset, [preset] if preset else preset_names())
    return list(dict.fromkeys(file for each in presets for file in each.fetched_files))


def locate_model(name: str, models_dir: ModelsDir = None) -> Path | None:
    """The file of this name in `models_dir`, else the bundled one, else None."""
    folders = (existing_models_folder(models_dir), bundled_models_folder())
    return next((path for folder in folders if folder and (path := folder / name).is_file()), None)


def gather_models(
    settings: Settings, models_dir: ModelsDir = None, *, missing_ok: bool = False
) -> dict[str, bytes]:
    """The preset's own files and its recipe. Training, which makes them, passes `missing_ok`."""
    preset, models = find_preset(settings.preset), {}
    if settings.recognizer:
        require_option(preset.name, "recognizer", "--recognizer")
    for name in preset.model_names:
        if path := locate_model(name, models_dir):
            models[name] = path.read_bytes()
            unpack_arrays(models[name], str(path))  # refuse it now, before an index keeps a copy
        elif not missing_ok:
            raise missing_model(name)
    setup = Setup(settings, {} if missing_ok else models, preset.recipe, models_folder(models_dir))
    recipe = {**preset.recipe, **preset.pin(setup)}
    return models | {RECIPE_FILE: json.dumps(recipe, sort_keys=True).encode()}


def setup_of(
    settings: Settings,
    models: Mapping[str, bytes],
    models_dir: ModelsDir = None,
    device: str = "cpu",
) -> Setup:
    pinned = models.get(RECIPE_FILE) or json.dumps(find_preset(settings.preset).format1_recipe)
    return Setup(settings, models, json.loads(pinned), models_folder(models_dir), device)


def nonhuman_model(preset: Preset, file: Callable[[str], bytes | None]) -> "NonhumanModel | None":
    """None for an index from before it, and beside an attribute model of the user's own."""
    from asc_index.attributes.nonhuman import NonhumanModel

    if not (preset.nonhuman and preset.attributes and (data := file(preset.nonhuman))):
        return None
    model = NonhumanModel(unpack_arrays(data, preset.nonhuman))
    return model if model.reads(file(preset.attributes) or b"") else None


def flaw_model(preset: Preset, file: Callable[[str], bytes | None]) -> "FlawModel | None":
    """None in the same cases."""
    if not (preset.flaws and preset.attributes and (data := file(preset.flaws))):
        return None
    from asc_index.attributes.flaws import FlawModel  # loads OpenCV

    model = FlawModel(unpack_arrays(data, preset.flaws), file(preset.attributes) or b"")
    return model if model.applies else None


def signature_of(setup: Setup) -> str:
    """A hash of all that decides a face's vector or codewords, and of nothing else."""
    settings, digest = setup.settings, hashlib.sha256()
    common = settings.preset, settings.cropped, settings.binning, setup.recipe
    for part in (common, *find_preset(settings.preset).decisive(setup)):
        if isinstance(part, np.ndarray):
            part = part.tobytes()
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        digest.update(hashlib.sha256(data).digest())
    return digest.hexdigest()
