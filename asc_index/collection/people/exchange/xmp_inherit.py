"""What a sidecar takes over from its photo's own XMP, which it would otherwise hide."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from asc_index.collection.media.files import open_regular
from asc_index.collection.people.exchange.regions import (
    Size,
    area_of,
    box_of,
    named_boxes,
    place_regions,
    stored_size,
)
from asc_index.collection.people.exchange.xmp import Packet
from asc_index.collection.tracing.face_pairs import pair_boxes
from asc_index.errors import InputError
from asc_index.geometry import Box
from asc_index.imaging.embedded import xmp_packets


def embedded_packet(path: str) -> Packet:
    """All of a photo's packets as one. A broken one is left out, as other programs leave it."""
    whole = Packet()
    with open_regular(path) as file:
        for data in xmp_packets(file):
            with suppress(InputError):
                whole.rdf.extend(Packet(data).rdf)
    return whole


def inherit_regions(
    packet: Packet,
    embedded: Packet,
    size: Size,
    turn: int,
    faces: Sequence[Box],
    is_outdated: Callable[[int, str], bool],
) -> tuple[bool, set[str]]:
    """Copy the named regions into a sidecar that has only ours.

    `is_outdated` judges a name for one of `faces`. Returns whether any was copied, and the names
    that were left behind as outdated.
    """
    try:
        named = named_boxes(embedded, size, turn, faces)
        theirs_in = place_regions(embedded, size, turn, faces)[1]
    except InputError:  # they are from before a crop
        return False, set()
    places = pair_boxes([box for _, box in named], faces)
    outdated = {n for n, place in places.items() if is_outdated(place, named[n][0].name)}
    names = {named[number][0].name for number in outdated}
    if {region.seal for region in (*packet.regions(), *packet.microsoft_faces())} - packet.seals:
        return False, names  # whoever wrote those has seen the photo's
    ours, measured_in = place_regions(packet, size, turn, faces)
    placed = pair_boxes([box for _, box in named], [box for _, box in ours])
    copies = [each for n, each in enumerate(named) if n not in outdated and n not in placed]
    copies += [
        (region, box_of(region.area, size, theirs_in))
        for region in embedded.regions()
        if region.name and region.area and region.kind.lower() != "face"
    ]
    for region, box in copies:
        area = area_of(box, size, measured_in)
        packet.add(region.name, area, stored_size(size, measured_in), region.kind)
    return bool(copies), names
