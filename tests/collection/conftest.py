import shutil
from concurrent.futures import Future

import pytest
from PIL import Image, ImageOps

from asc_index import Box, Index
from asc_index.collection.describing.task import Described, run_task


class InlineRunner:
    """The real pipeline with no worker process to start. Each content is described only once."""

    def __init__(self, remembered):
        self.remembered = remembered
        self.tasks = []

    def start(self, pipeline):
        self.pipeline = pipeline
        return 4

    def submit(self, task):
        self.tasks.append(task)
        earlier = tuple(
            (each.photo, each.entry.picture, each.entry.orientation, each.faces)
            for each in task.versions
        )
        key = (
            self.pipeline.signature,
            self.pipeline.settings,
            task.photo,
            task.orientation,
            earlier,
        )
        outcome = self.remembered.get(key) or run_task(self.pipeline, task)
        if isinstance(outcome, Described):
            self.remembered[key] = outcome
        future = Future()
        future.set_result(outcome)
        return future

    def close(self):
        pass


@pytest.fixture(scope="session")
def new_runner():
    remembered = {}
    return lambda: InlineRunner(remembered)


@pytest.fixture(scope="session")
def portraits(tmp_path_factory, astronaut, hopper, orl_faces):
    """Photos by name: two portraits, both together, a blank, and three ORL people thrice."""
    folder = tmp_path_factory.mktemp("portraits")
    collins = Image.open(astronaut).convert("RGB").crop((100, 0, 356, 300))
    grace = Image.open(hopper).convert("RGB").resize((256, 300))
    pair = Image.new("RGB", (512, 300))
    pair.paste(collins, (0, 0))
    pair.paste(grace, (256, 0))
    pictures = {
        "collins.jpg": collins,
        "hopper.jpg": grace,
        "pair.jpg": pair,
        "blank.png": Image.new("RGB", (120, 90), "teal"),
    }
    people = [photos for photos in orl_faces.values() if len(photos) >= 3][:3]
    for person, photos in zip("abc", people, strict=True):
        pictures |= {f"{person}{n}.png": Image.open(photos[n]) for n in range(3)}
    for name, picture in pictures.items():
        picture.save(folder / name, quality=92)
    return {name: folder / name for name in pictures}


@pytest.fixture
def photos(tmp_path, portraits):
    """A folder with the two portraits."""
    folder = tmp_path.resolve() / "photos"
    folder.mkdir()
    for name in ("collins.jpg", "hopper.jpg"):
        shutil.copy(portraits[name], folder)
    return folder


@pytest.fixture
def index(tmp_path):
    with Index.create(tmp_path / "faces.asc", "lop") as created:
        yield created
        assert created.check() == []


@pytest.fixture
def build(index, new_runner):
    """`Index.add` without worker processes; `build.described` lists the last run's tasks."""

    def add(*paths, **options):
        runner = new_runner()
        add.described = runner.tasks
        return index.add(paths, runner=runner, **options)

    return add


@pytest.fixture
def face_in(index):
    """The id of a photo's leftmost face."""
    return lambda path: min(index.file_status(path).faces, key=lambda face: face.box.left).face


@pytest.fixture
def found(index):
    """The paths of all that a search can find."""

    def paths():
        hits = index.search(prefer={"smiling": 1}, top=1000)
        return sorted(path for hit in hits for path in hit.paths)

    return paths


def _shrunk(picture, box):
    size = round(picture.width * 0.7), round(picture.height * 0.7)
    return picture.resize(size), box.scaled(0.7)


def _mirrored(picture, box):
    return ImageOps.mirror(picture), box._replace(left=picture.width - box.right)


def _turned(picture, box):
    turned = Box(box.top, picture.width - box.right, box.height, box.width)
    return picture.transpose(Image.Transpose.ROTATE_90), turned


def _cropped(picture, box):
    left, top = picture.width // 20, picture.height // 20
    part = picture.crop((left, top, picture.width, picture.height - top))
    return part, box._replace(left=box.left - left, top=box.top - top)


EDITS = {
    "saved": lambda picture, box: (picture, box),
    "shrunk": _shrunk,
    "mirrored": _mirrored,
    "turned": _turned,
    "cropped": _cropped,
    "faceless": lambda picture, box: (picture.crop((0, 0, 24, picture.height)), box),
}


@pytest.fixture(scope="session")
def edit():
    """Rewrite a photo in one of the ways of EDITS, in place or to `target`; returns `box` there."""

    def rewrite(path, how, box=None, target=None):
        picture, box = EDITS[how](Image.open(path).convert("RGB"), box or Box(0, 0, 1, 1))
        picture.save(target or path, quality=85)
        return box

    return rewrite
