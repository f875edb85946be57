"""The record that lists what a generation holds, and the keys of everything else."""

import dataclasses
import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any

from asc_index.engine.spec import EngineSpec
from asc_index.engine.storage.folder import FORMAT
from asc_index.engine.storage.records import MAX_KEY_BYTES, Records, mirror_key
from asc_index.errors import InputError, StoreError

MAX_ATOMS = 1 << 14
_ATOM_COUNTS = [2**power for power in range(6, 15)]
MAX_PARTITION = 3  # attributes; with more, a part would have too few atoms
CALIBRATED_TOP = 10
MAX_SEGMENT_BYTES = 160 << 20  # of vectors or codewords: this bounds the memory of a merge

# The segments of the annex and of side vectors are numbered apart from all others.
_FIRST_ANNEX_NUMBER, _FIRST_SIDE_NUMBER = 1 << 31, 1 << 40

MANIFEST_KEY = b"m"
ARRAYS = b"a"
COUNTS = b"c"
TABLES = b"t"
SPACERS = b"Z"


def array_prefix(owner: int, part: str = "") -> bytes:
    """Segments and dictionaries own arrays, and draw their numbers from one sequence."""
    return ARRAYS + owner.to_bytes(8, "big") + (part.encode() + b"\0" if part else b"")


def array_key(owner: int, part: str, piece: int = 0) -> bytes:
    return array_prefix(owner, part) + piece.to_bytes(4, "big")


def count_key(table: str) -> bytes:
    return COUNTS + table.encode()


def table_key(table: str, key: bytes) -> bytes:
    whole = b"%b%b\0%b" % (TABLES, table.encode(), key)
    if len(whole) > MAX_KEY_BYTES:
        limit = MAX_KEY_BYTES - len(whole) + len(key)
        raise InputError(f"a key of the table '{table}' takes {limit} bytes, not {len(key)}")
    return whole


def put_spacers(records: Records) -> None:
    """They fill more than a page, so that no record shares one with its mirror."""
    if not records.keys(SPACERS):
        for number in (b"0", b"1", b"2"):
            records.put(SPACERS + number, bytes(records.environment.page_size * 2 // 5))


def table_of(key: bytes) -> str:
    return key[1:].partition(b"\0")[0].decode(errors="replace")


@dataclass
class SegmentInfo:
    number: int
    rows: int
    live: int
    dictionary: int = 0  # the one that its vectors are posted under; 0 for none
    postings: int = 0
    cells: int = 1  # the parts of each list: see postings.py
    bitmaps: bool = False  # whether its codewords are bitmaps, and not lists


@dataclass
class EffortCurve:
    """What a search for CALIBRATED_TOP rows needs at the default effort."""

    size: int  # of the index when this was measured
    added: int  # the dictionary's count at that time
    probes: float
    exponent: float  # probes grow as this power of the depth of the search
    margin: float  # how far below the usual cosine a neighbour's atom may lie
    slack: float  # how far a neighbour's estimate may trail, for each unit of distance
    shortlist: int  # the rows that are usually left to score
    blur: float = 0.0  # a usual query's; the slack grows with a query's own. 0 if not measured


@dataclass
class DictionaryInfo:
    number: int
    atoms: int
    rank: int  # the dimensions that atoms and sketches span
    sketch_bytes: int
    partition: list[str]
    lam: float
    misfit_error: float = 0.0  # a row coded worse than this is unlike those that taught it
    added: int = 0  # rows coded since it was learned and calibrated
    misfits: int = 0  # among them
    saw_removed_rows: bool = False
    calibration: EffortCurve | None = None


def atom_count(size: int) -> int:
    """About eight times the root of the size, in steps that each last a fourfold growth."""
    return min(max(2 ** round(math.log2(8 * math.sqrt(size))), 64), MAX_ATOMS)


def max_rows(spec: EngineSpec) -> int:
    """In one segment. A posting of a codeword has 16 bits for its row."""
    return min(1 << 19, MAX_SEGMENT_BYTES // (2 * spec.width)) if spec.dim else 1 << 16


def _well_typed(record: Any) -> bool:
    """Whether a dataclass's numeric fields hold numbers of their type and of a sane size."""
    values = ((each.type, getattr(record, each.name)) for each in dataclasses.fields(record))
    numeric = [(kind, value) for kind, value in values if kind in (int, float)]
    return all(type(value) is kind and 0 <= value < 2**48 for kind, value in numeric)


@dataclass
class Manifest:
    spec: EngineSpec
    columns: dict[str, int]  # each current attribute's column number, in order
    next_number: int
    segments: list[SegmentInfo] = field(default_factory=list)
    dictionary: DictionaryInfo | None = None
    always_code: bool = False  # a dictionary was asked for, whatever the size
    number_columns: dict[str, int] = field(default_factory=dict)
    side: "Manifest | None" = None  # side vectors are rows of their own, with the same ids
    mirrored: list[str] = field(default_factory=list)  # tables
    format: int = 1
    annex: "Manifest | None" = None  # rows of a second kind, with only numbers and side vectors

    @classmethod
    def empty(cls, spec: EngineSpec) -> "Manifest":
        columns = {name: number for number, name in enumerate(spec.attributes, 1)}
        return cls(spec, columns, next_number=len(columns) + 1)

    @classmethod
    def empty_annex(cls) -> "Manifest":
        return cls(EngineSpec(codeword_count=1), {}, _FIRST_ANNEX_NUMBER)

    def empty_side(self, spec: EngineSpec) -> "Manifest":
        is_annex = self.next_number >= _FIRST_ANNEX_NUMBER
        return Manifest(spec, {}, _FIRST_SIDE_NUMBER * (1 + is_annex))

    def parts(self) -> list["Manifest"]:
        """Itself, and all that are nested in it."""
        return [self, *(part for each in (self.side, self.annex) if each for part in each.parts())]

    @classmethod
    def load(cls, records: Records) -> "Manifest":
        try:
            manifest = cls._parse(json.loads(records.get_either(MANIFEST_KEY) or b""))
            if manifest._is_sound():
                return manifest
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise records.environment.damaged("its manifest is missing or makes no sense")

    @classmethod
    def _parse(cls, fields: dict[str, Any]) -> "Manifest":
        fields["spec"] = EngineSpec(**fields["spec"])
        fields["segments"] = [SegmentInfo(**each) for each in fields["segments"]]
        if (dictionary := fields["dictionary"]) is not None:
            if dictionary["calibration"] is not None:
                dictionary["calibration"] = EffortCurve(**dictionary["calibration"])
            fields["dictionary"] = DictionaryInfo(**dictionary)
        for nested in filter(fields.get, ("side", "annex")):
            fields[nested] = cls._parse(fields[nested])
        return cls(**fields)

    def _is_sound(self) -> bool:
        """Kernels take sizes from here, so even a record with a right checksum is not trusted."""
        info, numbers = self.dictionary, [*self.columns.values(), *self.number_columns.values()]
        sound = all(0 < number < 2**32 and type(number) is int for number in numbers)
        for each in self.segments:
            numbers.append(each.number)
            sound &= _well_typed(each) and 0 < each.live <= each.rows <= max_rows(self.spec)
            if each.dictionary:
                sound &= bool(info and info.number == each.dictionary)
                sound &= each.rows <= each.postings
                sound &= each.cells in (1, 1 << len(info.partition if info else ()))
            sound &= each.postings < 2**32
        if info:
            numbers.append(info.number)
            sound &= _well_typed(info) and info.lam > 0 and info.atoms in _ATOM_COUNTS
            sound &= info.rank % 2 == 0 and 0 < info.rank <= self.spec.width
            sound &= info.sketch_bytes % 4 == 0 and 0 < info.sketch_bytes <= 128
            sound &= all(type(name) is str for name in info.partition)
            sound &= len(info.partition) <= MAX_PARTITION
            if measured := info.calibration:
                sound &= _well_typed(measured) and measured.size > 0 and measured.exponent <= 1
        sound &= type(self.mirrored) is list and all(type(name) is str for name in self.mirrored)
        sound &= 1 <= self.format <= FORMAT
        if side := self.side:
            sound &= side._is_sound() and side.spec.holds_vectors
            sound &= not (
                side.parts()[1:] or side.dictionary or side.columns or side.number_columns
            )
        if annex := self.annex:
            sound &= annex._is_sound() and not (annex.annex or annex.dictionary or annex.columns)
        distinct = len(set(numbers)) == len(numbers)
        return sound and distinct and _well_typed(self) and max([0, *numbers]) < self.next_number

    def save(self, records: Records) -> None:
        if not self._is_sound():  # failing the commit is better than an index that cannot open
            raise StoreError(f"cannot write to {records.environment.name}: {self} is not sound")
        put_spacers(records)
        self.format = FORMAT
        text = json.dumps(asdict(self), separators=(",", ":")).encode()
        records.put(MANIFEST_KEY, text)
        records.put(mirror_key(MANIFEST_KEY), text)

    def take_number(self) -> int:
        self.next_number += 1
        return self.next_number - 1

    @property
    def size(self) -> int:
        return sum(segment.live for segment in self.segments)
