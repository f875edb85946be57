"""Search of whole photos: scenes, the choice of the best, and a person's scenes in a large index.

python scripts/benchmark_scenes.py scenes|best|server DATA/wider --work DIR --models DIR
"""

import argparse
import io
import itertools
import time
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlencode

import numpy as np
from benchmark_interfaces import made_up_metadata
from benchmark_words import average_precision, describe_at_random, labelled_heads
from PIL import Image, ImageFilter
from serving import Client, grace_hopper, serving
from synthetic_photos import file_path, fill_index

from asc_index import Index
from asc_index.collection.catalog.numbers import photo_row
from asc_index.imaging import open_pages, read_picture
from asc_index.imaging.overview import overview
from asc_index.words.model import WordModel

LANGUAGES = ("English", "German", "Spanish", "Russian", "Chinese")
# By the number that starts the names of an event's files.
EVENTS = {
    1: "a handshake|ein Händedruck|un apretón de manos|рукопожатие|握手",
    4: "dancing|Tanzen|bailando|танцы|跳舞",
    11: "a meeting|eine Besprechung|una reunión|совещание|会议",
    12: "a group|ein Gruppenfoto|una foto de grupo|групповое фото|集体照",
    16: "an award ceremony|eine Preisverleihung|una entrega de premios|вручение наград|颁奖典礼",
    17: "a ceremony|eine Zeremonie|una ceremonia|церемония|仪式",
    19: "a couple|ein Paar|una pareja|пара|情侣",
    20: "a family|eine Familie|una familia|семья|家庭",
    21: "a festival|ein Festival|un festival|фестиваль|节日",
    22: "a picnic|ein Picknick|un pícnic|пикник|野餐",
    23: "shoppers|Einkaufen|de compras|покупатели|购物",
    29: "schoolchildren|Schulkinder|escolares|школьники|小学生",
    31: "a waiter or waitress|ein Kellner|un camarero|официант|服务员",
    49: "people greeting|eine Begrüßung|un saludo|приветствие|打招呼",
    50: "a party|eine Party|una fiesta|вечеринка|派对",
    51: "dresses|Kleider|vestidos|платья|连衣裙",
}
SET_SIZE, BEST = 8, 5
PHOTOS, OF_THE_PERSON = 100_000, (200, 20_000)
TIMED = 24


def built(options, name, photos, **keywords):
    index = Index.open_or_create(options.work / f"{name}.asc", models=options.models)
    index.add(photos, workers=options.workers, **keywords)
    return index


def showing(hits, event):
    return np.array([Path(hit.path).name.startswith(f"{event}_") for hit in hits], float)


def event_figures(index, event, phrase):
    """Average precision, then precision and recall at the cut."""
    # The filter passes every photo, and has the search describe those that it needs.
    hits = index.search(scene=phrase, faces="0-9999", top=PHOTOS)
    assert hits.coverage == 1
    shows = showing(hits, event)
    right, scores = shows[: hits.matches].sum(), np.array([hit.score for hit in hits])
    return average_precision(scores, shows), right / max(hits.matches, 1), right / shows.sum()


def scenes(options):
    with built(options, "wider", options.wider / "dev") as index:
        for number, language in enumerate(LANGUAGES):
            phrases = {event: texts.split("|")[number] for event, texts in EVENTS.items()}
            table = {text: event_figures(index, event, text) for event, text in phrases.items()}
            shown = {} if number else table
            for name, row in (shown | {language: np.mean([*table.values()], axis=0)}).items():
                print(f"{name:24} AP {row[0]:.3f}  precision {row[1]:.2f}  recall {row[2]:.2f}")
        print_peers(index, options)
    print_costs(options)


def print_peers(index, options):
    """Simpler scores of the same vectors, in English."""
    hits = index.search(faces="0-9999", top="all")
    with index.engine.read() as reader:
        vectors = reader.annex.side_vectors([photo_row(bytes.fromhex(hit.photo)) for hit in hits])
    phrases = [texts.split("|")[0] for texts in EVENTS.values()]
    cosines = vectors @ WordModel(options.models).scene_phrase(phrases).vectors.T
    centred = cosines - cosines.mean(axis=1, keepdims=True)
    for name, scores in (("The cosine", cosines), ("Less its mean over the events", centred)):
        each = map(average_precision, scores.T, (showing(hits, event) for event in EVENTS))
        print(f"{name}: AP {np.mean(list(each)):.3f}")


def print_costs(options):
    """Of one more picture, in a build that has decoded its photo already."""
    model = WordModel(options.models)
    pages = [next(open_pages(path)) for path in sorted((options.wider / "dev").iterdir())[:TIMED]]
    heads = list(itertools.islice(labelled_heads(options.wider), TIMED))
    model.describe(heads[:1])
    times = {"a photo": [], "a face": []}
    for page, head in zip(pages, heads, strict=True):
        page.view()
        for name in times:
            start = time.perf_counter(), time.process_time()
            model.describe([head if name == "a face" else read_picture(overview(page))])
            times[name].append(np.subtract((time.perf_counter(), time.process_time()), start))
    for name, each in times.items():
        wall, processor = 1000 * np.median(each, axis=0)
        print(f"Describing {name}: {wall:.0f} ms, of the processor's time {processor:.0f}")


def write_versions(path, folder):
    """The photo, a blurred twin and a small copy."""
    with Image.open(path) as photo:
        blurred = photo.filter(ImageFilter.GaussianBlur(photo.width / 300))
        small = photo.resize((photo.width // 3, photo.height // 3), Image.Resampling.LANCZOS)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{path.stem}.original.jpg").write_bytes(path.read_bytes())
    for kind, version in (("blurred", blurred), ("small", small)):
        version.save(file := io.BytesIO(), "JPEG", quality=85)
        (folder / f"{path.stem}.{kind}.jpg").write_bytes(file.getvalue())


def best(options):
    paths = sorted((options.wider / "dev").iterdir())
    folders = [options.work / "versions" / str(number) for number in range(len(paths) // SET_SIZE)]
    paths = np.random.default_rng(0).permutation(paths)[: len(folders) * SET_SIZE]
    for number, path in enumerate(paths):
        if not list((folder := folders[number // SET_SIZE]).glob(f"{path.stem}.*")):
            write_versions(path, folder)
    with built(options, "versions", folders[0].parent) as index:
        for name, keywords in (("photos", {}), ("faces", {"prefer": {"smiling": 1}})):
            right = 0
            for folder in folders:
                chosen = [Path(h.path) for h in index.search(under=folder, best=BEST, **keywords)]
                if len({path for path in chosen if path.stem.endswith(".original")}) == BEST:
                    right += 1
                else:
                    print("  wrong:", *(path.name for path in chosen))
            print(f"Hits on {name}: {BEST} different originals in {right} of {len(folders)} sets")


def large_index(options):
    """Made-up photos of one face each, with dates, random scene vectors and two names."""
    if not (folder := options.work / "photos.asc").exists():
        photos, numbers = options.work / "synthetic", iter(range(PHOTOS))
        with Index.create(folder, preset="lop") as index:
            with patch("asc_index.imaging.metadata.read_metadata", made_up_metadata):
                fill_index(index, photos, PHOTOS, np.asarray(grace_hopper()))
            for count in OF_THE_PERSON:
                paths = [file_path(photos, n) for n in itertools.islice(numbers, count)]
                faces = [each.faces[0].face for each in index.file_statuses(paths)]
                index.people.name_faces(faces, f"In {count}")
            with index.engine.read() as reader:
                rows = reader.annex.ids()
            describe_at_random(index, rows)
    return folder


def server(options):
    arguments = [f"--models={options.models}"] if options.models else []
    dates = {"from": 1990, "to": 2009}
    queries = {
        f"a person in {n:,} photos, and dates": {"person": f"In {n}"} | dates for n in OF_THE_PERSON
    }
    with serving(large_index(options), *arguments) as address:
        client = Client(address)
        client.get("search?scene=a+warm+up")
        for number, (name, query) in enumerate((queries | {"nothing else": {}}).items()):
            phrases = [texts.split("|")[number] for texts in EVENTS.values()]
            for newness in ("A new", "The same"):
                times = []
                for phrase in phrases:
                    start = time.perf_counter()
                    found = client.get(f"search?{urlencode(query | {'scene': phrase})}")
                    times.append(1000 * (time.perf_counter() - start))
                    assert found["coverage"] == 1 and found["hits"]
                figures = f"median {np.median(times):.0f} ms, most {max(times):.0f} ms"
                print(f"{newness} scene, with {name}: {figures}")


def main():
    parts = {part.__name__: part for part in (scenes, best, server)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("wider", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="keeps the indexes")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    options.work = options.work.resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    parts[options.part](options)


if __name__ == "__main__":
    main()
