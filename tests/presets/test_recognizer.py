import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from asc_index import Index, InputError, ModelError, Settings
from asc_index.modelstore.graphs import GraphBuilder
from asc_index.presets.sface.recipe import SFACE
from asc_index.presets.sface.weights_file import read_weights


def network(path, top, shape=("n", 3, 112, 112)):
    """`top(graph)` lays out a network from the input `x`."""
    graph = GraphBuilder()
    path.write_bytes(graph.serialise({"x": shape}, {"y": top(graph)}, onnx.TensorProto.FLOAT))
    return path


def widened(sface_models, length):
    """SFace for pixels from -1 to 1, turned into more numbers that all share one direction."""
    weights, rng = read_weights((sface_models / SFACE.name).read_bytes()), np.random.default_rng(0)

    def top(graph):
        x = "x"
        for layer in weights.layers:
            groups, pad = len(layer.filters) ** layer.is_depthwise, layer.filters.shape[-1] // 2
            options = {"group": groups, "strides": [layer.stride] * 2, "pads": [pad] * 4}
            x = graph.node("Conv", x, layer.filters, layer.biases, **options)
            x = graph.node("PRelu", x, layer.slopes[:, None, None])
        matrix = weights.matrix.reshape(128, -1)
        x = graph.node("Gemm", graph.node("Flatten", x), matrix, weights.offsets, transB=1)
        turn = np.linalg.qr(rng.standard_normal((length, 128)))[0].T.astype(np.float32)
        return graph.node("Gemm", x, turn, np.full(length, 12 / length**0.5, np.float32))

    return top


@pytest.mark.parametrize("length", [None, 512])
def test_everything_works_with_another_network(sface_models, album, tmp_path, length):
    path = tmp_path / "mine.onnx"
    if length:
        network(path, widened(sface_models, length))
    else:
        shutil.copy(sface_models / SFACE.name, path)
    example, settings = sorted(album.glob("*/*"))[0], Settings("sface", recognizer=path)
    with Index.create(tmp_path / "index", settings=settings, models=sface_models) as index:
        index.add(album, workers=1)
        hits = index.search(example)
        assert {Path(hit.path) for hit in hits[:4] if hit.is_match} == set(example.parent.iterdir())
        # One of the five others is this man's look-alike, and may pass in so small an index.
        assert len({Path(hit.path).parent for hit in hits[4:] if hit.is_match}) <= 1
        assert hits[0].attributes["male"] > 0.5
        assert index.get_vectors([hits[0].face]).shape == (1, (length or 128) + 1)
        assert index.people.group().people == 6
        for group in index.people.list():
            faces = [index.face(member.face) for member in index.people.faces(group.person)]
            assert len(faces) == 4 and len({Path(face.path).parent for face in faces}) == 1
        assert not index.status().newer_models
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with Index.open(tmp_path / "index") as index, pytest.raises(ModelError, match="--upgrade"):
        index.search(example)


@pytest.mark.parametrize(
    ("top", "shape", "cause"),
    [
        (lambda graph: graph.node("Flatten", "x"), (1, 3, 160, 160), "shape .1, 3, 160, 160."),
        (lambda graph: graph.node("Flatten", "x"), (1, 3, 112, 112), "37,632 numbers"),
        (lambda graph: graph.node("Sub", "x", "x"), (1, 3, 112, 112), "zeros or NaN"),
        (None, None, "is not an ONNX network"),
    ],
)
def test_a_wrong_network_gets_one_line_and_changes_nothing(tmp_path, top, shape, cause):
    path = tmp_path / "mine.onnx"
    network(path, top, shape) if top else path.write_bytes(b"not a network")
    with pytest.raises(ModelError, match=f"mine.onnx.*{cause}") as raised:
        Index.create(tmp_path / "index", settings=Settings("sface", recognizer=path))
    assert "\n" not in str(raised.value) and not (tmp_path / "index").exists()


def test_other_presets_take_none(tmp_path):
    with pytest.raises(InputError, match="add --preset sface"):
        Index.create(tmp_path / "index", settings=Settings("lop", recognizer="mine.onnx"))
