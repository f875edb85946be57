"""Lay dlib's face network out as an ONNX graph, in floats or in bytes.

In bytes it runs several times as fast. That graph is the float one with a rounding after every
layer, and the runtime fuses each layer with the roundings around it into one integer operator.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from asc_index.presets.resnet.weights_file import INPUT_SIZE, Convolution, NetworkWeights

_OPSET = 17
_IR_VERSION = 8  # the oldest that has this opset, so that any supported runtime reads the graph
# With all 8 bits, the sums of products would overflow on x86 processors that lack VNNI.
_LARGEST_WEIGHT = 63

Range = tuple[float, float]


def build_graph(weights: NetworkWeights, ranges: Sequence[Range] | None = None) -> bytes:
    """Return a model from `chip`, (1, 150, 150, 3) RGB bytes, to `vector` and `inner`.

    `inner` is the third stage's output, (1, 128, 8, 8). It still shows the glasses, hats and
    expressions that the later stages learn to ignore. With the `ranges` of the layers' outputs,
    the model computes in bytes.
    """
    graph = _Graph(ranges)
    return graph.serialise(_lay_out(graph, weights))


def build_probe(weights: NetworkWeights) -> bytes:
    """A float model whose outputs are those of the layers that need a range, in order."""
    graph = _Graph(None)
    _lay_out(graph, weights)
    return graph.serialise({f"layer{number}": name for number, name in enumerate(graph.layers)})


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


class _Graph:
    """Collects nodes and constants, and names them."""

    def __init__(self, ranges: Sequence[Range] | None) -> None:
        self.layers: list[str] = []
        self._ranges = ranges
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, operator: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def layer(self, name: str, side: int) -> _Map:
        """A layer's output, which has a range of its own."""
        self.layers.append(name)
        if self._ranges is None:
            return _Map(name, side)
        low, high = self._ranges[len(self.layers) - 1]
        step = (high - low) / 255
        return self._rounded(_Map(name, side, step, round(-low / step)))

    def convolve(self, source: _Map, layer: Convolution, rectify: bool) -> _Map:
        filters, padding = layer.filters, layer.padding
        if source.side == 1:  # all taps but the centre fall on padding
            filters, padding = filters[:, :, 1:2, 1:2], 0
        learned: list[str | np.ndarray] = [filters, layer.biases]
        if self._ranges is not None:
            steps = np.abs(filters).max(axis=(1, 2, 3)).clip(min=1e-6) / _LARGEST_WEIGHT
            learned = [
                self._whole(filters, steps, np.int8),
                self._whole(layer.biases, steps * np.float32(source.step), np.int32),
            ]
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
        ends = np.array([0, 0, 0, 0, 0, channels, pixels, pixels], np.int64)
        name = self.node("Pad", source.name, ends)
        return self._rounded(source._replace(name=name, side=source.side + pixels))

    def serialise(self, outputs: dict[str, str]) -> bytes:
        renames = [helper.make_node("Identity", [node], [name]) for name, node in outputs.items()]
        chip_shape = [1, INPUT_SIZE, INPUT_SIZE, 3]
        graph = helper.make_graph(
            self._nodes + renames,
            "dlib_face_network",
            [helper.make_tensor_value_info("chip", TensorProto.UINT8, chip_shape)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _rounded(self, values: _Map) -> _Map:
        if self._ranges is None:
            return values
        scale = np.float32(values.step), np.uint8(values.zero)
        whole = self.node("QuantizeLinear", values.name, *scale)
        return values._replace(name=self.node("DequantizeLinear", whole, *scale))

    def _whole(self, values: np.ndarray, steps: np.ndarray, kind: type) -> str:
        """A constant that is stored as whole numbers, with a step for each output channel."""
        whole = np.rint(values.T / steps).T.astype(kind)
        return self.node("DequantizeLinear", whole, steps, np.zeros(len(steps), kind), axis=0)

    def _constant(self, array: np.ndarray | np.generic) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.array(array, order="C"), name))
        return name
