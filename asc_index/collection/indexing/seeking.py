"""Look for the annotated faces of photos that are gone, in the photos that are there."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, wait

from asc_index.collection.catalog.catalog import reading
from asc_index.collection.describing.described import Described
from asc_index.collection.describing.task import Outcome, Task
from asc_index.collection.indexing.commits import Commits
from asc_index.collection.indexing.intake import HEARTBEAT_SECONDS, Tally
from asc_index.collection.indexing.recorder import Recorder
from asc_index.collection.indexing.successors import (
    MOST_CANDIDATES,
    annotated_orphans,
    likely_successors,
)
from asc_index.collection.lifecycle.carry_over import versions_of

_SOUGHT_AT_ONCE = 64


def seek_orphans(
    commits: Commits, submit: Callable[[Task], Future[Outcome]], tally: Tally, was_cut_short: bool
) -> None:
    with reading(commits.engine) as catalog:
        new = commits.new_photos
        if was_cut_short and annotated_orphans(catalog):
            new = set(catalog.photos.keys())  # what that build added is not known
        guesses = likely_successors(catalog, new)
    for attempt in range(MOST_CANDIDATES):
        sought = defaultdict(list)
        with reading(commits.engine) as catalog:
            for orphan, photos in guesses.items():
                entry = catalog.photos.get(orphan)
                if photos[attempt:] and entry and any(map(catalog.is_annotated, entry.faces)):
                    sought[photos[attempt]].append(orphan)
        tally.total += len(sought)
        pairs = list(sought.items())
        for start in range(0, len(pairs), _SOUGHT_AT_ONCE):
            _seek_in(commits, submit, tally, dict(pairs[start : start + _SOUGHT_AT_ONCE]))


def _seek_in(
    commits: Commits,
    submit: Callable[[Task], Future[Outcome]],
    tally: Tally,
    sought: dict[bytes, list[bytes]],
) -> None:
    tasks = []
    with reading(commits.engine) as catalog:
        for photo, earlier in sought.items():
            for path in catalog.paths_of(photo)[:1]:
                versions, entry = versions_of(catalog, [photo, *earlier]), catalog.photos[photo]
                tasks.append(Task(path, photo, versions, orientation=entry.orientation))
    outcomes = {task.photo: submit(task) for task in tasks}
    while wait(outcomes.values(), HEARTBEAT_SECONDS).not_done:
        tally.show()
    tally.done += len(sought)

    def adopt(recorder: Recorder) -> None:
        for photo, future in outcomes.items():
            if isinstance(outcome := future.result(), Described):
                recorder.adopt(photo, outcome, sought[photo], photo in commits.new_photos)

    commits.commit(adopt)
