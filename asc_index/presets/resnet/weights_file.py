"""Read the weights of dlib's face network from dlib's own serialisation.

The file lists the layers from the input up, each after its name, but not how the residual blocks
connect them. It is pinned by its hash, so its layout is known.
"""

import math
from typing import NamedTuple

import numpy as np

INPUT_SIZE = 150
VECTOR_LENGTH = 128
_BLOCKS = (3, 4, 3, 3, 1)  # of each stage


class Convolution(NamedTuple):
    """A convolution with the affine layer that follows it folded in."""

    filters: np.ndarray  # (out, in, side, side)
    biases: np.ndarray  # (out,)
    stride: int


class NetworkWeights(NamedTuple):
    channel_means: np.ndarray  # (3,)
    stem: Convolution
    stages: list[list[tuple[Convolution, Convolution]]]  # stage, block, layer
    embedding: np.ndarray  # (256, VECTOR_LENGTH)


def read_network(data: bytes) -> NetworkWeights:
    """Parse the bytes of `dlib_face_recognition_resnet_model_v1.dat`."""
    stream = _Stream(data)
    stream.skip_past(b"input_rgb_image_sized")
    means = np.array([math.ldexp(*stream.integers(2)) for _ in "RGB"], np.float32)
    stem = _convolution(stream)
    stages = [[(_convolution(stream), _convolution(stream)) for _ in range(n)] for n in _BLOCKS]
    stream.skip_past(b"fc_2")
    outputs, inputs = stream.integers(2)
    embedding = stream.tensor().reshape(inputs, outputs).astype(np.float32)
    return NetworkWeights(means, stem, stages, embedding)


class _Stream:
    """A cursor over dlib's primitive types."""

    def __init__(self, data: bytes) -> None:
        self._data, self._position = data, 0

    def skip_past(self, name: bytes) -> None:
        self._position = self._data.index(name, self._position) + len(name)

    def integers(self, count: int) -> list[int]:
        """Each is a byte with the sign and the length, then the magnitude, low byte first."""
        values = []
        for _ in range(count):
            is_negative, length = divmod(self._take(1)[0], 0x80)
            magnitude = int.from_bytes(self._take(length), "little")
            values.append(-magnitude if is_negative else magnitude)
        return values

    def tensor(self) -> np.ndarray:
        _version, *shape = self.integers(5)
        return np.frombuffer(self._take(4 * math.prod(shape)), "<f4").astype(np.float64)

    def _take(self, count: int) -> bytes:
        self._position += count
        return self._data[self._position - count : self._position]


def _convolution(stream: _Stream) -> Convolution:
    stream.skip_past(b"con_4")
    values = stream.tensor()
    outputs, rows, columns, stride = stream.integers(4)
    stream.skip_past(b"affine_")
    gains, offsets = stream.tensor().reshape(2, outputs)
    filters = values[:-outputs].reshape(outputs, -1, rows, columns) * gains[:, None, None, None]
    biases = values[-outputs:] * gains + offsets
    return Convolution(filters.astype(np.float32), biases.astype(np.float32), stride)
