"""What spoils a portrait: shut eyes, and blur.

Both lie in details that the linear classifiers' features pool away, so these take their place. They
read only what an index stores of a face. So an index can gain them without its photos.
"""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from asc_index.attributes import convnet
from asc_index.attributes.logistic import sigmoid
from asc_index.attributes.names import FLAW_ATTRIBUTES
from asc_index.attributes.nonhuman import features_id
from asc_index.modelstore.archive import ModelArrays
from asc_index.modelstore.arrays import numbers, texts

# Rows and columns of a crop. The eyes' are wide enough to hold those of a profile.
_EYES, _FACE = np.s_[36:76, 32:96], np.s_[40:100, 36:92]
_SMOOTHINGS = (0, 1, 2, 4)  # in pixels
_LINE = np.array([[1, -2, 1]], np.float32)
_BENDS = _LINE, _LINE.T, np.diag(_LINE[0] / 2), np.diag(_LINE[0] / 2)[::-1].copy()


class FlawModel:
    """A small network for the eyes, and a linear classifier of `detail` for blur.

    Beside the attribute model that it was trained with, blur is also judged by appearance features.
    """

    def __init__(self, arrays: ModelArrays, attributes_file: bytes) -> None:
        self._arrays, self._features = arrays, features_id(attributes_file)

    @property
    def applies(self) -> bool:
        """Classifiers that the user has trained since are left to speak for themselves."""
        return self._features in texts(self._arrays, "replaces")

    def revised(
        self, names: Sequence[str], probabilities: np.ndarray, crop: bytes, appearance: np.ndarray
    ) -> np.ndarray:
        """A face's probabilities, with this model's in place. What is unknown stays unknown."""
        if (grey := grey_crop(crop)) is None:
            return probabilities
        logits = eyes_logit(self._network, grey), self._blur_logit(grey, appearance)
        revised = probabilities.copy()
        for name, logit in zip(FLAW_ATTRIBUTES, logits, strict=True):
            if name in names and not np.isnan(revised[column := names.index(name)]):
                revised[column] = sigmoid(logit)
        return revised

    def _blur_logit(self, grey: np.ndarray, appearance: np.ndarray) -> float:
        key, terms = "blur", np.append(detail(grey), 1)
        if texts(self._arrays, "features", 1) == (self._features,):
            key, terms = "blur_with_appearance", np.append(terms, appearance)
        return float(terms @ numbers(self._arrays, key, len(terms)))

    @cached_property
    def _network(self) -> list[np.ndarray]:
        shapes = enumerate(convnet.SHAPES)
        return [numbers(self._arrays, f"eyes_{n}", *shape) for n, shape in shapes]


def grey_crop(crop: bytes) -> np.ndarray | None:
    """None if it is missing, or is the small blank that stands in for a lost one."""
    grey = cv2.imdecode(np.frombuffer(crop, np.uint8), cv2.IMREAD_GRAYSCALE) if crop else None
    return None if grey is None or len(grey) < _FACE[0].stop else grey


def eyes_logit(network: Sequence[np.ndarray], grey: np.ndarray) -> float:
    """That they are open: the mean for the face and its mirror image."""
    strip = eye_strip(grey)
    return float(convnet.forward(network, np.stack([strip, strip[:, ::-1]])).mean())


def eye_strip(grey: np.ndarray) -> np.ndarray:
    """The eyes of a crop with an even contrast, so that neither light nor skin colour counts."""
    strip = grey[_EYES].astype(np.float32)
    level = cv2.GaussianBlur(strip, (0, 0), 4)
    strip -= level
    return strip / (np.sqrt(cv2.GaussianBlur(strip * strip, (0, 0), 6)) + 2 + level / 50)


def detail(grey: np.ndarray) -> np.ndarray:
    """How much the face's brightness bends at each of four scales, in logarithms.

    Each scale gives the mean over four directions, and the least, since a shake blurs only one.
    """
    face, shown = grey[_FACE].astype(np.float32), _shown(grey[_FACE])
    scale = max(cv2.countNonZero(shown), 1) ** -0.5
    features: list[float] = []
    for smoothing in _SMOOTHINGS:
        smooth = cv2.GaussianBlur(face, (0, 0), smoothing) if smoothing else face
        bends = [scale * cv2.norm(cv2.filter2D(smooth, -1, each), mask=shown) for each in _BENDS]
        features += sum(bends) / len(bends), min(bends)
    return np.log(np.array(features) + 0.02)


def _shown(grey: np.ndarray) -> np.ndarray:
    """A mask without the plain grey beyond the photo's edge, whose border is always sharp."""
    is_picture = (np.abs(grey.astype(np.int16) - 128) > 1).astype(np.uint8)
    return cv2.erode(cv2.dilate(is_picture, np.ones((7, 7))), np.ones((19, 19)))
