"""Kernels that walk the lists of a query's nearest atoms, and shortlist rows by their sketches."""

from typing import Any

import numpy as np

from asc_index.compiled import kernel
from asc_index.engine.search.intrinsics import (
    LARGEST_ENTRY,
    dot_atoms,
    dot_atoms_twice,
    estimate_block,
    lanes_above,
    largest_of_64,
    pointer,
    prefetch,
    trailing_zeros,
)
from asc_index.engine.search.scores import best_rows
from asc_index.engine.storage.manifest import MAX_ATOMS
from asc_index.engine.storage.postings import (
    ATOMS_A_ROW,
    BLOCK,
    PIECE_BLOCKS,
    PIECE_POSTINGS,
    ROW_MASK,
)

ADDRESS, FIRST_ROW, ROW_COUNT, WANTED = range(4)  # the columns of the table of pieces
FINISHED, NEEDS_PIECES, TOO_COSTLY = range(3)
_QUEUE = 512  # blocks estimated at once, without a branch, and fetched ahead
_LOOKAHEAD = 8
_ALL_LANES = (1 << BLOCK) - 1
_SPENT = -(2**31)
_QUERY_LENGTH = 32000  # in int16
FIXED_POINT = 2.0**27
_NO_FLOOR = -8.0  # estimates stay within 8 of zero


@kernel(inline="always")
def _key(product: float, atom: int) -> np.integer:
    """Sorts as `product` does, to 18 bits, and ends in the atom's number."""
    return np.int32(product * np.float32(3.5)) * MAX_ATOMS + atom


@kernel(fastmath={"reassoc", "contract"})
def _length(vector: np.ndarray) -> np.floating:
    energy = np.float32(1e-30)
    for i in range(len(vector)):
        energy += vector[i] * vector[i]
    return np.sqrt(energy)


@kernel()
def _products(
    vector: np.ndarray, length: np.floating, groups: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Of a vector with unit rows that are held in bytes: see `StoredDictionary.group_atoms`."""
    whole, gain = np.zeros(2 * groups.shape[1], np.int16), np.float32(_QUERY_LENGTH) / length
    for i in range(len(vector)):
        whole[i] = np.rint(vector[i] * gain)
    sums, products = np.empty(len(scales), np.int32), np.empty(len(scales), np.float32)
    for first in range(0, len(sums), 32):
        dot_atoms(groups, whole, sums, first)
    for i in range(len(sums)):
        products[i] = np.float32(sums[i]) * scales[i] * (length / np.float32(_QUERY_LENGTH))
    return products


@kernel(fastmath={"reassoc", "contract"})
def prepare_query(
    query: np.ndarray,
    mean: np.ndarray,
    axis_groups: np.ndarray,
    axis_scales: np.ndarray,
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
    rank, size, centred = len(codebook), _length(query), np.empty_like(query)
    for i in range(len(query)):
        centred[i] = query[i] / size - mean[i]
    projected = _products(centred, _length(centred), axis_groups, axis_scales)[:rank]
    length = _length(projected)
    products = _products(projected, length, atom_groups, atom_scales)
    keys, gain = np.empty(len(products), np.int32), np.float32(_QUERY_LENGTH) / length
    for atom in range(len(keys)):
        keys[atom] = _key(products[atom] * gain, atom)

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
    tables = np.empty((2, len(entries) // 2, 2, 16), np.uint8)
    gain = np.float32(LARGEST_ENTRY) / widest
    for group in range(len(entries)):
        for entry in range(16):
            whole = np.int32(entries[group, entry] * gain + np.float32(0.5))
            tables[group % 2, group // 2, 0, entry] = whole
            tables[group % 2, group // 2, 1, entry] = whole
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
def _keep_reaching(estimates: np.ndarray, rows: np.ndarray, count: int, least: float) -> int:
    """Move those of the first `count` entries that reach `least` to the front, and count them."""
    kept, cut = np.uint64(0), np.int32(least * FIXED_POINT)
    for i in range(count):
        estimate = estimates[i]
        estimates[kept], rows[kept] = estimate, rows[i]
        kept += np.uint64(estimate >= cut)
    return int(np.int64(kept))


@kernel()
def _drop_repeats(estimates: np.ndarray, rows: np.ndarray, count: int) -> int:
    """Keep each row's best entry among the first `count`, and return how many are left."""
    size = 64
    while size < 4 * count:
        size *= 2
    places, kept = np.zeros(size, np.uint32), np.uint32(0)  # counted from 1
    one, last = np.uint32(1), np.uint64(size - 1)
    for i in range(count):
        row, estimate = rows[i], estimates[i]
        rows[kept], estimates[kept] = row, estimate
        slot = row * np.uint64(0x9E3779B1) >> np.uint64(14) & last
        while True:  # a repeat takes the same branches as a new row, so none is mispredicted
            is_new = places[slot] == 0
            place = np.uint32(places[slot] - one + is_new * (kept + one))
            if rows[place] == row:
                break
            slot = slot + np.uint64(1) & last
        places[slot], estimates[place] = place + one, max(estimates[place], estimate)
        kept = np.uint32(kept + is_new)
    return int(np.int64(kept))


@kernel()
def _last_hit(estimates: np.ndarray, rows: np.ndarray, count: int, top: int, least: float) -> float:
    """The estimate of the `top`-th best row among the first `count` entries, or else `least`."""
    estimates, rows = estimates[:count].copy(), rows[:count].copy()
    count = _drop_repeats(estimates, rows, _keep_reaching(estimates, rows, count, least))
    return _threshold(estimates, count, top) / FIXED_POINT if count >= top else least


def usual_cosine(estimate: Any, length: Any, row_length: Any, crowd: Any) -> Any:
    """The query's cosine with the nearest atom of a row, up to a constant that is calibrated.

    It rises with the row's own cosine, which `estimate` implies, and with `crowd`, the product of
    an atom of middling rank: where atoms are dense, every row has one close by. Lengths are from
    the mean. The weights were fitted on faces, and on clustered and unclustered vectors.
    """
    return (0.5 * (estimate / row_length + row_length / 2) + 0.7 * crowd) / length


_usual_cosine = kernel(inline="always")(usual_cosine)


@kernel()
def _collect(
    queue: np.ndarray,
    terms: np.ndarray,
    peaks: np.ndarray,
    grid: np.ndarray,
    bar: float,
    allowed: np.ndarray,
    estimates: np.ndarray,
    rows: np.ndarray,
    count: int,
) -> int:
    """Move the `allowed` postings above `bar` from the queued blocks to the shortlist."""
    tasks, chosen, one = np.empty(len(peaks), np.uint32), np.uint64(0), np.uint64(1)
    least = np.int32(bar * FIXED_POINT)
    for task in range(len(peaks)):
        tasks[chosen] = task
        chosen += np.uint64(peaks[task] >= least)
    filled, start = np.uint64(count), np.int64(grid.ctypes.data)
    for task in tasks[:chosen]:
        above = lanes_above(start + 4 * BLOCK * task, np.float32(bar) - terms[task])
        words, lanes = pointer(np.int64(queue[task, 0]), np.uint32), queue[task, 1] & above
        queue[task, 1] ^= lanes
        while lanes:
            lane = np.uint64(trailing_zeros(lanes))
            lanes &= lanes - one
            # Even a false row stays inside its segment.
            row = queue[task, 2] + min(np.uint64(words[lane] & ROW_MASK), queue[task, 3])
            rows[filled] = row
            estimates[filled] = (grid[task, lane] + terms[task]) * np.float32(FIXED_POINT)
            word = allowed[row >> np.uint64(6)] if len(allowed) else ~np.uint64(0)
            filled += word >> (row & np.uint64(63)) & one
    return int(np.int64(filled))


@kernel()
def walk_lists(
    query: np.ndarray,
    dictionary: tuple[np.ndarray, ...],
    longest: float,
    usual_blur: float,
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

    An empty `allowed` allows all. An estimate is `(length^2 - distance^2) / 2`, and its error
    grows with the distance.
    """
    products, keys, tables, step, zero, length, blur = prepare_query(query, *dictionary)
    slack *= blur / usual_blur if blur > usual_blur > 0 else 1.0
    lengths, leaders, order = dictionary[5], _ranking(keys), np.empty(len(keys), np.uint32)
    # A line of the queue: a block's words, its lanes in this list, and its segment's rows.
    queue, terms = np.empty((_QUEUE + _LOOKAHEAD, 4), np.uint64), np.empty(_QUEUE, np.float32)
    grid, peaks = np.empty((_QUEUE, BLOCK), np.float32), np.empty(_QUEUE, np.int32)
    estimates = np.empty(room + _QUEUE * BLOCK + 1, np.int32)
    rows = np.empty(len(estimates) + len(extra), np.uint32)
    sketch_bytes = tables.size // 2
    block_bytes = sketch_bytes + 6 * BLOCK
    last = floor = _NO_FLOOR
    count = done = ranked = atom = position = stop = 0
    run, term, status = spans.shape[1], np.float32(0), FINISHED
    wanted = probes = min(probes, len(keys))
    crowd_rank = int(np.sqrt(len(keys)))
    while True:
        while ranked < max(wanted, crowd_rank + 1):
            order[ranked] = _next_atom(keys, leaders)
            prefetch(np.int64(spans.ctypes.data) + order[ranked] * spans.strides[0], 1)
            ranked += 1
        queued = 0
        while queued < _QUEUE:
            if position < stop:
                block, piece = position // BLOCK, position // PIECE_POSTINGS
                if not pieces[piece, ADDRESS]:
                    pieces[piece, WANTED], status = 1, NEEDS_PIECES
                end = min(stop, (piece + 1) * PIECE_POSTINGS, (block + _QUEUE - queued) * BLOCK)
                words = pieces[piece, ADDRESS] + block % PIECE_BLOCKS * block_bytes + sketch_bytes
                first_row, last_row = pieces[piece, FIRST_ROW], pieces[piece, ROW_COUNT] - 1
                first, queued = queued, queued + (end - 1) // BLOCK + 1 - block
                for line in range(np.uint64(first), np.uint64(queued)):
                    queue[line, 0], queue[line, 1], terms[line] = words, _ALL_LANES, term
                    queue[line, 2], queue[line, 3] = first_row, last_row
                    words += block_bytes
                queue[first, 1] &= _ALL_LANES << position % BLOCK
                queue[queued - 1, 1] &= _ALL_LANES >> -end % BLOCK
                position = end
            elif run < spans.shape[1]:
                position, stop = spans[atom, run, 0], spans[atom, run, 1]
                run += 1
            elif done < wanted:
                atom, run, done = order[done], 0, done + 1
                term = lengths[atom] * (products[atom] - lengths[atom] * np.float32(0.5))
            else:
                break
        if status == FINISHED:
            out = np.int64(grid.ctypes.data)
            for task in range(queued):
                address = np.int64(queue[task, 0]) - sketch_bytes
                ahead = np.int64(queue[np.uint64(task + _LOOKAHEAD), 0]) - sketch_bytes
                peak = estimate_block(address, ahead, tables, step, zero, out + 4 * BLOCK * task)
                peaks[task] = (peak + terms[task]) * np.float32(FIXED_POINT)
            # Until there is a floor, the best blocks are tried first, to find one.
            tried, bar = ATOMS_A_ROW * top, np.inf
            while bar > floor:
                bar = floor
                if floor == _NO_FLOOR and tried < queued:
                    bar, tried = _threshold(peaks, queued, tried) / FIXED_POINT, 4 * tried
                count = _collect(
                    queue, terms, peaks[:queued], grid, bar, allowed, estimates, rows, count
                )
                last = _last_hit(estimates, rows, count, top, last)
                if last > _NO_FLOOR:
                    floor = max(floor, last - slack * np.sqrt(max(length**2 - 2 * last, 1e-12)))
            if count > room:
                count = _keep_reaching(estimates, rows, count, floor)
            if count > room:
                return TOO_COSTLY, extra, estimates
        if queued == _QUEUE:
            continue
        if status != FINISHED:
            return status, extra, estimates
        due = len(keys)
        if last > _NO_FLOOR:
            usual = _usual_cosine(last, length, min(length, longest), products[order[crowd_rank]])
            least, within = np.float32((usual - margin) * length), 0
            for other in range(len(products)):
                within += products[other] >= least
            due = min(max(int(effort * within), probes), due)
        if done >= due:
            count = _drop_repeats(estimates, rows, _keep_reaching(estimates, rows, count, floor))
            for i in range(len(extra)):
                rows[count + i] = extra[i]
            return status, rows[: count + len(extra)], estimates[:count]
        wanted = min(due, 3 * done)  # nearer rows may turn up meanwhile, and lower what is due
        if wanted > limit:
            return TOO_COSTLY, extra, estimates


@kernel()
def best_in_lists(
    query: np.ndarray, table: np.ndarray, top: int, arguments: tuple[Any, ...]
) -> tuple[int, np.ndarray, np.ndarray]:
    """`walk_lists` and then `best_rows`, without the tenth of a query that a second call costs."""
    status, rows, _ = walk_lists(query, *arguments)
    rows = rows[: len(rows) if status == FINISHED else 0]
    ids, scores = best_rows(table, rows, query, np.empty(0, np.float32), top)
    return status, ids, scores
