"""Random lives of a photo folder, against a plain model of what the index should then hold."""

import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from asc_index import Index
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

        @rule(place=PLACES)
        def forget(self, place):
            if place in self.built:
                self.index.forget(photo=self.photos / place)
                self.forgotten.add(self.built[place])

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
