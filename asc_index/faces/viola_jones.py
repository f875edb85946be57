"""Viola and Jones's detector, with the frontal cascade that OpenCV ships."""

import threading
from pathlib import Path

import cv2
import numpy as np

from asc_index.errors import ModelError
from asc_index.faces.align import compose, invert, resize, warp
from asc_index.faces.gradients import even_tones
from asc_index.faces.window import Landmarker, ScoredWindow, Window, distinct
from asc_index.geometry import Box

_CASCADE = "haarcascade_frontalface_alt2.xml"
_SCANNED_FACE = 22  # a little over the cascade's 20, so that the smallest face gets enough votes
_VOTES = 4  # more than these make a face
_MARGIN = 0.2  # of the short side; the cascade needs room around a face that fills the frame
_TILTS = (-22, 22)  # degrees
_VOTE_WORTH = 0.5  # in the quality of a landmarker's fit
_JUDGED = Window(63.5, 63.5, 64)  # where a doubtful face lies in its cut-out of 128 pixels


class ViolaJonesDetector:
    """Finds frontal faces. Threads may share it.

    Given a `judge`, it also keeps a window with few votes if landmarks fit there, and looks for
    tilted faces in a picture that has no upright one.
    """

    def __init__(self, judge: Landmarker | None = None) -> None:
        self._judge = judge
        self._local = threading.local()  # a cascade shared by threads returns wrong boxes

    def detect(self, grey: np.ndarray, smallest: float) -> list[ScoredWindow]:
        scanned, to_scanned = resize(grey, _SCANNED_FACE / smallest)
        # Only large faces can need the margin, and scanning it for small ones would be slow.
        short = min(scanned.shape)
        voted = self._scan(scanned, to_scanned)
        voted += self._scan(scanned, to_scanned, round(_MARGIN * short), round(0.6 * short))
        faces = self._faces(grey, voted)
        if faces or self._judge is None:
            return faces
        size, voted = (scanned.shape[1], scanned.shape[0]), []
        for degrees in _TILTS:
            turn = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, 1)
            voted += self._scan(warp(scanned, turn, size, 0), compose(turn, to_scanned), step=1.2)
        return self._faces(grey, voted)

    def _faces(self, grey: np.ndarray, voted: list[tuple[Window, int]]) -> list[ScoredWindow]:
        faces = [ScoredWindow(w, votes / (votes + _VOTES)) for w, votes in voted if votes > _VOTES]
        # A picture with no sure face probably has one, so there a window's few votes count for it.
        worth = 0 if faces else _VOTE_WORTH
        for window, votes in voted:
            is_new = not any(face.window.covers(window) for face in faces)
            if is_new and self._looks_like_face(grey, window, worth * (votes - 1)):
                faces.append(ScoredWindow(window, votes / (votes + _VOTES)))
        return distinct(faces)

    def _looks_like_face(self, grey: np.ndarray, window: Window, credit: float) -> bool:
        if self._judge is None:
            return False
        fit = self._judge.fit(even_tones(window.cut(grey, _JUDGED.size, 128)), _JUDGED)
        stayed = _JUDGED.covers(fit.window) and 0.7 < fit.window.size / _JUDGED.size < 1.4
        return stayed and fit.quality + credit > 0

    def _scan(
        self,
        grey: np.ndarray,
        to_grey: np.ndarray,
        margin: int = 0,
        smallest: int = 0,
        step: float = 1.1,
    ) -> list[tuple[Window, int]]:
        """Windows with their votes, in the picture that the transform `to_grey` starts from."""
        padded = cv2.copyMakeBorder(grey, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        least = _VOTES if self._judge is None else 0
        cascade = self._cascade()
        boxes, votes = cascade.detectMultiScale2(padded, step, least, minSize=(smallest, smallest))
        if not least:  # grouping drops a box that has no neighbour, so each is given twice
            boxes, votes = cv2.groupRectangles(np.reshape(boxes, (-1, 4)).tolist() * 2, 1, 0.2)
            votes = (np.ravel(votes) // 2).tolist()
        found = []
        for (left, top, width, height), count in zip(boxes, votes, strict=True):
            box = Box(int(left) - margin, int(top) - margin, int(width), int(height))
            # This cascade's boxes are larger than our windows, and sit higher.
            window = Window.from_box(box).moved(0, 0.067, 0.91)
            found.append((window.transformed(invert(to_grey)), int(count)))
        return found

    def _cascade(self) -> cv2.CascadeClassifier:
        if not hasattr(self._local, "cascade"):
            path = Path(cv2.__file__).parent / "data" / _CASCADE
            if not path.is_file():
                raise ModelError(f"{path} is missing: install 'opencv-python-headless<5' by pip")
            # From memory, because OpenCV cannot open a path with non-ASCII letters on Windows.
            flags = cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
            storage = cv2.FileStorage(path.read_text("utf-8"), flags)
            cascade = cv2.CascadeClassifier()
            cascade.read(storage.getFirstTopLevelNode())
            self._local.cascade = cascade
        return self._local.cascade
