"""The state of every model file, and fetching those that do not ship."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from asc_index.errors import ModelError
from asc_index.modelstore.archive import unpack_arrays
from asc_index.modelstore.cache import cache_folder
from asc_index.modelstore.fetched import FetchedFile
from asc_index.pipeline.models import (
    ModelsDir,
    existing_models_folder,
    fetched_files,
    locate_model,
    models_folder,
)
from asc_index.pipeline.preset import find_preset
from asc_index.pipeline.registry import preset_names
from asc_index.words import files as word_files

WORDS = "words"  # stands among the presets' names for search in words


@dataclass(frozen=True)
class ModelFile:
    name: str
    presets: tuple[str, ...]
    is_fetched: bool  # as opposed to trained by this project
    state: str  # "ready", "missing" or "damaged"
    path: Path | None
    size: int | None


@dataclass(frozen=True)
class Download:
    name: str  # of a preset, or `WORDS`
    bytes_left: int  # once unpacked
    ready: bool


def list_downloads(models_dir: ModelsDir = None) -> list[Download]:
    """What each preset, and search in words, still needs. It is quick, as it judges by size."""
    folder, downloads = models_folder(models_dir), []
    needs = {name: fetched_files(name) for name in preset_names()} | {WORDS: [*word_files.FILES]}
    for name, files in needs.items():
        left = sum(
            file.size - file.bytes_begun(folder or cache_folder())
            for file in files
            if not (path := file.locate(folder)) or path.stat().st_size != file.size
        )
        if files:
            downloads.append(Download(name, left, not left))
    return downloads


def fetch_models(
    models_dir: ModelsDir = None,
    preset: str | None = None,
    words: bool = False,
    url: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Path]:
    """Fetch a preset's files, the model for `words`, or with neither, every preset's files."""
    from asc_index.modelstore.fetching import fetch_files  # slow to import

    files = fetched_files(preset and preset.lower()) if preset or not words else []
    files += word_files.FILES if words else ()
    return fetch_files(files, models_folder(models_dir), url=url, progress=progress)


def require_words(models_dir: ModelsDir = None) -> None:
    """Raise `ModelError`, which says what to do, unless the model for words is sound."""
    word_files.verified_paths(models_folder(models_dir))


def list_model_files(models_dir: ModelsDir = None) -> list[ModelFile]:
    """The files that a new index would use."""
    presets_of: dict[str | FetchedFile, tuple[str, ...]] = {}
    for preset in map(find_preset, preset_names()):
        needed: list[str | FetchedFile] = [*preset.model_names, *preset.fetched_files]
        for file in needed:
            presets_of[file] = (*presets_of.get(file, ()), preset.name)
    presets_of |= dict.fromkeys(word_files.FILES, (WORDS,))
    files = (_model_file(file, presets, models_dir) for file, presets in presets_of.items())
    return sorted(files, key=lambda file: (file.is_fetched, file.name))


def _model_file(file: str | FetchedFile, presets: tuple[str, ...], folder: ModelsDir) -> ModelFile:
    if isinstance(file, str):
        name, path, is_sound = file, locate_model(file, folder), _opens
    else:
        name, path, is_sound = file.name, file.locate(existing_models_folder(folder)), file.is_at
    state = "missing" if path is None else "ready" if is_sound(path) else "damaged"
    size = path.stat().st_size if path else None
    return ModelFile(name, presets, not isinstance(file, str), state, path, size)


def _opens(path: Path) -> bool:
    try:
        unpack_arrays(path.read_bytes(), str(path))
    except ModelError:
        return False
    return True
