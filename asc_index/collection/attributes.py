"""The part of `Index` that teaches and corrects attributes. Both are marks on faces."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from asc_index.attributes.names import new_name, resolve, resolve_sense
from asc_index.collection.arguments import FACE, each
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.search.access import SearchAccess
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index.collection.annotations.history import Lesson
    from asc_index.collection.annotations.taught import Attribute


class AttributeAccess(SearchAccess):
    """Each change is an edit, which `people.undo` takes back. None needs a photo."""

    def attributes(self) -> list[Attribute]:
        from asc_index.collection.annotations.taught import list_attributes

        with self.catalog() as catalog:
            return list_attributes(catalog)

    def marks(self, name: str) -> dict[int, bool]:
        """The faces for which the user has set an attribute."""
        with self.catalog() as catalog:
            return catalog.marked(resolve(name, catalog.reader.attribute_names))

    def teach(
        self,
        name: str,
        positives: Iterable[int] = (),
        negatives: Iterable[int] = (),
        text: str | None = None,
    ) -> Attribute:
        """Learn an attribute from faces that have it and faces that don't, or add examples.

        With `text`, it starts from that phrase, and needs no examples. Nothing changes unless the
        attribute can then be searched.
        """
        from asc_index.collection.annotations.taught import saved_phrase
        from asc_index.collection.words import phrases

        marks = dict.fromkeys(each(FACE)(positives, "positives"), True)
        for face in each(FACE)(negatives, "negatives"):
            if marks.setdefault(face, False):
                raise InputError(
                    f"face {face} is marked both as having {name} and as not having it"
                )
        phrase = None
        if text is not None:
            phrase = saved_phrase(text, phrases.encode([text], None, self.profile.models_folder))
        return self._mark("teach", new_name(name), marks, phrase)

    def mark(self, name: str, marks: Mapping[int, bool | None]) -> Attribute:
        """Keep marks, of which None withdraws one, and learn from them as soon as they are enough.

        A name that the index lacks starts a new attribute, even with no marks.
        """
        marks = {FACE(face, "a marked face"): has_it for face, has_it in marks.items()}
        return self._mark("mark", new_name(name), marks)

    def correct(self, face: int, name: str, value: bool | None) -> None:
        """Overrule one face's attribute. None withdraws the correction."""
        with self.engine.read() as reader:
            known, is_same = resolve_sense(name, reader.attribute_names)
        has_it = None if value is None else bool(value) == is_same
        self._mark("correct", known, {FACE(face, "face"): has_it})

    def unteach(self, name: str) -> None:
        """Delete a taught attribute with its examples."""
        from asc_index.collection.annotations.editing import edit
        from asc_index.collection.annotations.taught import unteach

        edit(self.engine, "unteach", lambda c: unteach(c, resolve(name, c.writer.attribute_names)))

    def _mark(
        self, action: str, name: str, marks: Mapping[int, bool | None], phrase: Lesson | None = None
    ) -> Attribute:
        from asc_index.attributes.teaching import FEWEST_EXAMPLES
        from asc_index.collection.annotations.editing import Editing
        from asc_index.collection.annotations.taught import list_attributes, teach

        def outcome(catalog: Catalog) -> Attribute:
            attribute = next(each for each in list_attributes(catalog) if each.name == name)
            if action == "teach" and not attribute.learned:
                raise InputError(
                    f"teaching {name} needs at least {FEWEST_EXAMPLES} faces that have it and "
                    f"{FEWEST_EXAMPLES} that don't; ten of each work well"
                )
            return attribute

        editing = Editing(self.engine, action)
        return editing.commit(lambda c: teach(c, name, marks, phrase), outcome)
