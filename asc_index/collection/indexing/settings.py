"""Change what an index describes its faces with."""

import heapq
from collections.abc import Sequence
from dataclasses import replace

from asc_index.attributes.names import FLAW_ATTRIBUTES, NONHUMAN_ATTRIBUTES
from asc_index.collection.annotations.fitting import refit_derived
from asc_index.collection.catalog.catalog import Catalog, reading, rewriting, writing
from asc_index.collection.catalog.profile import Profile, new_profile, newest_models
from asc_index.collection.catalog.records import key_root, name_key
from asc_index.collection.indexing.subtrees import Subtree
from asc_index.collection.lifecycle.rescoring import rescore_crops
from asc_index.collection.lifecycle.rows import drop_descriptions
from asc_index.collection.media.roots import photos_in, photos_under
from asc_index.collection.people.cluster.groups import group
from asc_index.engine import Engine
from asc_index.errors import InputError
from asc_index.pipeline import Settings, gather_models, needs_fitting
from asc_index.pipeline.learned_models import fit_models
from asc_index.progress import Progress

_PHOTOS_TO_FIT_FROM = 5000
_REGROUP = "regroup"


def change_profile(
    engine: Engine,
    old: Profile,
    settings: Settings,
    subtrees: Sequence[Subtree],
    upgrade: bool,
    dry_run: bool,
) -> Profile:
    """Switch an index to other settings or models.

    Unless they would describe every face as it is stored, each photo is left to be described again.
    """
    folder, device = old.models_folder, old.pipeline.device
    if replace(old.settings, min_face=settings.min_face) != settings:
        models = gather_models(settings, folder)
    else:
        models = newest_models(old) if upgrade else dict(old.models)
    new = new_profile(settings, models, folder, old.epoch, device)
    is_unfitted = needs_fitting(settings, models)
    if is_unfitted or settings != old.settings or not _is_comparable(old, new):
        _require_photos(engine, subtrees)
        if is_unfitted and not dry_run:
            models = fit_models(settings, models, _sample_photos(subtrees), folder)
        new = new_profile(settings, models, folder, old.epoch + 1, device)
        if not dry_run:
            new.pipeline.check_ready()
    if not dry_run:
        _adopt(engine, old, new, upgrade)
    return new


def regroup_if_due(engine: Engine, profile: Profile, progress: Progress) -> int:
    """Let the groups gain from an upgrade, even if its build was killed. Count the faces moved."""
    with reading(engine) as catalog:
        if _REGROUP not in catalog.meta:
            return 0
        grouping = catalog.grouping if profile.pipeline.has_vectors else None
    moved = group(engine, profile, grouping["strictness"], progress).changed if grouping else 0
    writing(engine, lambda catalog: catalog.meta.discard(_REGROUP))
    return moved


def _require_photos(engine: Engine, subtrees: Sequence[Subtree]) -> None:
    with reading(engine) as catalog:
        offline = _needed_and_offline(catalog, subtrees)
    if offline:
        raise InputError(
            f"{offline[0]} is offline, and new settings need every photo: "
            "bring it back, or remove it with 'forget --root'"
        )


def _needed_and_offline(catalog: Catalog, subtrees: Sequence[Subtree]) -> list[str]:
    """The offline folders that hold a photo of which there is no copy at hand."""
    offline = [subtree for subtree in subtrees if subtree.offline]
    away = {subtree.root.number for subtree in offline}
    return [
        subtree.path
        for subtree in offline
        if any(
            away.issuperset(map(key_root, catalog.copies_of(photo)))
            for photo in photos_under(catalog, {subtree.root.number: subtree.start})
        )
    ]


def _sample_photos(subtrees: Sequence[Subtree]) -> list[str]:
    """A sample spread over all folders, the same for the same relative paths."""
    photos = (
        (name_key(path), subtree.root.locate(path))
        for subtree in subtrees
        for path in photos_in(subtree.root, subtree.start)
    )
    return [path for _, path in heapq.nsmallest(_PHOTOS_TO_FIT_FROM, photos)]


def _adopt(engine: Engine, old: Profile, new: Profile, upgrade: bool) -> None:
    is_comparable, preset = _is_comparable(old, new), new.pipeline.preset

    def switch(catalog: Catalog) -> None:
        catalog.models.clear()
        new.store(catalog)
        if upgrade and catalog.grouping:
            catalog.meta[_REGROUP] = True
        if not is_comparable:
            drop_descriptions(catalog)
            return
        if _differs(old, new, preset.nonhuman):
            refit_derived(catalog, NONHUMAN_ATTRIBUTES)
        if _differs(old, new, preset.flaws):
            rescore_crops(catalog, new.pipeline)
            refit_derived(catalog, FLAW_ATTRIBUTES)

    if is_comparable:
        writing(engine, switch)
        return
    with engine.lock():  # so that nobody teaches an attribute in between
        with reading(engine) as catalog:
            spec = new.spec_with_taught(catalog)
        rewriting(engine, switch, spec)


def _is_comparable(old: Profile, new: Profile) -> bool:
    return new.signature == old.signature and not _differs(old, new, new.pipeline.preset.attributes)


def _differs(old: Profile, new: Profile, file: str | None) -> bool:
    return old.models.get(file or "") != new.models.get(file or "")
