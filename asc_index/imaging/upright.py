"""Whether a file can be trusted to say which way is up."""

from PIL.ExifTags import Base as Tag

from asc_index.imaging.embedded import EXPOSURE_TAGS, Tags

_SENSORS_SINCE = b"2012"  # until about then, cheap cameras could not tell how they were held


def was_sensed(tags: Tags) -> bool:
    """Whether the orientation in these tags comes from a camera's sensor.

    Scanners and old cameras write "upright" however the picture lies. A scanner records no
    exposure, and an old camera gives itself away by its date, as does one whose clock is unset.
    Any other orientation was written by something that knew.
    """
    if tags.get(Tag.Orientation, (1,))[0] in range(2, 9):
        return True
    taken = tags.get(Tag.DateTimeOriginal)
    is_old = isinstance(taken, bytes) and taken < _SENSORS_SINCE
    is_exposed = any(tags[tag][0] for tag in EXPOSURE_TAGS if tag in tags)
    return Tag.Orientation in tags and is_exposed and not is_old
