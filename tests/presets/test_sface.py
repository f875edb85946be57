import io
import subprocess
import sys

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image, JpegImagePlugin

from asc_index import Box, Index, InputError, ModelError
from asc_index.collection.describing.task import Task, run_task
from asc_index.collection.media.files import digest_of
from asc_index.faces.yunet import YuNet
from asc_index.faces.yunet_graph import joined_graph
from asc_index.imaging import encode_jpeg, open_pages, read_picture
from asc_index.modelstore.sessions import open_session
from asc_index.pipeline import Pipeline, Settings, default_preset, gather_models
from asc_index.presets.sface.graph import float_graph, quantised_graph
from asc_index.presets.sface.recipe import RECIPE, SFACE, YUNET
from asc_index.presets.sface.weights_file import read_weights
from asc_index.ranking.gallery import unit
from tests.imaging.writers import camera_exif, saved


@pytest.fixture(scope="module")
def pipeline(sface_models):
    return Pipeline(Settings("sface"), gather_models(Settings("sface")), sface_models)


@pytest.fixture(scope="module")
def collins(astronaut):
    return read_picture(astronaut)[:260, 95:355].copy()


def faces_in(pipeline, source):
    return pipeline.finder.find(next(open_pages(source)))


def turned(pixels, degrees):
    return np.array(Image.fromarray(pixels).rotate(degrees, Image.Resampling.BICUBIC))


def test_both_graphs_agree_with_opencv(pipeline, sface_models, collins, hopper):
    path = sface_models / SFACE.name
    chips = np.array(
        [pipeline.embedder.aligned(faces_in(pipeline, p)[0]) for p in (collins, hopper)]
    )
    oracle = cv2.FaceRecognizerSF.create(str(path), "")
    expected = np.concatenate([oracle.feature(chip[..., ::-1].copy()) for chip in chips])
    weights = read_weights(path.read_bytes())
    graphs = (
        float_graph(weights),
        quantised_graph(weights, RECIPE["reach"], RECIPE["zero"]),
    )
    (floats, inner), (rounded, rounded_inner) = (
        open_session(graph).run(None, {"faces": chips}) for graph in graphs
    )
    assert floats == pytest.approx(expected, abs=1e-4)
    assert (unit(floats) * unit(rounded)).sum(axis=1).min() > 0.98
    assert np.corrcoef(inner.ravel(), rounded_inner.ravel())[0, 1] > 0.98


def test_yunets_outputs_are_read_as_opencv_reads_them(sface_models, collins, tmp_path):
    path, pixels = sface_models / YUNET.name, collins[:256, :256].copy()
    # OpenCV takes no graph of free size, so the runtime saves a copy with the size folded in.
    model, options = onnx.load(path), onnxruntime.SessionOptions()
    for axis, size in zip(
        model.graph.input[0].type.tensor_type.shape.dim, (1, 3, 256, 256), strict=True
    ):
        axis.dim_value = size
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "fixed.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    oracle = cv2.FaceDetectorYN.create(options.optimized_model_filepath, "", (256, 256), 0.7)
    ((left, top, width, height, *points, score),) = oracle.detect(pixels[..., ::-1].copy())[1]
    (face,) = YuNet(open_session(joined_graph(path.read_bytes()))).scan(pixels, 0.7)
    assert face.score == pytest.approx(score, abs=1e-3)
    assert face.edges == pytest.approx([left, top, left + width, top + height], abs=3)
    assert face.points.ravel() == pytest.approx(points, abs=2)


@pytest.mark.parametrize(
    "change",
    [
        *(lambda pixels, angle=angle: turned(pixels, angle) for angle in (30, 90, 135, 180, 270)),
        lambda pixels: cv2.resize(pixels[62:180, 80:180], None, fx=9, fy=9),
        lambda pixels: cv2.resize(pixels, (80, 80), interpolation=cv2.INTER_AREA),
        lambda pixels: np.random.default_rng(0).poisson(pixels / 10).astype(np.uint8),
    ],
)
def test_a_hard_photo_gives_the_same_person(pipeline, collins, change):
    (face,) = pipeline.describe_photo(change(collins)).faces
    match = pipeline.ranker.calibration.cosine_at(0.9, 1000)
    assert face.vector @ pipeline.describe_query(collins).vector > match


@pytest.mark.parametrize("quarters", [0, 1])
def test_small_faces_of_a_large_photo_are_all_found(pipeline, collins, quarters):
    """At 44 pixels they are at the limit of the first scan, which must lead to a finer one."""
    photo, small = np.full((3000, 4000, 3), 90, np.uint8), cv2.resize(collins, (125, 125))
    places = [(150 + 470 * column, 300 + 530 * row) for column in range(8) for row in range(5)]
    for left, top in places:
        photo[top : top + 125, left : left + 125] = np.rot90(small, quarters)
    boxes = [face.box for face in faces_in(pipeline, encode_jpeg(photo))]
    assert len(boxes) == len(places)
    left, top, *sides = (30, 39, 56, 46) if quarters else (40, 30, 46, 56)
    for x, y in places:
        assert any(box.overlap(Box(x + left, y + top, *sides)) > 0.5 for box in boxes)


@pytest.fixture
def scans(monkeypatch):
    """The shape of each picture that is searched, but for the overviews."""
    shapes, scan = [], YuNet.scan

    def counted(network, rgb, least, margin=0):
        shapes.extend([] if margin else [rgb.shape[:2]])
        return scan(network, rgb, least, margin)

    monkeypatch.setattr(YuNet, "scan", counted)
    return shapes


@pytest.fixture
def decodes(monkeypatch):
    """The width of each large JPEG that is decoded."""
    widths, prepare = [], JpegImagePlugin.JpegImageFile.load_prepare

    def counted(image):
        widths.extend([image.width] if image.width > 300 else [])
        prepare(image)

    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load_prepare", counted)
    return widths


def large_photo(head, side):
    photo = np.full((3000, 4000, 3), 90, np.uint8)
    photo[600 : 600 + side, 900 : 900 + side] = cv2.resize(head, (side, side))
    return photo


@pytest.mark.parametrize(("exposure", "turns"), [(0.01, 1), (None, 4)])
def test_a_cameras_photo_is_searched_once_and_a_scan_at_each_turn(pipeline, scans, exposure, turns):
    from skimage import data

    photo = saved(data.rocket(), "JPEG", exif=camera_exif(exposure=exposure))
    assert faces_in(pipeline, photo) == [] and len(scans) == turns


@pytest.mark.parametrize("quarters", [1, 2, 3])
@pytest.mark.parametrize(
    "tags",
    [b"", camera_exif(exposure=None), camera_exif(taken="2003:01:01 10:00:00"), camera_exif()],
    ids=["no tags", "a scanner", "an old camera", "a phone above a print"],
)
def test_a_photo_that_lies_turned_gives_the_same_person(pipeline, collins, quarters, tags):
    photo = saved(np.rot90(collins, quarters), "JPEG", exif=tags, quality=95)
    (face,) = pipeline.describe_photo(photo).faces
    assert face.vector @ pipeline.describe_query(collins).vector > 0.85


def test_a_turned_face_makes_it_doubt_the_camera(pipeline, collins, scans):
    for pixels, turns in ((collins, 1), (np.rot90(collins, 2), 4)):
        scans.clear()
        faces_in(pipeline, saved(pixels, "JPEG", exif=camera_exif()))
        assert len(scans) == turns


@pytest.mark.parametrize(("side", "widths"), [(1500, [2000]), (500, [2000]), (220, [2000, 4000])])
def test_only_a_small_face_is_worth_a_second_decode(pipeline, collins, decodes, side, widths):
    data = saved(large_photo(collins, side), "JPEG", exif=camera_exif(), quality=95)
    (face,) = run_task(pipeline, Task("a.jpg", digest_of(io.BytesIO(data)), data=data)).record.faces
    assert decodes == widths
    assert face.vector @ pipeline.describe_query(collins).vector > 0.85


def test_a_lone_small_face_of_a_large_photo_is_found(pipeline, collins):
    (face,) = faces_in(pipeline, saved(large_photo(collins, 125), "JPEG", exif=camera_exif()))
    assert face.box.overlap(Box(940, 630, 46, 56)) > 0.5


def test_describing_a_photo_needs_no_compiled_code(sface_models, hopper):
    script = (
        "import sys; from asc_index.pipeline import Pipeline, Settings, gather_models;"
        "pipeline = Pipeline(Settings('sface'), gather_models(Settings('sface')), sys.argv[1]);"
        "assert pipeline.describe_photo(sys.argv[2]).faces and 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, sface_models, hopper], check=True)


def test_pictures_without_faces_give_none(pipeline):
    from skimage import data

    for picture in (data.coffee(), data.brick(), data.rocket(), np.zeros((1, 1, 3), np.uint8)):
        assert faces_in(pipeline, picture) == []


def test_a_drawn_box_finds_the_face_in_it_at_any_angle(pipeline, collins):
    vector = pipeline.describe_query(collins).vector
    for pixels, box in (
        (collins, Box(50, 20, 170, 190)),
        (turned(collins, 90), Box(60, 80, 115, 100)),
    ):
        face = pipeline.describe_box(pixels, 0, box)
        assert face.box == box and face.vector @ vector > 0.85
    assert np.isfinite(pipeline.describe_box(collins * 0, 0, Box(3, 3, 1, 1)).vector).all()


def test_quality_falls_with_blur_and_travels_in_the_vector(pipeline, collins):
    sharp, blurred = (
        pipeline.describe_query(p) for p in (collins, cv2.GaussianBlur(collins, (0, 0), 5))
    )
    assert sharp.quality > blurred.quality + 0.15
    calibration = pipeline.ranker.calibration
    assert calibration.penalties(blurred.vector) > calibration.penalties(sharp.vector)


def test_a_face_cut_by_the_frame_is_not_smeared(pipeline, collins):
    crop = np.array(Image.open(io.BytesIO(pipeline.describe_query(collins[:, 80:].copy()).crop)))
    assert np.abs(crop[:, :12].astype(int) - 128).max() < 6


def test_it_is_the_default_and_an_index_moves_over_with_its_names(sface_models, album, tmp_path):
    assert default_preset(sface_models) == "sface"
    first, other = sorted(album.glob("*/*"))[0], sorted(album.glob("*/*"))[-1]
    with Index.create(tmp_path / "index", "lop", models=sface_models) as index:
        index.add(album, workers=1)
        face, marked = (index.file_status(path).faces[0].face for path in (first, other))
        index.people.name_faces([face], "First")
        index.correct(marked, "eyeglasses", True)
        index.add(settings=Settings("sface"), workers=1)
        assert index.status().preset == "sface" and index.check() == []
        assert index.face(face).person == "First"
        assert index.face(marked).attributes["eyeglasses"] == 1
        matches = [hit.path for hit in index.search(first) if hit.is_match]
    assert sorted(matches) == sorted(map(str, first.parent.iterdir()))


def test_a_damaged_file_or_a_missing_device_changes_nothing(sface_models, tmp_path):
    (models := tmp_path / "models").mkdir()
    (models / YUNET.name).write_bytes((sface_models / YUNET.name).read_bytes())
    (models / SFACE.name).write_bytes((sface_models / SFACE.name).read_bytes()[:-1])
    with pytest.raises(ModelError, match=f"{SFACE.name} is cut short"):
        Index.create(tmp_path / "index", models=models)
    with pytest.raises(InputError, match="offers no device 'abacus', only cpu"):
        Index.create(tmp_path / "index", models=sface_models, device="abacus")
    assert not (tmp_path / "index").exists()
