"""The state of every model file that some preset needs."""

from dataclasses import dataclass
from pathlib import Path

from asc_index.errors import ModelError
from asc_index.modelfile import unpack_arrays
from asc_index.modelstore.fetched import RESNET_FILES
from asc_index.pipeline.models import ModelsDir, existing_models_folder, locate_model, model_names
from asc_index.pipeline.settings import PRESETS, Settings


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
    presets_of: dict[str, tuple[str, ...]] = {}
    for preset in PRESETS:
        for name in model_names(Settings(preset)):
            presets_of[name] = (*presets_of.get(name, ()), preset)
    files = []
    for name, presets in sorted(presets_of.items()):
        path = locate_model(name, models_dir)
        files.append(_entry(name, presets, False, path, path is not None and _opens(path)))
    for file in RESNET_FILES:
        path = file.locate(existing_models_folder(models_dir))
        files.append(
            _entry(file.name, ("resnet",), True, path, path is not None and file.is_at(path))
        )
    return files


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
