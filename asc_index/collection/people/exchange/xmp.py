"""Read and change the Metadata Working Group's face regions in an XMP packet.

A region is measured on the pixels as they are stored, before the EXIF orientation turns them, in
fractions of their width and height. Everything else in a packet is left as it is.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from lxml import etree

from asc_index.errors import InputError

LARGEST_PACKET = 32 << 20
MOST_REGIONS = 5000
REGIONS_NAMESPACE = "http://www.metadataworkinggroup.com/schemas/regions/"

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "mwg-rs": REGIONS_NAMESPACE,
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "ascIndex": "urn:asc-index:xmp:1/",
}
_EMPTY = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="asc-index">'
    f'<rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/></x:xmpmeta>'
).encode()
_PICASA_IGNORED = "ffffffffffffffff"

Element = Any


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

    @property
    def seal(self) -> str:
        """Changes if anyone edits the region."""
        return hashlib.sha256(repr((self.name, tuple(self.area or ()))).encode()).hexdigest()[:12]


class Packet:
    """An XMP document. RDF can spell a structure in three ways, and all of them are read."""

    def __init__(self, data: bytes = _EMPTY) -> None:
        if len(data) > LARGEST_PACKET:
            raise InputError(f"its XMP is larger than the limit of {LARGEST_PACKET >> 20} MB")
        parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True)
        try:
            # Embedded packets are often padded with zeros, which in UTF-16 are half of a letter.
            text = data if b"\0" in data[:4] else data.rstrip(b"\0").strip()
            self._tree = etree.fromstring(text, parser).getroottree()
        except (etree.XMLSyntaxError, ValueError) as error:
            cause = " ".join(str(getattr(error, "msg", error)).split())
            raise InputError(f"its XMP is not well-formed XML ({cause})") from None
        if self._tree.docinfo.doctype:
            raise InputError("its XMP has a DOCTYPE, which XMP does not allow")
        self._rdf: Element = next(self._tree.iter(_full("rdf:RDF")), None)
        if self._rdf is None:
            raise InputError("it is XML but not XMP")
        self._is_new = data is _EMPTY

    @property
    def photo(self) -> str:
        """The digest of the photo that asc-index wrote this for; else empty."""
        return self._property("ascIndex:Photo")

    @property
    def extension(self) -> str:
        """The extension of the photo that an Adobe program wrote this for; else empty."""
        return self._property("photoshop:SidecarForExtension")

    @property
    def seals(self) -> set[str]:
        """Those of the regions that asc-index wrote."""
        return set(self._property("ascIndex:Regions").split())

    @property
    def size(self) -> tuple[float, float] | None:
        """Of the picture on which the regions were measured."""
        dimensions = _child(self._regions(), "mwg-rs:AppliedToDimensions")
        width, height = (_number(dimensions, f"stDim:{side}") for side in "wh")
        return (width, height) if width > 0 and height > 0 else None

    def faces(self) -> list[Region]:
        items = list(self._items())
        if len(items) > MOST_REGIONS:
            raise InputError(f"it has more than the limit of {MOST_REGIONS:,} regions")
        size = self.size
        kinds = (_text(item, "mwg-rs:Type").lower() for item in items)
        return [
            _region(i, size) for i, kind in zip(items, kinds, strict=True) if kind in ("face", "")
        ]

    def add(self, name: str, area: Area, size: tuple[int, int]) -> Region:
        if (regions := self._regions()) is None:
            regions = _add_structure(self._describe("mwg-rs", "stArea", "stDim"), "mwg-rs:Regions")
        if _child(regions, "mwg-rs:AppliedToDimensions") is None:
            dimensions = _add_structure(_fields(regions), "mwg-rs:AppliedToDimensions", "stDim")
            for field, value in (("w", size[0]), ("h", size[1]), ("unit", "pixel")):
                _set_text(dimensions, f"stDim:{field}", str(value))
        if (region_list := _child(regions, "mwg-rs:RegionList")) is None:
            region_list = _add(_fields(regions), "mwg-rs:RegionList")
        if (bag := next(region_list.iterchildren(etree.Element), None)) is None:
            bag = _add(region_list, "rdf:Bag")
        item = _add_structure(bag, "rdf:li")
        _set_text(item, "mwg-rs:Name", name)
        _set_text(item, "mwg-rs:Type", "Face")
        place = _add_structure(item, "mwg-rs:Area", "stArea")
        for field, fraction in area._asdict().items():
            _set_text(place, f"stArea:{field}", f"{fraction:.6f}")
        _set_text(place, "stArea:unit", "normalized")
        return _region(item, size)

    def rename(self, region: Region, name: str) -> Region:
        _set_text(region.item, "mwg-rs:Name", name)
        return Region(name, region.area, region.item)

    def remove(self, region: Region) -> None:
        region.item.getparent().remove(region.item)

    def sign(self, photo: str, seals: set[str]) -> None:
        """Note whose sidecar this is, and which regions a later export may change."""
        holder = self._holder("ascIndex:Photo")
        holder = self._describe("ascIndex") if holder is None else holder
        _set_text(holder, "ascIndex:Photo", photo)
        _set_text(holder, "ascIndex:Regions", " ".join(sorted(seals)))

    def to_bytes(self) -> bytes:
        if self._is_new:
            etree.indent(self._tree, " ")
        return bytes(etree.tostring(self._tree, encoding="UTF-8", xml_declaration=True)) + b"\n"

    def _holder(self, name: str) -> Element | None:
        nodes = self._rdf.iterchildren(etree.Element)
        full = _full(name)
        return next((n for n in nodes if full in n.attrib or n.find(full) is not None), None)

    def _property(self, name: str) -> str:
        return _text(self._holder(name), name)

    def _regions(self) -> Element | None:
        return _child(self._holder("mwg-rs:Regions"), "mwg-rs:Regions")

    def _items(self) -> Iterator[Element]:
        region_list = _child(self._regions(), "mwg-rs:RegionList")
        return iter(()) if region_list is None else region_list.iterfind(f"*/{_full('rdf:li')}")

    def _describe(self, *prefixes: str) -> Element:
        about = _full("rdf:about")  # it must be the same in all descriptions
        subject = next((n.get(about, "") for n in self._rdf.iterchildren(etree.Element)), "")
        description = _add(self._rdf, "rdf:Description", *prefixes)
        description.set(about, subject)
        return description


def _full(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def _fields(structure: Element) -> Element:
    """The element that holds a structure's fields."""
    nested = structure.find(_full("rdf:Description"))
    return structure if nested is None else nested


def _child(structure: Element | None, name: str) -> Element | None:
    return None if structure is None else _fields(structure).find(_full(name))


def _text(structure: Element | None, name: str) -> str:
    if structure is None:
        return ""
    if (child := _child(structure, name)) is None:
        return str(_fields(structure).get(_full(name), "")).strip()
    alternative = child.find(f"*/{_full('rdf:li')}")  # a text in several languages
    return "".join((child if alternative is None else alternative).itertext()).strip()


def _number(structure: Element | None, name: str) -> float:
    try:
        number = float(_text(structure, name).replace(",", "."))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def _region(item: Element, size: tuple[float, float] | None) -> Region:
    name = _text(item, "mwg-rs:Name")
    place = _child(item, "mwg-rs:Area")
    x, y, w, h = (_number(place, f"stArea:{field}") for field in Area._fields)
    if size and _text(place, "stArea:unit").lower() == "pixel" and max(w, h) > 1:
        x, y, w, h = x / size[0], y / size[1], w / size[0], h / size[1]
    is_sound = 0 <= x <= 1 and 0 <= y <= 1 and 0 < w <= 2 and 0 < h <= 2
    return Region(
        "" if name == _PICASA_IGNORED else name, Area(x, y, w, h) if is_sound else None, item
    )


def _add(parent: Element, name: str, *prefixes: str) -> Element:
    wanted = (name.split(":")[0], *prefixes)
    missing = {p: _NAMESPACES[p] for p in wanted if _NAMESPACES[p] not in parent.nsmap.values()}
    return etree.SubElement(parent, _full(name), nsmap=missing)


def _add_structure(parent: Element, name: str, *prefixes: str) -> Element:
    structure = _add(parent, name, *prefixes)
    structure.set(_full("rdf:parseType"), "Resource")
    return structure


def _set_text(structure: Element, name: str, text: str) -> None:
    fields = _fields(structure)
    if _full(name) in fields.attrib:
        fields.set(_full(name), text)
        return
    child = fields.find(_full(name))
    child = _add(fields, name) if child is None else child
    child.clear(keep_tail=True)
    child.text = text
