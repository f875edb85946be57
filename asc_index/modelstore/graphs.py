"""Laying a network out as an ONNX graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

# Of a quantised weight. With all 8 bits, sums of products overflow on x86 processors without VNNI.
LARGEST_WEIGHT = 63
RUNTIME_OPERATORS = "com.microsoft"
_OPSET = 17
_IR_VERSION = 8  # the oldest that has this opset, so that any supported runtime reads the graph

Constant = np.ndarray | np.generic | list[int]
Operand = str | Constant  # a node's output, or a constant


class GraphBuilder:
    """Collects nodes and constants, and names them."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: Operand, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def outputs(self, first: str, count: int) -> list[str]:
        """Give the node just made more outputs."""
        self._nodes[-1].output.extend(f"{first}.{number}" for number in range(1, count))
        return list(self._nodes[-1].output)

    def serialise(
        self,
        inputs: Mapping[str, Sequence[int | str]],
        outputs: Mapping[str, str],
        input_type: int = TensorProto.UINT8,
    ) -> bytes:
        """A model from `inputs` of these shapes to float `outputs`, each a node by a new name."""
        renames = [helper.make_node("Identity", [node], [name]) for name, node in outputs.items()]
        graph = helper.make_graph(
            self._nodes + renames,
            "network",
            [helper.make_tensor_value_info(name, input_type, inputs[name]) for name in inputs],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(RUNTIME_OPERATORS, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())

    def _constant(self, array: Constant) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.array(array, order="C"), name))
        return name


def quantise_filters(
    filters: np.ndarray, largest: int = LARGEST_WEIGHT, floor: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Signed bytes up to `largest`, and each filter's step. No peak counts as under `floor`."""
    steps = np.abs(filters).reshape(len(filters), -1).max(axis=1).clip(min=floor) / largest
    return np.rint(filters.T / steps).T.astype(np.int8), steps.astype(np.float32)
