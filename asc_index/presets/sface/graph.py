"""Lay SFace out as an ONNX graph: in floats for an accelerator, int8-quantised for a processor.

Both go from `faces`, (n, 112, 112, 3) RGB bytes, to `vectors`, (n, 128), and to the last layer's
`maps`, (n, rows, columns, channels). Those tell attributes best, and still show the glasses and
hats that the vector leaves out. Earlier layers add nothing to them.
"""

from typing import Any

import numpy as np

from asc_index.modelstore.graphs import (
    LARGEST_WEIGHT,
    RUNTIME_OPERATORS,
    GraphBuilder,
    quantise_filters,
)
from asc_index.presets.sface.recipe import SIDE
from asc_index.presets.sface.weights_file import Layer, Weights

_INPUT: dict[str, list[int | str]] = {"faces": ["n", SIDE, SIDE, 3]}
_ONE = np.float32(1)
_SLOPE_STEP = np.float32(1 / 127)


def float_graph(weights: Weights) -> bytes:
    graph = GraphBuilder()
    top = graph.node("Transpose", graph.node("Cast", "faces", to=1), perm=[0, 3, 1, 2])
    top = graph.node("Mul", graph.node("Sub", top, np.float32(127.5)), np.float32(1 / 128))
    for layer in weights.layers:
        top = graph.node("Conv", top, layer.filters, layer.biases, **_geometry(layer))
        top = graph.node("PRelu", top, layer.slopes[:, None, None])
    maps = graph.node("Transpose", top, perm=[0, 2, 3, 1])
    matrix = weights.matrix.reshape(len(weights.matrix), -1)
    vectors = graph.node("Gemm", graph.node("Flatten", top), matrix, weights.offsets, transB=1)
    return graph.serialise(_INPUT, {"vectors": vectors, "maps": maps})


def quantised_graph(weights: Weights, reach: float, zero: int) -> bytes:
    """A channel's bytes span `reach` deviations each side of its mean, with 0 at the byte `zero`.

    The runtime has one step for a whole map. A PReLU commutes with scaling, so each channel's own
    step is folded into the weights on either side of it.
    """
    graph = GraphBuilder()
    scale = _ONE, np.uint8(zero)
    top, steps, source = "faces", np.full(3, 1 / 128), (_ONE, np.uint8(128))
    for number, layer in enumerate(weights.layers):
        filters = layer.filters * (
            steps[:, None, None, None] if layer.is_depthwise else steps[:, None, None]
        )
        biases = layer.biases + (filters.sum(axis=(1, 2, 3)) / 2 if number == 0 else 0)
        # max(x, slope * x) is a PReLU for slopes up to 1. A steeper one is that of -x, scaled.
        is_steep = layer.slopes > 1
        signs = np.where(is_steep, -1, 1)
        slopes = np.where(is_steep, 1 / layer.slopes.clip(min=1), layer.slopes)
        means, spans = signs * layer.means, reach * layer.deviations
        steps = signs * np.maximum((spans + means) / (255 - zero), (spans - means) / zero)

        largest = 127 if layer.is_depthwise else LARGEST_WEIGHT
        codes, sizes = quantise_filters(filters / steps[:, None, None, None], largest)
        top = graph.node(
            "QLinearConv",
            *(top, *source, codes, sizes, np.int8(0), *scale),
            np.rint(biases / steps / sizes).astype(np.int32),
            domain=RUNTIME_OPERATORS,
            channels_last=1,
            **_geometry(layer),
        )
        # As a convolution of each channel alone, which the runtime does faster than a product.
        factors = np.rint(slopes / _SLOPE_STEP).astype(np.int8).reshape(-1, 1, 1, 1)
        below = graph.node(
            "QLinearConv",
            *(top, *scale, factors, _SLOPE_STEP, np.int8(0), *scale),
            domain=RUNTIME_OPERATORS,
            channels_last=1,
            group=len(factors),
        )
        top, source = graph.node("Max", top, below), scale
        steps = steps * np.where(is_steep, layer.slopes, 1)

    maps = graph.node("Mul", graph.node("DequantizeLinear", top, *scale), np.float32(steps))
    matrix = (weights.matrix * steps[:, None, None]).transpose(0, 2, 3, 1)
    codes, sizes = quantise_filters(matrix.reshape(len(matrix), -1))
    sums = graph.node("MatMulInteger", graph.node("Flatten", top), codes.T, np.uint8(zero))
    vectors = graph.node("Mul", graph.node("Cast", sums, to=1), sizes)
    return graph.serialise(
        _INPUT, {"vectors": graph.node("Add", vectors, weights.offsets), "maps": maps}
    )


def _geometry(layer: Layer) -> dict[str, Any]:
    return {
        "strides": [layer.stride] * 2,
        "pads": [layer.filters.shape[-1] // 2] * 4,
        "group": len(layer.filters) if layer.is_depthwise else 1,
    }
