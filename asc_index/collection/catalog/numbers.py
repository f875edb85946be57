"""The engine's number columns, by which a search filters faces on their photo's facts."""

from datetime import datetime

import numpy as np

# PHOTO holds the first 48 bits of the photo's digest. TAKEN_END is known only for a bare year,
# month or day, and is its last second.
TAKEN, TAKEN_END, LATITUDE, LONGITUDE, PHOTO = NUMBERS = (
    "taken",
    "taken_end",
    "latitude",
    "longitude",
    "photo",
)
# Of a face's box or a photo's first page: the root of its area, and see `imaging.overview`.
SIZE, SHARPNESS = "size", "sharpness"
START, END = "start", "end"  # of an appearance or a whole video, in seconds; unknown in a photo
SCENE_LEVEL = "scene_level"  # of a photo that has a scene vector: see `words.scenes`

# A photo has a row of its own in the engine's annex. Its id is this plus its PHOTO, so no face's.
FIRST_PHOTO_ROW = 2**53


def local_seconds(time: datetime) -> float:
    """A local time as the TAKEN column holds it."""
    return (time - datetime(1970, 1, 1)).total_seconds()


def year_of(seconds: np.ndarray) -> np.ndarray:
    """Those of the TAKEN column as years with a fraction, to within a day or two."""
    return 1970 + seconds / (365.2425 * 86400)


def photo_number(photo: bytes) -> int:
    return int.from_bytes(photo[:6], "big")


def photo_row(photo: bytes) -> int:
    return FIRST_PHOTO_ROW + photo_number(photo)


def digest_start(row: int) -> bytes:
    """The first bytes of the digest of the photo that has this row."""
    return (row - FIRST_PHOTO_ROW).to_bytes(6, "big")
