"""Sort an index's faces into people: all of them, or those that a build has just added.

The work is done on a copy of the facts, with no transaction open. Its result is then committed in
batches, and only for faces that nobody has touched in the meantime.
"""

import itertools
import numbers
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from asc_index.attributes.logistic import sigmoid
from asc_index.collection.annotations.editing import Editing, in_turns
from asc_index.collection.annotations.results import Grouping
from asc_index.collection.annotations.roster import Roster, sample_of
from asc_index.collection.annotations.verdicts import note_grouping, note_sorted, suggest
from asc_index.collection.catalog.catalog import Catalog, reading, writing
from asc_index.collection.catalog.profile import Profile
from asc_index.collection.catalog.records import Tag
from asc_index.collection.people.cluster.snapshot import NOBODY, Snapshot, take_snapshot
from asc_index.collection.search.person_search import kinship_of
from asc_index.engine import Engine
from asc_index.errors import InputError
from asc_index.progress import Progress, no_progress
from asc_index.ranking.gallery import UNNAMED, Facts
from asc_index.ranking.kinship import Kinship

_NEIGHBOURS = 12
_EFFORT = 0.1  # the usual one is for ranking strangers too; only close neighbours are wanted here
_SAMPLE = 32  # faces that stand for a person when new ones are sorted
_SEARCH_SHARE = 0.8  # of the progress bar
# The logit of the mean chance at which two clusters are one, and what a step of strictness adds.
_USUAL_LOGIT, _LOGIT_A_STEP = -0.6, 2.0
_NEAR_LOGIT = -5.0  # the first logit of a new face's neighbours that are worth looking at


def group(engine: Engine, profile: Profile, strictness: float, progress: Progress) -> Grouping:
    if not isinstance(strictness, numbers.Real) or not -1 <= strictness <= 1:
        raise InputError(f"strictness must be from -1 to 1, not {strictness!r}")
    if not profile.pipeline.has_vectors:
        raise InputError(
            f"the {profile.settings.preset} preset cannot tell people apart well enough to group "
            "them: name faces one by one, or build with --preset lop or --preset resnet"
        )
    editing = Editing(engine, "group")
    with reading(engine) as catalog:
        _require_epoch(catalog, profile)
        kinship = kinship_of(catalog, profile)
        unsorted = catalog.unsorted_faces()
        snapshot = take_snapshot(catalog, None, lambda: progress(0, catalog.reader.size))
    run = _Run(engine, profile, snapshot, progress, editing)
    changed = run.apply(run.choose_people(kinship, strictness, 0, may_found=True))
    _mark_sorted(engine, unsorted)

    def finish(catalog: Catalog) -> Grouping:
        note_grouping(catalog, float(strictness))
        roster = Roster(catalog)
        people = sum(roster.page(0, 0, None, "", hidden).total for hidden in (False, True))
        return Grouping(catalog.transaction.size, len(catalog.all_members()[1]), people, changed)

    result = editing.commit(finish)
    progress(len(snapshot.ids), len(snapshot.ids))
    return result


def join_new_faces(engine: Engine, profile: Profile) -> None:
    """Sort the faces that builds have added. After an interruption, the next call does the rest."""
    with reading(engine) as catalog:
        faces = catalog.unsorted_faces()
    if faces:
        sort_faces(engine, profile, faces)


def sort_faces(
    engine: Engine, profile: Profile, faces: Sequence[int], editing: Editing | None = None
) -> None:
    """Let faces join the people there are, and found new groups if the index has been grouped.

    It is the same clustering as that of `group`, on these faces and their surroundings. No face
    that has a person loses it.
    """
    if profile.pipeline.has_vectors:
        with reading(engine) as catalog:
            _require_epoch(catalog, profile)
            grouped = catalog.grouping
            kinship, strictness = kinship_of(catalog, profile), (grouped or {}).get("strictness", 0)
        near = _surroundings(engine, faces, kinship)
        with reading(engine) as catalog:
            _require_epoch(catalog, profile)
            snapshot = take_snapshot(catalog, near, lambda: None)
            people, grouped_faces = catalog.people_and_member_counts()
            everyone = people + max(catalog.reader.size - grouped_faces, 0)
        elsewhere = max(everyone - int((snapshot.before == NOBODY).sum()), 0)
        run = _Run(engine, profile, snapshot, no_progress, editing)
        run.apply(run.choose_people(kinship, strictness, elsewhere, may_found=bool(grouped)))
    _mark_sorted(engine, faces)


def clusters_of(
    engine: Engine, profile: Profile, snapshot: Snapshot, kinship: Kinship
) -> np.ndarray:
    """The cluster of each face of a snapshot, as grouping finds it. Nothing is stored."""
    return _Run(engine, profile, snapshot, no_progress, None).clusters(kinship, 0, 0)[0]


def _surroundings(engine: Engine, faces: Sequence[int], kinship: Kinship) -> np.ndarray:
    """The faces, their neighbours, a sample of those ones' people, and whoever shares a picture."""
    near: set[int] = set()
    for batch in in_turns(faces):
        with reading(engine) as catalog:
            if len(ids := catalog.searchable(batch)):
                vectors = catalog.reader.vectors(ids)
                found, cosines = catalog.reader.search_many(vectors, _NEIGHBOURS + 1)
                least = kinship.cosine_at(_NEAR_LOGIT, catalog.reader.size)
                near.update(ids.tolist(), found[cosines >= least].tolist())
    with reading(engine) as catalog:
        people = {face: catalog.tag(face).person for face in catalog.searchable(near).tolist()}
        for person in set(people.values()):
            near.update(() if person is None else sample_of(catalog, person, _SAMPLE))
        for face, person in people.items():
            near.update(catalog.companions(face) if person is None else ())
    return np.array(sorted(near), np.int64)


@dataclass
class _Run:
    engine: Engine
    profile: Profile
    snapshot: Snapshot
    progress: Progress
    editing: Editing | None  # sorting after a build is no edit of the user's
    searched: int = 0

    def choose_people(
        self, kinship: Kinship, strictness: float, elsewhere: int, may_found: bool
    ) -> np.ndarray:
        """Each face's person: a known id, NOBODY, or a lower number for each new group.

        `elsewhere` counts the index's other people and lone faces, any of whom may be a look-alike.
        """
        snapshot = self.snapshot
        if not len(snapshot.ids):
            return snapshot.before
        clusters, people = self.clusters(kinship, strictness, elsewhere)
        if may_found:
            _scatter_dissolved(snapshot, clusters, people)
            is_free = (people == NOBODY) & _are_varied(snapshot.faces, clusters, kinship)
            people[is_free] = _group_ids(clusters[is_free], snapshot.inheritable()[is_free])
        return people

    def clusters(
        self, kinship: Kinship, strictness: float, elsewhere: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each face's cluster, and the person whom that is or NOBODY."""
        from asc_index.collection.people.cluster.clusters import Rules, cluster  # loads numba

        snapshot, least = self.snapshot, float(sigmoid(_USUAL_LOGIT + _LOGIT_A_STEP * strictness))
        faces = replace(snapshot.faces, people=np.maximum(snapshot.fixed, UNNAMED))
        rules = Rules(kinship, least, elsewhere)
        clusters, people = cluster(
            faces, snapshot.rejections, self._neighbours, rules, self._report
        )
        return clusters, np.where(people == UNNAMED, NOBODY, people)

    def apply(self, people: np.ndarray) -> int:
        """Commit the changes, a person at a time, and count them."""
        snapshot = self.snapshot
        changes = np.flatnonzero(people != snapshot.before)
        if not len(changes):
            return 0
        is_new = people < NOBODY
        count = NOBODY - int(people.min()) if is_new.any() else 0
        last = writing(self.engine, lambda catalog: catalog.count_up("people", count))
        people = np.where(is_new, last - count + NOBODY - people, people)
        changes = changes[np.argsort(people[changes], kind="stable")]
        moves = np.stack([snapshot.ids, snapshot.before, people], axis=1)[changes]
        changed = done = 0
        for batch in in_turns(moves):
            self._report(done / len(moves))
            move = partial(self._move, batch, last - count + 1)
            changed += self.editing.commit(move) if self.editing else writing(self.engine, move)
            done += len(batch)
        return changed

    def _move(self, moves: np.ndarray, first_new: int, catalog: Catalog) -> int:
        _require_epoch(catalog, self.profile)
        tags: dict[int, Tag] = {}
        founded = set()
        moves = moves[catalog.writer.contains(moves[:, 0])]
        for person, own in itertools.groupby(moves.tolist(), key=lambda move: move[2]):
            is_there = person != NOBODY and catalog.has_person(person)
            if not is_there and NOBODY < person < first_new:
                continue  # merged away or forgotten meanwhile
            tags.update(_unchallenged(catalog, own, person))
            if not is_there:
                founded.add(person)
        suggest(catalog, tags, founded, is_edit=self.editing is not None)
        return len(tags)

    def _neighbours(
        self, vectors: np.ndarray, among: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        ids = self.snapshot.ids
        within = ids[among] if among is not None else None if self.snapshot.is_whole else ids
        with reading(self.engine) as catalog:
            _require_epoch(catalog, self.profile)
            found, cosines = catalog.reader.search_many(
                vectors, _NEIGHBOURS + 1, within=within, effort=_EFFORT
            )
        places = np.minimum(ids.searchsorted(found), len(ids) - 1)
        self.searched += len(vectors)
        self._report()
        return np.where(ids[places] == found, places, -1), cosines

    def _report(self, committed: float | None = None) -> None:
        total = len(self.snapshot.ids)
        share = _SEARCH_SHARE * min(self.searched / total, 1)
        if committed is not None:
            share = _SEARCH_SHARE + (1 - _SEARCH_SHARE) * committed
        self.progress(int(share * total), total)


def _unchallenged(
    catalog: Catalog, moves: Iterable[list[int]], person: int
) -> Iterable[tuple[int, Tag]]:
    """The new tags of the faces about which the user has said nothing since the snapshot."""
    for face, before, _ in moves:
        tag = catalog.tag(face)
        now = NOBODY if tag.person is None else tag.person
        if now == before and not (tag.confirmed or tag.pinned or person in tag.rejected):
            yield face, Tag(None if person == NOBODY else person, False, tag.rejected)


def _are_varied(faces: Facts, clusters: np.ndarray, kinship: Kinship) -> np.ndarray:
    """Whether each face's cluster holds more than copies of one picture.

    The portraits of one sitting can each pass for a copy of the next, so the bar is higher here.
    """
    _, firsts, places = np.unique(clusters, return_index=True, return_inverse=True)
    cosines = np.einsum("ij,ij->i", faces.vectors, faces.vectors[firsts[places]], dtype="f4")
    return np.asarray(np.bincount(places, cosines < (1 + kinship.calibration.copy) / 2)[places] > 0)


def _scatter_dissolved(snapshot: Snapshot, clusters: np.ndarray, people: np.ndarray) -> None:
    """The faces of a wholly rejected group may join known people, but never each other again."""
    together = defaultdict(list)
    for row, rejected in snapshot.rejections.items():
        if people[row] == NOBODY:
            for group in snapshot.dissolved.intersection(rejected):
                together[group, clusters[row]].append(row)
    rows = sorted({row for rows in together.values() if len(rows) > 1 for row in rows})
    clusters[rows] = len(clusters) + np.arange(len(rows))


def _group_ids(clusters: np.ndarray, before: np.ndarray) -> np.ndarray:
    """An earlier group's id goes to the cluster with most of its faces; the rest count down."""
    _, clusters, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    ids = np.full(len(sizes), NOBODY)
    had_one = before != NOBODY
    earlier, numbers = np.unique(before[had_one], return_inverse=True)
    pairs, shared = np.unique(numbers * len(sizes) + clusters[had_one], return_counts=True)
    taken = set()
    for pair in pairs[np.argsort(-shared, kind="stable")].tolist():
        number, cluster = divmod(pair, len(sizes))
        if ids[cluster] == NOBODY and number not in taken:
            ids[cluster] = earlier[number]
            taken.add(number)
    new = np.flatnonzero(ids == NOBODY)
    ids[new[np.argsort(-sizes[new], kind="stable")]] = NOBODY - 1 - np.arange(len(new))
    return ids[clusters]


def _mark_sorted(engine: Engine, faces: Sequence[int]) -> None:
    for batch in in_turns(faces):
        writing(engine, partial(note_sorted, faces=batch))


def _require_epoch(catalog: Catalog, profile: Profile) -> None:
    if catalog.epoch != profile.epoch:
        raise InputError("the index's settings changed during grouping: group it again")
