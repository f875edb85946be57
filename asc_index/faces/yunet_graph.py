"""YuNet's graph with the four heads of each level joined into one, which gives the same numbers."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_HEADS = ("cls", "obj", "bbox", "kps")
_LEVELS, _NUMBERS = 3, 16


def joined_graph(data: bytes) -> bytes:
    """The maker's pinned file with one output, `cells`: two logits, a box and five points each."""
    model = onnx.load_from_string(data)
    graph = model.graph
    weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    readers = {node.input[1]: node for node in graph.node if node.op_type == "Conv"}
    nodes = list(graph.node)
    del nodes[nodes.index(readers["bbox_head.multi_level_cls.0.conv1.weight"]) :]

    def add(operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        output = f"joined{len(nodes)}"
        names = [
            each if isinstance(each, str) else f"{output}.{n}" for n, each in enumerate(inputs)
        ]
        for name, each in zip(names, inputs, strict=True):
            if not isinstance(each, str):
                graph.initializer.append(numpy_helper.from_array(each, name))
        nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def joined(level: int, layer: str) -> list[np.ndarray]:
        stems = [f"bbox_head.multi_level_{head}.{level}.{layer}" for head in _HEADS]
        return [
            np.concatenate([weights[f"{s}.{part}"] for s in stems]) for part in ("weight", "bias")
        ]

    levels = []
    for level in range(_LEVELS):
        top = readers[f"bbox_head.multi_level_cls.{level}.conv1.weight"].input[0]
        top = add("Conv", top, *joined(level, "conv1"))
        top = add("Conv", top, *joined(level, "conv2"), group=_NUMBERS, pads=[1] * 4)
        top = add("Transpose", top, perm=[0, 2, 3, 1])
        levels.append(add("Reshape", top, np.array([0, -1, _NUMBERS])))
    nodes.append(helper.make_node("Concat", levels, ["cells"], axis=1))
    output = helper.make_tensor_value_info("cells", onnx.TensorProto.FLOAT, None)
    graph.CopyFrom(helper.make_graph(nodes, "yunet", graph.input, [output], graph.initializer))
    return bytes(model.SerializeToString())
