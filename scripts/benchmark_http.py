"""Time the server on a large index: the page's views, searches, and many clients at once.

python scripts/benchmark_http.py WORK [--faces 100000] [--only prepare|views|search|load]

WORK keeps the made-up collection between runs.
"""

import argparse
import http.client
import io
import random
import shutil
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import synthetic_photos
from PIL import Image, ImageEnhance
from serving import Client, eileen_collins, grace_hopper, launched, serving
from synthetic_photos import fill_index, write_files

from asc_index import Index
from asc_index.collection.annotations import verdicts as edit
from asc_index.collection.annotations.store import set_person
from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import TAKEN

CROPS = 50
LARGE_SIZE = (4000, 3000)
LARGE_PHOTOS = 24
FACES_A_PERSON = 20
REJECTED = 1000
SEARCHES = 1000
VISITS = 3
HITS_SCROLLED = 10_000
CLIENTS = 16
LOAD_SECONDS = 60
PHOTOS_TO_BUILD = 4000

# Resolves at the frame in which a view is complete, with the pictures in the window decoded.
_SHOW = """async ([address, mark]) => {
  const pause = () => new Promise((resume) => setTimeout(resume, 4));
  const start = address ? performance.now() : 0;
  if (address) await new Promise((done) => ((onhashchange = done), (location.hash = address)));
  const waiting = ".spinner, [aria-busy=true], [aria-label=Loading]";
  while (!document.querySelector(mark) || document.querySelector(waiting)) {
    if (document.querySelector(".failure")) throw new Error(document.body.innerText);
    await pause();
  }
  const seen = [...document.images].filter((each) => each.getBoundingClientRect().y < innerHeight);
  await Promise.allSettled(seen.map((image) => image.decode()));
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}"""

# The frames' lengths while a wheel turns fast, for some seconds, ending at the given hit.
_SCROLL = """async ([hit, frames, pixels]) => {
  const total = document.querySelector(".tile").ariaSetSize;
  scrollTo(0, (document.body.scrollHeight * hit) / total - frames * pixels);
  await new Promise((resume) => setTimeout(resume, 500));
  const times = [];
  while (times.length <= frames) {
    times.push(await new Promise(requestAnimationFrame));
    scrollBy(0, pixels);
  }
  const lengths = times.slice(1).map((time, at) => time - times[at]);
  return [lengths, document.querySelectorAll(".tile").length];
}"""


def jpeg(picture):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90)
    return file.getvalue()


def name_and_date(writer):
    catalog, ids = Catalog(writer), writer.ids()
    for person in list(catalog.people.keys())[::2]:
        set_person(catalog, person, catalog.people[person]._replace(name=f"Person {person}"))
        edit.confirm(catalog, dict.fromkeys(catalog.faces_of(person)[:5], person))
    writer.set_numbers(TAKEN, ids, np.random.default_rng(0).uniform(0, 1.7e9, len(ids)).round())


def prepare(work, faces):
    """Made-up people, half of them named, and real 12-megapixel photos of one person."""
    if not (work / "faces.asc").exists():
        synthetic_photos.FACES_A_PERSON = FACES_A_PERSON
        with Index.create(work / "faces.asc", preset="lop") as index:
            fill_index(index, work / "synthetic", faces, np.asarray(grace_hopper()))
            index.people.group()
            index.engine.write(name_and_date)
            index.people.reject(
                [f for f in some_faces(index, REJECTED) if index.people.of(f).person]
            )
    if not (work / "large").exists():
        (work / "large").mkdir()
        scene = eileen_collins().crop((0, 0, 512, 384)).resize(LARGE_SIZE)
        grain = Image.effect_noise(LARGE_SIZE, 40).convert("RGB")  # for a camera's file size
        scene = Image.blend(scene, grain, 0.1)
        for number in range(LARGE_PHOTOS):
            toned = ImageEnhance.Brightness(scene).enhance(0.8 + number / 80)
            (work / "large" / f"{number}.jpg").write_bytes(jpeg(toned))
        with Index.open(work / "faces.asc") as index:
            index.add(work / "large")


def timed(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return 1000 * (time.perf_counter() - start)


def spread(milliseconds):
    median, p95 = np.percentile(milliseconds, [50, 95])
    return f"median {median:.1f} ms, p95 {p95:.1f} ms, most {max(milliseconds):.1f} ms"


def some_faces(index, count):
    with index.engine.read() as reader:
        return random.Random(0).sample(sorted(reader.ids().tolist()), count)


def time_searches(index, server):
    """Each face is searched for once over HTTP, and once by the library in this process."""
    client, faces = Client(server), some_faces(index, SEARCHES + 1)
    first = faces.pop()
    for label, query, options in (
        ("plain", "", {}),
        ("--with smiling", "&with=smiling", {"require": {"smiling": True}}),
    ):
        client.get(f"search?face={first}{query}")
        index.search(face=first, **options)
        served = [timed(client.get, f"search?face={face}&top={CROPS}{query}") for face in faces]
        direct = [timed(index.search, face=face, top=CROPS, **options) for face in faces]
        print(f"search, {label}, HTTP:    {spread(served)}")
        print(f"search, {label}, library: {spread(direct)}")
        print(f"  ratio of medians: {np.median(served) / np.median(direct):.1f}")


def largest_face(index, path):
    return max(index.file_status(path).faces, key=lambda face: face.box.area).face


def views_to_time(index, work):
    """Each view's address for every visit, and what shows that it has come."""
    faces = some_faces(index, VISITS)
    people = [each.person for each in index.people.list(limit=VISITS)]
    large = [largest_face(index, work / "large" / f"{number}.jpg") for number in range(VISITS)]
    tiles, rows = ".tile img", ".rows li"
    views = {
        "All faces": (["search"], tiles),
        "Search by a face": ([f"search?face={face}" for face in faces], tiles),
        "Search by a name": ([f"search?who={person}" for person in people], tiles),
        "Search by an attribute": (["search?without=bald"], ".histogram"),
        "Search by dates, in their order": (["search?from=1980&to=1999&sort=date"], ".histogram"),
        "Whole 12 MP photos": ([f"search?face={face}&whole=photos" for face in large], tiles),
        "One 12 MP photo": ([f"people?open={face}" for face in large], ".stage"),
        "People": (["people"], tiles),
        "A person": ([f"person?id={person}" for person in people], tiles),
        "Questions": (["questions"], ".quiz, .empty"),
        "Ungrouped": (["ungrouped"], tiles),
        "Rejected": (["rejected"], tiles),
        "History": (["history"], rows),
        "Attributes": (["attributes"], "a.card"),
        "An attribute": (["attribute?name=smiling"], tiles),
        "Library": (["status"], ".counts"),
    }
    return {
        name: ((addresses * VISITS)[:VISITS], mark) for name, (addresses, mark) in views.items()
    }


def time_views(index, server, work):
    """Before each visit the index is edited, so that no cache of the server's answers it."""
    client, (edited,) = Client(server), some_faces(index, 1)
    print(f"{index.people.list(limit=0).total:,} people")
    client.get(f"search?face={edited}")
    with launched() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(server["url"], wait_until="commit")
        print(f"view, a new tab: {page.evaluate(_SHOW, [None, '.tile img']):.0f} ms")
        for name, (addresses, mark) in views_to_time(index, work).items():
            times = []
            for address in addresses:
                client.ask("people/name", "POST", {"faces": [edited], "name": "Someone"})
                client.ask("people/undo", "POST")
                page.evaluate("new BroadcastChannel('edits').postMessage(null)")
                page.evaluate(_SHOW, ["#/identify", ".page .drop"])
                page.wait_for_timeout(100)
                times.append(page.evaluate(_SHOW, [f"#/{address}", mark]))
            print(f"view, {name}: median {np.median(times):.0f} ms, most {max(times):.0f} ms")
        page.evaluate(_SHOW, ["#/search?without=bald", ".histogram"])
        frames, tiles = page.evaluate(_SCROLL, [HITS_SCROLLED, 300, 30])
        print(f"scrolling to hit {HITS_SCROLLED:,}, {tiles} tiles in the page: {spread(frames)}")


def browse(server, faces, large, upload, seed, until):
    """One user who never pauses. Returns each request's kind and time, and the errors."""
    client, chooser = Client(server), random.Random(seed)
    times, errors = defaultdict(list), Counter()
    while time.monotonic() < until:
        face = chooser.choice(faces)
        requests = {
            "search": (40, f"search?face={face}&top={CROPS}"),
            "filtered search": (10, f"search?face={face}&with=smiling&prefer=male=-1"),
            "crop": (40, f"faces/{face}/crop"),
            "status": (6, "status"),
            "upload": (1, "search", "POST", upload),
            "12 MP picture": (1, f"photos/{large}/picture"),
            "naming": (2, "people/name", "POST", {"faces": [face], "name": f"Person {seed}"}),
        }
        (kind,) = chooser.choices(list(requests), [each[0] for each in requests.values()])
        try:
            times[kind].append(timed(client.ask, *requests[kind][1:]))
        except (RuntimeError, OSError, http.client.HTTPException) as error:
            errors[repr(error)] += 1
            client = Client(server)
    return times, errors


def run_load(index, work):
    copy, upload = work / "load", jpeg(grace_hopper())
    shutil.rmtree(copy, ignore_errors=True)
    write_files(copy / "photos", PHOTOS_TO_BUILD, lambda number: upload)
    index.backup(copy / "faces.asc")
    faces = some_faces(index, SEARCHES)
    with (
        serving(copy / "faces.asc", copy / "photos") as server,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        client = Client(server)
        large = client.get(f"faces/{largest_face(index, work / 'large' / '0.jpg')}")
        while (before := client.get("jobs/build"))["state"] == "running" and not before["done"]:
            time.sleep(0.2)
        until = time.monotonic() + LOAD_SECONDS
        shared = (server, faces, large["photo"], upload)
        results = list(pool.map(lambda seed: browse(*shared, seed, until), range(CLIENTS)))
        after = Client(server).get("jobs/build")
    shutil.rmtree(copy)
    for kind in sorted({kind for times, _ in results for kind in times}):
        every = [each for times, _ in results for each in times[kind]]
        print(f"load, {kind}: {len(every):,} requests, {spread(every)}")
    errors = sum((errors for _, errors in results), Counter())
    print(f"load: {errors.total()} errors {dict(errors.most_common(5))}")
    print(f"load: the build took in {after['done'] - before['done']:,} photos: {after['state']}")
    if errors or after["state"] != "running":
        raise SystemExit("the load test failed, or the build did not outlast it")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--faces", type=int, default=100_000)
    parser.add_argument("--only", choices=["prepare", "views", "search", "load"], action="append")
    arguments = parser.parse_args()
    work, parts = arguments.work.resolve(), arguments.only or ["views", "search", "load"]
    work.mkdir(parents=True, exist_ok=True)
    prepare(work, arguments.faces)
    with Index.open(work / "faces.asc") as index:
        print(f"{len(index):,} faces")
        if "search" in parts:
            with serving(index.folder) as server:
                time_searches(index, server)
        if "views" in parts:
            with serving(index.folder) as server:
                time_views(index, server, work)
        if "load" in parts:
            run_load(index, work)


if __name__ == "__main__":
    main()
