"""A small real collection, a server on a copy of its index, and a browser."""

import os
import threading
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import synthetic_photos
from PIL import Image
from serving import launched

from asc_index import Index
from asc_index.web import FirstRun, Server, listen

MARKUP_NAME = "&lt;b&gt; '=1+1'.png" if os.name == "nt" else "<img src=x onerror=alert(1)>.png"
PEOPLE = 8


@pytest.fixture(scope="session")
def collection(tmp_path_factory, orl_faces, hopper, astronaut):
    """Over 50 faces, a photo of two people, one of nobody, a broken one and awkward names."""
    folder = tmp_path_factory.mktemp("web")
    photos = folder / "photos"
    photos.mkdir()
    most_photographed = sorted(orl_faces, key=lambda name: -len(orl_faces[name]))[:PEOPLE]
    for person in most_photographed:
        for path in orl_faces[person]:
            canvas = Image.new("L", (150, 170), 60)
            canvas.paste(Image.open(path), (29, 29))
            exif = Image.Exif()
            exif[0x8769] = {0x9003: f"{1980 + int(path.stem)}:06:15 12:00:00"}
            canvas.save(photos / f"{person}-{path.stem}.png", exif=exif)

    grace = Image.open(hopper).resize((256, 300))
    eileen = Image.open(astronaut).crop((100, 0, 356, 300))
    pair = Image.new("RGB", (512, 300))
    pair.paste(grace, (0, 0))
    pair.paste(eileen, (256, 0))
    pair.save(photos / "pair.jpg")
    in_lisbon = Image.Exif()
    in_lisbon[0x8825] = {1: "N", 2: (38, 43, 0), 3: "W", 4: (9, 8, 0)}
    grace.save(photos / "hopper.jpg", exif=in_lisbon)
    eileen.save(photos / MARKUP_NAME)
    Image.fromarray(np.full((200, 300), 120, np.uint8)).save(photos / "wall.png")
    (photos / "broken.jpg").write_bytes(b"\xff\xd8\xff not a picture")

    with Index.create(folder / "faces.asc", preset="lop") as index:
        index.add(photos, workers=1)
    return SimpleNamespace(
        photos=photos,
        index=folder / "faces.asc",
        people=most_photographed,
        markup=photos / MARKUP_NAME,
    )


@contextmanager
def _running(folder):
    opening = nullcontext(folder) if isinstance(folder, FirstRun) else Index.open(folder)
    with opening as index, listen(0) as listener:
        server = Server(index, listener, workers=1)
        thread = threading.Thread(target=server.run)
        thread.start()
        headers = {"Authorization": f"Bearer {server.token}"}
        try:
            with httpx.Client(
                base_url=f"{server.origin}/api", headers=headers, timeout=120, trust_env=False
            ) as api:
                server.api, server.index = api, index
                server.face_in = lambda path: index.file_status(path).faces[0].face
                yield server
        finally:
            server.stop()
            thread.join()


@pytest.fixture(scope="session")
def running():
    """`with running(folder) as server`, where the server has `.api`, `.index` and `.face_in`."""
    return _running


@pytest.fixture(scope="session")
def reader(collection):
    """One server for all tests that change nothing."""
    with _running(collection.index) as server:
        yield server


@pytest.fixture
def own_index(collection, tmp_path):
    with Index.open(collection.index) as index:
        index.backup(tmp_path / "faces.asc")
    return tmp_path / "faces.asc"


@pytest.fixture
def server(own_index):
    with _running(own_index) as started:
        yield started


@pytest.fixture
def crowd(tmp_path, hopper, monkeypatch):
    """A server on made-up people of 130 faces each, more than a page. `.grow(n)` adds photos."""
    monkeypatch.setattr(synthetic_photos, "FACES_A_PERSON", 130)
    template = np.asarray(Image.open(hopper).resize((256, 300)))
    Index.create(tmp_path / "crowd.asc", preset="lop").close()
    with _running(tmp_path / "crowd.asc") as server:

        def grow(count):
            synthetic_photos.fill_index(server.index, tmp_path / "crowd", count, template)

        server.grow = grow
        server.face = lambda n: server.face_in(synthetic_photos.file_path(tmp_path / "crowd", n))
        yield server


@pytest.fixture
def offline(collection):
    """`with offline():` the photos' folder is away."""

    @contextmanager
    def unplugged():
        away = collection.photos.rename(collection.photos.with_name("away"))
        try:
            yield
        finally:
            away.rename(collection.photos)

    return unplugged


@pytest.fixture(scope="module")
def browser():
    """Chromium, or with ASC_INDEX_BROWSER=firefox, the Firefox on the PATH."""
    pytest.importorskip("playwright.sync_api")
    with launched(os.environ.get("ASC_INDEX_BROWSER", "chromium"), pytest.skip) as started:
        yield started


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error, a breach of policy or an outside request."""
    from playwright.sync_api import expect

    faults = []

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "blob:")):
            faults.append(request.url)

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    patience = int(os.environ.get("ASC_INDEX_PATIENCE_MS", 60_000))
    expect.set_options(timeout=patience)
    with ExitStack() as stack:
        context = browser.new_context(viewport={"width": 920, "height": 560})
        stack.callback(context.close)
        context.set_default_timeout(patience)
        tab = context.new_page()
        tab.on("pageerror", lambda fault: faults.append(fault))
        tab.on("dialog", lambda fault: faults.append(fault))
        tab.on("console", on_console)
        tab.on("request", on_request)
        yield tab
    assert faults == []
