"""The settings and models that an index describes its faces with."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from zlib import crc32

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.records import pack_json
from asc_index.engine import EngineSpec
from asc_index.errors import InputError
from asc_index.pipeline import Pipeline, Settings, gather_models
from asc_index.pipeline.models import RECIPE_FILE, locate_model, setup_of
from asc_index.pipeline.preset import find_preset

_signatures: dict[str, str] = {}


@dataclass(frozen=True)
class Profile:
    pipeline: Pipeline
    epoch: int  # counts the changes of settings; a photo described in another is done again
    signature: str  # equal in two indexes whose faces can be compared

    @property
    def settings(self) -> Settings:
        return self.pipeline.settings

    @property
    def models(self) -> Mapping[str, bytes]:
        return self.pipeline.models

    @property
    def models_folder(self) -> Path | None:
        return self.pipeline.setup.folder

    def on_device(self, device: str) -> "Profile":
        if device == self.pipeline.device:
            return self
        pipeline = Pipeline(self.settings, self.models, self.models_folder, device)
        return replace(self, pipeline=pipeline)

    def tables(self) -> dict[str, dict[bytes, bytes]]:
        """The records that `stored_profile` reads back."""
        meta = {
            b"settings": self.settings.to_dict(),
            b"epoch": self.epoch,
            b"recipe": self.signature,
            b"models": _checksums(self.models),
            b"models_folder": self.models_folder and str(self.models_folder),
        }
        return {
            "meta": {key: pack_json(value) for key, value in meta.items()},
            "models": {name.encode(): data for name, data in self.models.items()},
        }

    def store(self, catalog: Catalog) -> None:
        for table, records in self.tables().items():
            for key, value in records.items():
                catalog.writer.put(table, key, value)

    def spec_with_taught(self, catalog: Catalog) -> EngineSpec:
        spec, taught = self.pipeline.spec, (entry.name for entry in catalog.taught.values())
        return replace(spec, attributes=tuple(dict.fromkeys((*spec.attributes, *taught))))


def new_profile(
    settings: Settings,
    models: Mapping[str, bytes],
    folder: Path | None,
    epoch: int,
    device: str = "cpu",
) -> Profile:
    pipeline = Pipeline(settings, models, folder, device)
    return Profile(pipeline, epoch, pipeline.signature)


def stored_settings(catalog: Catalog) -> Settings | None:
    """None for an index of the user's own vectors."""
    values = catalog.meta.get("settings")
    return None if values is None else Settings.from_dict(values)


def stored_signature(catalog: Catalog) -> str | None:
    """None for an index of the user's own vectors."""
    if signature := catalog.meta.get("recipe"):
        return str(signature)
    if (settings := stored_settings(catalog)) is None:
        return None
    # Format 1 hashed all of its settings and files, which only tells whether we have met them.
    format1 = catalog.meta["signature"]
    if format1 not in _signatures:
        _signatures[format1] = Pipeline(settings, dict(catalog.models.items())).signature
    return _signatures[format1]


def has_newer_models(catalog: Catalog, folder: Path | None) -> bool:
    """Whether this release has other models for the index's preset. Quick: `status` asks."""
    if (settings := stored_settings(catalog)) is None:
        return False
    preset, folder = find_preset(settings.preset), stored_models_folder(catalog, folder)
    pinned = catalog.models.get(RECIPE_FILE)
    recipe = json.loads(pinned or json.dumps(preset.format1_recipe))
    if not json.loads(json.dumps(preset.recipe)).items() <= recipe.items():
        return True
    if folder is not None and not folder.is_dir():
        return False
    checksums = catalog.meta.get("models") or _checksums(dict(catalog.models.items()))
    paths = {name: path for name in preset.model_names if (path := locate_model(name, folder))}
    differing = {
        name
        for name, path in paths.items()
        if checksums.get(name) != _file_checksum(path, path.stat().st_mtime_ns)
    }
    if differing:  # a file that was learned from the index's own photos differs by right
        bundled = {name: path.read_bytes() for name, path in paths.items()}
        learner = Pipeline(settings, bundled | ({RECIPE_FILE: pinned} if pinned else {})).learner
        differing.discard(learner.learned_file if learner else "")
    return bool(differing)


def is_outdated(profile: Profile) -> bool:
    """Whether `build --upgrade` has anything to do."""
    newest = newest_models(profile)
    recipe = setup_of(profile.settings, newest).recipe
    files = (name for name in newest if name != RECIPE_FILE)
    is_same = all(profile.models.get(name) == newest[name] for name in files)
    return not (is_same and recipe == profile.pipeline.setup.recipe)


def newest_models(profile: Profile) -> dict[str, bytes]:
    """This release's models for an index's settings. What it learned from its own photos stays."""
    newest = gather_models(profile.settings, profile.models_folder)
    pipeline = Pipeline(profile.settings, newest)
    name = pipeline.learner and pipeline.learner.learned_file
    if name and name in profile.models and pipeline.setup.recipe == profile.pipeline.setup.recipe:
        newest[name] = profile.models[name]
    return newest


def _checksums(models: Mapping[str, bytes]) -> dict[str, int]:
    return {name: crc32(data) for name, data in models.items()}


@lru_cache(maxsize=32)
def _file_checksum(path: Path, changed: int) -> int:
    return crc32(path.read_bytes())


def stored_models_folder(catalog: Catalog, named: Path | None) -> Path | None:
    """The folder that held the fetched files at first need not be named again."""
    remembered = catalog.meta.get("models_folder")
    return named or (Path(remembered) if remembered and os.path.isdir(remembered) else None)


def stored_profile(catalog: Catalog, folder: Path | None, device: str = "cpu") -> Profile:
    settings = stored_settings(catalog)
    if settings is None:
        raise InputError("this index holds vectors, not photos: use add_vectors and search_vector")
    pipeline = Pipeline(
        settings, dict(catalog.models.items()), stored_models_folder(catalog, folder), device
    )
    return Profile(pipeline, catalog.epoch, str(stored_signature(catalog)))
