"""Make small indexes of the present format, with the answers that later releases must give.

    PYTHONPATH=. python scripts/freeze_format.py tests/format3 DIR

DIR holds the networks of `sface`, and the model for words must have been fetched. Run it once for
each new format, never again for a released one. The faces are two public-domain portraits: Grace
Hopper by the US Navy, and Eileen Collins by NASA.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from serving import eileen_collins, grace_hopper

from asc_index import Box, Index, Settings, samples
from asc_index.modelstore.archive import bundled_models_folder, pack_arrays, unpack_arrays
from asc_index.pipeline.paper_settings import PaperSettings

SETTINGS = {
    "sface": Settings("sface"),
    "lop": Settings("lop"),
    "resnet": Settings("resnet"),
    "paper": Settings("paper", paper=PaperSettings(atoms=4, dimensions=2)),
}
NETWORK = "dlib_face_recognition_resnet_model_v1.dat"
NAME = "Grace Hopper"


def write_photos(folder):
    folder.mkdir()
    portraits = {
        "hopper": grace_hopper().resize((171, 200)),
        "collins": eileen_collins().crop((110, 0, 340, 270)).resize((171, 200)),
    }
    pair = Image.new("RGB", (342, 200))
    for place, (name, portrait) in enumerate(portraits.items()):
        pair.paste(portrait, (171 * place, 0))
        for number, angle in enumerate((0, -6, 6, -3, 3, 9)):
            photo = portrait.rotate(angle, Image.Resampling.BICUBIC)
            (ImageOps.grayscale(photo) if number == 1 else photo).save(
                folder / f"{name}{number}.jpg"
            )
    exif = pair.getexif()
    exif.get_ifd(0x8769)[0x9003] = "1984:06:01 12:30:00"
    exif.get_ifd(0x8825).update({1: "N", 2: (38, 54, 0), 3: "W", 4: (77, 3, 0)})
    pair.save(folder / "pair.jpg", exif=exif)
    shutil.copy(folder / "pair.jpg", folder / "copy.jpg")
    Image.new("RGB", (90, 90), "teal").save(folder / "wall.png")
    (folder / "broken.jpg").write_bytes(b"\xff\xd8\xff not a picture")


def write_models(folder, sface):
    """The networks, and a projection of mostly zeros, which packs small."""
    folder.mkdir()
    shutil.copy(samples.package_folder("face_recognition_models") / "models" / NETWORK, folder)
    for network in sface.glob("*.onnx"):
        shutil.copy(network, folder)
    name = "identity-lop.npz"
    arrays = unpack_arrays((bundled_models_folder() / name).read_bytes(), name)
    arrays["patch_axes"][..., 2:] = 0
    for key in ("axes", "offset", "cohort"):
        arrays[key][..., 32:] = 0
    (folder / name).write_bytes(pack_arrays(arrays))


def annotate(index, photos):
    """One of everything that a user can say."""

    def face(name):
        return index.file_status(photos / f"{name}.jpg").faces[0].face

    index.people.name_faces([face("hopper0"), face("hopper2")], NAME)
    index.people.reject([face("collins0")], NAME)
    index.people.draw(photos / "wall.png", Box(10, 10, 60, 60))
    index.teach("cap", *([face(f"{who}{n}") for n in range(4)] for who in ("hopper", "collins")))
    index.correct(face("collins2"), "eyeglasses", True)
    index.forget(photo=photos / "collins5.jpg")
    index.forget(face=face("hopper5"))
    if index.pipeline.has_vectors:
        index.people.group()


def lose_a_named_face(index, photos):
    """Replace a photo by a blank, which leaves its name unplaced."""
    path = photos / "replaced.jpg"
    grace_hopper().resize((150, 176)).save(path)
    index.add(photos, workers=1)
    index.people.name_faces([index.file_status(path).faces[0].face], NAME)
    Image.new("RGB", (150, 176), "navy").save(path)
    index.add(photos, workers=1)


def later_answers(index):
    """What format 2 added."""
    hits = index.search(near=(38.9, -77.05), each_face=True)
    return {
        "dated": sorted([hit.face, str(hit.taken)[:10], round(hit.location[0], 3)] for hit in hits),
        "unplaced": [each.face for each in index.unplaced.list()],
        "edits": index.people.history().total,
    }


def make_home_index(folder, media, models):
    """What format 3 added: a video, a caption, scenes, a stranger, a link, and an edit to redo."""
    from tests.films import write_story

    media.mkdir()
    write_story(media / "story.mp4")
    grace_hopper().resize((171, 200)).save(media / "hopper.jpg")
    exif = Image.Exif()
    exif[0x010E] = "A wall in Lisbon"
    Image.new("RGB", (90, 90), "teal").save(media / "wall.jpg", exif=exif)
    with Index.create(folder, "sface", models=models) as index:
        index.add(media, workers=1)
        index.search(scene="a portrait", faces="0-9")  # describes the scenes
        index.search(text="a hat", media="photo")
        films = index.file_status(media / "story.mp4").faces
        grace, eileen, *_ = sorted(films, key=lambda face: face.start)
        index.people.name_faces([grace.face], NAME)
        index.people.hide(index.people.name_faces([eileen.face], "A stranger").person)
        index.people.name(NAME, "Admiral Hopper")
        index.people.undo()
        return index.shares.add("The household", can_name=True).token


def home_answers(index, media):
    hits = index.search(media / "hopper.jpg", each_face=True, top="all")
    with index.engine.read() as reader:
        parts = {"face": reader, "scene": reader.annex}
        words = {
            f"{kind} {row} {axis}": 20 * number  # as exact as the scores, for its size
            for kind, rows in parts.items()
            for row in rows.side_ids().tolist()
            for axis, number in enumerate(rows.side_vectors([row])[0, :3].tolist())
        }
    return {
        "seen": sorted([hit.face, hit.start, hit.end, hit.time, hit.person] for hit in hits),
        "captions": [hit.caption for hit in index.search(caption="lisbon")],
        "hidden": [person.name for person in index.people.list(hidden=True)],
        "shares": [[share.name, share.can_name] for share in index.shares.list()],
        "scores": {str(hit.face): hit.score for hit in hits} | words,
    }


def make_vector_index(folder):
    """With postings and removed rows."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(60, 32)).repeat(10, axis=0) + rng.normal(0, 0.3, (600, 32))
    with Index.create_for_vectors(folder, 32, ["a", "b"], partition=["a"]) as index:
        index.add_vectors(vectors, rng.random((600, 2)))
        index.engine.maintain(force_dictionary=True)
        index.remove_vectors(range(0, 600, 7))


def photo_answers(index, photos):
    """Scores are by face, since rounding on another processor may swap two near hits."""
    files = {path.name: index.file_status(photos / path.name) for path in sorted(photos.iterdir())}
    example = files["hopper0.jpg"].faces[0].face
    searches = {
        "photo": {"image": photos / "collins0.jpg"},
        "face": {"face": example},
        "with": {"face": example, "require": {"eyeglasses": True}, "expand": False},
        "taught": {"prefer": {"cap": 1}},
        "name": {"person": NAME},
    }
    found = {name: index.search(**options, each_face=True) for name, options in searches.items()}
    return {
        "files": {
            name: [file.state, [[each.face, list(each.box), each.person] for each in file.faces]]
            for name, file in files.items()
        },
        "typed": json.loads(index.people.export_typed()),
        "scores": {f"{name} {hit.face}": hit.score for name, hits in found.items() for hit in hits},
    }


def vector_answers(index):
    query, scores = index.get_vectors([1])[0], {}
    for plan in ("scan", "probe"):
        for wanted in (True, False):
            ids, cosines = index.search_vector(query, 3, require={"b": wanted}, plan=plan, effort=9)
            names = (f"{plan} {wanted} {each}" for each in ids)
            scores |= dict(zip(names, cosines.tolist(), strict=True))
    return {"size": len(index), "scores": scores}


def main(target, sface):
    answers = {}
    with tempfile.TemporaryDirectory() as temporary:
        top, models = Path(temporary, "frozen").resolve(), Path(temporary, "models")
        top.mkdir()
        write_photos(photos := top / "photos")
        write_models(models, sface)
        for name, settings in SETTINGS.items():
            with Index.create(top / f"{name}.asc", settings=settings, models=models) as index:
                index.add(photos, workers=1)
                annotate(index, photos)
                lose_a_named_face(index, photos)
                answers[name] = photo_answers(index, photos) | later_answers(index)
        answers["token"] = make_home_index(top / "home.asc", top / "media", models)
        with Index.open(top / "home.asc", models=models) as index:
            answers["home"] = home_answers(index, top / "media")
        make_vector_index(top / "vectors.asc")
        with Index.open(top / "vectors.asc") as index:
            answers["vectors"] = vector_answers(index)
        target.mkdir(parents=True, exist_ok=True)
        with tarfile.open(target / "indexes.tar.xz", "w:xz", preset=9) as archive:
            archive.add(top, ".")
    (target / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
