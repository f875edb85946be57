"""Which model files a preset needs, and where they come from."""

import os
from collections.abc import Mapping
from pathlib import Path

from asc_index.errors import ModelError
from asc_index.modelfile import ModelArrays, bundled_models_folder, unpack_arrays
from asc_index.modelshapes import texts
from asc_index.modelstore.fetched import RESNET_FILES
from asc_index.pipeline.paper_settings import paper_model_names
from asc_index.pipeline.settings import Settings

ModelsDir = str | os.PathLike[str] | None

DETECTOR_FILE = "detector.npz"
LANDMARKS_FILE = "landmarks.npz"
ASM_FILE = "asm.npz"


def finder_model_names(preset: str) -> tuple[str, ...]:
    return (ASM_FILE,) if preset == "paper" else (DETECTOR_FILE, LANDMARKS_FILE)


def identity_model_name(preset: str) -> str:
    """The file with a preset's projection, if it has one, and its calibration of chances."""
    return f"identity-{preset}.npz"


def attribute_model_name(preset: str) -> str:
    return "attributes-resnet.npz" if preset == "resnet" else "attributes-lop.npz"


def model_names(settings: Settings) -> tuple[str, ...]:
    """The project's own files that an index with these settings stores."""
    preset = settings.preset
    dictionaries = paper_model_names(settings) if preset == "paper" else ()
    return (
        *finder_model_names(preset),
        attribute_model_name(preset),
        identity_model_name(preset),
        *dictionaries,
    )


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
    """`resnet` if its files are at hand, else `lop`.

    A damaged file counts as at hand, so that it is reported and not passed over.
    """
    folder = existing_models_folder(models_dir)
    return "resnet" if any(file.locate(folder) for file in RESNET_FILES) else "lop"


def locate_model(name: str, models_dir: ModelsDir = None) -> Path | None:
    """The file of this name in `models_dir`, else the bundled one, else None."""
    folders = (existing_models_folder(models_dir), bundled_models_folder())
    return next((path for folder in folders if folder and (path := folder / name).is_file()), None)


def gather_models(
    settings: Settings, models_dir: ModelsDir = None, *, missing_ok: bool = False
) -> dict[str, bytes]:
    """Read every file of `model_names`. Training, which makes them, passes `missing_ok`."""
    models = {}
    for name in model_names(settings):
        if path := locate_model(name, models_dir):
            models[name] = path.read_bytes()
            # Refuse a wrong file now, before an index keeps a copy of it.
            arrays = unpack_arrays(models[name], str(path))
            if name == identity_model_name("lop") and not missing_ok:
                _check_descriptor(arrays, settings.descriptor)
        elif not missing_ok:
            raise _missing(name)
    return models


def model_bytes(models: Mapping[str, bytes], name: str) -> bytes:
    if name not in models:
        raise _missing(name)
    return models[name]


def open_model(models: Mapping[str, bytes], name: str) -> ModelArrays:
    return unpack_arrays(model_bytes(models, name), name)


def _check_descriptor(projection: ModelArrays, wanted: str) -> None:
    """A projection is learned from named people, so a first build's photos cannot supply one."""
    (learned,) = texts(projection, "descriptor", 1)
    if learned != wanted:
        raise ModelError(
            f"{projection.name} was learned for the descriptor {learned}, not {wanted}: make one "
            f"with 'asc-index train identity PHOTOS --descriptor {wanted} --out DIR', then pass "
            "--models DIR"
        )


def _missing(name: str) -> ModelError:
    return ModelError(f"{name} is missing: reinstall asc-index, or make it with 'asc-index train'")
