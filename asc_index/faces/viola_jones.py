"""Viola and Jones's detector, with the frontal cascade that OpenCV ships."""

import threading
from pathlib import Path

import cv2
import numpy as np

from asc_index.errors import ModelError
from asc_index.faces.align import invert, resize
from asc_index.faces.window import ScoredWindow, Window, distinct
from asc_index.geometry import Box

_CASCADE = "haarcascade_frontalface_alt2.xml"
_SCANNED_FACE = 22  # a little over the cascade's 20, so that the smallest face gets enough votes
_VOTES = 4
_MARGIN = 0.2  # of the short side; the cascade needs room around a face that fills the frame


class ViolaJonesDetector:
    """Finds upright frontal faces. Threads may share it."""

    def __init__(self) -> None:
        self._local = threading.local()  # a cascade shared by threads returns wrong boxes

    def detect(self, grey: np.ndarray, smallest: float) -> list[ScoredWindow]:
        scanned, to_scanned = resize(grey, _SCANNED_FACE / smallest)
        found = self._scan(scanned, 0, 0)
        # Only large faces can need the margin, and scanning it for small ones would be slow.
        short = min(scanned.shape)
        found += self._scan(scanned, round(_MARGIN * short), round(0.6 * short))
        back = invert(to_scanned)
        return distinct(ScoredWindow(window.transformed(back), sure) for window, sure in found)

    def _scan(self, grey: np.ndarray, margin: int, smallest: int) -> list[ScoredWindow]:
        padded = cv2.copyMakeBorder(grey, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        boxes, votes = self._cascade().detectMultiScale2(
            padded, scaleFactor=1.1, minNeighbors=_VOTES, minSize=(smallest, smallest)
        )
        found = []
        for (left, top, width, height), count in zip(boxes, votes, strict=True):
            box = Box(int(left) - margin, int(top) - margin, int(width), int(height))
            # This cascade's boxes are larger than our windows, and sit higher.
            window = Window.from_box(box).moved(0, 0.067, 0.91)
            found.append(ScoredWindow(window, int(count) / (int(count) + _VOTES)))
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
