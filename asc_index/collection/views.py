"""What a page shows of an index. Photos are asked for by id, so no caller ever names a file."""

import base64
import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from asc_index.attributes.names import resolve
from asc_index.collection.build.hashes import open_copy
from asc_index.collection.build.roots import file_at
from asc_index.collection.catalog.names import plain_name
from asc_index.collection.catalog.records import DIGEST_SIZE, FileState
from asc_index.collection.catalog.tables import UNFINISHED, Catalog
from asc_index.collection.index import Index
from asc_index.collection.profile import Profile
from asc_index.collection.search.hits import Face, FaceLookup
from asc_index.collection.status import FileStatus, photo_status
from asc_index.engine import tie_order
from asc_index.errors import ImageError, InputError, NoFaceError, NotFoundError
from asc_index.geometry import Box
from asc_index.imaging import ImageSource, encode_jpeg, open_pages
from asc_index.imaging.page import Page
from asc_index.ranking.ranker import Example

PREVIEW_SIDE = 1024


@dataclass(frozen=True)
class ListedPhoto:
    photo: str  # its id
    path: str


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


def state(index: Index) -> dict[str, Any]:
    """What tells whether an earlier answer still holds, and whether a build is unfinished.

    `version` starts with a number that grows whenever faces are erased, or all described anew.
    """
    with index.catalog() as catalog:
        erasures = sum(catalog.meta.get(counter) or 0 for counter in ("erasures", "epoch"))
        return {
            "version": ".".join(map(str, (erasures, *catalog.reader.version))),
            "faces": catalog.reader.size,
            "is_partial": bool(catalog.meta.get(UNFINISHED)),
        }


def erasures_in(version: str) -> int:
    return int(version.partition(".")[0] or 0)


def face_extras(index: Index, faces: Sequence[int]) -> dict[int, dict[str, Any]]:
    """The id of each face's photo, and the attributes that the user has set for it."""
    with index.catalog() as catalog:
        return {
            face: {"photo": entry.photo.hex(), "marks": catalog.marks_of(face)}
            for face in faces
            if (entry := catalog.faces.get(face))
        }


def photo_at(index: Index, path: str) -> str | None:
    """The id of the photo that is indexed under a path."""
    with index.catalog() as catalog:
        _, file = file_at(catalog, path)
        return file.photo.hex() if file and file.state is FileState.PRESENT else None


def paths_like(index: Index, text: str) -> list[str]:
    """A whole path as it is; else the known files whose path under their folder holds the text."""
    if os.path.isabs(whole := os.path.expanduser(text)):
        return [whole]
    wanted = plain_name(text)
    with index.catalog() as catalog:
        return sorted(
            catalog.path_of(key)
            for key, file in catalog.files.items()
            if file.path and wanted in plain_name(os.fsdecode(file.path))
        )


def photo_digest(index: Index, photo: str) -> bytes:
    """A photo's id as the rest of the package takes it."""
    with index.catalog() as catalog:
        return _digest(catalog, photo)


def photo_by_id(index: Index, photo: str) -> FileStatus:
    with index.catalog() as catalog:
        return photo_status(catalog, _digest(catalog, photo))


def picture(index: Index, photo: str, page: int, longest_side: int) -> bytes:
    """A page as an upright JPEG, from any copy that still holds what was indexed."""
    with index.catalog() as catalog:
        digest = _digest(catalog, photo)
        paths, orientation = catalog.paths_of(digest), catalog.photos[digest].orientation
    try:
        file = open_copy(digest, paths)
    except ImageError as error:
        raise NotFoundError(str(error)) from None
    with file:
        for candidate in open_pages(file, paths[0], orientation):
            if candidate.number == page:
                return _shrunk(candidate, longest_side)
    raise NotFoundError(f"{paths[0]} has no page {page}; pages are counted from 0")


def faceless_photos(index: Index, top: int) -> list[ListedPhoto]:
    """Photos in which no face was found, and in which the user may wish to draw one."""
    with index.catalog() as catalog:
        epoch = catalog.meta["epoch"]
        listed = (
            ListedPhoto(digest.hex(), path)
            for digest, entry in catalog.photos.items()
            if entry.epoch == epoch and not (entry.faces or entry.tombstones or entry.forgotten)
            for path in catalog.paths_of(digest)[:1]
        )
        return list(itertools.islice(listed, top))


def sample(index: Index, top: int | None = None, unsure_of: str | None = None) -> np.ndarray:
    """Faces in a fair order, or first those of which an attribute is least sure."""
    with index.engine.read() as reader:
        ids = reader.ids()
        ids = ids[np.argsort(tie_order(ids))]
        if unsure_of is not None:
            column = list(reader.attribute_names).index(resolve(unsure_of, reader.attribute_names))
            ids = ids[np.argsort(np.abs(reader.probabilities(ids)[:, column] - 0.5), kind="stable")]
    return ids[:top]


def look_up(index: Index, faces: Iterable[int]) -> list[Face]:
    """Those of the faces that a search can still find."""
    with index.catalog() as catalog:
        return FaceLookup().look_up(catalog, catalog.searchable(map(int, faces)).tolist())


def marks_of_attribute(index: Index, name: str) -> dict[int, bool]:
    """The faces for which the user has set an attribute."""
    with index.catalog() as catalog:
        name = resolve(name, catalog.transaction.attribute_names)
        return {face: marks[name] for face, marks in catalog.marks.items() if name in marks}


def read_query(profile: Profile, image: ImageSource | BinaryIO) -> QueryPhoto:
    """Describe every face of a query picture, so that the user can choose one and refine."""
    pipeline = profile.pipeline
    for page in open_pages(image):
        records = pipeline.describe_faces(pipeline.finder.find(page), page.number)
        faces = tuple(
            QueryFace(record.box, record.crop, _pack_example(profile, record.example))
            for record in sorted(records, key=lambda record: -record.box.area)
        )
        if faces:
            return QueryPhoto(page.size, _shrunk(page, PREVIEW_SIDE), faces)
    raise NoFaceError("no face found in the query picture")


def preview(image: ImageSource | BinaryIO) -> dict[str, Any]:
    """The size of a picture's first page, and a JPEG of it."""
    page = next(open_pages(image))
    return {"size": page.size, "preview": _shrunk(page, PREVIEW_SIDE)}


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


def _digest(catalog: Catalog, photo: str) -> bytes:
    try:
        digest = bytes.fromhex(photo)
    except ValueError:
        digest = b""
    if len(digest) != DIGEST_SIZE or not catalog.has_copies(digest):
        raise NotFoundError(f"the index has no photo {photo}")
    return digest


def _shrunk(page: Page, longest_side: int) -> bytes:
    return encode_jpeg(page.view(min(longest_side / max(page.size), 1.0)))
