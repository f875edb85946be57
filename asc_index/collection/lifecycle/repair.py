"""Repair an index in place: keep what is sound, and leave to the next build what it can remake."""

import json
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from asc_index.collection.annotations import history
from asc_index.collection.annotations.fitting import refit_all, refresh_columns
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.migration import OLD_DIFFS, migrate
from asc_index.collection.catalog.profile import new_profile, stored_models_folder, stored_settings
from asc_index.collection.catalog.verify import index_problems
from asc_index.collection.lifecycle.faces import Lifecycle
from asc_index.collection.lifecycle.mend import CatalogMender
from asc_index.collection.lifecycle.rows import FaceRows, drop_descriptions
from asc_index.engine import Engine, Writer
from asc_index.engine.upkeep.repair import Losses, repair_folder, unrepairable
from asc_index.errors import DamagedIndexError
from asc_index.pipeline import Settings, gather_models
from asc_index.pipeline.models import RECIPE_FILE
from asc_index.pipeline.preset import find_preset, kinship_file

# The tables whose records nothing can replace, and what a record of each is.
_ANNOTATIONS = {
    "tags": "faces' names or rejections",
    "marks": "faces' marked attributes",
    "phrases": "attributes' phrases",
    "photos": "photos' notes of what was forgotten in them, if anything was",
    "faces": "faces' boxes, of which those drawn by hand do not come back",
    "retracted": "photos' notes of names to take out of their sidecars",
    "shares": "shared links",
    "meta": "settings of the index",
}
_HISTORY = ("history", "undone", "diffs", OLD_DIFFS, "heirs", "removed")


@dataclass(frozen=True)
class RepairReport:
    faults: list[str] = field(default_factory=list)  # as `check` gives them; none if it was whole
    lost: list[str] = field(default_factory=list)  # what no build can make again
    to_describe: int = 0  # photos that the next build describes again
    lost_ids: list[int] = field(default_factory=list)  # in an index of vectors


def repair(folder: Path, models: Path | None = None, dry_run: bool = False) -> RepairReport:
    """It needs no open index, since a damaged one may not open."""
    try:
        with Engine.open(folder) as engine:
            faults = index_problems(engine)
    except DamagedIndexError as error:
        faults = [str(error)]
    if not faults:
        return RepairReport()
    report = repair_folder(folder.absolute(), partial(_mend, folder, models), dry_run)
    return replace(report, faults=faults)


def _mend(folder: Path, models: Path | None, writer: Writer, losses: Losses) -> RepairReport:
    catalog, lost = Catalog(writer), []
    catalog.census.drop()
    if losses.may_be_stale:
        lost.append("the record of which pages were in use: recent edits may be undone")
        if len(catalog.shares):
            catalog.shares.clear()
            lost.append("all shared links, since a revoked one may have come back")
    settings = stored_settings(catalog)
    if settings is None:
        if losses.manifest or len(catalog.files) or len(catalog.models):
            raise unrepairable(folder, "its settings are lost")
        lost += [f"{losses.rows:,} vectors"] if losses.rows else []
        lost += [f"the attribute {name} of {n:,} vectors" for name, n in losses.columns.items()]
        if "next_id" not in catalog.meta:
            catalog.meta["next_id"] = max([-1, *writer.ids()[-1:].tolist(), *losses.ids]) + 1
        return RepairReport(lost=lost, lost_ids=sorted(losses.ids))

    if "epoch" not in catalog.meta:
        catalog.meta["epoch"] = max([1, *(photo.epoch for photo in catalog.photos.values())])
    _mend_models(catalog, settings, models, losses, lost)
    tags_before = len(catalog.tags)
    to_describe = CatalogMender(catalog, lost).mend()
    losses.records["tags"] -= max(len(catalog.tags) - tags_before, 0)
    counts = ((losses.records[table], what) for table, what in _ANNOTATIONS.items())
    lost += [f"{count:,} {what}" for count, what in counts if count > 0]
    has_gaps = any(losses.records[table] for table in _HISTORY)
    if (len(catalog.history) or len(catalog.undone)) and (lost or has_gaps):
        history.clear(catalog)
        lost.append("the history of edits, which can no longer be undone")
    if any(losses.records[table] for table in ("taught", "adjustments", "marks", "phrases")):
        refit_all(catalog)
    _mend_columns(catalog, losses)
    migrate(catalog)
    Lifecycle(catalog).delete_unneeded()
    catalog.census.store()
    return RepairReport(lost=lost, to_describe=to_describe)


def _mend_models(
    catalog: Catalog, settings: Settings, folder: Path | None, losses: Losses, lost: list[str]
) -> None:
    """Take lost files from this release. If they are other models, all is described again."""
    meta, writer = catalog.meta, catalog.writer
    checksums = meta.get("models")
    has_signature = "recipe" in meta or "signature" in meta
    if has_signature and not (losses.records["models"] or losses.manifest):
        return
    folder = stored_models_folder(catalog, folder)
    models = dict(catalog.models.items())
    newest = gather_models(settings, folder)
    preset = find_preset(settings.preset)
    later = {RECIPE_FILE, kinship_file(preset.name), preset.nonhuman, preset.flaws}
    for name in later - set(checksums or models):
        newest.pop(name or "", None)  # an index from an older release has none
    profile = new_profile(settings, newest | models, folder, meta["epoch"])
    are_same = checksums == json.loads(profile.tables()["meta"][b"models"])
    if checksums and not are_same:
        lost.append("a model that is not at hand any more: this release's takes its place")
    if losses.manifest or not are_same:
        writer.reset(profile.spec_with_taught(catalog))
        drop_descriptions(catalog)
        profile = new_profile(settings, profile.models, folder, profile.epoch + 1)
    profile.store(catalog)


def _mend_columns(catalog: Catalog, losses: Losses) -> None:
    writer = catalog.writer
    faces = writer.ids().tolist()
    if losses.columns and faces:
        if names := [name for name in writer.attribute_names if name in losses.columns]:
            refresh_columns(catalog, faces, names)
        rows = FaceRows(catalog)
        rows.renumber(faces)
        rows.flush()
