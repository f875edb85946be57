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


def local_seconds(time: datetime) -> float:
    """A local time as the TAKEN column holds it."""
    return (time - datetime(1970, 1, 1)).total_seconds()


def year_of(seconds: np.ndarray) -> np.ndarray:
    """Those of the TAKEN column as years with a fraction, to within a day or two."""
    return 1970 + seconds / (365.2425 * 86400)


def photo_number(photo: bytes) -> int:
    return int.from_bytes(photo[:6], "big")
