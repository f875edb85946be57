"""Which attributes cannot be seen when part of a head is out of the frame, or covered."""

from collections.abc import Sequence

import numpy as np

# Below the eyes, in distances between them.
PART_HEIGHTS = {"crown": -1.55, "hairline": -1.15, "mouth": 1.1, "collar": 2.2}

_SCALP = "bald receding_hairline"
_HAIR = "black_hair blond_hair gray_hair brown_hair curly_hair straight_hair bangs"
_MOUTH = "smiling frowning teeth_not_visible mouth_closed mustache wearing_lipstick"
# For a part that is cut off, or a thing worn: what it hides, and what it may hide only in part.
_HIDES = {
    "crown": (_SCALP, ""),
    "hairline": (_HAIR, "wearing_hat"),
    "mouth": (_MOUTH, "beard goatee face_mask"),
    "collar": ("", "long_hair wearing_necktie"),
    "wearing_hat": (_SCALP, _HAIR),
    "sunglasses": ("eyes_open brown_eyes", ""),
    "face_mask": (_MOUTH, "beard goatee"),
}


def hidden_arrays(names: Sequence[str]) -> dict[str, np.ndarray]:
    """For a model file: under each cover, the probability up to which an attribute is unknown.

    What is hidden in part may be seen to be there, but not to be absent.
    """
    limits = [
        [1 if name in whole.split() else 0.5 if name in partly.split() else -1 for name in names]
        for whole, partly in _HIDES.values()
    ]
    return {"covers": np.array(list(_HIDES)), "hidden_below": np.array(limits, np.float16)}
