"""Make the README's picture of the page, from variants of two public-domain portraits.

python scripts/take_screenshot.py docs/images/search.png

It needs the model for words, in the cache or in $ASC_INDEX_MODELS. The photos' dates are made up.
"""

import io
import random
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from serving import eileen_collins, grace_hopper, launched, serving

from asc_index import Index

TONES = {
    "print": lambda photo: photo,
    "grey": ImageOps.grayscale,
    "sepia": lambda photo: ImageOps.colorize(photo.convert("L"), "#24140a", "#fbeed5", "#a3794c"),
    "faded": lambda photo: Image.blend(photo, Image.new("RGB", photo.size, "#e8d9c0"), 0.3),
    "dark": lambda photo: ImageEnhance.Brightness(photo).enhance(0.6),
    "soft": lambda photo: photo.filter(ImageFilter.GaussianBlur(photo.width / 260)),
    "blue": lambda photo: ImageOps.colorize(photo.convert("L"), "#0b2340", "#eef5fa"),
}
COPIES = 10
PHRASE = "an orange space suit"


def write_variants(folder, name, portrait):
    chooser = random.Random(name)
    for number in range(COPIES):
        tone = list(TONES)[number % len(TONES)]
        photo = portrait.rotate(chooser.uniform(-6, 6), Image.Resampling.BICUBIC, fillcolor="grey")
        photo = ImageOps.mirror(photo) if chooser.random() < 0.4 else photo
        photo = ImageOps.scale(TONES[tone](photo), chooser.uniform(0.6, 1))
        exif = Image.Exif()
        exif[0x8769] = {0x9003: f"{chooser.randint(1990, 2005)}:06:15 12:00:00"}
        photo.save(folder / f"{tone}-{name}{number}.jpg", exif=exif)


def main(target):
    with tempfile.TemporaryDirectory() as temporary:
        photos, folder = Path(temporary, "photos"), Path(temporary, "faces.asc")
        photos.mkdir()
        write_variants(photos, "a", grace_hopper())
        write_variants(photos, "b", eileen_collins().crop((80, 0, 380, 300)))
        with Index.create(folder, preset="lop") as index:
            index.add(photos, workers=1, words=True)
        with serving(folder, "--no-watch") as server, launched() as browser:
            page = browser.new_page(viewport={"width": 1240, "height": 760})
            page.goto(f"{server['url']}#/search?scene={PHRASE}&whole=photos")
            page.locator(".badge.match").first.wait_for(timeout=120_000)
            page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
            shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    target.parent.mkdir(parents=True, exist_ok=True)
    shot.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3).save(target, optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
