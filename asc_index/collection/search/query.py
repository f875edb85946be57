"""What a search asks for. `Query` is the one table of its fields.

The checks, the command's options and the HTTP model all come from it. It loads no NumPy, so that
the command's help is quick.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from asc_index.collection.arguments import (
    FACE,
    FLAG,
    NUMBER,
    PATH,
    POINT,
    TEXT,
    Check,
    check,
    each,
    is_bool,
    is_finite,
    is_flag,
    is_whole,
    one_or_many,
    wrong,
)
from asc_index.collection.search.filters import (
    caption_words,
    face_counts,
    period,
    position,
    seconds_in,
)
from asc_index.errors import InputError

if TYPE_CHECKING:
    from asc_index.imaging import ImageSource
    from asc_index.places import Place
    from asc_index.ranking.ranker import Example

    Images = ImageSource | Example | Sequence[ImageSource | Example] | None

Value = TypeVar("Value", bool, float)
Ids = int | Iterable[int] | None


@dataclass(frozen=True)
class Companion:
    """A further person whom each photo must show. The fields are as in `Index.search`."""

    image: "Images" = None
    at: tuple[float, float] | None = None
    face: Ids = None
    person: str | int | None = None
    require: Mapping[str, bool | float] | None = None
    time: float | str | None = None


class Form(NamedTuple):
    """How a field is written on the command line and over HTTP."""

    usage: str  # "--top N", or "--exact" for a flag; "--no-expand" for one that is on by default
    help: str
    type: Any = str  # of one value. `Path` is a folder's, and a tuple lists the choices.
    many: bool = False
    bounds: tuple[float, float | None] | None = None
    is_personal: bool = False  # each companion has its own
    selects: bool = False  # it is enough to search by
    name: str = ""  # its keyword in `parse_keywords`, if that is not the field's
    default: Any = None


def _field(default: Any, check: Check, *forms: Form) -> Any:
    metadata = {"check": check, "forms": forms}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


def _by_attribute(check_one: Check) -> Check:
    def check_all(values: Any, name: str) -> dict[str, Any]:
        if not isinstance(values, Mapping) or not all(isinstance(key, str) for key in values):
            raise wrong(name, "a dict by attribute name, such as {'smiling': True}", values)
        return {key: check_one(value, f"{name}[{key!r}]") for key, value in values.items()}

    return check_all


def _place(value: object, name: str) -> "Place":
    from asc_index.places import Place, find_place

    return value if isinstance(value, Place) else find_place(TEXT(value, name))


def parse_person(value: str | int) -> str | int:
    """Digits are the id of a person or an unnamed group."""
    is_name = isinstance(value, str) and not (value.isascii() and value.isdigit())
    return value if is_name or len(str(value)) >= 20 else int(value)


_WANTED = check(
    "True or False, or a least probability",
    lambda value: is_flag(value) or (is_finite(value) and abs(value) < 1),
    lambda value: bool(value) if is_flag(value) else float(value),
)
_PERSON = check(
    "a name or an id", lambda value: isinstance(value, str) or is_whole(value), parse_person
)
_CHANCE = check("from 0 to 1", lambda value: is_finite(value) and 0 <= value <= 1, float)
_TOP = check(
    "a whole number, 1 or more, or 'all'",
    lambda value: str(value) == "all" or (is_whole(value) and value >= 1),
    lambda value: None if value == "all" else int(value),
)
_BEST = check("a whole number, 1 or more", lambda value: is_whole(value) and value >= 1, int)
_PHOTO = check(
    "a photo's id, as in a hit",
    lambda value: isinstance(value, str) and bool(re.fullmatch("[0-9a-fA-F]{32}", value)),
    str,
)
_SORTS = ("score", "date", "quality")
_SORT = check(" or ".join(map(repr, _SORTS)), lambda value: str(value) in _SORTS, str)
_KINDS = ("photo", "video")
_MEDIA = check(" or ".join(map(repr, _KINDS)), lambda value: str(value) in _KINDS, str)
_filter = partial(Form, selects=True)
_criteria = partial(Form, many=True, selects=True)
_personal = partial(_criteria, is_personal=True)


@dataclass(frozen=True)
class Query:
    """The keywords of `Index.search`, apart from its pictures. It pickles."""

    at: tuple[float, float] | None = _field(
        None,
        POINT,
        Form("--at X,Y", "Use the face nearest this pixel, not the largest.", is_personal=True),
    )
    time: float | None = _field(
        None,
        lambda value, name: seconds_in(value),
        Form(
            "--time SECONDS",
            "In a video, use this frame: 75.5 or 1:15.5.",
            str | float,
            is_personal=True,
        ),
    )
    face: tuple[int, ...] = _field(
        (), each(FACE), _personal("--face ID", "An indexed example.", int)
    )
    person: tuple[str | int, ...] = _field(
        (),
        each(_PERSON),
        _personal("--person NAME", "Only photos of this person, or of a group's id.", str | int),
    )
    require: Mapping[str, bool | float] = _field(
        {},
        _by_attribute(_WANTED),
        _personal(
            "--with ATTRIBUTE[=P]", "Must have it, with probability P or over 0.5.", name="with_"
        ),
        _personal("--without ATTRIBUTE[=P]", "Must lack it.", name="without"),
    )
    not_face: tuple[int, ...] = _field(
        (), each(FACE), Form("--not ID", "An indexed face of someone else.", int, many=True)
    )
    prefer: Mapping[str, float] = _field(
        {},
        _by_attribute(NUMBER),
        _criteria("--prefer ATTRIBUTE[=WEIGHT]", "Rank it higher; if negative, lower."),
    )
    text: tuple[str, ...] = _field(
        (), each(TEXT), _criteria("--text PHRASE", "The face fits it: 'laughing', 'a red scarf'.")
    )
    not_text: tuple[str, ...] = _field(
        (), each(TEXT), _criteria("--not-text PHRASE", "The face does not fit it.")
    )
    scene: tuple[str, ...] = _field(
        (), each(TEXT), _criteria("--scene PHRASE", "The whole photo shows it: 'a picnic'.")
    )
    not_scene: tuple[str, ...] = _field(
        (), each(TEXT), _criteria("--not-scene PHRASE", "The photo does not show it.")
    )
    caption: tuple[str, ...] = _field(
        (),
        each(lambda value, name: caption_words(TEXT(value, name))),
        _criteria("--caption WORDS", "All are in the photo's title, caption or keywords."),
    )
    without_person: tuple[str | int, ...] = _field(
        (),
        each(_PERSON),
        _criteria("--without-person NAME", "No photo that shows this person.", str | int),
    )
    not_photo: tuple[str, ...] = _field(
        (), each(_PHOTO), _criteria("--not-photo ID", "Leave out this photo, by its id in a hit.")
    )
    only: bool = _field(False, FLAG, Form("--only", "Nobody but those asked for.", bool))
    faces: tuple[int, int] | None = _field(
        None,
        lambda value, name: face_counts(value),
        _filter("--faces MIN[-MAX]", "So many faces: 3 or more, 2-4, or 0 for none.", str | int),
    )
    media: str | None = _field(
        None, _MEDIA, _filter("--media photo|video", "One kind only.", _KINDS)
    )
    under: str | None = _field(
        None,
        lambda value, name: os.path.abspath(PATH(value, name)),
        _filter("--under FOLDER", "Only photos in it.", Path),
    )
    from_: datetime | None = _field(
        None,
        lambda value, name: period(value)[0],
        _filter("--from DATE", "Taken in or after 1984, 1984-06 or 1984-06-30."),
    )
    to: datetime | None = _field(
        None, lambda value, name: period(value)[1], _filter("--to DATE", "Taken in or before it.")
    )
    near: tuple[float, float, float] | None = _field(
        None,
        lambda value, name: position(value),
        _filter("--near LAT,LON[,KM]", "Taken within KM of it, or within 10."),
    )
    place: "Place | None" = _field(
        None, _place, _filter("--place NAME", "Taken in this town, region, island or country.")
    )
    min_chance: float | None = _field(
        None,
        _CHANCE,
        Form(
            "--min-chance P",
            "Only hits this likely. With a name, also the unnamed faces that are.",
            float,
            bounds=(0, 1),
        ),
    )
    best: int | None = _field(
        None,
        _BEST,
        _filter("--best N", "N good and varied photos among the matches.", int, bounds=(1, None)),
    )
    # None for all the matches.
    top: int | None = _field(
        20,
        _TOP,
        Form("--top N", "How many hits: 20, or in an export all matches.", int, bounds=(1, None)),
    )
    sort: str = _field(
        "score",
        _SORT,
        Form(
            "--sort score|date|quality",
            "By date, the matches are listed oldest first; by quality, the best first.",
            _SORTS,
            default="score",
        ),
    )
    each_face: bool = _field(
        False, FLAG, Form("--each-face", "A hit for each face, not each photo.", bool)
    )
    same_person: bool = _field(
        False,
        FLAG,
        Form("--same-person", "The examples show one person, however unlike they look.", bool),
    )
    expand: bool = _field(
        True, FLAG, Form("--no-expand", "Don't add confident matches to the query.", bool)
    )
    exact: bool = _field(False, FLAG, Form("--exact", "Compare with every face.", bool))
    effort: float = _field(
        1.0,
        NUMBER,
        Form(
            "--effort X", "Scale the work in a large index.", float, bounds=(0.1, 30), default=1.0
        ),
    )
    plan: str | None = _field(None, TEXT, Form("--plan NAME", "Force scan, bitmap or probe."))
    is_top_given: bool = False
    wants_unknowns: bool = (
        False  # only the photos that a filter hides for want of a date or position
    )
    unrated: str | None = None  # only the faces of which this attribute is unknown
    is_widened: bool = False  # its person's faces are its examples, and no filter
    people_asked: int = 0  # for `only`, with the companions

    @classmethod
    def of(cls, **keywords: Any) -> "Query":
        """Check keywords as a caller gives them: None for unset, one value for a list of one."""
        if unknown := keywords.keys() - CHECKS.keys():
            raise InputError(f"a search has no option {min(unknown)!r}")
        given = {n: value for n, value in keywords.items() if value is not None}
        values = {name: CHECKS[name](value, name) for name, value in given.items()}
        query = cls(**values, is_top_given=bool(values.get("top")))
        if both := set(query.face) & set(query.not_face):
            raise InputError(f"face {min(both)} is given both as an example and as someone else")
        if query.from_ and query.to and query.from_ > query.to:
            raise InputError(f"the dates run backwards, from {given['from_']} to {given['to']}")
        if query.has_words and query.prefer:
            raise InputError("words and preferences cannot both order one search")
        if query.best and (query.is_top_given or query.each_face):
            other = "each_face" if query.each_face else "top"
            raise InputError(f"best chooses a number of photos, and cannot go with {other}")
        return replace(query, top=None) if query.best else query

    @property
    def has_text(self) -> bool:
        return bool(self.text or self.not_text)

    @property
    def has_scene(self) -> bool:
        return bool(self.scene or self.not_scene)

    @property
    def has_words(self) -> bool:
        return self.has_text or self.has_scene

    @property
    def is_about_faces(self) -> bool:
        """Whether, even with no example or companion, only a face can be a hit."""
        return bool(self.person or self.require or self.prefer or self.has_text or self.each_face)

    @property
    def is_about_photos(self) -> bool:
        """Whether the hits are whole photos. By date, place or folder alone, they remain faces."""
        asked = self.has_scene or self.caption or self.faces or self.without_person or self.best
        return bool(asked or self.sort == "quality") and not self.is_about_faces

    @property
    def needs_all_matches(self) -> bool:
        """Whether the engine's order says nothing of which matches come first."""
        return self.has_words or self.sort != "score" or bool(self.best)

    @property
    def least_match(self) -> float:
        """The chance from which a hit counts as a match."""
        from asc_index.ranking.calibration import MATCH

        is_set = self.min_chance or (self.min_chance == 0 and self.top is None)
        return (self.min_chance or 0) if is_set else MATCH

    @property
    def engine_effort(self) -> dict[str, Any]:
        return {"effort": self.effort, "exact": self.exact, "plan": self.plan}

    def resolved(self, known: Sequence[str]) -> "Query":
        """The same query with the attributes spelled as the index spells them."""
        require, prefer = _respelled(self.require, known), _respelled(self.prefer, known)
        return replace(self, require=require, prefer=prefer)

    def for_companion(self, companion: Companion) -> "Query":
        theirs = {own.name: getattr(companion, own.name) for own in fields(companion)[1:]}
        shared = ("top", "min_chance", "same_person", "expand", "exact", "effort", "plan")
        return replace(Query.of(**theirs), **{name: getattr(self, name) for name in shared})


CHECKS: dict[str, Check] = {f.name: f.metadata["check"] for f in fields(Query) if f.metadata}
FORMS: dict[str, Form] = {
    form.name or own.name: form for own in fields(Query) for form in own.metadata.get("forms", ())
}


def companions(together: object) -> list[Companion]:
    """`together` as a caller gives it: one companion or many, each perhaps as a dict."""
    found = []
    for other in [] if together is None else one_or_many(together):
        with suppress(TypeError):
            other = Companion(**other) if isinstance(other, Mapping) else other
        if not isinstance(other, Companion):
            raise wrong("together", "a list of Companion(image, at, face, person, require)", other)
        found.append(other)
    return found


def _respelled(values: Mapping[str, Value], known: Sequence[str]) -> dict[str, Value]:
    """Values by the attributes' names in `known`. An opposite's value is turned round."""
    from asc_index.attributes.names import resolve_sense

    result: dict[str, Value] = {}
    for name, value in values.items():
        column, is_same = resolve_sense(name, known)
        value = value if is_same else opposite(value)
        if result.setdefault(column, value) != value:
            raise InputError(f"the attribute {column!r} is given twice, with different values")
    return result


def certainty_weights(require: Mapping[str, bool | float]) -> dict[str, float]:
    """Weights that put first the faces that most surely pass the filters."""
    return {name: 1.0 if wanted > 0 else -1.0 for name, wanted in require.items()}


def opposite(value: Any) -> Any:
    return not value if is_bool(value) else -value
