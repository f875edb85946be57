"""Random lives of a photo folder, against a plain model of what the index should then hold."""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from asc_index import AscIndexError, Index, Settings, copy_photos
from asc_index.collection.catalog.verify import cross_reference_problems

PLACES = st.sampled_from(["1.jpg", "2.jpg", "x/1.jpg", "x/y/1.jpg", "z/1.jpg"])
CONTENTS = st.sampled_from(["collins.jpg", "hopper.jpg", "a0.png", "b0.png", "blank.png"])


def test_the_index_follows_the_folder(portraits, new_runner, fuzz_seed):
    class Archive(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.top = Path(tempfile.mkdtemp()).resolve()
            self.photos = self.top / "photos"
            self.index = Index.create(self.top / "faces.asc", "lop")
            self.on_disk, self.built, self.ids, self.forgotten = {}, {}, {}, set()
            self.write("keep.png", "c0.png")  # so that the root is never offline

        def teardown(self):
            self.index.close()
            shutil.rmtree(self.top)

        @rule(place=PLACES, content=CONTENTS)
        def write(self, place, content):
            (self.photos / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(portraits[content], self.photos / place)
            self.on_disk[place] = content

        @rule(place=PLACES)
        def remove(self, place):
            if self.on_disk.pop(place, None):
                (self.photos / place).unlink()

        @rule(source=PLACES, target_place=PLACES)
        def move(self, source, target_place):
            if source in self.on_disk:
                (self.photos / target_place).parent.mkdir(parents=True, exist_ok=True)
                os.replace(self.photos / source, self.photos / target_place)
                self.on_disk[target_place] = self.on_disk.pop(source)

        @rule(prune=st.booleans())
        def build(self, prune):
            assert self.index.add(self.photos, runner=new_runner(), prune=prune).failed == []
            self.built = dict(self.on_disk)

        @rule(first=PLACES, second=PLACES)
        def swap(self, first, second):
            if first != second and {first, second} <= self.on_disk.keys():
                for source, target in ((first, "spare"), (second, first), ("spare", second)):
                    self.move(source, target)

        @rule(place=PLACES)
        def forget(self, place):
            """It takes what the file holds now, or held last if it is gone; or else nothing."""
            if meant := self.on_disk.get(place) or self.built.get(place):
                try:
                    self.index.forget(photo=self.photos / place)
                    self.forgotten.add(meant)
                except AscIndexError:
                    assert meant not in self.built.values()

        @rule()
        def copy_the_hits(self):
            folder = Path(tempfile.mkdtemp(dir=self.top))
            album = copy_photos(self.index.search(prefer={"smiling": 1}, top=99), folder)
            shown = set(self.built.values()) - self.forgotten - {"blank.png"}
            intact = {each for place, each in self.built.items() if self.on_disk.get(place) == each}
            copies = {path.read_bytes() for path in folder.iterdir()}
            assert copies == {portraits[each].read_bytes() for each in shown & intact}
            assert len(album.failed) == len(shown - intact)

        @rule()
        def stop_a_build_and_build_one_file(self):
            def stop(done, total):
                if total:
                    raise KeyboardInterrupt

            self.build(prune=False)
            self.write("x/late.png", "c0.png")
            with pytest.raises(KeyboardInterrupt):
                self.index.add(self.photos, runner=new_runner(), progress=stop)
            self.index.add(self.photos / "keep.png", runner=new_runner())
            assert self.index.status().unfinished
            self.build(prune=False)
            assert not self.index.status().unfinished

        @rule()
        def merge(self):
            self.index.compact()

        @rule()
        def reopen(self):
            self.index.close()
            self.index = Index.open(self.top / "faces.asc")

        @invariant()
        def holds_what_was_last_built(self):
            seen = {}
            for hit in self.index.search(prefer={"smiling": 1}, top=99):
                places = [Path(path).relative_to(self.photos).as_posix() for path in hit.paths]
                content = self.built[places[0]]
                assert self.ids.setdefault(content, hit.face) == hit.face
                assert content not in seen.values()
                seen |= dict.fromkeys(places, content)
            unseen = self.forgotten | {"blank.png"}
            assert seen == {place: each for place, each in self.built.items() if each not in unseen}
            with self.index.catalog() as catalog:
                assert list(cross_reference_problems(catalog)) == []

    run_state_machine_as_test(
        seed(fuzz_seed)(Archive),
        settings=settings(max_examples=8, stateful_step_count=25, deadline=None, database=None),
    )


SUBJECTS = st.sampled_from(["collins.jpg", "hopper.jpg"])
HOW = st.sampled_from(["saved", "shrunk", "mirrored", "turned", "cropped", "faceless"])


@dataclass
class Subject:
    """One picture, in whatever version and place."""

    place: str | None = None
    how: str = "saved"
    built: tuple[str | None, str] = (None, "saved")  # its place and version at the last build
    is_followed: bool = True  # no step has been beyond what a build promises to recognise
    is_forgotten: bool = False


def test_annotations_disappear_only_by_the_users_own_act(portraits, new_runner, edit, fuzz_seed):
    class Album(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.top = Path(tempfile.mkdtemp()).resolve()
            self.photos = self.top / "photos"
            (self.photos / "x").mkdir(parents=True)
            shutil.copy(portraits["c0.png"], self.photos)
            self.index = Index.create(self.top / "faces.asc", "lop")
            self.subjects = {name: Subject() for name in ("collins.jpg", "hopper.jpg")}
            self.names = {}  # each name, with the subject that it was given to
            self.undone = []  # what `names` was before each edit that can be undone
            self.redone = []  # and after each that can be done again
            self.count = 0

        def teardown(self):
            self.index.close()
            shutil.rmtree(self.top)

        def faces_of(self, name):
            place = self.subjects[name].built[0]
            return self.index.file_status(self.photos / place).faces if place else ()

        def put(self, name, place, how):
            subject = self.subjects[name]
            if subject.place:
                (self.photos / subject.place).unlink()
            subject.place, subject.how = None, how
            if place is not None:
                subject.place = f"{place}{name}"
                edit(portraits[name], how, target=self.photos / subject.place)

        def lose(self, names):
            """Forgetting and pruning rewrite the history, which this model does not follow."""
            for name in names:
                self.names.pop(name, None)
            self.undone.clear()
            self.redone.clear()

        def note_edit(self):
            self.undone.append(dict(self.names))
            self.redone.clear()

        @initialize()
        def start(self):
            for name in self.subjects:
                self.put(name, "", "saved")
            self.build(False)
            for name in self.subjects:
                self.name(name)

        @rule(name=SUBJECTS, how=HOW, place=st.sampled_from(["", "", "x/", "new-", None]))
        def change(self, name, how, place):
            self.put(name, place, how)

        @rule(name=SUBJECTS, how=HOW, prune=st.booleans())
        def edit_and_build(self, name, how, prune):
            place = self.subjects[name].place
            self.put(name, place and place.removesuffix(name), how)
            self.build(prune)

        @rule(name=SUBJECTS, how=HOW)
        def replace_by_an_indexed_copy(self, name, how):
            subject = self.subjects[name]
            if subject.place and not subject.is_forgotten and how != subject.how:
                edit(portraits[name], how, target=self.photos / "copy.jpg")
                self.build(False)
                os.replace(self.photos / "copy.jpg", self.photos / subject.place)
                subject.how = how
                self.build(False)

        @rule(prune=st.booleans())
        def build(self, prune, **options):
            report = self.index.add(self.photos, runner=new_runner(), prune=prune, **options)
            assert report.failed == []
            if prune:
                self.lose(face.person for face in report.dropped)
            for name, subject in self.subjects.items():
                (place, how), now = subject.built, (subject.place, subject.how)
                is_whole = {how, subject.how}.isdisjoint({"cropped", "faceless"})
                stays = place == subject.place or is_whole or how == subject.how != "faceless"
                subject.is_followed &= bool(stays and subject.place)
                subject.built = now
                if subject.is_followed and subject.is_forgotten:
                    assert self.faces_of(name) == ()
                elif subject.is_followed and subject.how != "faceless":
                    shown = {face.person for face in self.faces_of(name) if face.confirmed}
                    assert len(shown) == (name in self.names.values())

        @rule(min_face=st.sampled_from([None, 250]))
        def change_settings(self, min_face):
            self.build(False, settings=Settings("lop", min_face=min_face))

        @rule(name=SUBJECTS)
        def name(self, name):
            for face in self.faces_of(name)[:1]:
                self.count += 1
                self.note_edit()
                self.index.people.name_faces([face.face], f"Name {self.count}")
                if face.confirmed:
                    del self.names[face.person]
                self.names[f"Name {self.count}"] = name

        @rule()
        def discard(self):
            for face in self.index.unplaced.list()[:1]:
                self.note_edit()
                self.index.unplaced.discard(face.face)
                self.names.pop(face.person, None)

        @precondition(lambda self: self.undone)
        @rule()
        def undo(self):
            self.index.people.undo()
            self.redone.append(self.names)
            self.names = self.undone.pop()

        @precondition(lambda self: self.redone)
        @rule()
        def redo(self):
            self.index.people.redo()
            self.undone.append(self.names)
            self.names = self.redone.pop()

        @rule()
        def import_nothing_new(self):
            self.note_edit()
            self.index.people.import_xmp()

        @rule(name=SUBJECTS)
        def draw_and_remove_a_box(self, name):
            for face in self.faces_of(name)[:1]:
                with suppress(AscIndexError):  # its file may have changed, or the place be taken
                    drawn = self.index.people.draw(face.path, (0, 0, 20, 20))
                    self.index.people.erase_box(drawn)
                    self.index.people.undo()
                    self.index.people.undo()
                    self.redone.clear()

        @rule(name=SUBJECTS, places=st.booleans())
        def save_over_settle_and_restore(self, name, places):
            subject = self.subjects[name]
            self.build(False)
            if subject.is_forgotten or not (before := self.faces_of(name)):
                return
            path, original = self.photos / subject.place, (self.photos / subject.place).read_bytes()
            shutil.copy(portraits["a0.png" if name == "hopper.jpg" else "b0.png"], path)
            self.index.add(self.photos, runner=new_runner())
            waiting = [each for each in self.index.unplaced.list() if each.face == before[0].face]
            for face in waiting:
                if places:
                    self.index.unplaced.place(face.face, box=(0, 0, 20, 20))
                    self.index.people.undo()
                self.note_edit()
                self.index.unplaced.discard(face.face)
                self.names.pop(face.person, None)
            path.write_bytes(original)
            self.index.add(self.photos, runner=new_runner())
            assert self.faces_of(name) or self.index.settings.min_face

        @rule(name=SUBJECTS, whole=st.booleans())
        def forget(self, name, whole):
            subject = self.subjects[name]
            for face in self.faces_of(name)[:1]:
                subjects = {"photo": bytes.fromhex(face.photo)} if whole else {"face": face.face}
                shown = self.index.forget(**subjects, dry_run=True)
                names = [self.confirmed().get(each) for each in shown.faces]
                assert self.index.forget(**subjects, expect=shown.token) == shown
                self.lose(names)
                subject.is_forgotten = True

        @rule()
        def reopen(self):
            self.index.close()
            self.index = Index.open(self.top / "faces.asc")

        def confirmed(self):
            with self.index.catalog() as catalog:
                return {f: catalog.name_of(f) for f, tag in catalog.tags.items() if tag.confirmed}

        @invariant()
        def holds_every_name_on_its_own_subject(self):
            assert set(self.confirmed().values()) == self.names.keys()
            for name in self.subjects:
                assert all(self.names[f.person] == name for f in self.faces_of(name) if f.confirmed)
            with self.index.catalog() as catalog:
                assert list(cross_reference_problems(catalog)) == []

    run_state_machine_as_test(
        seed(fuzz_seed)(Album),
        settings=settings(
            max_examples=6,
            stateful_step_count=20,
            deadline=None,
            database=None,
            phases=[Phase.generate],
        ),
    )
