"""The face that a user means who names a photo as a whole."""

from asc_index.collection.catalog.catalog import Catalog
from asc_index.collection.people.exchange.claims import faces_on
from asc_index.errors import InputError

# A face is clearly the main one with so many times the area of any other: anywhere, in the centre.
_MAIN_ANYWHERE, _MAIN_IN_CENTRE = 3.0, 1.5


def main_face(catalog: Catalog, photo: bytes) -> int:
    """The only or clearly main face of a photo."""
    faces = sorted(faces_on(catalog, photo, None), key=lambda each: -each[1].area)
    if not faces:
        raise InputError("no face was found in the photo: give a box")
    (face, box), (width, height) = faces[0], catalog.photo(photo).sizes[0]
    is_central = box.left <= width / 2 <= box.right and box.top <= height / 2 <= box.bottom
    margin = _MAIN_IN_CENTRE if is_central else _MAIN_ANYWHERE
    pages = set(catalog.pictures_of([each for each, _ in faces if each is not None]))
    if len(faces) > 1 and (box.area < margin * faces[1][1].area or len(pages) > 1):
        raise InputError(f"the photo has {len(faces)} faces and no clearly main one: give a box")
    if face is None:
        raise InputError("the photo's main face was erased with forget")
    return face
