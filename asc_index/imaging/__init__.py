"""Pictures in, upright RGB arrays out."""

from asc_index.imaging.colour import encode_jpeg, to_grey
from asc_index.imaging.formats import SIGNATURE_BYTES, is_photo_name, looks_like_photo
from asc_index.imaging.page import MAX_PIXELS, Page
from asc_index.imaging.reading import (
    ImageSource,
    decoding_memory,
    installed_decoders,
    open_page,
    open_pages,
    read_picture,
)
from asc_index.imaging.trial import tried_pages

__all__ = [
    "MAX_PIXELS",
    "SIGNATURE_BYTES",
    "ImageSource",
    "Page",
    "decoding_memory",
    "encode_jpeg",
    "installed_decoders",
    "is_photo_name",
    "looks_like_photo",
    "open_page",
    "open_pages",
    "read_picture",
    "to_grey",
    "tried_pages",
]
