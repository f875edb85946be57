"""Query pictures. The server keeps none: it hands each face's description back as text."""

import base64
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from asc_index.collection.catalog.profile import Profile
from asc_index.errors import InputError, NoFaceError
from asc_index.geometry import Box
from asc_index.imaging import ImageSource, Page, encode_jpeg, tried_pages
from asc_index.imaging.video_access import holds_video, video_frame
from asc_index.ranking.ranker import Example

PREVIEW_SIDE = 1024


@dataclass(frozen=True)
class QueryFace:
    box: Box
    crop: bytes
    example: str  # for `unpack_example`


@dataclass(frozen=True)
class QueryPhoto:
    size: tuple[int, int]
    preview: bytes  # a JPEG, since a browser cannot show every format that we read
    faces: tuple[QueryFace, ...]  # largest first


def read_query(profile: Profile, image: ImageSource | BinaryIO) -> QueryPhoto:
    """Describe every face of a query picture, so that the user can choose one and refine."""
    pipeline = profile.pipeline
    for page in tried_pages(image):
        records = pipeline.describe_faces(pipeline.finder.find(page), page.number)
        faces = tuple(
            QueryFace(record.box, record.crop, _pack_example(profile, record.example))
            for record in sorted(records, key=lambda record: -record.box.area)
        )
        if faces:
            return QueryPhoto(page.size, shrunk(page, PREVIEW_SIDE), faces)
    raise NoFaceError("no face found in the query picture")


def first_page(image: BinaryIO) -> dict[str, Any]:
    """The size of a picture's first page or a video's first frame, and a JPEG of it."""
    page = video_frame(image, 0) if holds_video(image) else next(tried_pages(image))
    return {"size": page.size, "preview": shrunk(page, PREVIEW_SIDE)}


def _pack_example(profile: Profile, example: Example) -> str:
    data = example.probabilities.astype("<f4").tobytes()
    data += example.description.astype(_description_type(profile)).tobytes()
    return f"{profile.signature}.{base64.urlsafe_b64encode(data).decode()}"


def unpack_example(profile: Profile, text: str) -> Example:
    """An example from `read_query`. It has been in the caller's hands, so all of it is checked."""
    pipeline = profile.pipeline
    signature, _, encoded = text.partition(".")
    if signature != profile.signature:
        raise InputError("that example was described for another index: give its photo again")
    damaged = InputError("that example is damaged: give its photo again")
    count = len(pipeline.attribute_names)
    try:
        data = base64.urlsafe_b64decode(encoded)
        probabilities = np.frombuffer(data, "<f4", count)
        description = np.frombuffer(data, _description_type(profile), offset=4 * count)
    except ValueError:
        raise damaged from None
    if pipeline.has_vectors:
        is_sound = description.size == pipeline.spec.dim and bool(np.all(np.abs(description) <= 1))
        is_sound = is_sound and abs(np.linalg.norm(description) - 1) < 0.01
    else:
        is_ascending = bool(np.all(description[:-1] < description[1:]))
        is_sound = is_ascending and bool(np.all(description < pipeline.spec.codeword_count))
    if not is_sound or np.any((probabilities < 0) | (probabilities > 1)):
        raise damaged
    return Example(description.copy(), probabilities.copy())


def _description_type(profile: Profile) -> str:
    return "<f4" if profile.pipeline.has_vectors else "<u4"


def shrunk(page: Page, longest_side: int) -> bytes:
    return encode_jpeg(page.view(min(longest_side / max(page.size), 1.0)))
