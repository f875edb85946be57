"""Lay dlib's face network out as an ONNX graph, in floats or int8-quantised.

Quantised, it runs several times as fast. That graph is the float one with a rounding after every
layer, and the runtime fuses each layer with the roundings around it into one integer operator.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asc_index.modelstore.graphs import GraphBuilder, quantise_filters
from asc_index.presets.resnet.weights_file import INPUT_SIZE, Convolution, NetworkWeights

_INPUT = {"chip": [1, INPUT_SIZE, INPUT_SIZE, 3]}

Range = tuple[float, float]


def build_graph(weights: NetworkWeights, ranges: Sequence[Range] | None = None) -> bytes:
    """Return a model from `chip`, (1, 150, 150, 3) RGB bytes, to `vector` and `inner`.

    `inner` is the third stage's output, (1, 128, 8, 8). It still shows the glasses, hats and
    expressions that the later stages learn to ignore. With the `ranges` of the layers' outputs,
    the model computes in int8.
    """
    graph = _Graph(ranges)
    return graph.serialise(_INPUT, _lay_out(graph, weights))


def build_probe(weights: NetworkWeights) -> bytes:
    """A float model whose outputs are those of the layers that need a range, in order."""
    graph = _Graph(None)
    _lay_out(graph, weights)
    return graph.serialise(
        _INPUT, {f"layer{number}": name for number, name in enumerate(graph.layers)}
    )


class _Map(NamedTuple):
    name: str
    side: int
    step: float = 1.0  # between the values that its bytes stand for
    zero: int = 0  # the byte that stands for 0


def _lay_out(graph: "_Graph", weights: NetworkWeights) -> dict[str, str]:
    pixels = graph.node("Transpose", "chip", perm=[0, 3, 1, 2])
    top = _Map(graph.node("DequantizeLinear", pixels, np.float32(1), np.uint8(0)), INPUT_SIZE)
    # The stem has no padding, so taking the mean colour off the pixels is a change of its biases.
    filters = weights.stem.filters / 256
    biases = weights.stem.biases - filters.sum(axis=(2, 3)) @ weights.channel_means
    top = graph.convolve(top, Convolution(filters, biases, weights.stem.stride), rectify=True)
    top = graph.pool("MaxPool", top, 3)

    stage_outputs = []
    for stage in weights.stages:
        for first, second in stage:
            top = _add_block(graph, top, first, second)
        stage_outputs.append(top.name)

    pooled = graph.node("ReduceMean", top.name, axes=[2, 3], keepdims=0)
    return {"vector": graph.node("MatMul", pooled, weights.embedding), "inner": stage_outputs[2]}


def _add_block(graph: "_Graph", shortcut: _Map, first: Convolution, second: Convolution) -> _Map:
    branch = graph.convolve(graph.convolve(shortcut, first, rectify=True), second, rectify=False)
    if first.stride == 2:
        shortcut = graph.pool("AveragePool", shortcut, 2)
        # dlib adds tensors of unequal shape as if the smaller went on with zeros.
        outputs, inputs = first.filters.shape[:2]
        shortcut = graph.pad(shortcut, channels=outputs - inputs, pixels=0)
        branch = graph.pad(branch, channels=0, pixels=shortcut.side - branch.side)
    total = graph.node("Add", branch.name, shortcut.name)
    return graph.layer(graph.node("Relu", total), shortcut.side)


class _Graph(GraphBuilder):
    def __init__(self, ranges: Sequence[Range] | None) -> None:
        super().__init__()
        self.layers: list[str] = []
        self._ranges = ranges

    def layer(self, name: str, side: int) -> _Map:
        """A layer's output, which has a range of its own."""
        self.layers.append(name)
        if self._ranges is None:
            return _Map(name, side)
        low, high = self._ranges[len(self.layers) - 1]
        step = (high - low) / 255
        return self._rounded(_Map(name, side, step, round(-low / step)))

    def convolve(self, source: _Map, layer: Convolution, rectify: bool) -> _Map:
        filters = layer.filters
        padding = filters.shape[-1] // 2 if layer.stride == 1 else 0
        if source.side == 1:  # all taps but the centre fall on padding
            filters, padding = filters[:, :, 1:2, 1:2], 0
        learned: list[str | np.ndarray] = [filters, layer.biases]
        if self._ranges is not None:
            codes, steps = quantise_filters(filters, floor=1e-6)
            bias_steps = steps * np.float32(source.step)
            bias_codes = np.rint(layer.biases / bias_steps).astype(np.int32)
            learned = [self._dequantised(codes, steps), self._dequantised(bias_codes, bias_steps)]
        settings = {"strides": [layer.stride] * 2, "pads": [padding] * 4}
        output = self.node("Conv", source.name, *learned, **settings)
        side = (source.side + 2 * padding - filters.shape[-1]) // layer.stride + 1
        return self.layer(self.node("Relu", output) if rectify else output, side)

    def pool(self, operator: str, source: _Map, size: int) -> _Map:
        name = self.node(operator, source.name, kernel_shape=[size] * 2, strides=[2, 2])
        return self._rounded(source._replace(name=name, side=(source.side - size) // 2 + 1))

    def pad(self, source: _Map, channels: int, pixels: int) -> _Map:
        if not channels and not pixels:
            return source
        name = self.node("Pad", source.name, [0, 0, 0, 0, 0, channels, pixels, pixels])
        return self._rounded(source._replace(name=name, side=source.side + pixels))

    def _rounded(self, values: _Map) -> _Map:
        if self._ranges is None:
            return values
        scale = np.float32(values.step), np.uint8(values.zero)
        whole = self.node("QuantizeLinear", values.name, *scale)
        return values._replace(name=self.node("DequantizeLinear", whole, *scale))

    def _dequantised(self, codes: np.ndarray, steps: np.ndarray) -> str:
        """A constant that is stored as whole numbers, with a step for each output channel."""
        zeros = np.zeros(len(steps), codes.dtype)
        return self.node("DequantizeLinear", codes, steps, zeros, axis=0)
