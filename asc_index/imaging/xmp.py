"""Read an XMP packet. RDF can spell a structure in three ways, and all of them are read."""

import math
from typing import TypeAlias

from lxml import etree

from asc_index.errors import InputError

LARGEST_PACKET = 32 << 20

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPRI": "http://ns.microsoft.com/photo/1.2/t/RegionInfo#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "ascIndex": "urn:asc-index:xmp:1/",
}

Element: TypeAlias = etree._Element


class Xmp:
    """An XMP document, whose properties are named as in `exif:DateTimeOriginal`."""

    def __init__(self, data: bytes) -> None:
        if len(data) > LARGEST_PACKET:
            raise InputError(f"its XMP is larger than the limit of {LARGEST_PACKET >> 20} MB")
        parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True)
        try:
            # Embedded packets are often padded with zeros, which in UTF-16 are half of a letter.
            text = data if b"\0" in data[:4] else data.rstrip(b"\0").strip()
            self.tree = etree.fromstring(text, parser).getroottree()
        except (etree.XMLSyntaxError, ValueError) as error:
            cause = " ".join(str(getattr(error, "msg", error)).split())
            raise InputError(f"its XMP is not well-formed XML ({cause})") from None
        if self.tree.docinfo.doctype:
            raise InputError("its XMP has a DOCTYPE, which XMP does not allow")
        self.rdf: Element = next(self.tree.iter(full_name("rdf:RDF")), None)
        if self.rdf is None:
            raise InputError("it is XML but not XMP")

    @property
    def extension(self) -> str:
        """The extension of the photo that an Adobe program wrote this for; else empty."""
        return self.text("photoshop:SidecarForExtension")

    def holder(self, name: str) -> Element | None:
        """The description that has this property."""
        nodes, full = self.rdf.iterchildren(etree.Element), full_name(name)
        return next((n for n in nodes if full in n.attrib or n.find(full) is not None), None)

    def text(self, name: str) -> str:
        return text_of(self.holder(name), name)

    def items(self, name: str) -> list[Element]:
        """The members of a list."""
        array = child_of(self.holder(name), name)
        return [] if array is None else list(array.findall(f"*/{full_name('rdf:li')}"))

    def texts(self, name: str) -> list[str]:
        """Those of a list. Some programs write a list of one as plain text."""
        texts = ["".join(item.itertext()).strip() for item in self.items(name)]
        return list(filter(None, texts or [self.text(name)]))


def full_name(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def fields_of(structure: Element) -> Element:
    """The element that holds a structure's fields."""
    nested = structure.find(full_name("rdf:Description"))
    return structure if nested is None else nested


def child_of(structure: Element | None, name: str) -> Element | None:
    return None if structure is None else fields_of(structure).find(full_name(name))


def text_of(structure: Element | None, name: str) -> str:
    """A field's text; empty if it is absent."""
    if structure is None:
        return ""
    if (child := child_of(structure, name)) is None:
        return str(fields_of(structure).get(full_name(name), "")).strip()
    alternative = child.find(f"*/{full_name('rdf:li')}")  # a text in several languages
    return "".join((child if alternative is None else alternative).itertext()).strip()


def number_of(structure: Element | None, name: str) -> float:
    """A field's finite number, or NaN."""
    try:
        number = float(text_of(structure, name).replace(",", "."))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
