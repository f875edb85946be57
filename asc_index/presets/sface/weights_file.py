"""Read SFace's weights from its maker's file, with each normalisation folded into its layer."""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Layer(NamedTuple):
    """A convolution, then a PReLU."""

    filters: np.ndarray  # (out, in or 1, side, side)
    biases: np.ndarray
    slopes: np.ndarray  # of each channel below zero
    means: np.ndarray  # of each channel before the PReLU, on the faces that it was trained on
    deviations: np.ndarray
    stride: int
    is_depthwise: bool


class Weights(NamedTuple):
    layers: list[Layer]  # the first reads (pixel - 127.5) / 128
    matrix: np.ndarray  # (128, channels, 7, 7)
    offsets: np.ndarray


def read_weights(data: bytes) -> Weights:
    """`data` is the pinned file, so its layout is known."""
    graph = onnx.load_from_string(data).graph
    values = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    steps: dict[str, list[tuple[list[np.ndarray], dict]]] = {}
    for node in graph.node:
        options = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        inputs = [values[name] for name in node.input if name in values]
        if node.op_type == "DequantizeLinear":
            codes, sizes, zeros = inputs
            values[node.output[0]] = _dequantised(codes, sizes, zeros, options["block_size"])
        elif node.op_type == "Reshape":
            values[node.output[0]] = inputs[0].reshape(inputs[1])
        else:
            steps.setdefault(node.op_type, []).append((inputs, options))

    *norms, before, after = steps["BatchNormalization"]
    layers = []
    for ((filters,), options), norm, ((slopes,), _) in zip(
        steps["Conv"], norms, steps["PRelu"], strict=True
    ):
        (scales, shifts), (gains, means, *_) = _affine(*norm), norm[0]
        folded = filters * scales[:, None, None, None], shifts, slopes.ravel()
        shape = options["strides"][0], options["group"] > 1
        layers.append(Layer(*folded, means, np.abs(gains), *shape))
    matrix, offsets = steps["Gemm"][0][0]
    matrix = matrix.reshape(len(matrix), -1, 7, 7)
    (scales, shifts), (last_scales, last_shifts) = _affine(*before), _affine(*after)
    offsets = (offsets + matrix.sum(axis=(2, 3)) @ shifts) * last_scales + last_shifts
    matrix = matrix * scales[:, None, None] * last_scales[:, None, None, None]
    return Weights(layers, matrix, offsets)


def _dequantised(codes: np.ndarray, steps: np.ndarray, zeros: np.ndarray, block: int) -> np.ndarray:
    blocks = np.arange(codes.shape[-1]) // block
    return (codes.astype(np.float32) - zeros[..., blocks]) * steps[..., blocks]


def _affine(inputs: list[np.ndarray], options: dict) -> tuple[np.ndarray, np.ndarray]:
    gain, shift, mean, variance = inputs
    scales = gain / np.sqrt(variance + np.float32(options["epsilon"]))
    return scales, shift - mean * scales
