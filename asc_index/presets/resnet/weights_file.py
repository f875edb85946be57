"""Read the weights of dlib's face network from dlib's own serialisation.

The file lists the layers from the input up, but not how the residual blocks connect them, so the
reader expects the one architecture that dlib published and refuses any other.
"""

import math
from dataclasses import dataclass

import numpy as np

from asc_index.errors import ModelError

INPUT_SIZE = 150
VECTOR_LENGTH = 128
_STEM_CHANNELS = 32
# Each stage's channels and residual blocks. Every stage but the first begins by halving the map.
_STAGES = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))
_INPUT_LAYER = b"input_rgb_image_sized"


@dataclass(frozen=True, eq=False)
class Convolution:
    """A convolution with the affine layer that follows it folded in."""

    filters: np.ndarray  # (out, in, side, side)
    biases: np.ndarray  # (out,)
    stride: int

    @property
    def padding(self) -> int:
        return self.filters.shape[-1] // 2 if self.stride == 1 else 0


@dataclass(frozen=True, eq=False)
class NetworkWeights:
    """Everything that the network has learned."""

    channel_means: np.ndarray  # (3,)
    stem: Convolution
    stages: tuple[tuple[tuple[Convolution, Convolution], ...], ...]  # stage, block, layer
    embedding: np.ndarray  # (256, VECTOR_LENGTH)


def read_network(data: bytes, name: str) -> NetworkWeights:
    """Parse the bytes of `dlib_face_recognition_resnet_model_v1.dat`."""
    stream = _Stream(data, name)
    channel_means = _read_header(stream)
    stem = _read_convolution(stream, 3, _STEM_CHANNELS, side=7, stride=2, is_first=True)
    stream.plain_layer(b"relu_")
    stream.plain_layer(b"max_pool_2", 3, 3, 2, 2, 0, 0)
    stages, inputs = [], _STEM_CHANNELS
    for stage, (channels, block_count) in enumerate(_STAGES):
        blocks = []
        for block in range(block_count):
            blocks.append(_read_block(stream, inputs, channels, halves=stage > 0 and block == 0))
            inputs = channels
        stages.append(tuple(blocks))
    stream.plain_layer(b"avg_pool_2", 0, 0, 1, 1, 0, 0)
    return NetworkWeights(channel_means, stem, tuple(stages), _read_embedding(stream, inputs))


class _Stream:
    """A cursor over dlib's primitive types."""

    def __init__(self, data: bytes, name: str) -> None:
        self._data = memoryview(data)
        self._name = name
        self._position = 0

    def require(self, condition: bool) -> None:
        if not condition:
            raise ModelError(
                f"{self._name} is cut short or is not dlib's face network "
                f"(at byte {self._position}): get it with 'asc-index models fetch'"
            )

    def take(self, count: int) -> memoryview:
        self.require(0 <= count <= len(self._data) - self._position)
        self._position += count
        return self._data[self._position - count : self._position]

    def integer(self) -> int:
        """A byte with the sign and the length, then the magnitude, low byte first."""
        control = self.take(1)[0]
        self.require(1 <= control & 0x7F <= 8)
        magnitude = int.from_bytes(self.take(control & 0x7F), "little")
        return -magnitude if control & 0x80 else magnitude

    def real(self) -> float:
        mantissa, exponent = self.integer(), self.integer()
        self.require(abs(exponent) < 64)
        return math.ldexp(mantissa, exponent)

    def expect(self, *integers: int) -> None:
        for integer in integers:
            self.require(self.integer() == integer)

    def expect_text(self, text: bytes) -> None:
        self.require(self.take(self.integer()) == text)

    def tensor(self, *shape: int) -> np.ndarray:
        self.expect(2, *shape)
        values = np.frombuffer(self.take(4 * math.prod(shape)), "<f4")
        self.require(bool(np.isfinite(values).all()))
        return values.astype(np.float64)

    def skip_training_rates(self) -> None:
        for _ in range(4):
            self.real()

    def end_layer(self) -> None:
        """Three flags, then the gradients and cached output, which a saved network leaves empty."""
        self.take(3)
        for _ in range(3):
            self.tensor(0, 0, 0, 0)

    def plain_layer(self, kind: bytes, *settings: int) -> None:
        self.expect_text(kind)
        self.expect(*settings)
        self.end_layer()

    def expect_end(self) -> None:
        self.require(self._position == len(self._data))


def _read_header(stream: _Stream) -> np.ndarray:
    stream.expect(1)
    stream.expect_text(b"loss_metric_2")
    stream.real()  # the margin
    stream.real()  # the distance threshold
    # Each layer writes its version before the layers under it. The next number is a text's length.
    while (number := stream.integer()) != len(_INPUT_LAYER):
        stream.require(1 <= number <= 3)
    stream.require(stream.take(number) == _INPUT_LAYER)
    means = np.array([stream.real() for _ in range(3)], np.float32)
    stream.expect(INPUT_SIZE, INPUT_SIZE)
    return means


def _read_convolution(
    stream: _Stream, inputs: int, outputs: int, side: int, stride: int, is_first: bool = False
) -> Convolution:
    padding = side // 2 if stride == 1 else 0
    stream.expect_text(b"con_4")
    values = stream.tensor(outputs * (inputs * side * side + 1), 1, 1, 1)
    stream.expect(outputs, side, side, stride, stride, padding, padding)
    stream.expect(1, outputs, inputs, side, side, 1, 1, outputs, 1, 1)
    stream.skip_training_rates()
    stream.end_layer()
    if is_first:
        stream.expect(1)  # tensors for each input picture

    stream.expect_text(b"affine_")
    gains, offsets = stream.tensor(2 * outputs, 1, 1, 1).reshape(2, outputs)
    stream.expect(1, 1, outputs, 1, 1, 1, 1, outputs, 1, 1, 0)
    stream.end_layer()

    filters = values[:-outputs].reshape(outputs, inputs, side, side) * gains[:, None, None, None]
    biases = values[-outputs:] * gains + offsets
    stream.require(max(np.abs(filters).max(), np.abs(biases).max()) <= np.finfo(np.float32).max)
    return Convolution(filters.astype(np.float32), biases.astype(np.float32), stride)


def _read_block(
    stream: _Stream, inputs: int, outputs: int, halves: bool
) -> tuple[Convolution, Convolution]:
    first = _read_convolution(stream, inputs, outputs, side=3, stride=2 if halves else 1)
    stream.plain_layer(b"relu_")
    second = _read_convolution(stream, outputs, outputs, side=3, stride=1)
    if halves:
        stream.plain_layer(b"avg_pool_2", 2, 2, 2, 2, 0, 0)
    stream.plain_layer(b"add_prev_")
    stream.plain_layer(b"relu_")
    return first, second


def _read_embedding(stream: _Stream, inputs: int) -> np.ndarray:
    stream.expect_text(b"fc_2")
    stream.expect(VECTOR_LENGTH, inputs)
    values = stream.tensor(inputs, VECTOR_LENGTH, 1, 1)
    stream.expect(1, inputs, VECTOR_LENGTH, 1, 1, 1, 0, 0, 0, 0, 1)  # weights, and no biases
    stream.skip_training_rates()
    stream.end_layer()
    stream.expect_end()
    return values.reshape(inputs, VECTOR_LENGTH).astype(np.float32)
