"""How good a picture of a face, or a whole photo, is to look at: from 0 to 1."""

from collections.abc import Mapping, Sequence

import numpy as np

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.catalog.numbers import FIRST_PHOTO_ROW, PHOTO, SHARPNESS, SIZE

# The sizes in pixels, and the sharpness, that each halve the quality.
_SMALL_FACE, _SMALL_PHOTO, _SOFT = 40, 500, 0.05
_USUAL_SHARPNESS = 0.15  # stands in for a photo's, which an older release did not measure
# What is left of the quality if a face surely lacks the attribute, and if it surely has it.
_FACTORS = {"eyes_open": (0.2, 1), "blurry": (1, 0.4)}


def measure_faces(
    catalog: Catalog, faces: Sequence[int], known: Mapping[int, float]
) -> dict[str, np.ndarray]:
    """The two number columns from which their quality follows. Some sharpnesses are `known`."""
    from asc_index.imaging.overview import face_sharpness  # slow to import

    sharpness = [known[f] if f in known else face_sharpness(catalog.crop(f)) for f in faces]
    return {
        SIZE: np.sqrt([catalog.live_face(face).locator.box.area for face in faces]),
        SHARPNESS: np.array(sharpness),
    }


def quality_of(catalog: Catalog, ids: np.ndarray) -> np.ndarray:
    """For live faces and photos' rows."""
    quality, is_photo = np.empty(len(ids)), ids >= FIRST_PHOTO_ROW
    quality[~is_photo] = _of_faces(catalog, ids[~is_photo])[0]
    if is_photo.any():
        quality[is_photo] = _of_photos(catalog, ids[is_photo])
    return quality


def _of_faces(catalog: Catalog, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their quality, and their sizes."""
    rows = catalog.transaction
    size, sharpness = (rows.numbers(name, faces) for name in (SIZE, SHARPNESS))
    if (lacking := np.isnan(size + sharpness)).any():  # until an older index's next build
        measured = measure_faces(catalog, faces[lacking].tolist(), {})
        size[lacking], sharpness[lacking] = measured[SIZE], measured[SHARPNESS]
    quality = _clarity(size, sharpness, _SMALL_FACE)
    for name, has_it in zip(_FACTORS, rows.probabilities(faces, [*_FACTORS]).T, strict=True):
        quality *= np.nan_to_num(np.interp(has_it, (0, 1), _FACTORS[name]), nan=1)
    return quality, size


def _of_photos(catalog: Catalog, rows: np.ndarray) -> np.ndarray:
    """The mean of their faces', by area. One without a face is judged as a whole."""
    size, sharpness = (catalog.numbers(name, rows) for name in (SIZE, SHARPNESS))
    quality = _clarity(
        np.nan_to_num(size), np.nan_to_num(sharpness, nan=_USUAL_SHARPNESS), _SMALL_PHOTO
    )
    faces = catalog.transaction.ids()
    photos, places = np.unique(rows - FIRST_PHOTO_ROW, return_inverse=True)
    theirs = catalog.transaction.numbers(PHOTO, faces)
    is_there = np.isin(theirs, photos)
    own, sizes = _of_faces(catalog, faces[is_there])
    owners, areas = photos.searchsorted(theirs[is_there]), np.square(sizes)
    total, area = (np.bincount(owners, each, len(photos))[places] for each in (own * areas, areas))
    return np.asarray(np.divide(total, area, out=quality, where=area > 0))


def _clarity(size: np.ndarray, sharpness: np.ndarray, small: float) -> np.ndarray:
    """Neither part ever stops rising, so an original beats its smaller and its softer copy."""
    return np.asarray(size / (size + small) * sharpness**2 / (sharpness**2 + _SOFT**2))
