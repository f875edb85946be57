"""The bundled attributes' names, and how a name that a user gave is looked up."""

import re
from collections.abc import Collection

from asc_index.display import normalise_name
from asc_index.errors import InputError, UnknownAttributeError

CORE_ATTRIBUTES = (
    "male",
    "eyeglasses",
    "sunglasses",
    "smiling",
    "teeth_not_visible",
    "black_hair",
    "blond_hair",
    "gray_hair",
    "bald",
    "mustache",
    "beard",
    "bangs",
    "wearing_hat",
    "senior",
    "youth",
    "child",
)
# Training keeps one of these only if it can be told well enough.
OPTIONAL_ATTRIBUTES = (
    "brown_hair",
    "curly_hair",
    "straight_hair",
    "receding_hairline",
    "goatee",
    "sideburns",
    "wearing_lipstick",
    "frowning",
    "eyes_open",
    "mouth_closed",
    "brown_eyes",
    "wearing_earrings",
    "wearing_necktie",
    "blurry",
    "harsh_lighting",
    "baby",
    "long_hair",
    "face_mask",
    "profile",
)
# The face is no living person's. See `attributes.nonhuman`.
NONHUMAN_ATTRIBUTES = ("animal", "artwork")
# Read from a face's crop. See `attributes.flaws`.
FLAW_ATTRIBUTES = ("eyes_open", "blurry")
# Unknown on a monochrome photo.
COLOUR_ATTRIBUTES = frozenset(
    {"black_hair", "blond_hair", "gray_hair", "brown_hair", "brown_eyes", "wearing_lipstick"}
)
# A table that marks only the clearest cases leaves many true ones at 0. Where it has one of these
# columns too, that says which faces surely lack the attribute.
OPPOSITES = {
    "male": "female",
    "smiling": "frowning",
    "frowning": "smiling",
    "eyeglasses": "no_eyewear",
}
# These seldom differ between photos of one person, so they may partition a dictionary.
STABLE_ATTRIBUTES = ("male", "senior")


LONGEST_NAME = 64

# Each line: names that mean the same, then names that mean the opposite.
_MEANINGS = (
    ("male man men masculine", "female woman women feminine"),
    ("eyeglasses glasses spectacles specs", ""),
    ("sunglasses shades dark_glasses", ""),
    ("wearing_hat hat hats headwear", "bareheaded"),
    ("beard bearded", ""),
    ("mustache moustache", ""),
    ("smiling smile smiles", "unsmiling"),
    ("frowning frown", ""),
    ("teeth_not_visible", "teeth teeth_visible"),
    ("mouth_closed closed_mouth", "mouth_open open_mouth"),
    ("eyes_open open_eyes", "eyes_closed closed_eyes eyes_shut"),
    ("blond_hair blond blonde blonde_hair", ""),
    ("gray_hair grey_hair white_hair", ""),
    ("curly_hair curly", ""),
    ("bangs fringe", ""),
    ("child children kid kids", ""),
    ("baby babies infant", ""),
    ("senior elderly old", ""),
    ("youth young", ""),
    ("face_mask mask masked", ""),
    ("profile side_view", ""),
    ("wearing_lipstick lipstick", ""),
    ("wearing_earrings earrings", ""),
    ("wearing_necktie necktie tie", ""),
    ("blurry blurred", "sharp"),
    ("animal animals", ""),
    ("artwork artworks art", ""),
)
_NEGATION = re.compile("(?:no|not|non|without)_(.+)")


def resolve(name: str, known: Collection[str]) -> str:
    """The known attribute that `name` means: in any case, with any separators, or by a synonym."""
    found, is_same = resolve_sense(name, known)
    if not is_same:
        raise UnknownAttributeError(f"{name!r} is the opposite of {found}: use that name here")
    return found


def resolve_sense(name: str, known: Collection[str]) -> tuple[str, bool]:
    """As `resolve`, and False with it if `name` is its opposite, as `female` is of `male`."""
    if found := find_attribute(name, known):
        return found
    if not known:
        raise UnknownAttributeError(f"unknown attribute {name!r}: this index has no attributes")
    import difflib

    wanted = normalise_name(name)
    containing = [candidate for candidate in known if wanted and wanted in candidate]
    similar = difflib.get_close_matches(wanted, list(known), n=3, cutoff=0)
    nearest = list(dict.fromkeys(containing + similar))[:3]
    raise UnknownAttributeError(f"unknown attribute {name!r}: the nearest are {', '.join(nearest)}")


def find_attribute(name: str, known: Collection[str]) -> tuple[str, bool] | None:
    """As `resolve_sense`, or None. A name that the index has always means that attribute."""
    if name in known:
        return name, True
    wanted = normalise_name(name)
    spelled = {normalise_name(candidate): candidate for candidate in known}
    if wanted in spelled:
        return spelled[wanted], True
    if (negated := _NEGATION.fullmatch(wanted)) and negated[1] in spelled:
        return spelled[negated[1]], False
    meaning, sense = _meaning(wanted)
    for spelling, candidate in spelled.items():
        its_meaning, its_sense = _meaning(spelling)
        if its_meaning == meaning:
            return candidate, its_sense == sense
    return None


def new_name(text: str) -> str:
    """The name under which an attribute that the user calls `text` is stored."""
    name = normalise_name(text)
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(
            f"{text!r} cannot name an attribute: use up to {LONGEST_NAME} letters and digits"
        )
    return name


def _meaning(name: str) -> tuple[str, bool]:
    negated = _NEGATION.fullmatch(name)
    word, sense = (negated[1], False) if negated else (name, True)
    for same, opposite in _MEANINGS:
        if word in f"{same} {opposite}".split():
            return same, sense == (word in same.split())
    return word, sense
