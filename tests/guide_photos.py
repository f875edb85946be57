"""The photos of the guide's walks: ORL portraits on made-up backdrops, under invented names."""

import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from PIL import Image

from asc_index.samples import orl_faces

LISBON, MANCHESTER = (38.72, -9.14), (53.48, -2.24)
SITTERS = {"Ada": "s10", "Ben": "s11", "Cleo": "s12", "Dan": "s16", "waiter": "s18"}
SITTERS |= {"Alma": "s22", "Boris": "s26", "Carl": "s27", "visitor": "s34"}
YEARS = {
    2019: ["Ada", "Ada Ben", "Ben", "Cleo", "Ada Cleo", "Dan"],
    2020: ["Ben Cleo", "Ada", "Dan Ben", "", "Cleo waiter", "Ada Dan"],
    2021: ["Ben", "Cleo Dan", "Ada Ben Cleo", "waiter", "Dan", "Ada"],
    2022: ["Ben waiter", "Cleo", "Ada Dan", "", "Ben Cleo", "Ada"],
}
SCANS = {
    "scans/box1": ["Alma", "Boris", "Alma Carl", "Carl"],
    "scans/box2": ["Alma Boris", "visitor", "Carl visitor", "Alma", "Boris visitor"],
    "new": ["Boris Alma", "visitor"],
}


class Camera:
    """Uses each portrait once, so that no two photos are versions of one picture."""

    def __init__(self):
        portraits = orl_faces()
        self._unused = {name: list(portraits[sitter]) for name, sitter in SITTERS.items()}
        self._random = np.random.default_rng(0)

    def shoot(self, path, names):
        size = (260 * max(len(names), 1) + 380, 520)
        patches = self._random.integers(20, 235, (5, 7, 3), np.uint8)
        photo = Image.fromarray(patches).resize(size, Image.Resampling.BICUBIC)
        left, top = self._random.integers(20, 260, 2).tolist()
        for place, name in enumerate(names):
            portrait = Image.open(self._unused[name].pop()).resize((184, 224))
            photo.paste(portrait, (left + 260 * place, top))
        path.parent.mkdir(parents=True, exist_ok=True)
        photo.save(path)


def make_takeout(home: Path) -> None:
    """Google knows Ada, Ben and Cleo up to 2021. In one photo, Ben's face cannot be seen."""
    camera = Camera()
    camera.shoot(home / "ada.jpg", ["Ada"])
    for year, photos in YEARS.items():
        for number, names in enumerate(map(str.split, photos), start=1):
            path = home / f"Takeout/Google Photos/Photos from {year}/IMG_{year % 100}0{number}.jpg"
            camera.shoot(path, names)
            taken = datetime(year, 2 * number, 3 * number, 11, number, 7, tzinfo=UTC)
            latitude, longitude = LISBON if year == 2020 else MANCHESTER
            known = [name for name in names or ["Ben"] if name in ("Ada", "Ben", "Cleo")]
            sidecar = {
                "title": path.name,
                "description": "Café in Lisboa" if (year, number) == (2020, 2) else "",
                "photoTakenTime": {"timestamp": str(int(taken.timestamp()))},
                "geoData": {"latitude": latitude, "longitude": longitude},
                "people": [{"name": name} for name in known if year < 2022],
            }
            Path(f"{path}.supplemental-metadata.json").write_text(json.dumps(sidecar))
    camera.shoot(home / "upload.jpg", ["Cleo"])


def make_scans(home: Path) -> None:
    """The last scan of the second box is cut short."""
    camera = Camera()
    for folder, photos in SCANS.items():
        for number, names in enumerate(photos, start=1):
            camera.shoot(home / folder / f"{number:03}.tif", names.split())
    box = home / "scans/box2"
    (box / "006.tif").write_bytes((box / "005.tif").read_bytes()[:9000])
