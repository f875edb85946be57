"""Read and change the face regions in an XMP packet: the Metadata Working Group's, and Microsoft's.

A region is measured in fractions of the picture's width and height. Everything else in a packet is
left as it is.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lxml import etree

from asc_index.errors import InputError
from asc_index.imaging.xmp import (
    NAMESPACES,
    Element,
    Xmp,
    child_of,
    fields_of,
    full_name,
    number_of,
    text_of,
)

MOST_REGIONS = 5000
PEOPLE, KEYWORDS = "Iptc4xmpExt:PersonInImage", "dc:subject"
# A packet that has none of these names nobody, and need not be parsed.
NAMING_MARKS = (
    NAMESPACES["mwg-rs"].encode(),
    NAMESPACES["MP"].encode(),
    b"PersonInImage",
    b"TagsList",
)

_EMPTY = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="asc-index">'
    f'<rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}"/></x:xmpmeta>'
).encode()
_PICASA_IGNORED = "ffffffffffffffff"
_DIGIKAM_PEOPLE = "People/"
_DIGIKAM_NOBODY = ("Unknown", "Unconfirmed", "Ignored")


class Area(NamedTuple):
    """The centre and the size of a region, as fractions of the picture."""

    x: float
    y: float
    w: float
    h: float


@dataclass(frozen=True, eq=False)
class Region:
    name: str  # empty if it has none
    area: Area | None  # None if it is no rectangle on the picture
    item: Element
    name_field: str = "mwg-rs:Name"

    @property
    def kind(self) -> str:
        """Such as Face, Pet or Focus."""
        return text_of(self.item, "mwg-rs:Type") or "Face"

    @property
    def is_sideways(self) -> bool:
        """Whether Lightroom notes that the face lies on its side in the measured picture."""
        return abs(math.sin(number_of(self.item, "mwg-rs:Rotation"))) > 0.7

    @property
    def is_bare(self) -> bool:
        """Whether it holds no more than asc-index writes."""
        fields = fields_of(self.item)
        names = {*fields.attrib, *(child.tag for child in fields.iterchildren(etree.Element))}
        ours = "rdf:parseType", "mwg-rs:Name", "mwg-rs:Type", "mwg-rs:Area"
        return names <= set(map(full_name, ours))

    @property
    def seal(self) -> str:
        """Changes if anyone edits the region."""
        return hashlib.sha256(repr((self.name, tuple(self.area or ()))).encode()).hexdigest()[:12]


class Packet(Xmp):
    def __init__(self, data: bytes = _EMPTY) -> None:
        super().__init__(data)
        self._is_new = data is _EMPTY

    @property
    def photo(self) -> str:
        """The digest of the photo that asc-index wrote this for; else empty."""
        return self.text("ascIndex:Photo")

    @property
    def orientation(self) -> float:
        return number_of(self.holder("tiff:Orientation"), "tiff:Orientation")

    @property
    def seals(self) -> set[str]:
        """Those of the regions that asc-index wrote."""
        return set(self.text("ascIndex:Regions").split())

    @property
    def size(self) -> tuple[float, float] | None:
        """Of the picture on which the regions were measured."""
        dimensions = child_of(self._regions(), "mwg-rs:AppliedToDimensions")
        width, height = (number_of(dimensions, f"stDim:{side}") for side in "wh")
        return (width, height) if width > 0 and height > 0 else None

    def regions(self) -> list[Region]:
        items, size = _items(child_of(self._regions(), "mwg-rs:RegionList")), self.size
        return [_region(item, size) for item in items]

    def faces(self) -> list[Region]:
        return [region for region in self.regions() if region.kind.lower() == "face"]

    def microsoft_faces(self) -> list[Region]:
        info = child_of(self.holder("MP:RegionInfo"), "MP:RegionInfo")
        return list(map(_microsoft_region, _items(child_of(info, "MPRI:Regions"))))

    def people(self) -> list[str]:
        """Who is said to be in the photo, with no rectangle to say where."""
        regions = (*self.faces(), *self.microsoft_faces())
        names = [region.name for region in regions if not region.area]
        names += self.texts(PEOPLE)
        described = self.items("Iptc4xmpExt:PersonInImageWDetails")
        names += [text_of(item, "Iptc4xmpExt:PersonName") for item in described]
        tags = [tag for tag in self.texts("digiKam:TagsList") if tag.startswith(_DIGIKAM_PEOPLE)]
        branches = {tag.rpartition("/")[0] for tag in tags}  # as in People/Family/Ann
        leaves = (tag.rpartition("/")[2] for tag in tags if tag not in branches)
        names += [name for name in leaves if name not in _DIGIKAM_NOBODY]
        return list(dict.fromkeys(filter(None, names)))

    def add(self, name: str, area: Area, size: tuple[int, int], kind: str = "Face") -> Region:
        if (regions := self._regions()) is None:
            regions = _add_structure(self._describe("mwg-rs", "stArea", "stDim"), "mwg-rs:Regions")
        if child_of(regions, "mwg-rs:AppliedToDimensions") is None:
            dimensions = _add_structure(fields_of(regions), "mwg-rs:AppliedToDimensions", "stDim")
            for field, value in (("w", size[0]), ("h", size[1]), ("unit", "pixel")):
                _set_text(dimensions, f"stDim:{field}", str(value))
        if (region_list := child_of(regions, "mwg-rs:RegionList")) is None:
            region_list = _add(fields_of(regions), "mwg-rs:RegionList")
        if (bag := next(region_list.iterchildren(etree.Element), None)) is None:
            bag = _add(region_list, "rdf:Bag")
        item = _add_structure(bag, "rdf:li")
        _set_text(item, "mwg-rs:Name", name)
        _set_text(item, "mwg-rs:Type", kind)
        place = _add_structure(item, "mwg-rs:Area", "stArea")
        for field, fraction in area._asdict().items():
            _set_text(place, f"stArea:{field}", f"{fraction:.6f}")
        _set_text(place, "stArea:unit", "normalized")
        return _region(item, size)

    def rename(self, region: Region, name: str) -> Region:
        """An empty name leaves the region unnamed."""
        _set_text(region.item, region.name_field, name)
        if not name:
            fields, field = fields_of(region.item), full_name(region.name_field)
            if fields.attrib.pop(field, None) is None:
                fields.remove(fields.findall(field)[0])
        return replace(region, name=name)

    def remove(self, region: Region) -> None:
        region.item.getparent().remove(region.item)

    def put_named_first(self) -> bool:
        """digiKam stops reading at the first region with no name. Returns whether any moved."""
        regions = self.regions()
        if has_moved := regions != sorted(regions, key=lambda region: not region.name):
            for item in (region.item for region in regions if not region.name):
                item.getparent().append(item)
        return has_moved

    def set_texts(self, name: str, texts: Sequence[str]) -> None:
        """Replace a list. An empty one is left out."""
        if (holder := self.holder(name)) is None:
            holder = self._describe(name.split(":")[0])
        holder.attrib.pop(full_name(name), None)
        for field in holder.findall(full_name(name)):
            holder.remove(field)
        bag = _add(_add(holder, name), "rdf:Bag") if texts else None
        for text in texts:
            _add(bag, "rdf:li").text = text

    def sign(self, photo: str, seals: set[str]) -> None:
        """Note whose sidecar this is, and which regions a later export may change."""
        self.note("ascIndex:Photo", photo)
        self.note("ascIndex:Regions", " ".join(sorted(seals)))

    def note(self, name: str, text: str) -> None:
        """Set one of our own properties, which share a description."""
        holders = (self.holder(each) for each in (name, "ascIndex:Photo"))
        holder = next((each for each in holders if each is not None), None)
        _set_text(self._describe("ascIndex") if holder is None else holder, name, text)

    def to_bytes(self) -> bytes:
        if self._is_new:
            etree.indent(self.tree, " ")
        return bytes(etree.tostring(self.tree, encoding="UTF-8", xml_declaration=True)) + b"\n"

    def _regions(self) -> Element | None:
        return child_of(self.holder("mwg-rs:Regions"), "mwg-rs:Regions")

    def _describe(self, *prefixes: str) -> Element:
        about = full_name("rdf:about")  # it must be the same in all descriptions
        subject = next((n.get(about, "") for n in self.rdf.iterchildren(etree.Element)), "")
        description = _add(self.rdf, "rdf:Description", *prefixes)
        description.set(about, subject)
        return description


def _items(bag: Element | None) -> list[Element]:
    items = [] if bag is None else bag.findall(f"*/{full_name('rdf:li')}")
    if len(items) > MOST_REGIONS:
        raise InputError(f"it has more than the limit of {MOST_REGIONS:,} regions")
    return list(items)


def _microsoft_region(item: Element) -> Region:
    field = "MPReg:PersonDisplayName"
    try:
        left, top, w, h = map(float, text_of(item, "MPReg:Rectangle").split(","))
    except ValueError:
        left = top = w = h = math.nan
    return _checked(text_of(item, field), Area(left + w / 2, top + h / 2, w, h), item, field)


def _region(item: Element, size: tuple[float, float] | None) -> Region:
    name = text_of(item, "mwg-rs:Name")
    place = child_of(item, "mwg-rs:Area")
    x, y, w, h = (number_of(place, f"stArea:{field}") for field in Area._fields)
    if size and text_of(place, "stArea:unit").lower() == "pixel" and max(w, h) > 1:
        x, y, w, h = x / size[0], y / size[1], w / size[0], h / size[1]
    return _checked(name, Area(x, y, w, h), item, "mwg-rs:Name")


def _checked(name: str, area: Area, item: Element, field: str) -> Region:
    is_sound = 0 <= area.x <= 1 and 0 <= area.y <= 1 and 0 < area.w <= 2 and 0 < area.h <= 2
    return Region("" if name == _PICASA_IGNORED else name, area if is_sound else None, item, field)


def _add(parent: Element, name: str, *prefixes: str) -> Element:
    wanted = (name.split(":")[0], *prefixes)
    missing = {p: NAMESPACES[p] for p in wanted if NAMESPACES[p] not in parent.nsmap.values()}
    return etree.SubElement(parent, full_name(name), nsmap=missing)


def _add_structure(parent: Element, name: str, *prefixes: str) -> Element:
    structure = _add(parent, name, *prefixes)
    structure.set(full_name("rdf:parseType"), "Resource")
    return structure


def _set_text(structure: Element, name: str, text: str) -> None:
    fields = fields_of(structure)
    if full_name(name) in fields.attrib:
        fields.set(full_name(name), text)
        return
    child = fields.find(full_name(name))
    child = _add(fields, name) if child is None else child
    child.clear(keep_tail=True)
    child.text = text
