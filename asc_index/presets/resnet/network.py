"""dlib's face network on ONNX Runtime."""

import numpy as np

from asc_index.modelstore.sessions import open_session
from asc_index.presets.resnet.weights_file import INPUT_SIZE

_MARGIN = 0.25
# Where the network expects the points of dlib's five-point predictor, in a unit face: the outer
# and inner corners of the viewer's right eye, those of the left eye, and the base of the nose.
_UNIT_POINTS = np.array(
    [
        [0.8595674595992, 0.2134981538014],
        [0.6460604764104, 0.2289674387677],
        [0.1205750620789, 0.2137274526848],
        [0.3340850613712, 0.2290642403242],
        [0.4901123135679, 0.6277975316475],
    ]
)
CHIP_POINTS = (_UNIT_POINTS + _MARGIN) / (1 + 2 * _MARGIN) * INPUT_SIZE - 0.5  # pixel centres
CHIP_LANDMARKS = [45, 42, 36, 39, 33]  # the same points among the 68


class FaceNetwork:
    """One object serves many threads."""

    def __init__(self, graph: bytes, device: str = "cpu") -> None:
        self._session = open_session(graph, device)

    def run(self, chip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """dlib's 128 numbers for a (150, 150, 3) uint8 RGB face, and a (128, 8, 8) inner map."""
        vector, inner = self._session.run(None, {"chip": chip[np.newaxis]})
        return vector[0], inner[0]
