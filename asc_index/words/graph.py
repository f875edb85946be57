"""Lay SigLIP's two transformers out as ONNX graphs (Zhai et al., 2023).

Each has an exact form in floats, and a quick one for processors, which takes one input a run. The
quick one multiplies in int8, given the `statistics` of what it multiplies. For pictures, it also
merges tokens that have become alike (Bolya et al., "Token merging", 2023).
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
from onnx import TensorProto

from asc_index.modelstore.graphs import RUNTIME_OPERATORS, GraphBuilder, Operand
from asc_index.words.files import DIM, SIDE, TOKENS

Arrays = Mapping[str, np.ndarray]

_LAYERS, _HEADS, _PATCH = 12, 12, 16
_QUERY_SCALE = (DIM // _HEADS) ** -0.5
_INPUTS = {
    "image": ("vision_model", (SIDE, SIDE, 3), TensorProto.UINT8),
    "text": ("text_model", (TOKENS, DIM), TensorProto.FLOAT),
}
_MERGED = {4: 10, 6: 10, 8: 16, 9: 16, 10: 16}  # tokens that go, by layer


def build_graph(side: str, weights: Arrays, statistics: Arrays | None = None) -> bytes:
    """A model from `input` to `vectors`.

    The `image` side reads (n, 224, 224, 3) RGB bytes, the `text` side (n, 64, 768) embeddings.
    """
    graph = _Graph(side, weights, statistics)
    return graph.model({"vectors": _SIDES[side](graph)})


def build_probe(side: str, weights: Arrays) -> bytes:
    """The exact form, whose outputs are the values that need statistics, under their names."""
    graph = _Graph(side, weights, None)
    _SIDES[side](graph)
    return graph.model(graph.factors)


def _image_side(graph: "_Graph") -> str:
    node, grid = graph.node, SIDE // _PATCH
    pixels = node("Cast", "input", to=TensorProto.FLOAT)
    rows = node("Reshape", pixels, [0, grid, _PATCH, grid, -1])
    patches = node("Reshape", node("Transpose", rows, perm=[0, 1, 3, 2, 4]), [0, grid**2, -1])
    filters, biases = graph.layer("embeddings.patch_embedding")
    filters = filters.transpose(0, 2, 3, 1).reshape(DIM, -1)
    # The model reads pixels from -1 to 1, which is a change of these filters and biases.
    biases = biases - filters.sum(axis=1) + graph.array("embeddings.position_embedding.weight")
    tokens = graph.product(patches, filters / 127.5, biases)
    count, sizes = grid**2, None
    for number in range(_LAYERS):
        tokens = _attend(graph, tokens, number, sizes)
        if graph.is_quick and (going := _MERGED.get(number)):
            tokens, sizes = _merge(graph, tokens, sizes, count, going)
            count -= going
        tokens = _feed_forward(graph, tokens, f"encoder.layers.{number}", "layer_norm2")
    pooled = _pool(graph, graph.normalise(tokens, "post_layernorm"), sizes)
    return _feed_forward(graph, pooled, "head", "layernorm", exact=True)


def _text_side(graph: "_Graph") -> str:
    places = graph.array("embeddings.position_embedding.weight")
    tokens = graph.node("Add", "input", places)
    for number in range(_LAYERS):
        tokens = _attend(graph, tokens, number, None)
        if number == _LAYERS - 1:  # only the last token is read
            tokens = graph.node("Gather", tokens, np.array(-1), axis=1)
        tokens = _feed_forward(graph, tokens, f"encoder.layers.{number}", "layer_norm2")
    return graph.product(graph.normalise(tokens, "final_layer_norm"), *graph.layer("head"))


_SIDES = {"image": _image_side, "text": _text_side}


def _attend(graph: "_Graph", tokens: str, number: int, sizes: str | None) -> str:
    """Self-attention, in which a merged token counts for its `sizes`, (tokens, 1)."""
    node, name = graph.node, f"encoder.layers.{number}"
    parts = [graph.layer(f"{name}.self_attn.{part}_proj") for part in "qkv"]
    parts[0] = parts[0][0] * _QUERY_SCALE, parts[0][1] * _QUERY_SCALE
    matrix, biases = (np.concatenate(each) for each in zip(*parts, strict=True))
    mixed = graph.product(graph.normalise(tokens, f"{name}.layer_norm1"), matrix, biases, name)
    mixed = node("Transpose", node("Reshape", mixed, [0, 0, 3 * _HEADS, -1]), perm=[0, 2, 1, 3])
    queries, keys, values = graph.outputs(node("Split", mixed, axis=1), 3)
    scores = node("MatMul", queries, node("Transpose", keys, perm=[0, 1, 3, 2]))
    if sizes:
        scores = node("Add", scores, node("Transpose", node("Log", sizes)))
    seen = node("Transpose", node("MatMul", node("Softmax", scores), values), perm=[0, 2, 1, 3])
    seen, name = node("Reshape", seen, [0, 0, -1]), f"{name}.self_attn.out_proj"
    return node("Add", tokens, graph.product(seen, *graph.layer(name), name))


def _feed_forward(graph: "_Graph", tokens: str, name: str, norm: str, exact: bool = False) -> str:
    def product(value: str, layer: str) -> str:
        return graph.product(value, *graph.layer(layer), None if exact else layer)

    inner = product(graph.normalise(tokens, f"{name}.{norm}"), f"{name}.mlp.fc1")
    inner = graph.node("FastGelu", inner, domain=RUNTIME_OPERATORS)
    return graph.node("Add", tokens, product(inner, f"{name}.mlp.fc2"))


def _merge(
    graph: "_Graph", tokens: str, sizes: str | None, count: int, going: int
) -> tuple[str, str]:
    """Average the `going` even tokens that are most like an odd one into that one."""
    node, even, odd = graph.node, np.arange(0, count, 2), np.arange(1, count, 2)
    rows = node("Reshape", tokens, [count, DIM])
    units = node("LpNormalization", rows)
    alike = node("Gemm", node("Gather", units, even), node("Gather", units, odd), transB=1)
    best = node("ReduceMax", alike, axes=[1], keepdims=0)
    _, order = graph.outputs(node("TopK", best, [len(even)]), 2)
    merged, kept = graph.outputs(node("Split", order, [going, len(even) - going]), 2)
    partners = node("Gather", node("ArgMax", alike, axis=1), merged)
    weights: Operand = sizes or np.ones((count, 1), np.float32)
    sums = node("Concat", node("Mul", rows, weights), weights, axis=1)
    evens, odds = node("Gather", sums, even), node("Gather", sums, odd)
    odds = node("ScatterND", odds, partners, node("Gather", evens, merged), reduction="add")
    sums = node("Concat", node("Gather", evens, kept), odds, axis=0)
    sums, sizes = graph.outputs(node("Split", sums, [DIM, 1], axis=1), 2)
    return node("Reshape", node("Div", sums, sizes), [1, -1, DIM]), sizes


def _pool(graph: "_Graph", tokens: str, sizes: str | None) -> str:
    """Attention with one fixed query, so no token needs its own key or value."""
    node = graph.node
    to_query, to_key, to_value = np.split(graph.array("head.attention.in_proj_weight"), 3)
    query_bias, _, value_bias = np.split(graph.array("head.attention.in_proj_bias"), 3)
    query = (to_query @ graph.array("head.probe").ravel() + query_bias) * _QUERY_SCALE
    scores = node("MatMul", tokens, (to_key.T * query).reshape(DIM, _HEADS, -1).sum(axis=2))
    if sizes:
        scores = node("Add", scores, node("Log", sizes))
    shares = node("Softmax", node("Transpose", scores, perm=[0, 2, 1]))
    means = node("Unsqueeze", node("MatMul", shares, tokens), [2])
    values = node("MatMul", means, to_value.reshape(_HEADS, -1, DIM).transpose(0, 2, 1))
    seen = node("Add", node("Reshape", values, [0, -1]), value_bias)
    return graph.product(seen, *graph.layer("head.attention.out_proj"))


class _Graph(GraphBuilder):
    """One side's layers."""

    def __init__(self, side: str, weights: Arrays, statistics: Arrays | None) -> None:
        super().__init__()
        self.is_quick = statistics is not None
        self.factors: dict[str, str] = {}
        self._prefix, self._shape, self._type = _INPUTS[side]
        self._weights, self._statistics = weights, statistics

    def array(self, name: str) -> np.ndarray:
        return self._weights[f"{self._prefix}.{name}"]

    def layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.array(f"{name}.weight"), self.array(f"{name}.bias")

    def normalise(self, value: str, name: str) -> str:
        return self.node("LayerNormalization", value, *self.layer(name), epsilon=1e-6)

    def product(
        self, value: str, matrix: np.ndarray, biases: np.ndarray, name: str | None = None
    ) -> str:
        """`value @ matrix.T + biases`. One with a name is quantised in the quick form."""
        node, key = self.node, f"{self._prefix}.{name}"
        if name:
            self.factors[key] = value
        if not name or self._statistics is None:
            return node("Add", node("MatMul", value, matrix.T), biases)
        # A few channels are ten times as large as the rest. Centre each, and move half of its
        # spread into the matrix (Xiao et al., "SmoothQuant", 2023).
        means, spreads = self._statistics[key].astype(np.float32)
        scales = np.sqrt(spreads / np.sqrt(np.square(matrix).mean(axis=0)))
        value = node("Mul", node("Sub", value, means), 1 / scales)
        whole, steps = quantise(matrix * scales)
        biases = biases + matrix @ means
        multiply = partial(node, "DynamicQuantizeMatMul", domain=RUNTIME_OPERATORS)
        if not name.endswith("fc2"):
            return multiply(value, whole.T, steps, "", biases)
        # Here a few tokens are that large too, and the runtime has one step for all tokens.
        peaks = node("ReduceMax", node("Abs", value), axes=[-1])
        value = multiply(node("Div", value, peaks), whole.T, steps)
        return node("Add", node("Mul", value, peaks), biases)

    def model(self, outputs: Mapping[str, str]) -> bytes:
        return self.serialise({"input": ["n", *self._shape]}, outputs, self._type)


def quantise(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Signed bytes, and a step for each row.

    Without VNNI, x86 adds two neighbouring products in 16 bits, so no two neighbours may add up
    to more than 128.
    """
    pairs = matrix[:, ::2] + matrix[:, 1::2]
    steps = np.maximum(np.abs(pairs).max(axis=1), np.abs(matrix).max(axis=1)) / 127
    return np.rint(matrix / steps[:, np.newaxis]).astype(np.int8), steps
