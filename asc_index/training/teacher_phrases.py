"""What the teacher is asked of each bundled attribute: phrases for it, and phrases against it."""

_PERSON = ("a person", "a face")
_AGES = ("a teenager", "a young adult", "a middle-aged person")
_SHAVEN = ("a clean-shaven man", "a man", "a person")
_SCULPTED = ("a statue", "a sculpture of a head", "a doll")
_DRAWN = ("a drawing of a face", "a cartoon")
_MISTAKEN_FOR_ART = ("a person with face paint", "an old photograph of a person")

PHRASES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "male": (("a man", "a boy"), ("a woman", "a girl")),
    "eyeglasses": (
        ("a person wearing eyeglasses", "a person in clear spectacles"),
        (*_PERSON, "a person wearing sunglasses"),
    ),
    "sunglasses": (
        ("a person wearing sunglasses", "a person in dark shades"),
        (*_PERSON, "a person wearing eyeglasses"),
    ),
    "smiling": (("a smiling person", "a happy person"), ("a serious person", "a sad person")),
    "teeth_not_visible": (
        ("a person with closed lips", "a person with a closed mouth"),
        ("a person showing their teeth", "a person with a toothy grin"),
    ),
    "black_hair": (
        ("a person with black hair",),
        ("a person with brown hair", "a person with blond hair", "a person with gray hair"),
    ),
    "blond_hair": (
        ("a person with blond hair",),
        ("a person with brown hair", "a person with black hair", "a person with gray hair"),
    ),
    "gray_hair": (
        ("a person with gray hair", "a person with white hair"),
        ("a person with brown hair", "a person with black hair", "a person with blond hair"),
    ),
    "bald": (("a bald man", "a person with a bald head"), ("a man", "a person with short hair")),
    "mustache": (("a man with a mustache", "a person with a moustache"), _SHAVEN),
    "beard": (("a man with a beard", "a bearded person"), _SHAVEN),
    "bangs": (("a person with bangs", "a person with a fringe over the forehead"), _PERSON),
    "wearing_hat": (
        ("a person wearing a hat", "a person wearing a cap", "a person wearing a helmet"),
        _PERSON,
    ),
    "senior": (("an elderly person", "an old man", "an old woman"), _AGES),
    "youth": (
        ("a teenager", "a young man", "a young woman"),
        ("a middle-aged man", "a middle-aged woman", "an elderly person"),
    ),
    "wearing_lipstick": (
        ("a woman wearing lipstick", "a woman with red lips"),
        ("a woman", "a man"),
    ),
    "child": (("a child", "a little boy", "a little girl", "a toddler"), _AGES),
    "baby": (("a baby", "an infant"), ("a child", "a person")),
    "long_hair": (("a person with long hair",), ("a person with short hair",)),
    "curly_hair": (("a person with curly hair",), ("a person with straight hair", "a person")),
    "straight_hair": (
        ("a person with straight hair",),
        ("a person with curly hair", "a bald person", "a person wearing a hat"),
    ),
    "receding_hairline": (("a man with a receding hairline", "a balding man"), ("a man",)),
    "eyes_open": (("a person with open eyes", "a person"), ("a person with closed eyes",)),
    "mouth_closed": (
        ("a person with closed lips", "a person with a closed mouth"),
        ("a person showing their teeth", "a person with an open mouth"),
    ),
    "wearing_earrings": (("a woman wearing earrings",), ("a woman", "a person")),
    "wearing_necktie": (("a person wearing a necktie", "a man in a suit and tie"), ("a man",)),
    "face_mask": (("a person wearing a face mask", "a person in a surgical mask"), _PERSON),
    "profile": (
        ("a face in profile", "a person seen from the side"),
        ("a face from the front", "a person looking at the camera"),
    ),
    "blurry": (("a blurry face", "a person out of focus"), ("a sharp face", "a person")),
    "animal": (("an animal", "a dog", "a cat", "a monkey", "a horse"), (*_PERSON, "a blurry face")),
    "artwork": (
        (*_SCULPTED, "an oil painting of a face", "a painted portrait", *_DRAWN),
        ("a person", "a man", "a woman", "a baby", "a blurry face", *_MISTAKEN_FOR_ART),
    ),
}
