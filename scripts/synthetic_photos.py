"""Fill a photo index with made-up faces, for benchmarks at sizes that would take hours to build.

Everything but describing is real: the files are walked, hashed, recorded and committed.
"""

from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import numpy as np

from asc_index.collection.describing.task import Described
from asc_index.pipeline.records import PhotoRecord

FILES_A_FOLDER = 200
FACES_A_PERSON = 10
_SPREAD = 0.6  # of one person's vectors, relative to the length of their centre


def file_path(folder, number):
    return Path(folder, f"{number // FILES_A_FOLDER:04}", f"{number:07}.jpg")


def write_files(folder, count, content=lambda number: b""):
    """Write distinct files: `content(number)`, then the number."""
    for number in range(count):
        path = file_path(folder, number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content(number) + str(number).encode())


class SyntheticRunner:
    """Answers each file with the face of `template`, under a vector made from the file's number."""

    def __init__(self, template: PhotoRecord):
        self.photo = template

    def start(self, pipeline):
        return 64

    def submit(self, task):
        number, face = int(Path(task.path).stem), self.photo.faces[0]
        own = np.random.default_rng([0, number])
        person = np.random.default_rng([1, number // FACES_A_PERSON])
        vector = person.normal(size=face.vector.size) + own.normal(0, _SPREAD, face.vector.size)
        made_up = replace(
            face,
            vector=(vector / np.linalg.norm(vector)).astype(np.float32),
            attributes=own.beta(0.3, 0.7, face.attributes.size).astype(np.float32),
        )
        future = Future()
        future.set_result(Described(PhotoRecord(self.photo.sizes, (made_up,))))
        return future

    def close(self):
        pass


def fill_index(index, folder, count, template, progress=None):
    """Add `count` photos of one face each. `template` is a real photo that lends its crop."""
    write_files(folder, count)
    runner = SyntheticRunner(index.pipeline.describe_photo(template))
    return index.add(folder, runner=runner, progress=progress)
