"""Bring an index up to date: settle its settings, then build, then finish what depends on that."""

import heapq
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from asc_index.collection.build.describe import Runner
from asc_index.collection.build.report import BuildReport
from asc_index.collection.build.roots import PathLike, Scope, photos_in, photos_under, plan_scopes
from asc_index.collection.build.run import Build, BuildOptions
from asc_index.collection.catalog.records import key_root, name_key
from asc_index.collection.catalog.tables import Catalog, reading
from asc_index.collection.people.cluster.groups import join_new_faces
from asc_index.collection.profile import (
    Profile,
    adopt_profile,
    is_outdated,
    new_profile,
    newest_models,
)
from asc_index.collection.taught import retrain_outdated
from asc_index.engine import Engine
from asc_index.errors import IndexLockedError, InputError
from asc_index.pipeline import Settings, fit_models, gather_models, needs_fitting

_PHOTOS_TO_FIT_FROM = 5000

_building: set[str] = set()
_building_lock = threading.Lock()


def update(
    engine: Engine,
    profile: Profile,
    paths: Sequence[PathLike],
    exclude: Iterable[str] | None,
    settings: Settings | None,
    runner: Runner,
    options: BuildOptions,
) -> BuildReport:
    """The caller holds the index's writer lock."""
    settings = settings or profile.settings
    is_change = settings != profile.settings or (options.upgrade and is_outdated(profile))
    with reading(engine) as catalog:
        scopes = plan_scopes(catalog, paths, exclude, every_root=is_change or not paths)
    if not scopes:
        raise InputError("no folder was given, and the index has none yet")
    if is_change or needs_fitting(settings, profile.models):
        profile = _change_profile(engine, profile, settings, scopes, options)
    report = Build(engine, profile, runner, options).run(scopes)
    if not options.dry_run:
        retrain_outdated(engine)
        join_new_faces(engine, profile)
    return report


@contextmanager
def only_build(engine: Engine) -> Iterator[None]:
    """Hold the writer lock, which threads share, and keep a second build out of this process."""
    folder = os.path.realpath(engine.folder)
    with _building_lock:
        if folder in _building:
            raise IndexLockedError(f"{engine.folder} is being built by another thread")
        _building.add(folder)
    try:
        with engine.lock():
            yield
    finally:
        _building.discard(folder)


def _change_profile(
    engine: Engine, old: Profile, settings: Settings, scopes: Sequence[Scope], options: BuildOptions
) -> Profile:
    with reading(engine) as catalog:
        offline = _needed_and_offline(catalog, scopes)
    if offline:
        raise InputError(
            f"{offline[0]} is offline, and new settings need every photo: "
            "bring it back, or remove it with 'forget --root'"
        )
    folder = old.models_folder
    if replace(old.settings, min_face=settings.min_face) != settings:
        models = gather_models(settings, folder)
    else:
        models = newest_models(old) if options.upgrade else dict(old.models)
    if needs_fitting(settings, models) and not options.dry_run:
        models = fit_models(settings, models, _sample_photos(scopes), folder)
    new = new_profile(settings, models, folder, old.epoch + 1, old.pipeline.device)
    if not options.dry_run:
        new.pipeline.check_ready()
        adopt_profile(engine, old, new)
    return new


def _needed_and_offline(catalog: Catalog, scopes: Sequence[Scope]) -> list[str]:
    """The offline folders that hold a photo of which there is no copy at hand."""
    offline = [scope for scope in scopes if scope.offline]
    away = {scope.root.number for scope in offline}
    return [
        scope.path
        for scope in offline
        if any(
            away.issuperset(map(key_root, catalog.copies_of(photo)))
            for photo in photos_under(catalog, {scope.root.number: scope.start})
        )
    ]


def _sample_photos(scopes: Sequence[Scope]) -> list[str]:
    """A sample spread over all folders, the same for the same relative paths."""
    photos = (
        (name_key(path), scope.root.locate(path))
        for scope in scopes
        for path in photos_in(scope.root, scope.start)
    )
    return [path for _, path in heapq.nsmallest(_PHOTOS_TO_FIT_FROM, photos)]
