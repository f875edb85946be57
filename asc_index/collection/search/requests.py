"""A search's keywords and pictures, as one request for each person that it asks for."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from asc_index.collection.catalog.profile import Profile
from asc_index.collection.search import notes
from asc_index.collection.search.query import Companion, Query, companions
from asc_index.errors import InputError, NoFaceError
from asc_index.ranking.ranker import Example

if TYPE_CHECKING:
    from asc_index.collection.search.query import Images


class Request(NamedTuple):
    """A query for one person, with their pictures described."""

    query: Query
    examples: list[tuple[str, Example]]  # each with what a message calls it

    @property
    def is_narrowed(self) -> bool:
        """Whether an example or a filter picks some of the faces."""
        query = self.query
        return bool(self.has_example or query.person or notes.filters_of(query, True))

    @property
    def has_example(self) -> bool:
        return bool(self.examples or self.query.face)


def read_requests(profile: Profile, image: "Images", options: Mapping[str, Any]) -> list[Request]:
    """Check a search's keywords and describe its pictures, which is too slow for a snapshot."""
    query = Query.of(**{name: value for name, value in options.items() if name != "together"})
    others = companions(options.get("together"))
    asked = [(query, image), *((query.for_companion(each), each.image) for each in others)]
    requests = [Request(query, list(_described(profile, image, query))) for query, image in asked]
    if query.min_chance is not None and query.person and not requests[0].has_example:
        requests = [widened for request in requests for widened in _widened(request)]
    if query.only:
        if not any(each.has_example or each.query.is_about_faces for each in requests):
            raise InputError("only needs someone to ask for: give an image, a face or a person")
        people = sum(max(each.has_example + len(set(each.query.person)), 1) for each in requests)
        requests[0] = requests[0]._replace(query=replace(requests[0].query, people_asked=people))
    return requests


def _widened(request: Request) -> list[Request]:
    """Each of its names as a search by that person's faces."""
    if request.has_example or not request.query.person:
        return [request]
    first, *others = dict.fromkeys(request.query.person)
    queries = [replace(request.query, person=(first,))]
    queries += [request.query.for_companion(Companion(person=each)) for each in others]
    return [Request(replace(query, is_widened=True), []) for query in queries]


def with_frames(sources: Sequence[Any], time: float | None) -> Sequence[Any]:
    """The same pictures, with the frame at a time in the place of each video."""
    if time is None:
        return sources
    from asc_index.imaging.video_access import holds_video, video_frame

    if not any(map(holds_video, sources)):
        raise InputError("a time picks a frame in a query video, and no video was given")
    return [video_frame(each, time).view() if holds_video(each) else each for each in sources]


def _described(profile: Profile, images: "Images", query: Query) -> Iterator[tuple[str, Example]]:
    is_list = isinstance(images, list | tuple | Iterator) and not hasattr(images, "read")
    sources: Any = images if is_list and not isinstance(images, Example) else [images]
    sources = [each for each in sources if each is not None or is_list]
    if query.at is not None and not sources:
        raise InputError("a point picks a face in a query image, and no image was given")
    pairs = zip(sources, with_frames(sources, query.time), strict=True)
    for number, (source, each) in enumerate(pairs, start=1):
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"picture {number}"
        try:
            if not isinstance(each, Example):
                each = profile.pipeline.describe_query(each, query.at).example
        except NoFaceError:
            if each is source:
                raise
            raise NoFaceError(f"no face found in {name} at {query.time:g} seconds") from None
        yield name, each
