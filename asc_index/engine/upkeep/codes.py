"""The steps that put an index's vectors under a dictionary. maintenance.py says when."""

import numpy as np
from threadpoolctl import threadpool_info

from asc_index.engine.storage.dictionary import StoredDictionary
from asc_index.engine.storage.manifest import MAX_PARTITION, atom_count
from asc_index.engine.storage.postings import Postings, write_postings
from asc_index.engine.storage.rows import decode_probabilities, decode_vectors
from asc_index.engine.storage.segment import CHUNK_ROWS, Segment
from asc_index.engine.storage.writer import Writer
from asc_index.engine.upkeep.calibration import calibrate
from asc_index.engine.upkeep.coder import AtomCoder, TrainingRows, learn
from asc_index.machine import in_threads, usable_cores

_HELD_OUT = 256
_ROWS_AN_ATOM = 60  # with 20, a search of a million takes an eighth longer
_MAX_TRAINING_BYTES = 192 << 20
_CHUNKS_A_TASK = 4


def _threads() -> int:
    """As many as BLAS is allowed, so that OMP_NUM_THREADS limits us too."""
    blas = (library for library in threadpool_info() if library["user_api"] == "blas")
    return min([usable_cores(), *(library["num_threads"] for library in blas)])


def _shuffled_ids(writer: Writer, count: int) -> np.ndarray:
    """A fixed order, so that the rows first in it stay out of training as the index grows."""
    ids = writer.ids()
    keys = ids.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    first = np.argpartition(keys, min(count, len(ids)) - 1)[:count]
    return ids[first[np.argsort(keys[first])]]


def training_rows(size: int, dim: int) -> int:
    return min(size, _ROWS_AN_ATOM * atom_count(size), _MAX_TRAINING_BYTES // (4 * dim))


def learn_dictionary(writer: Writer) -> None:
    """Replace the dictionary. Segments are scanned exactly until they are coded again."""
    atoms = atom_count(writer.size)
    partition = list(writer.spec.partition[:MAX_PARTITION])
    count = training_rows(writer.size, writer.spec.dim)
    sample = TrainingRows.read(writer, _shuffled_ids(writer, count + _HELD_OUT), partition)
    training = sample.part(slice(_HELD_OUT, None)) if writer.size > 4 * _HELD_OUT else sample
    held_out = sample.part(slice(_HELD_OUT))
    coder = learn(training, held_out, writer.manifest.take_number(), atoms, partition, _threads())
    writer.drop_dictionary()
    coder.stored.save(writer.records, coder.info)
    writer.manifest.dictionary = coder.info


def _load_coder(writer: Writer) -> AtomCoder:
    info = writer.manifest.dictionary
    assert info is not None
    return AtomCoder(StoredDictionary.load(writer.records, info, writer.spec.dim), info)


def code_segment(writer: Writer, segment: Segment) -> Postings:
    """The postings of every row of `segment`."""
    coder = _load_coder(writer)
    # A write transaction belongs to one thread, so this one fetches the views.
    chunks = [segment.vector_chunk(chunk) for chunk in range(segment.chunk_count)]
    columns = [writer.manifest.columns.get(name) for name in coder.info.partition]
    codes = segment.columns(columns, np.arange(segment.info.rows))

    def post(first: int) -> tuple[Postings, np.ndarray]:
        planes = chunks[first : first + _CHUNKS_A_TASK]
        vectors = np.concatenate([decode_vectors(*each) for each in planes])[:, : writer.spec.dim]
        probabilities = decode_probabilities(codes[first * CHUNK_ROWS :][: len(vectors)])
        return coder.post(TrainingRows(vectors, probabilities), first * CHUNK_ROWS)

    results = list(in_threads(post, range(0, len(chunks), _CHUNKS_A_TASK), _threads()))
    if coder.info.calibration:  # these rows came after the dictionary
        coder.info.added += segment.info.rows
        coder.info.misfits += sum(int((e > coder.info.misfit_error).sum()) for _, e in results)
    return Postings.join([postings for postings, _ in results])


def post_segment(writer: Writer, segment: Segment) -> None:
    write_postings(segment, writer.manifest, code_segment(writer, segment))


def measure_effort(writer: Writer) -> None:
    coder = _load_coder(writer)
    queries = writer.vectors(_shuffled_ids(writer, _HELD_OUT))
    coder.info.calibration = calibrate(writer, coder, queries, _threads())
