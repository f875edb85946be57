import io
from concurrent.futures import Future

import numpy as np
import pytest
from PIL import Image

from asc_index import Index
from asc_index.collection.describing.task import Described
from asc_index.geometry import Box
from asc_index.pipeline.records import FaceRecord, PhotoRecord

SIZE = (600, 400)
# From a picture as displayed to the pixels that a camera stores under each orientation.
STORING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


class Studio:
    """Takes photos of made-up people: real files, whose faces are white boxes.

    It is the builds' runner too, and answers with vectors that say who was in front of it.
    """

    def __init__(self, folder, template):
        self.folder = folder
        self.photos = folder / "photos"
        self.template = template
        self.rng = np.random.default_rng(0)
        self.looks = {}
        self.records = {}
        self.indexes = []
        self.index = self.new_index()
        self.people = self.index.people

    def new_index(self, preset="lop"):
        self.indexes.append(Index.create(self.folder / f"{len(self.indexes)}.asc", preset))
        return self.indexes[-1]

    def look(self, who):
        return self.looks.setdefault(who, self.rng.normal(size=self.template.vector.size))

    def shoot(self, name, *cast, orientation=1):
        boxes = [Box(30 + 120 * place, 40, 80, 100) for place in range(len(cast))]
        picture = Image.new("RGB", SIZE, tuple(self.rng.integers(100, size=3)))
        for box in boxes:
            picture.paste("white", (box.left, box.top, box.right, box.bottom))
        if orientation in STORING:
            picture = picture.transpose(STORING[orientation])
        exif = Image.Exif()
        exif.update({0x0112: orientation, 0x010E: f"shot {len(self.records)}"})
        path = self.photos / name
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path, exif=exif)
        faces = tuple(self._face(who, box) for who, box in zip(cast, boxes, strict=True))
        self.records[str(path)] = PhotoRecord((SIZE,), faces)
        return path

    def add(self, **counts):
        """Take so many further portraits of each, numbered from a0.jpg on, and build."""
        for who, count in counts.items():
            start = len(list(self.photos.glob(f"{who}[0-9]*.jpg")))
            for number in range(start, start + count):
                self.shoot(f"{who}{number}.jpg", who)
        self.build()

    def _face(self, who, box):
        vector = self.look(who) + self.rng.normal(0, 0.4, self.template.vector.size)
        crop = io.BytesIO()
        Image.fromarray(self.rng.integers(255, size=(8, 9), dtype=np.uint8)).save(crop, "JPEG")
        appearance = self.template.appearance
        return FaceRecord(
            0,
            box,
            (vector / np.linalg.norm(vector)).astype(np.float32),
            None,
            self.template.attributes,
            appearance + self.rng.normal(0, 0.1, appearance.size).astype(np.float16),
            crop.getvalue(),
        )

    def build(self, *folders, index=None):
        return (self.index if index is None else index).add(folders or self.photos, runner=self)

    def rebuilt(self, *folders):
        """A fresh index of the same photos."""
        index = self.new_index()
        self.build(*folders, index=index)
        return index

    def faces(self, path, index=None):
        status = (self.index if index is None else index).file_status(self.photos / path)
        return sorted(status.faces, key=lambda face: face.box.left)

    def face(self, path, place=0):
        return self.faces(path)[place].face

    def person(self, path, place=0):
        return self.people.of(self.face(path, place)).person

    def names(self, path, index=None):
        return [face.person for face in self.faces(path, index)]

    def start(self, pipeline):
        return 16

    def submit(self, task):
        future = Future()
        future.set_result(Described(self.records[task.path]))
        return future

    def close(self):
        pass


@pytest.fixture(scope="session")
def template(tmp_path_factory, hopper):
    with Index.create(tmp_path_factory.mktemp("template") / "faces.asc", "lop") as index:
        return index.pipeline.describe_query(hopper)


@pytest.fixture
def studio(tmp_path, template):
    studio = Studio(tmp_path.resolve(), template)
    yield studio
    for index in studio.indexes:
        with index:
            assert index.check() == []


@pytest.fixture
def grouped(studio):
    """Five photos of a, who is person 1; three of b, who is person 2; and one of c."""
    studio.add(a=5, b=3, c=1)
    studio.people.group()
    return studio
