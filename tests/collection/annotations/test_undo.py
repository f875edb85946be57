import contextlib
import random
from datetime import datetime

import pytest

from asc_index import Index
from asc_index.errors import AscIndexError, InputError, NotFoundError


def state(index):
    with index.catalog() as catalog:
        tables = catalog.tags, catalog.people, catalog.marks, catalog.photos, catalog.hidden
        crops = {face: crop for face, crop in catalog.crops.items() if catalog.has_face(face)}
        ids = catalog.reader.ids()
        columns = catalog.reader.attribute_names, catalog.reader.probabilities(ids).tobytes()
        return (
            [*(dict(t.items()) for t in tables), crops],
            catalog.meta.get("grouped"),
            ids.tolist(),
            columns,
        )


@pytest.mark.parametrize("seed", range(4))
def test_undoing_and_redoing_random_edits_passes_through_every_state(studio, seed):
    studio.add(a=4, b=3, c=1)
    rng, index, people = random.Random(seed), studio.index, studio.people
    faces = [studio.face(path) for path in sorted(studio.photos.iterdir())]

    def anyone():
        return rng.choice([each.person for each in people.list()] or [1])

    edits = [
        lambda: people.group(strictness=rng.choice([-1, 0, 1])),
        lambda: people.name(anyone(), rng.choice(["X", "Y", None])),
        lambda: people.name_faces(rng.sample(faces, 2), rng.choice("XYZ")),
        lambda: people.merge([anyone(), anyone()]),
        lambda: people.split(rng.sample(faces, 2), rng.choice(["Z", None])),
        lambda: people.confirm(rng.choice(faces), anyone()),
        lambda: people.reject([each.face for each in people.faces(anyone())]),
        lambda: people.reject(rng.choice(faces), anyone()),
        lambda: rng.choice([people.hide, people.unhide])(anyone()),
        lambda: people.unreject(rng.choice(faces)),
        lambda: people.answer(anyone(), False, other=anyone()),
    ]
    states = []
    for _ in range(40):
        before = state(index)
        with contextlib.suppress(AscIndexError):
            rng.choice(edits)()
        if len(people.history()) > len(states):
            states.append(before)
        assert all(each.faces for each in people.list())
    assert len(states) > 15
    last = state(index)
    with Index.open(index.folder) as reopened:
        for before in reversed(states):
            reopened.people.undo()
            assert state(index) == before
    with pytest.raises(NotFoundError, match="no edit to undo"):
        people.undo()
    for after in (*states[1:], last):
        people.redo()
        assert state(index) == after
    with pytest.raises(NotFoundError, match="no edit to redo"):
        people.redo()


def test_the_history_says_what_was_done_and_undo_takes_only_the_expected_edit(grouped):
    people = grouped.people
    people.name(2, "B")
    people.name("B", "Bee")
    people.name(1, "Bee")
    people.reject(grouped.face("a0.jpg"))
    people.confirm(grouped.face("b0.jpg"))
    assert [each.summary for each in people.history()] == [
        "Confirmed nothing new",
        "Rejected 1 face: Bee",
        "Merged 5 faces: Bee",
        "Renamed B to Bee",
        "Named 3 faces: B",
        "Grouped 8 faces",
    ]
    latest, earlier = people.history(limit=2)
    assert datetime.fromisoformat(latest.time).tzinfo
    with pytest.raises(InputError, match="not the latest"):
        people.undo(earlier.edit)
    assert people.undo(latest.edit) == latest


def test_faces_that_a_build_suggested_since_are_sorted_anew(grouped):
    people = grouped.people
    people.name(1, "A")
    people.name(2, "B")
    people.merge(["A", "B"])
    grouped.add(a=1, b=1, d=2)
    assert grouped.names("b3.jpg") == ["A"]
    people.undo()
    assert (grouped.names("a5.jpg"), grouped.names("b3.jpg")) == (["A"], ["B"])
    for _ in range(3):
        people.undo()
    assert (people.list().total, people.list().is_grouped) == (0, False)


def test_drawing_and_removing_a_box_are_undone_without_the_photo(grouped):
    people, path = grouped.people, grouped.photos / "a0.jpg"
    states = [state(grouped.index)]
    face = people.draw(path, (300, 200, 90, 90), name="Ghost")
    states.append(state(grouped.index))
    people.erase_box(face)
    path.unlink()
    for before in reversed(states):
        people.undo()
        assert state(grouped.index) == before


def test_marks_and_taught_attributes_are_undone(grouped):
    index = grouped.index
    yes, no = ([each.face for each in index.people.faces(person)] for person in (1, 2))
    states = []
    for edit in (
        lambda: index.correct(no[0], "smiling", True),
        lambda: index.teach("capped", yes[:3], no),
        lambda: index.teach("capped", yes[3:]),
        lambda: index.unteach("capped"),
    ):
        states.append(state(index))
        edit()
    for before in reversed(states):
        index.people.undo()
        assert state(index) == before


def test_an_import_is_one_edit(grouped):
    grouped.people.name(1, "A")
    grouped.people.draw(grouped.photos / "a0.jpg", (300, 200, 90, 90), name="Ghost")
    grouped.index.correct(grouped.face("b0.jpg"), "smiling", True)
    grouped.index.mark("capped", {grouped.face("b1.jpg"): True})
    other = grouped.rebuilt()
    before = state(other)
    assert other.people.import_typed(grouped.people.export_typed()).marks == 2
    assert (
        other.people.undo().summary
        == "Imported names and marks for 6 faces: A, Ghost, capped, and 1 more"
    )
    assert state(other) == before


def test_forgetting_leaves_no_trace_of_a_person_and_the_other_edits_can_be_undone(grouped):
    people = grouped.people
    people.name(2, "Bystander")
    people.name_faces([grouped.face("a0.jpg"), grouped.face("a1.jpg")], "Maiden")
    people.name(1, "Married")
    people.reject(grouped.face("a1.jpg"))
    people.merge(["Married", "Maiden"])
    people.erase_box(people.draw(grouped.photos / "b0.jpg", (300, 200, 90, 90), name="Married"))
    faces = grouped.index.forget(person="Married").faces
    with grouped.index.catalog() as catalog:
        left = repr([*catalog.history.values(), *catalog.diffs.values()])
    assert not any(str(each) in left for each in ("Maiden", "Married", "crops", *faces))
    while people.history(limit=1)[0].action != "group":
        people.undo()
    assert [(each.person, each.name, each.confirmed) for each in people.list()] == [(2, None, 0)]


def test_an_import_that_changes_nothing_is_what_undo_takes_back(grouped):
    (table := grouped.folder / "names.csv").write_text("photo,person\na0.jpg,A\n")
    (nobody := grouped.folder / "nobody.csv").write_text("photo,person\nlost.jpg,B\n")
    for source in (table, table, nobody):
        grouped.people.import_table(source)
    for _ in range(2):
        assert grouped.people.undo().summary == "Imported nothing new"
        assert grouped.names("a0.jpg") == ["A"]


def test_a_new_edit_ends_the_chance_to_redo(grouped):
    people = grouped.people
    people.name(1, "A")
    undone = people.undo()
    assert people.history().undone == undone
    with pytest.raises(InputError, match="not the next"):
        people.redo(undone.edit + 1)
    people.name(2, "B")
    with pytest.raises(NotFoundError, match="no edit to redo"):
        people.redo()
