"""The settings and models that an index describes its faces with."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from asc_index.collection.catalog.records import pack_json
from asc_index.collection.catalog.tables import Catalog
from asc_index.engine import Engine, EngineSpec, Writer
from asc_index.errors import InputError
from asc_index.pipeline import Pipeline, Settings


@dataclass(frozen=True)
class Profile:
    settings: Settings
    models: Mapping[str, bytes]
    models_folder: Path | None
    pipeline: Pipeline
    epoch: int  # counts the changes of settings; a photo described in another is done again
    signature: str  # equal in two indexes whose faces can be compared

    @property
    def spec(self) -> EngineSpec:
        pipeline = self.pipeline
        return EngineSpec(
            dim=pipeline.dim,
            codeword_count=pipeline.codeword_count,
            attributes=tuple(pipeline.attribute_names),
            partition=tuple(pipeline.stable_attributes) if pipeline.dim else (),
        )

    def tables(self) -> dict[str, dict[bytes, bytes]]:
        """The records that `stored_profile` reads back."""
        meta = {
            b"settings": self.settings.to_dict(),
            b"epoch": self.epoch,
            b"signature": self.signature,
            b"models_folder": self.models_folder and str(self.models_folder),
        }
        return {
            "meta": {key: pack_json(value) for key, value in meta.items()},
            "models": {name.encode(): data for name, data in self.models.items()},
        }


def new_profile(
    settings: Settings, models: Mapping[str, bytes], folder: Path | None, epoch: int
) -> Profile:
    # The smallest face decides which faces are found, not how they are described.
    digest = hashlib.sha256(pack_json(replace(settings, min_face=None).to_dict()))
    for _, data in sorted(models.items()):
        digest.update(data)
    pipeline = Pipeline(settings, models, folder)
    return Profile(settings, models, folder, pipeline, epoch, digest.hexdigest())


def stored_settings(catalog: Catalog) -> Settings | None:
    """None for an index of the user's own vectors."""
    values = catalog.meta.get("settings")
    return None if values is None else Settings.from_dict(values)


def stored_profile(catalog: Catalog, folder: Path | None) -> Profile:
    settings = stored_settings(catalog)
    if settings is None:
        raise InputError("this index holds vectors, not photos: use add_vectors and search_vector")
    models = dict(catalog.models.items())
    meta = catalog.meta
    # The folder that held the fetched files at first need not be named again.
    if folder is None and (remembered := meta.get("models_folder")) and os.path.isdir(remembered):
        folder = Path(remembered)
    pipeline = Pipeline(settings, models, folder)
    return Profile(settings, models, folder, pipeline, meta["epoch"], meta["signature"])


def adopt_profile(engine: Engine, old: Profile, new: Profile) -> None:
    """Switch an index to other settings, which leaves every photo to be described again."""
    is_comparable = new.signature == old.signature

    def switch(writer: Writer) -> None:
        catalog = Catalog(writer)
        catalog.models.clear()
        if not is_comparable:
            catalog.shelved.clear()
        for table, records in new.tables().items():
            for key, value in records.items():
                writer.put(table, key, value)

    if is_comparable:
        engine.write(switch)
        return
    with engine.read() as reader:
        taught = tuple(entry.name for entry in Catalog(reader).taught.values())
    spec = new.spec
    engine.rewrite(switch, replace(spec, attributes=tuple(dict.fromkeys(spec.attributes + taught))))
