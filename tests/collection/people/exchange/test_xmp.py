"""The packet parser, on the ways in which programs spell regions, and on broken input."""

import random

import pytest

from asc_index.collection.people.exchange.regions import place_regions
from asc_index.collection.people.exchange.xmp import Area, Packet
from asc_index.errors import InputError
from asc_index.geometry import Box

WRAPPER = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:r="http://www.metadataworkinggroup.com/schemas/regions/"
 xmlns:a="http://ns.adobe.com/xmp/sType/Area#"
 xmlns:d="http://ns.adobe.com/xap/1.0/sType/Dimensions#"
 xmlns:my="urn:mine" my:Note="two&#xA;lines"><!-- a comment -->
<r:Regions rdf:parseType="Resource"><r:AppliedToDimensions d:w="{}" d:h="{}" d:unit="pixel"/>
<r:RegionList><rdf:Bag>{}</rdf:Bag></r:RegionList></r:Regions>
</rdf:Description></rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>"""
AREA = '<r:Area a:x="0.25" a:y="0.2" a:w="0.1" a:h="0.3" a:unit="normalized"/>'
SPELLINGS = {
    "attributes": '<rdf:li><rdf:Description r:Rotation="0.00000" r:Name="Zoë" r:Type="Face">'
    f"{AREA}</rdf:Description></rdf:li>",
    "elements": '<rdf:li rdf:parseType="Resource"><r:Area rdf:parseType="Resource"><a:h>0.3</a:h>'
    "<a:w>0.1</a:w><a:x> 0.25 </a:x><a:y>2e-1</a:y></r:Area><r:Name>Zoë</r:Name></rdf:li>",
    "pixels": '<rdf:li rdf:parseType="Resource"><r:Name>Zoë</r:Name><r:Type>face</r:Type>'
    '<r:Area a:x="150" a:y="80" a:w="60" a:h="120,0" a:unit="pixel"/></rdf:li>',
}
PET = f'<rdf:li><rdf:Description r:Name="Rex" r:Type="Pet">{AREA}</rdf:Description></rdf:li>'


def document(items=SPELLINGS["attributes"], size=(600, 400)):
    return WRAPPER.format(*size, items)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_is_read_and_can_be_changed(spelling, encoding):
    packet = Packet(document(PET + SPELLINGS[spelling]).encode(encoding))
    (region,) = packet.faces()
    assert (region.name, region.area) == ("Zoë", (0.25, 0.2, 0.1, 0.3))
    packet.rename(region, 'A & <B> "C"')
    packet.add("New", Area(0.5, 0.5, 0.2, 0.2), (600, 400))
    written = packet.to_bytes()
    assert [each.name for each in Packet(written).faces()] == ['A & <B> "C"', "New"]
    for kept in (b"Rex", b"two&#10;lines", b"<!-- a comment -->", b"<?xpacket end"):
        assert kept in written


def test_entities_are_neither_expanded_nor_fetched(tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("secret")
    laughs = "".join(f'<!ENTITY e{n + 1} "' + f"&e{n};" * 10 + '">' for n in range(9))
    item = '<rdf:li rdf:parseType="Resource"><r:Name>&e9;</r:Name></rdf:li>'
    for entities in (f'<!ENTITY e0 "ha">{laughs}', f'<!ENTITY e9 SYSTEM "{secret.as_uri()}">'):
        with pytest.raises(InputError, match="its XMP"):
            Packet(f"<!DOCTYPE x [{entities}]>{document(item)}".encode())


@pytest.mark.parametrize(
    "data", [b"", b"<a/>", b"\xff\xd8", b"<a>" * 5000 + b"</a>" * 5000], ids=len
)
def test_what_is_no_xmp_is_refused(data):
    with pytest.raises(InputError):
        Packet(data)


UPRIGHT, TURNED = Box(120, 20, 60, 120), Box(390, 80, 180, 40)


@pytest.mark.parametrize(
    ("stated", "faces", "expected"),
    [
        ((400, 600), [], TURNED),  # as the standard says
        ((600, 400), [TURNED], TURNED),  # so too, but with the displayed size
        ((600, 400), [UPRIGHT], UPRIGHT),
        ((400, 600), [UPRIGHT], UPRIGHT),
        ((600, 400), [], UPRIGHT),
        ((400, 600), [UPRIGHT, TURNED], TURNED),
    ],
)
def test_regions_measured_on_the_upright_picture_are_recognised(stated, faces, expected):
    placed, _ = place_regions(Packet(document(size=stated).encode()), (600, 400), 6, faces)
    assert placed[0][1] == expected


@pytest.mark.parametrize("rotation", ['r:Rotation="-1.57080"', ""])
def test_lightrooms_stored_coordinates_under_an_upright_size_need_no_face(rotation):
    area = '<r:Area a:h="0.10246" a:w="0.07377" a:x="0.64208" a:y="0.55943"/>'
    item = f'<rdf:li><rdf:Description {rotation} r:Name="Joe">{area}</rdf:Description></rdf:li>'
    packet = Packet(document(item, (1200, 1800)).encode())
    ((_, box),), measured_in = place_regions(packet, (1200, 1800), 6, [])
    assert (box, measured_in) == ((467, 1089, 123, 133), 6)


@pytest.mark.parametrize("stated", [(500, 500), (400, 600)])
def test_regions_from_before_a_crop_or_a_turn_are_refused(stated):
    with pytest.raises(InputError, match="cropped or turned"):
        place_regions(Packet(document(size=stated).encode()), (600, 400), 1, [TURNED])


def test_fuzzed_packets_are_read_or_refused(fuzz_seed):
    rng = random.Random(fuzz_seed)
    values = ["nan", "-1", "1e308", "1e-320", "0", "", "inf", "٣", "pixel", "Face", "&#10;"]
    outcomes = set()
    for _ in range(1500):
        text = document("".join(rng.choices([*SPELLINGS.values(), PET], k=2)))
        mark = rng.choice('""<')
        parts = text.split(mark)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(parts) - 1) | (mark == '"')
            parts[at] = rng.choice(values if mark == '"' else parts)
        try:
            packet = Packet(mark.join(parts).encode()[: rng.choice([None] * 9 + [700])])
            for region, _ in place_regions(packet, (600, 400), rng.randint(1, 8), [UPRIGHT])[0]:
                packet.rename(region, "Renamed")
            added = packet.add("New", Area(0.5, 0.5, 0.2, 0.2), (600, 400))
            packet.sign("00", {added.seal})
        except InputError:
            outcomes.add("refused")
        else:
            assert added.seal in {region.seal for region in Packet(packet.to_bytes()).faces()}
            outcomes.add("read")
    assert outcomes == {"read", "refused"}
