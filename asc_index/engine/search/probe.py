"""Kernels that walk the lists of a query's nearest atoms, and shortlist rows by their sketches."""

from typing import Any

import numpy as np

from asc_index.compiled import kernel
from asc_index.engine.search.intrinsics import (
    dot_atoms,
    dot_atoms_twice,
    estimate_block,
    largest_of_64,
    pointer,
    trailing_zeros,
)
from asc_index.engine.storage.manifest import MAX_ATOMS
from asc_index.engine.storage.postings import ATOMS_A_ROW, BLOCK, PIECE_BLOCKS, ROW_MASK

ADDRESS, FIRST_ROW, ROW_COUNT, WANTED = range(4)  # the columns of the table of pieces
FINISHED, NEEDS_PIECES, TOO_COSTLY = range(3)
_QUEUE = 512  # blocks planned at once, so that they can be fetched ahead
_LOOKAHEAD = 12
_SPENT = -(2**31)
_QUERY_LENGTH = 32000  # in int16
FIXED_POINT = 2.0**27  # estimates stay within 8 of zero


@kernel(inline="always")
def _key(product: float, atom: int) -> np.integer:
    """Sorts as `product` does, to 18 bits, and ends in the atom's number."""
    return np.int32(product * np.float32(3.5)) * MAX_ATOMS + atom


@kernel(fastmath={"reassoc", "contract"})
def prepare_query(
    query: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    atom_groups: np.ndarray,
    atom_scales: np.ndarray,
    lengths: np.ndarray,
    codebook: np.ndarray,
    bounds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.floating, np.floating, np.floating, float]:
    """The query's product with each atom, those as sortable keys, its tables, length and blur.

    A sketch's product with the query is `step * (the sum of its table entries) + zero`. The blur
    is how much of the query a posting would miss: about as much as of its neighbours.
    """
    dim, rank = basis.shape
    energy = np.float32(0)
    for i in range(dim):
        energy += query[i] * query[i]
    projected = np.zeros(rank, np.float32)
    for i in range(dim):
        centred = query[i] / np.sqrt(energy) - mean[i]
        for axis in range(rank):
            projected[axis] += centred * basis[i, axis]
    energy = np.float32(1e-30)
    for axis in range(rank):
        energy += projected[axis] * projected[axis]
    length = np.sqrt(energy)
    whole = np.empty(rank, np.int16)
    for axis in range(rank):
        whole[axis] = np.rint(projected[axis] / length * _QUERY_LENGTH)

    keys = np.empty(len(atom_scales), np.int32)
    products = np.empty(len(atom_scales), np.float32)
    for first in range(0, len(keys), 32):
        dot_atoms(atom_groups, whole, keys, first)
    unit = length / np.float32(_QUERY_LENGTH)
    for atom in range(len(keys)):
        product = np.float32(keys[atom]) * atom_scales[atom]
        products[atom] = product * unit
        keys[atom] = _key(product, atom)

    best = keys[0]
    for atom in range(len(keys)):
        best = max(best, keys[atom])
    atom, missed = best & (MAX_ATOMS - 1), 1e-12
    centre, scale = atom_groups[atom // 32, :, atom % 32], atom_scales[atom] * lengths[atom]
    for group in range(len(bounds) - 1):
        # Each bit of an axis leaves a quarter of its variance.
        left = np.exp2(np.float32(-8) / np.float32(bounds[group + 1] - bounds[group]))
        for axis in range(bounds[group], bounds[group + 1]):
            missed += left * (projected[axis] - scale * centre[axis // 2, axis % 2]) ** 2

    entries = np.zeros((len(bounds) - 1, 16), np.float32)
    widest, zero = np.float32(1e-30), np.float32(0)
    for group in range(len(entries)):
        for axis in range(bounds[group], bounds[group + 1]):
            for entry in range(16):
                entries[group, entry] += projected[axis] * codebook[axis, entry]
        least = entries[group, 0]
        for entry in range(16):
            least = min(least, entries[group, entry])
        for entry in range(16):
            entries[group, entry] -= least
            widest = max(widest, entries[group, entry])
        zero += least
    tables = np.empty(16 * len(entries), np.uint8)
    gain = np.float32(127) / widest
    for group in range(len(entries)):
        for entry in range(16):
            tables[16 * group + entry] = np.int32(entries[group, entry] * gain + np.float32(0.5))
    return products, keys, tables, 1 / gain, zero, length, np.sqrt(missed)


@kernel()
def _ranking(keys: np.ndarray) -> np.ndarray:
    """The best of each 64 keys, from which `_next_atom` draws the atoms in order."""
    leaders = np.empty((len(keys) // 64 + 63) // 64 * 64, np.int32)
    for group in range(len(leaders)):
        leaders[group] = largest_of_64(keys, 64 * group) if 64 * group < len(keys) else _SPENT
    return leaders


@kernel()
def _next_atom(keys: np.ndarray, leaders: np.ndarray) -> int:
    best = largest_of_64(leaders, 0)
    for first in range(64, len(leaders), 64):
        best = max(best, largest_of_64(leaders, first))
    atom = best & (MAX_ATOMS - 1)
    keys[atom] = _SPENT
    leaders[atom // 64] = largest_of_64(keys, atom // 64 * 64)
    return atom


@kernel()
def nearest_atoms(
    directions: np.ndarray, atom_groups: np.ndarray, atom_scales: np.ndarray, count: int
) -> np.ndarray:
    """The `count` nearest atoms of each row of `directions`, whose length is at most 1."""
    nearest = np.empty((len(directions), count), np.int32)
    whole = np.zeros((2, directions.shape[1]), np.int16)
    products = np.empty((2, len(atom_scales)), np.int32)
    keys = np.empty(len(atom_scales), np.int32)
    for row in range(0, len(directions), 2):
        pair = min(2, len(directions) - row)
        for side in range(pair):
            for axis in range(directions.shape[1]):
                whole[side, axis] = directions[row + side, axis] * np.float32(_QUERY_LENGTH)
        for first in range(0, len(keys), 32):
            dot_atoms_twice(atom_groups, whole, products, first)
        for side in range(pair):
            for atom in range(len(keys)):
                keys[atom] = _key(np.float32(products[side, atom]) * atom_scales[atom], atom)
            leaders = _ranking(keys)
            for place in range(count):
                nearest[row + side, place] = _next_atom(keys, leaders)
    return nearest


@kernel()
def _threshold(estimates: np.ndarray, count: int, keep: int) -> int:
    """A value that `keep` of the first `count` estimates reach, or a few more.

    Bisection has no branches to mispredict, unlike quickselect, and its loops vectorise.
    """
    least = most = estimates[0]
    for i in range(count):
        least, most = min(least, estimates[i]), max(most, estimates[i])
    low, high = int(np.int64(least)), most + 1
    while high - low > 1:
        middle, reaching = np.int32((low + high) >> 1), np.int32(0)
        for i in range(count):
            reaching = np.int32(reaching + (estimates[i] >= middle))
        if reaching < keep:
            high = middle
        else:
            low = int(middle)
            if reaching <= keep + keep // 16:
                break
    return low


@kernel()
def _drop_repeats(estimates: np.ndarray, rows: np.ndarray, count: int) -> int:
    """Keep each row's best entry among the first `count`, and return how many are left."""
    size = 64
    while size < 4 * count:
        size *= 2
    places, kept = np.zeros(size, np.uint32), 0  # counted from 1
    for i in range(count):
        row, estimate = rows[i], estimates[i]
        slot = (row * 0x9E3779B1 >> 14) & (size - 1)
        while places[slot] and rows[places[slot] - 1] != row:
            slot = (slot + 1) & (size - 1)
        if places[slot]:
            estimates[places[slot] - 1] = max(estimates[places[slot] - 1], estimate)
        else:
            rows[kept], estimates[kept] = row, estimate
            places[slot] = kept = kept + 1
    return kept


@kernel()
def _drop_hopeless(
    estimates: np.ndarray,
    rows: np.ndarray,
    count: int,
    rank: int,
    length: np.floating,
    slack: float,
) -> tuple[int, float, float]:
    """Keep the entries that the sketches' errors could put ahead of the one at `rank`.

    Returns their number, that one's estimate, and the least that is kept. An estimate is
    `(length^2 - distance^2) / 2`, and its error grows with the distance.
    """
    last = _threshold(estimates, count, rank) / FIXED_POINT
    floor = max(last - slack * np.sqrt(max(length * length - 2 * last, 1e-12)), -8.0)
    cut, kept = np.int32(floor * FIXED_POINT), np.uint64(0)
    for i in range(count):
        estimate = estimates[i]
        estimates[kept], rows[kept] = estimate, rows[i]
        kept += np.uint64(estimate >= cut)
    return int(np.int64(kept)), last, floor


def usual_cosine(estimate: Any, length: Any, row_length: Any, crowd: Any) -> Any:
    """The query's cosine with the nearest atom of a row, up to a constant that is calibrated.

    It rises with the row's own cosine, which `estimate` implies, and with `crowd`, the product of
    an atom of middling rank: where atoms are dense, every row has one close by. Lengths are from
    the mean. The weights were fitted on faces, and on clustered and unclustered vectors.
    """
    return (0.5 * (estimate / row_length + row_length / 2) + 0.7 * crowd) / length


_usual_cosine = kernel(inline="always")(usual_cosine)


@kernel(inline="always")
def _row(word: int, first: np.uint64, last: np.uint64) -> np.uint64:
    """A posting's row among all segments' rows. Even a false one stays inside its segment."""
    row = np.uint64(word & ROW_MASK)
    return first + (row if row < last else last)


@kernel(inline="always")
def _has(bitmap: np.ndarray, row: np.uint64) -> np.uint64:
    return bitmap[np.uint32(row) >> np.uint64(6)] >> (row & np.uint64(63)) & np.uint64(1)


@kernel()
def walk_lists(
    products: np.ndarray,
    keys: np.ndarray,
    tables: np.ndarray,
    step: np.floating,
    zero: np.floating,
    length: np.floating,
    lengths: np.ndarray,
    longest: float,
    spans: np.ndarray,
    pieces: np.ndarray,
    allowed: np.ndarray,
    extra: np.ndarray,
    probes: int,
    margin: float,
    effort: float,
    limit: int,
    slack: float,
    room: int,
    top: int,
) -> tuple[int, np.ndarray, np.ndarray]:
    """A status; the `allowed` rows that may be among the `top`, then `extra`; their estimates.

    `spans[atom]` are runs of postings, counted through `pieces`. At least `probes` lists are read.
    The walk goes on to `effort` times as many as lie within `margin` of the usual cosine for its
    `top`-th best row so far. So it goes further for a query unlike the stored rows, or a filter
    that is rare nearby. It gives up past `limit` lists, or if the postings within `slack` of that
    row outgrow `room`. Pieces that are not loaded get marked.
    """
    keys = keys.copy()
    leaders, order = _ranking(keys), np.empty(len(keys), np.int32)
    # A line of the queue is a block's address, its lanes in this list, and its segment's rows.
    queue, terms = np.empty((_QUEUE, 4), np.uint64), np.empty(_QUEUE, np.float32)
    estimates = np.empty(2 * room + 3 * BLOCK, np.int32)
    rows = np.empty(len(estimates) + len(extra), np.uint32)
    block_estimates = np.empty(BLOCK, np.float32)
    block_bytes = len(tables) + 6 * BLOCK
    floor, term, one = np.float32(-np.inf), np.float32(0), np.uint64(1)
    count, crowded = np.uint64(0), np.uint64(min(3 * ATOMS_A_ROW * top, 2 * room))
    done = ranked = 0
    atom, run, position, stop = 0, spans.shape[1], 0, 0
    probes, crowd_rank = min(probes, len(keys)), int(np.sqrt(len(keys)))
    wanted = probes // 4 if probes >= 16 else probes  # a first round raises the floor for the rest
    status = FINISHED
    while True:
        while ranked < max(wanted, crowd_rank + 1):
            order[ranked] = _next_atom(keys, leaders)
            ranked += 1
        queued = 0
        while queued < _QUEUE:
            if position < stop:
                block = position // BLOCK
                piece, end = block // PIECE_BLOCKS, min(stop - block * BLOCK, BLOCK)
                if not pieces[piece, ADDRESS]:
                    pieces[piece, WANTED], status = 1, NEEDS_PIECES
                queue[queued, 0] = pieces[piece, ADDRESS] + block % PIECE_BLOCKS * block_bytes
                queue[queued, 1] = (1 << end) - (1 << position % BLOCK)
                queue[queued, 2] = pieces[piece, FIRST_ROW]
                queue[queued, 3] = pieces[piece, ROW_COUNT] - 1
                terms[queued] = term
                queued += 1
                position = (block + 1) * BLOCK
            elif run < spans.shape[1]:
                position, stop = spans[atom, run, 0], spans[atom, run, 1]
                run += 1
            elif done < wanted:
                atom, run, done = order[done], 0, done + 1
                term = lengths[atom] * (products[atom] - lengths[atom] * np.float32(0.5))
            else:
                break
        for task in range(queued if status == FINISHED else 0):
            address, lanes = np.int64(queue[task, 0]), queue[task, 1]
            ahead = np.int64(queue[min(task + _LOOKAHEAD, queued - 1), 0])
            words = pointer(address + len(tables), np.uint32)
            needed = floor - terms[task]
            lanes &= estimate_block(address, ahead, tables, step, zero, needed, block_estimates)
            while lanes:
                lane = np.uint64(trailing_zeros(lanes))
                lanes &= lanes - one
                rows[count] = row = _row(words[lane], queue[task, 2], queue[task, 3])
                estimates[count] = (block_estimates[lane] + terms[task]) * np.float32(FIXED_POINT)
                count += _has(allowed, row)
            if count > crowded:
                kept, _, least = _drop_hopeless(
                    estimates, rows, int(np.int64(count)), ATOMS_A_ROW * top, length, slack
                )
                if kept > room:
                    return TOO_COSTLY, extra, estimates
                count, crowded = np.uint64(kept), np.uint64(2 * kept + 2 * BLOCK)
                floor = max(floor, np.float32(least))
        if queued == _QUEUE:
            continue
        if status != FINISHED:
            return status, extra, estimates
        kept, due = _drop_repeats(estimates, rows, int(np.int64(count))), len(keys)
        if kept >= top:
            kept, last, least = _drop_hopeless(estimates, rows, kept, top, length, slack)
            floor = max(floor, np.float32(least))
            usual = _usual_cosine(last, length, min(length, longest), products[order[crowd_rank]])
            bar, within = np.float32((usual - margin) * length), 0
            for other in range(len(products)):
                within += products[other] >= bar
            due = min(max(int(effort * within), probes), due)
        if done >= due:
            for i in range(len(extra)):
                rows[kept + i] = extra[i]
            return status, rows[: kept + len(extra)], estimates[:kept]
        wanted = min(
            due, max(3 * done, probes)
        )  # nearer rows may turn up meanwhile, and lower what is due
        if wanted > limit:
            return TOO_COSTLY, extra, estimates
        count = np.uint64(kept)
