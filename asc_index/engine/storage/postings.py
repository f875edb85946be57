"""A segment's inverted lists: for each atom, the rows posted under it, with a sketch of each.

Lists follow each other without gaps, in blocks of 32 postings. A block holds byte 0 of all 32
sketches, byte 1 of all, and so on; then 32 words of a row and a scale; then 32 biases.

A list is ordered by cell: by which of the partition's attributes its rows had when it was written.
A filter on those reads only its own cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asc_index.engine.storage.manifest import DictionaryInfo, Manifest
from asc_index.engine.storage.rows import has_value
from asc_index.engine.storage.segment import Segment

ATOMS_A_ROW = 4  # at most
BLOCK = 32
PIECE_BLOCKS = 512  # blocks in one record
PIECE_POSTINGS = BLOCK * PIECE_BLOCKS
ROW_BITS = 20
ROW_MASK = (1 << ROW_BITS) - 1
# Scales and biases are the upper halves of float32s. Less this, a scale fits in 12 bits.
SCALE_OFFSET = 100 << 7


@dataclass(frozen=True, eq=False)
class Postings:
    atoms: np.ndarray  # (m,) uint16
    words: np.ndarray  # (m,) uint32: the scale above the row
    biases: np.ndarray  # (m,) uint16
    sketches: np.ndarray  # (m, sketch_bytes) uint8

    @classmethod
    def of(
        cls,
        atoms: np.ndarray,
        rows: np.ndarray,
        scales: np.ndarray,
        biases: np.ndarray,
        sketches: np.ndarray,
    ) -> "Postings":
        stored = _upper_halves(scales).clip(SCALE_OFFSET, SCALE_OFFSET + 4095) - SCALE_OFFSET
        words = stored << ROW_BITS | rows.astype(np.uint32)
        return cls(
            atoms.astype(np.uint16), words, _upper_halves(biases).astype(np.uint16), sketches
        )

    @classmethod
    def join(cls, parts: Sequence["Postings"]) -> "Postings":
        names = ("atoms", "words", "biases", "sketches")
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @property
    def rows(self) -> np.ndarray:
        return self.words & ROW_MASK

    def take(self, places: np.ndarray) -> "Postings":
        arrays = (self.atoms, self.words, self.biases, self.sketches)
        return Postings(*(array.take(places, axis=0) for array in arrays))

    def renumbered(self, new_rows: np.ndarray) -> "Postings":
        """With each row r as `new_rows[r]`, and without those for which that is negative."""
        kept = self.take(np.flatnonzero(new_rows.take(self.rows) >= 0))
        kept.words[:] = kept.words >> ROW_BITS << ROW_BITS | new_rows.take(kept.rows)
        return kept


def _upper_halves(values: np.ndarray) -> np.ndarray:
    return (values.astype(np.float32).view(np.uint32) + 0x8000) >> 16


def _block_type(dictionary: DictionaryInfo) -> np.dtype:
    sketches = ("sketches", np.uint8, (dictionary.sketch_bytes, BLOCK))
    return np.dtype([sketches, ("words", np.uint32, BLOCK), ("biases", np.uint16, BLOCK)])


def piece_count(postings: int) -> int:
    return -(-postings // PIECE_POSTINGS)


def cell_of(has: np.ndarray) -> np.ndarray:
    """For flags (n, attributes). In the order of a Gray code, a filter's cells are few runs."""
    return np.logical_xor.accumulate(has, axis=1) @ (1 << np.arange(has.shape[1])[::-1])


def write_postings(segment: Segment, manifest: Manifest, postings: Postings) -> None:
    dictionary = manifest.dictionary
    assert dictionary is not None
    columns = map(manifest.columns.get, dictionary.partition)
    cells = cell_of(has_value(segment.columns(columns, np.arange(segment.info.rows)), True))
    segment.info.cells, keys = 1 << len(dictionary.partition), postings.atoms
    order = np.arange(len(keys))
    if dictionary.partition:
        segment.put("cells", cells := cells.astype(np.uint8))
        order = np.argsort(own := cells.take(postings.rows), kind="stable")
        keys = keys.astype(np.uint32) * segment.info.cells + own
    order = order.take(np.argsort(postings.atoms.take(order), kind="stable"))  # two radix sorts
    sizes = np.bincount(keys, minlength=dictionary.atoms * segment.info.cells)
    segment.put("lists", np.concatenate([[0], sizes.cumsum()]).astype(np.uint32))
    for piece in range(piece_count(len(order))):
        places = order[piece * PIECE_POSTINGS : (piece + 1) * PIECE_POSTINGS]
        part = postings.take(np.pad(places, (0, -len(places) % BLOCK), "edge"))
        blocks = np.empty(len(part.words) // BLOCK, _block_type(dictionary))
        blocks["sketches"] = part.sketches.reshape(len(blocks), BLOCK, -1).transpose(0, 2, 1)
        blocks["words"] = part.words.reshape(-1, BLOCK)
        blocks["biases"] = part.biases.reshape(-1, BLOCK)
        segment.put("postings", blocks, piece=piece)
    segment.info.dictionary, segment.info.postings = dictionary.number, len(order)


def delete_postings(segment: Segment) -> None:
    segment.delete("lists")
    segment.delete("postings")
    segment.delete("cells")
    segment.info.cells = 1
    segment.info.dictionary = segment.info.postings = 0


def list_starts(segment: Segment, dictionary: DictionaryInfo) -> np.ndarray:
    """Where each cell of each atom's list starts, and the last ends."""
    return segment.starts("lists", dictionary.atoms * segment.info.cells)


def row_cells(segment: Segment) -> np.ndarray:
    if segment.info.cells == 1:
        return np.zeros(segment.info.rows, np.uint8)
    cells = segment.get("cells", np.uint8, segment.info.rows)
    segment.require(cells.max() < segment.info.cells)
    return cells


def read_piece(segment: Segment, dictionary: DictionaryInfo, piece: int) -> np.ndarray:
    blocks = min(PIECE_BLOCKS, -(-segment.info.postings // BLOCK) - piece * PIECE_BLOCKS)
    return segment.get("postings", _block_type(dictionary), blocks, piece)


def read_postings(segment: Segment, dictionary: DictionaryInfo) -> Postings:
    count = segment.info.postings
    pieces = [read_piece(segment, dictionary, piece) for piece in range(piece_count(count))]
    sizes = np.diff(list_starts(segment, dictionary)[:: segment.info.cells])
    row_cells(segment)  # verifies them
    sketches = np.empty((-(-count // BLOCK), BLOCK, dictionary.sketch_bytes), np.uint8)
    np.concatenate([piece["sketches"].transpose(0, 2, 1) for piece in pieces], out=sketches)
    postings = Postings(
        np.repeat(np.arange(dictionary.atoms, dtype=np.uint16), sizes),
        np.concatenate([piece["words"] for piece in pieces]).reshape(-1)[:count],
        np.concatenate([piece["biases"] for piece in pieces]).reshape(-1)[:count],
        sketches.reshape(-1, dictionary.sketch_bytes)[:count],
    )
    segment.require(postings.rows.max() < segment.info.rows)
    return postings
