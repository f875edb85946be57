"""The state of every model file that some preset needs."""

from dataclasses import dataclass
from pathlib import Path

from asc_index.errors import ModelError
from asc_index.modelstore.archive import unpack_arrays
from asc_index.modelstore.fetched import FetchedFile
from asc_index.pipeline.models import ModelsDir, existing_models_folder, locate_model
from asc_index.pipeline.preset import find_preset
from asc_index.pipeline.registry import preset_names


@dataclass(frozen=True)
class ModelFile:
    name: str
    presets: tuple[str, ...]
    is_fetched: bool  # as opposed to trained by this project
    state: str  # "ready", "missing" or "damaged"
    path: Path | None
    size: int | None


def list_model_files(models_dir: ModelsDir = None) -> list[ModelFile]:
    """The files that a new index would use."""
    presets_of: dict[str | FetchedFile, tuple[str, ...]] = {}
    for preset in map(find_preset, preset_names()):
        needed: list[str | FetchedFile] = [*preset.model_names, *preset.fetched_files]
        for file in needed:
            presets_of[file] = (*presets_of.get(file, ()), preset.name)
    files = []
    for file, presets in presets_of.items():
        if isinstance(file, str):
            path = locate_model(file, models_dir)
            files.append(_entry(file, presets, False, path, path is not None and _opens(path)))
        else:
            path = file.locate(existing_models_folder(models_dir))
            files.append(_entry(file.name, presets, True, path, bool(path and file.is_at(path))))
    return sorted(files, key=lambda file: (file.is_fetched, file.name))


def _entry(
    name: str, presets: tuple[str, ...], is_fetched: bool, path: Path | None, is_sound: bool
) -> ModelFile:
    if path is None:
        return ModelFile(name, presets, is_fetched, "missing", None, None)
    state = "ready" if is_sound else "damaged"
    return ModelFile(name, presets, is_fetched, state, path, path.stat().st_size)


def _opens(path: Path) -> bool:
    try:
        unpack_arrays(path.read_bytes(), str(path))
    except ModelError:
        return False
    return True
