"""dlib's HOG face detector, asked only about the places that a fast cascade proposes."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from asc_index.faces.cascade import Cascade
from asc_index.faces.gradients import even_tones
from asc_index.faces.proposals import Proposal, merge_windows
from asc_index.faces.window import Landmarker, ScoredWindow, Window

# Evidence is in log odds that a proposal is a face. The weights come from logistic regression on
# people held out of training, with the bar lowered to keep the faces that dlib alone would keep.
_SURE, _HOPELESS = 5.0, -6.0  # at first sight; between them a proposal gets a second look
_ODD_ANGLE = 4.0  # the extra evidence that a face needs if it is not upright or like a found one
_LEAST_ODD_SCORE = 6.0  # at such an angle, a weaker proposal is not worth a look
_SAME_ANGLE = math.radians(35)
_NO_RESPONSE = -2.0

Memo = Callable[[str, Callable[[], bytes]], bytes]
"""Given a name and a way to make some bytes, returns them, perhaps from an earlier run."""


class HogFilters:
    """dlib's five frontal and near-frontal filters. Threads may share this.

    dlib takes half a second to unpack them, and 3 ms to load them once saved; hence `memo`.
    """

    def __init__(self, memo: Memo = lambda _, make: make()) -> None:
        self._memo = memo
        self._saved: bytes | None = None
        self._lock = threading.Lock()
        self._local = threading.local()  # a detector shared by threads corrupts the heap

    def score(self, grey: np.ndarray, window: Window, widely: bool = False) -> float:
        """The best response to the window, turned upright. dlib calls it a face above 0.

        `widely` also tries nearby places and sizes, and takes three times as long.
        """
        face, side = (84, 112) if widely else (72, 80)
        patch = window.moved(0, 0.03).cut(grey, face, side)
        boxes, scores, _ = self._detector().run(patch, 0, _NO_RESPONSE)
        # A response off to one side belongs to a neighbouring face.
        gaps = (math.dist((box.center().x, box.center().y), (side / 2,) * 2) for box in boxes)
        central = (score for score, gap in zip(scores, gaps, strict=True) if gap < 0.3 * face)
        return max(central, default=_NO_RESPONSE)

    def _detector(self) -> Any:
        if not hasattr(self._local, "detector"):
            import dlib

            with self._lock:
                self._saved = self._saved or self._memo(
                    f"dlib-{dlib.__version__}-hog",
                    lambda: dlib.get_frontal_face_detector().__getstate__()[0],
                )
            detector = dlib.fhog_object_detector.__new__(dlib.fhog_object_detector)
            detector.__setstate__((self._saved,))  # dlib's own format, not a pickle
            self._local.detector = detector
        return self._local.detector


class HogDetector:
    """Finds faces at any angle in the picture's plane. Threads may share it."""

    def __init__(self, cascade: Cascade, landmarker: Landmarker, filters: HogFilters) -> None:
        self._cascade = cascade
        self._landmarker = landmarker
        self._filters = filters

    def detect(self, grey: np.ndarray, smallest: float) -> list[ScoredWindow]:
        grey = even_tones(grey)
        found: list[ScoredWindow] = []
        angles = [0.0]
        for proposal in merge_windows(*self._cascade.scan(grey, smallest)):
            odd = all(_apart(proposal.window.angle, angle) > _SAME_ANGLE for angle in angles)
            if odd and proposal.score < _LEAST_ODD_SCORE:
                continue
            if any(face.window.covers(proposal.window) for face in found):
                continue
            prior = -_ODD_ANGLE if odd else _prominence(proposal.window, grey)
            window, evidence = self._examine(grey, proposal, prior)
            if evidence > 0:
                found.append(ScoredWindow(window, 1 / (1 + math.exp(-evidence / 3))))
                if odd:  # perhaps the whole picture lies on its side
                    angles.append(window.angle)
        return found

    def _examine(self, grey: np.ndarray, proposal: Proposal, prior: float) -> tuple[Window, float]:
        window, score = proposal
        evidence = prior + 0.56 * score + 7.1 * self._filters.score(grey, window) - 2.6
        if _HOPELESS < evidence < _SURE:
            _, window, quality = self._landmarker.fit(grey, window, close=True)
            response = self._filters.score(grey, window, widely=True)
            evidence = prior + 0.26 * score + 5.1 * response + 0.7 * quality - 2.3
        return window, evidence


def _prominence(window: Window, grey: np.ndarray) -> float:
    """Evidence from size: a picture has few places for a large face, so few can deceive."""
    return float(np.interp(window.size / math.sqrt(grey.size), (0.1, 0.3), (0, 2)))


def _apart(angle: float, other: float) -> float:
    return abs(math.remainder(angle - other, math.tau))
