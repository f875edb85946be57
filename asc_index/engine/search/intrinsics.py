"""Machine operations that numba does not offer, in LLVM's portable instructions.

They are compiled into their callers, and numba's cache does not notice a change here: after one,
delete this package's `__pycache__`.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from asc_index.engine.storage.postings import ROW_BITS, SCALE_OFFSET

intrinsic: Any = extending.intrinsic  # its stubs forget that callers omit the first argument
_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_LOOK_UPS = {  # the instructions, by the bytes that they take
    64: "llvm.x86.avx512.pshuf.b.512",
    32: "llvm.x86.avx2.pshuf.b",
    16: "llvm.aarch64.neon.tbl1.v16i8",
}
LARGEST_ENTRY = 63  # of a look-up table: four are summed in a byte


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _load(builder: Any, address: Any, offset: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(builder.add(address, offset), kind.as_pointer()), align=1)


def _prefetch(builder: Any, address: Any, offset: Any) -> None:
    target = builder.inttoptr(builder.add(address, offset), _I8.as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), target, _I32(0), _I32(3), _I32(1))


def _span(context: Any, builder: Any, kind: Any, value: Any) -> tuple[Any, Any]:
    """The address and length of a contiguous array."""
    array = context.make_array(kind)(context, builder, value)
    return builder.ptrtoint(array.data, _I64), array.nitems


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(lanes))


def _has(context: Any, feature: str) -> bool:
    return feature in context.codegen().magic_tuple()[2].split(",")


def _step(context: Any) -> int:
    """How many products one instruction takes."""
    return 32 if _has(context, "+avx512bw") else 16


def _blank_sums(context: Any, builder: Any) -> Any:
    return cgutils.alloca_once_value(builder, ir.VectorType(_I32, _step(context) // 2)(None))


def _multiply_add(builder: Any, left: Any, right: Any, total: Any) -> None:
    """Add two products to each sum, in the shape that LLVM turns into one instruction."""
    wide = ir.VectorType(_I32, count := left.type.count)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    even, odd = (_pick(builder, products, products, range(i, count, 2)) for i in (0, 1))
    builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)


@intrinsic
def pointer(typing: Any, address: Any, element: Any) -> Any:
    """`pointer(address, np.uint32)[i]` reads memory, with no bounds."""
    result = types.CPointer(element.instance_type)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(types.int64, element), generate


@intrinsic
def prefetch(typing: Any, address: Any, size: Any) -> Any:
    """Start loading `size` bytes. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Both ends are all of a short row, and spare it the loop.
        last = builder.sub(arguments[1], _I64(1))
        _prefetch(builder, arguments[0], _I64(0))
        _prefetch(builder, arguments[0], last)
        with (
            builder.if_then(builder.icmp_signed(">", last, _I64(127))),
            cgutils.for_range_slice(builder, _I64(64), last, _I64(64)) as (offset, _),
        ):
            _prefetch(builder, arguments[0], offset)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), generate


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


@intrinsic
def bit_count(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def dot_rows(typing: Any, rows: Any, query: Any, out: Any, first: Any) -> Any:
    """Set `out[first:]` to the products of an int16 query, 32 n long, with two or four int8 rows.

    `rows` is a tuple of addresses. They share the query's loads and the last additions.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, arguments[0])
        (query, width), (out, _) = (
            _span(context, builder, signature.args[i], arguments[i]) for i in (1, 2)
        )
        step, totals = _step(context), [_blank_sums(context, builder) for _ in rows]
        with cgutils.for_range_slice(builder, _I64(0), width, _I64(32)) as (start, _):
            for part in range(0, 32, step):
                at = builder.add(start, _I64(part))
                right = _load(builder, query, builder.add(at, at), ir.VectorType(_I16, step))
                for row, total in zip(rows, totals, strict=True):
                    left = _load(builder, row, at, ir.VectorType(_I8, step))
                    _multiply_add(builder, left, right, total)
        sums = [builder.load(total) for total in totals]
        while len(sums) > 1:
            pairs = zip(sums[: len(sums) // 2], sums[len(sums) // 2 :], strict=True)
            sums = [_interleaved_sums(builder, *pair) for pair in pairs]
        [summed] = sums
        while summed.type.count > len(rows):
            summed = builder.add(*_halves(builder, summed))
        _store(builder, summed, out, builder.mul(arguments[3], _I64(4)))
        return context.get_dummy_value()

    return types.void(rows, query, out, types.int64), generate


def _interleaved_sums(builder: Any, left: Any, right: Any) -> Any:
    """In each run of four lanes: l0 + l2, r0 + r2, l1 + l3, r1 + r3."""
    count = left.type.count
    lanes = [lane // 4 * 4 + lane % 4 // 2 + lane % 2 * count for lane in range(count)]
    return builder.add(*(_pick(builder, left, right, (n + half for n in lanes)) for half in (0, 2)))


def _splat(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return _pick(builder, single, single, [0] * count)


def _store(builder: Any, value: Any, address: Any, offset: Any) -> None:
    target = builder.inttoptr(builder.add(address, offset), value.type.as_pointer())
    builder.store(value, target, align=1)


def _atom_products(count: int) -> Any:
    @intrinsic
    def dot_atoms(typing: Any, atoms: Any, queries: Any, out: Any, first: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            (atoms, _), (queries, rank), (out, size) = (
                _span(context, builder, signature.args[i], arguments[i]) for i in range(3)
            )
            rank, size = (builder.udiv(each, _I64(count)) for each in (rank, size))
            atoms = builder.add(atoms, builder.mul(arguments[3], rank))
            step = _step(context)
            places = [(row, part) for row in range(count) for part in range(0, 64, step)]
            totals = {place: _blank_sums(context, builder) for place in places}
            with cgutils.for_range_slice(builder, _I64(0), rank, _I64(2)) as (start, _):
                line = builder.add(atoms, builder.mul(start, _I64(32)))
                for (row, part), total in totals.items():
                    at = builder.add(start, builder.mul(rank, _I64(row)))
                    pair = _load(builder, queries, builder.add(at, at), _I32)
                    pairs = _splat(builder, pair, step // 2)
                    right = builder.bitcast(pairs, ir.VectorType(_I16, step))
                    left = _load(builder, line, _I64(part), ir.VectorType(_I8, step))
                    _multiply_add(builder, left, right, total)
            for (row, part), total in totals.items():
                at = builder.add(arguments[3], builder.mul(size, _I64(row)))
                at = builder.mul(builder.add(at, _I64(part // 2)), _I64(4))
                _store(builder, builder.load(total), out, at)
            return context.get_dummy_value()

        return types.void(atoms, queries, out, types.int64), generate

    return dot_atoms


# `dot_atoms(atoms, query, out, first)` sets `out[first : first + 32]` to the products of an int16
# query with 32 int8 atoms. `atoms` is (groups, len(query) / 2, 32, 2): pairs of components, 32
# atoms side by side. `dot_atoms_twice` takes two rows of each, and loads the atoms once for both.
dot_atoms, dot_atoms_twice = _atom_products(1), _atom_products(2)


@intrinsic
def largest_of_64(typing: Any, values: Any, first: Any) -> Any:
    """The maximum of 64 entries of an int32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, _ = _span(context, builder, signature.args[0], arguments[0])
        run = _load(builder, address, builder.mul(arguments[1], _I64(4)), ir.VectorType(_I32, 64))
        return _call(builder, "llvm.vector.reduce.smax.v64i32", _I32, run)

    return types.int32(values, types.int64), generate


def _look_up(context: Any, builder: Any, tables: Any, nibbles: Any) -> Any:
    """For each run of 16 nibbles, their entries in the run of 16 bytes at the same place.

    Of 64, that is one instruction with AVX-512, two with AVX2, and four with NEON.
    """
    count = nibbles.type.count
    is_arm = context.codegen().magic_tuple()[0].startswith(("aarch64", "arm64"))
    offered = {64: _has(context, "+avx512bw"), 32: _has(context, "+avx2"), 16: is_arm}
    if offered[count]:
        return _call(builder, _LOOK_UPS[count], nibbles.type, tables, nibbles)
    if count == 16:
        entries = nibbles
        for lane in map(_I32, range(16)):
            entry = builder.extract_element(tables, builder.extract_element(nibbles, lane))
            entries = builder.insert_element(entries, entry, lane)
        return entries
    halves = zip(_halves(builder, tables), _halves(builder, nibbles), strict=True)
    first, second = (_look_up(context, builder, *half) for half in halves)
    return _pick(builder, first, second, range(count))


def _halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [_pick(builder, vector, vector, range(first, first + half)) for first in (0, half)]


def _sum_tables(context: Any, builder: Any, block: Any, ahead: Any, tables: Any, size: Any) -> Any:
    """For each of 32 sketches, the sum of the table entries that its nibbles pick."""
    octets, pairs = ir.VectorType(_I8, 64), ir.VectorType(_I16, 32)
    both, odd = (cgutils.alloca_once_value(builder, pairs(None)) for _ in range(2))
    with cgutils.for_range_slice(builder, _I64(0), size, _I64(128)) as (first, _):
        entries = []
        for line in (first, builder.add(first, _I64(64))):  # two bytes of each sketch
            _prefetch(builder, ahead, line)
            codes = _load(builder, block, line, octets)
            for high in (0, 1):
                nibbles = builder.and_(builder.lshr(codes, octets(4 * high)), octets(15))
                at = builder.add(line, builder.mul(size, _I64(high)))
                own = _load(builder, tables, at, octets)
                entries.append(_look_up(context, builder, own, nibbles))
        # Neighbouring sketches are summed as one 16-bit number, and told apart at the end.
        joined = builder.bitcast(functools.reduce(builder.add, entries), pairs)
        builder.store(builder.add(builder.load(both), joined), both)
        builder.store(builder.add(builder.load(odd), builder.lshr(joined, pairs(8))), odd)
    for line in range(3):
        _prefetch(builder, ahead, builder.add(size, _I64(64 * line)))
    both, odd = (builder.add(*_halves(builder, builder.load(each))) for each in (both, odd))
    even = builder.sub(both, builder.shl(odd, odd.type(8)))
    return _pick(builder, even, odd, (lane // 2 + 16 * (lane % 2) for lane in range(32)))


@intrinsic
def estimate_block(
    typing: Any, block: Any, ahead: Any, tables: Any, step: Any, zero: Any, out: Any
) -> Any:
    """Estimate the 32 postings at address `block` into address `out`, and return the highest.

    Each is `scale * (step * sum of table entries + zero) + bias`. The tables hold 16 entries up
    to LARGEST_ENTRY for each nibble, and nibbles come in eights. They are laid out as the
    instructions read them: (low or high nibble, byte, twice, 16). postings.py gives the block's
    layout. The block at `ahead` is fetched meanwhile.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block, ahead = arguments[:2]
        tables, size = _span(context, builder, signature.args[2], arguments[2])
        size = builder.udiv(size, _I64(2))
        step, zero = (_splat(builder, value, 32) for value in arguments[3:5])
        words, reals = ir.VectorType(_I32, 32), step.type
        sums = builder.zext(_sum_tables(context, builder, block, ahead, tables, size), words)
        scales = builder.lshr(_load(builder, block, size, words), words([ROW_BITS] * 32))
        scales = builder.add(scales, words([SCALE_OFFSET] * 32))
        biases = _load(builder, block, builder.add(size, _I64(128)), ir.VectorType(_I16, 32))
        scales, biases = (
            builder.bitcast(builder.shl(halves, words([16] * 32)), reals)
            for halves in (scales, builder.zext(biases, words))
        )
        fused = "llvm.fmuladd.v32f32"
        products = _call(builder, fused, reals, builder.sitofp(sums, reals), step, zero)
        estimates = _call(builder, fused, reals, products, scales, biases)
        _store(builder, estimates, arguments[5], _I64(0))
        highest = _call(builder, "llvm.vector.reduce.fmax.v32f32", reals.element, estimates)
        highest.fastmath.add("nnan")
        return highest

    real = types.float32
    return real(types.int64, types.int64, tables, real, real, types.int64), generate


@intrinsic
def lanes_above(typing: Any, values: Any, bar: Any) -> Any:
    """A bit for each of the 32 floats at address `values` that exceeds `bar`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bar = _splat(builder, arguments[1], 32)
        above = builder.fcmp_ordered(">", _load(builder, arguments[0], _I64(0), bar.type), bar)
        return builder.zext(builder.bitcast(above, _I32), _I64)

    return types.uint64(types.int64, types.float32), generate


@intrinsic
def count_sixteen(
    typing: Any, planes: Any, depth: Any, tile: Any, stride: Any, words: Any, first: Any
) -> Any:
    """Add the 1,024-bit maps of `words[first : first + 16]` into `depth` planes of counters.

    It is Harley and Seal's tree of carry-save adders. The next sixteen are fetched meanwhile.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        planes, words = (
            _span(context, builder, signature.args[i], arguments[i])[0] for i in (0, 4)
        )
        depth, tile, stride, first = (arguments[i] for i in (1, 2, 3, 5))
        words = builder.add(words, builder.mul(first, _I64(8)))
        offsets = [builder.mul(_load(builder, words, _I64(8 * i), _I64), stride) for i in range(32)]
        kind = ir.VectorType(_I64, 8)
        for half in (0, 64):
            own, bitmaps = builder.add(planes, _I64(half)), builder.add(tile, _I64(half))
            for offset in offsets[16:]:
                _prefetch(builder, bitmaps, offset)
            carries = [_load(builder, bitmaps, offset, kind) for offset in offsets[:16]]
            for plane in range(4):
                total, pairs = _load(builder, own, _I64(128 * plane), kind), iter(carries)
                carries = []
                for left, right in zip(pairs, pairs, strict=True):
                    odd = builder.xor(left, right)
                    carries.append(builder.or_(builder.and_(left, right), builder.and_(odd, total)))
                    total = builder.xor(odd, total)
                _store(builder, total, own, _I64(128 * plane))
            carry = cgutils.alloca_once_value(builder, carries[0])
            end = builder.mul(depth, _I64(128))
            with cgutils.for_range_slice(builder, _I64(4 * 128), end, _I64(128)) as (at, _):
                total, added = _load(builder, own, at, kind), builder.load(carry)
                _store(builder, builder.xor(total, added), own, at)
                builder.store(builder.and_(total, added), carry)
        return context.get_dummy_value()

    return types.void(planes, types.int64, types.int64, types.int64, words, types.int64), generate
