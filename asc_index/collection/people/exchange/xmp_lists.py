"""A sidecar's lists of people and of keywords, which most programs search in place of regions."""

import hashlib
from collections.abc import Collection, Mapping, Sequence

from asc_index.collection.catalog.names import comparable_name
from asc_index.collection.people.exchange.xmp import KEYWORDS, PEOPLE, Packet

_SEALS = "ascIndex:Listed"  # of the entries that an export added, and a later one may take out


def update_lists(
    packet: Packet,
    inherited: Mapping[str, Sequence[str]],
    names: Collection[str],
    dropped: Collection[str],
) -> bool:
    """Add `names`, and take out ours that no region has any more. Returns whether that changed it.

    A list in a sidecar hides the photo's own, so a new one starts with what is `inherited`. Names
    that are `dropped` leave with their last region, even if another program listed them.
    """
    seals, has_changed = set(packet.text(_SEALS).split()), False
    shown = {*names, *(each.name for each in (*packet.regions(), *packet.microsoft_faces()))}
    gone = set(map(comparable_name, dropped)) - set(map(comparable_name, shown))
    for field in (PEOPLE, KEYWORDS):
        before = packet.texts(field)
        entries = [
            entry
            for entry in before or inherited.get(field, ())
            if comparable_name(entry) not in gone
            and (entry in shown or _seal(field, entry) not in seals)
        ]
        listed = set(map(comparable_name, entries))
        added = [name for name in dict.fromkeys(names) if comparable_name(name) not in listed]
        seals -= {_seal(field, entry) for entry in before if entry not in entries}
        seals |= {_seal(field, name) for name in added}
        if entries + added != before:
            packet.set_texts(field, entries + added)
            has_changed = True
    if has_changed:
        packet.note(_SEALS, " ".join(sorted(seals)))
    return has_changed


def _seal(field: str, entry: str) -> str:
    return hashlib.sha256(f"{field} {entry}".encode()).hexdigest()[:12]
