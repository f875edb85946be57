"""HEIC and PDF, whose decoders are optional dependencies."""

import importlib
import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from asc_index.errors import ImageError, MissingExtraError
from asc_index.imaging.heif import heif_orientation
from asc_index.imaging.page import MAX_PAGES, StoredPicture
from asc_index.imaging.raster import Raster
from asc_index.imaging.source import Opener

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument, PdfPage

_PDFIUM = threading.Lock()  # it is not thread-safe, even across documents
_SMALLEST_PDF_IMAGE = 48  # pixels a side; smaller ones are rules and icons
_USUAL_PDF_PIXELS = 9_000_000  # A4 at 300 dpi


def import_extra(module: str, feature: str, extra: str, name: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImageError(name, str(MissingExtraError(feature, extra))) from error


def heic_picture(opener: Opener, name: str) -> StoredPicture:
    """The primary picture. libheif turns it upright by itself."""
    pillow_heif = import_extra("pillow_heif", "reading HEIC", "heic", name)
    with opener() as file:
        container, orientation = pillow_heif.open_heif(file), heif_orientation(file)
    width, height = container.size
    return StoredPicture(
        (width, height),
        orientation,
        {1: 7 * width * height},
        lambda _: Raster(np.asarray(container)),
        is_turned=True,
    )


def pdf_pictures(opener: Opener, name: str) -> list[StoredPicture | None]:
    """Each page as it is printed, at the resolution of its finest image; None if it has none."""
    pdfium = import_extra("pypdfium2", "reading PDF", "pdf", name)

    @contextmanager
    def opened() -> Iterator["PdfDocument"]:
        try:
            with _PDFIUM, opener() as file, closing(pdfium.PdfDocument(file)) as document:
                yield document
        except pdfium.PdfiumError as error:
            if "password" in str(error):
                raise ImageError(name, "the file needs a password") from error
            raise

    def render(number: int, scale: float, reduction: int) -> Raster:
        with opened() as document:
            page = document[number]
            bitmap = page.render(scale / reduction, draw_annots=False, rev_byteorder=True)
            with closing(bitmap):  # the buffer is Python's, and outlives it
                return Raster(bitmap.to_numpy())

    def picture(
        document: "PdfDocument", number: int, least_scale: float = 0
    ) -> StoredPicture | None:
        with closing(document[number]) as page:
            (width, height), images = page.get_size(), list(_pdf_images(page))
        if not images and not least_scale:
            return None
        held = sum(pixels for pixels, _ in images)
        most = math.sqrt(max(2 * held, _USUAL_PDF_PIXELS) / (width * height))  # against a fine logo
        scale = min(max((scale for _, scale in images), default=least_scale), most)
        scale *= 1 - 1e-5  # the size is rounded up
        size = math.ceil(width * scale), math.ceil(height * scale)
        costs = {r: 8 * held + 3 * size[0] * size[1] / r**2 for r in (1, 2, 4)}
        return StoredPicture(size, 1, costs, partial(render, number, scale))

    with opened() as document:
        if len(document) > MAX_PAGES:
            raise ImageError(name, f"the file is over the limit of {MAX_PAGES:,} pages")
        pictures = [picture(document, number) for number in range(len(document))]
        return pictures if any(pictures) else [picture(document, 0, least_scale=1)]


def _pdf_images(page: "PdfPage") -> Iterator[tuple[int, float]]:
    """The pixels of each image, and how many of them go to a unit of the page's length."""
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    for image in page.get_objects([FPDF_PAGEOBJ_IMAGE]):
        (width, height), area, holder = image.get_px_size(), 1.0, image
        while holder is not None:
            matrix = holder.get_matrix()
            area, holder = area * abs(matrix.a * matrix.d - matrix.b * matrix.c), holder.container
        if area and min(width, height) >= _SMALLEST_PDF_IMAGE:
            yield width * height, math.sqrt(width * height / area)
