"""`Indexer`, which brings an index up to date with its folders, as often as it is asked."""

from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Self

from asc_index.collection.annotations.fitting import refit_outdated
from asc_index.collection.arguments import PathLike
from asc_index.collection.catalog.catalog import reading
from asc_index.collection.catalog.profile import Profile, is_outdated
from asc_index.collection.catalog.records import Root
from asc_index.collection.describing.task import Runner
from asc_index.collection.indexing import words_pass
from asc_index.collection.indexing.commits import Commits
from asc_index.collection.indexing.crew import Crew
from asc_index.collection.indexing.discover import Discovery
from asc_index.collection.indexing.intake import COMMIT_FILES, Intake, Tally
from asc_index.collection.indexing.recorder import Recorder
from asc_index.collection.indexing.seeking import seek_orphans
from asc_index.collection.indexing.settings import change_profile, regroup_if_due
from asc_index.collection.indexing.subtrees import (
    ALL_UNFINISHED,
    Subtree,
    emptied_roots,
    plan_subtrees,
    stored_roots,
    with_progress,
)
from asc_index.collection.indexing.touched import touched_subtrees
from asc_index.collection.lifecycle.photos import drop_root, unplaced_faces
from asc_index.collection.people.cluster.groups import join_new_faces
from asc_index.collection.report import BuildReport
from asc_index.engine import Engine
from asc_index.errors import InputError
from asc_index.pipeline import Settings, needs_fitting
from asc_index.progress import Progress, no_progress


@dataclass(frozen=True)
class BuildOptions:
    """See `Index.add`."""

    exclude: Sequence[str] | None = None
    prune: bool = False
    dry_run: bool = False
    retry_failed: bool = False
    settings: Settings | None = None
    upgrade: bool = False
    words: bool | None = None
    are_changes: bool = False  # the paths are a watcher's, and not the user's: see `touched`
    progress: Progress = no_progress
    words_progress: Progress = no_progress


class Indexer:
    """While it is open, it holds the index's lease and keeps its workers.

    The lease keeps other indexers out, but no edit. A watcher does not open it, and takes the
    background lease for each `apply`. `threads` is for the pass for words.
    """

    def __init__(
        self,
        engine: Engine,
        profile: Callable[[], Profile],
        runner: Runner,
        threads: int | None = None,
    ) -> None:
        self._engine, self._profile, self._threads = engine, profile, threads
        self._workers = Crew(runner)
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self._held.enter_context(self._engine.lease())
        self._held.callback(self._workers.close)
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    def close(self) -> None:
        """Give back the memory of the workers and networks. The next `apply` starts them again."""
        self._workers.close()
        words_pass.rest()

    def apply(self, paths: Sequence[PathLike], options: BuildOptions) -> BuildReport:
        """Do what has changed under these paths, or under all the roots if there are none."""
        engine, profile = self._engine, self._profile()
        if options.words is not None and not options.dry_run:
            words_pass.choose_words(engine, profile, options.words)
        settings = options.settings or profile.settings
        is_upgrade = options.upgrade and is_outdated(profile)
        is_change = settings != profile.settings or is_upgrade
        with reading(engine) as catalog:
            if not options.are_changes:
                subtrees = plan_subtrees(catalog, paths, options.exclude, is_change or not paths)
            elif not (subtrees := touched_subtrees(catalog, paths)):
                return BuildReport()
            wants_words = catalog.wants_words
        if not subtrees:
            raise InputError("no folder was given, and the index has none yet")
        if is_change or needs_fitting(settings, profile.models):
            self._workers.close()  # they hold the old models
            profile = change_profile(
                engine, profile, settings, subtrees, is_upgrade, options.dry_run
            )
        try:
            report = self._take_in(profile, subtrees, options)
        except BaseException:
            self._workers.close()
            raise
        report.upgraded = is_upgrade
        if options.dry_run:
            return report
        refit_outdated(engine)
        report.regrouped = regroup_if_due(engine, profile, options.progress)
        join_new_faces(engine, profile)
        if wants_words:
            self._workers.close()  # its network needs their memory
            words_pass.run_pass(engine, profile, self._threads, options.words_progress, report)
            refit_outdated(engine, has_new_vectors=report.described > 0)
        if not options.are_changes:  # new photos would wait for it; later commits reuse the room
            engine.maintain()  # `forget` leaves some of that to us
            engine.reclaim()
        return report

    def _take_in(
        self, profile: Profile, subtrees: Sequence[Subtree], options: BuildOptions
    ) -> BuildReport:
        """The first pass: from the files to their faces."""
        with reading(self._engine) as catalog:
            stored, is_due = stored_roots(catalog), options.prune or not catalog.census.is_stored
        roots = stored | {each.root.number: each.root for each in subtrees}
        tally, emptied = Tally(options.progress), list[str]()
        waits = options.are_changes
        found = Discovery(self._engine, profile.epoch, options.retry_failed, roots.values(), waits)
        commits = Commits(self._engine, profile.epoch, found.vanished, options.dry_run)
        with closing(found):
            for subtree in subtrees:
                if not subtree.offline:
                    part = subtree._replace(root=roots[subtree.root.number])
                    roots[subtree.root.number] = found.look_at(part, tally.show)
            commits.report.include(found.report)
            tally.total = found.changed_count
            is_due |= stored != {
                n: with_progress(root, subtrees, True) for n, root in roots.items()
            }
            if is_due or found.changed_count or found.absent or found.compared:
                commits.commit(partial(_start, roots.values(), subtrees))
                intake = Intake(commits, self._workers, profile, tally, waits)
                self._photos_then_videos(intake, found, profile, options.dry_run)
                # What is gone comes last, as a file that seems gone may have moved.
                for start in range(0, len(found.absent), COMMIT_FILES):
                    batch = found.absent[start : start + COMMIT_FILES]
                    commits.commit(partial(Recorder.record_absent, keys=batch))
                if not options.dry_run:
                    was_cut_short = any(root.unfinished for root in stored.values())
                    seek_orphans(
                        commits, partial(self._workers.submit, profile), tally, was_cut_short
                    )
                commits.commit(
                    partial(_finish, found, intake.troubled, options.prune, subtrees, emptied)
                )
        if options.dry_run:
            commits.rehearse()
        report = commits.report
        report.excluded = sorted({glob for each in subtrees for glob in each.root.exclude})
        offline = [each.path for each in subtrees if each.offline] + report.offline
        report.offline = [path for path in offline if path not in emptied]
        with reading(self._engine) as catalog:
            report.unplaced = unplaced_faces(catalog)
        return report

    def _photos_then_videos(
        self, intake: Intake, found: Discovery, profile: Profile, dry_run: bool
    ) -> None:
        """A JPEG comes before the files that it may stand for."""
        intake.take_in(each for each in found.changed_files() if not (each.jpeg or each.is_video))
        intake.take_in(each for each in found.changed_files() if each.jpeg and not each.is_video)
        if any(each.is_video for each in found.changed_files()):
            if not dry_run:  # the photos' faces need not wait for their names
                join_new_faces(self._engine, profile)
            intake.take_in(each for each in found.changed_files() if each.is_video)


def _start(roots: Iterable[Root], subtrees: Sequence[Subtree], recorder: Recorder) -> None:
    catalog = recorder.catalog
    catalog.meta.discard(ALL_UNFINISHED)
    for root in roots:
        catalog.roots[root.number] = with_progress(root, subtrees, is_finished=False)
    words_pass.note_due(catalog)


def _finish(
    found: Discovery,
    troubled: Container[bytes],
    prune: bool,
    subtrees: Sequence[Subtree],
    emptied: list[str],
    recorder: Recorder,
) -> None:
    catalog = recorder.catalog
    recorder.finish(found.absent)
    if prune:
        recorder.prune(found.absent + found.still_missing)
    for root in emptied_roots(catalog):
        drop_root(recorder.life, root.number)
        emptied.append(root.path)
    found.note_folders(catalog, troubled)
    for root in catalog.all_roots():
        catalog.roots[root.number] = with_progress(root, subtrees, is_finished=True)
