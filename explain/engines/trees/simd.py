"""Operations on bits and short vectors that Numba does not generate by itself.

They are written in LLVM's portable vector types, which LLVM turns into whatever instructions the processor has. Each
`@operation` takes the types of its arguments, and returns its signature and a function that emits its code.

None of them checks an index. `at` is a position in the flattened, C-ordered array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.core import cgutils

from explain.compiled import Bits, inlined, operation
from explain.values import Floats

# The number of bits in a word.
WORD = 64
NO_BITS = np.uint64(0)
ALL_BITS = ~np.uint64(0)
ONE = np.uint64(1)

# 64 values are compared in vectors of this many. One long vector is three times slower without AVX-512, and no faster
# with it.
COMPARE_WIDTH = 16
# Where each row has its own variants, this many are tested and updated as one vector. It is the default number of
# shuffles in permutation importance.
VARIANTS_PER_ROW = 10
# Two words have this many bytes.
N_BYTES = 16
CACHE_LINE_BYTES = 64
# A cache line holds this many floats.
LINE = 8


def aligned_zeros(n_rows: int, n_columns: int) -> Floats:
    """A matrix of zeros that starts on a cache line, so that a vector is read from one line and not from two."""
    item_bytes = np.dtype(np.float64).itemsize
    size = n_rows * n_columns
    padded = np.zeros(size + CACHE_LINE_BYTES // item_bytes)
    start = -padded.ctypes.data % CACHE_LINE_BYTES // item_bytes
    return padded[start : start + size].reshape(n_rows, n_columns)


def _vector_pointer(context: Any, builder: Any, array_type: Any, array: Any, at: Any, width: int) -> Any:
    """A pointer to `width` items of an array, as one vector."""
    data = context.make_array(array_type)(context, builder, array).data
    vector_type = ir.VectorType(context.get_data_type(array_type.dtype), width)
    return builder.bitcast(builder.gep(data, [at]), vector_type.as_pointer())


def _broadcast(builder: Any, value: Any, width: int) -> Any:
    """A vector that holds one value `width` times."""
    undefined = ir.VectorType(value.type, width)(ir.Undefined)
    vector = builder.insert_element(undefined, value, ir.IntType(32)(0))
    all_from_first = ir.VectorType(ir.IntType(32), width)(None)
    return builder.shuffle_vector(vector, vector, all_from_first)


@inlined
def first_bits(count: int) -> Bits:
    """A word with its lowest `count` bits set. `count` may be negative, or more than 64."""
    return ALL_BITS if count >= WORD else (ONE << uint64(max(count, 0))) - ONE


@operation
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to load an item into the CPU's cache. A position outside the array is harmless."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading = cgutils.int32_t(0)
        into_nearest_cache = cgutils.int32_t(3)
        as_data = cgutils.int32_t(1)
        builder.call(function, [address, for_reading, into_nearest_cache, as_data])

    return types.void(array, types.int64), generate


@operation
def count_bits(_: Any, word: Any) -> Any:
    """How many bits of a word are set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), generate


@operation
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest bit that is set, or 64 if none is. `word & (word - ONE)` clears that bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


def _word_comparison(predicate: str) -> Callable[..., Any]:
    def compare(_: Any, values: Any, at: Any, threshold: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            word = ir.IntType(WORD)(0)
            thresholds = _broadcast(builder, args[2], COMPARE_WIDTH)
            for offset in map(word.type, range(0, WORD, COMPARE_WIDTH)):
                start = builder.add(args[1], offset)
                pointer = _vector_pointer(context, builder, values, args[0], start, COMPARE_WIDTH)
                flags = builder.fcmp_ordered(predicate, builder.load(pointer, align=8), thresholds)
                bits = builder.zext(builder.bitcast(flags, ir.IntType(COMPARE_WIDTH)), word.type)
                word = builder.or_(word, builder.shl(bits, offset))
            return word

        return types.uint64(values, types.int64, types.float64), generate

    return operation(compare)


# `at_most(values, at, threshold)` compares 64 values with the threshold, and gives a bit for each. So does `above`.
# For NaN, both give 0.
at_most = _word_comparison("<=")
above = _word_comparison(">")


@operation
def within(_: Any, values: Any, at: Any, low: Any, high: Any, allows_missing: Any) -> Any:
    """A bit for each of `VARIANTS_PER_ROW` values: whether it is in (low, high], or is NaN and that is allowed.

    A bound that is NaN excludes nothing.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_vector_pointer(context, builder, values, args[0], args[1], VARIANTS_PER_ROW), align=8)
        low, high, allows_missing = (_broadcast(builder, value, VARIANTS_PER_ROW) for value in args[2:])
        # An unordered comparison is true if either side is NaN.
        is_inside = builder.and_(builder.fcmp_unordered(">", vector, low), builder.fcmp_unordered("<=", vector, high))
        is_number = builder.fcmp_ordered("ord", vector, vector)
        flags = builder.and_(is_inside, builder.or_(is_number, allows_missing))
        return builder.zext(builder.bitcast(flags, ir.IntType(VARIANTS_PER_ROW)), ir.IntType(WORD))

    return types.uint64(values, types.int64, types.float64, types.float64, types.boolean), generate


@operation
def add_where(_: Any, sums: Any, at: Any, bits: Any, amount: Any) -> Any:
    """Add `amount` to those of `VARIANTS_PER_ROW` sums whose bit is set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _vector_pointer(context, builder, sums, args[0], args[1], VARIANTS_PER_ROW)
        low_bits = builder.trunc(args[2], ir.IntType(VARIANTS_PER_ROW))
        flags = builder.bitcast(low_bits, ir.VectorType(ir.IntType(1), VARIANTS_PER_ROW))
        before = builder.load(pointer, align=8)
        after = builder.fadd(before, _broadcast(builder, args[3], VARIANTS_PER_ROW))
        builder.store(builder.select(flags, after, before), pointer, align=8)

    return types.void(sums, types.int64, types.uint64, types.float64), generate


@operation
def add_within(
    _: Any, sums: Any, at: Any, values: Any, start: Any, low: Any, high: Any, allows_missing: Any, amount: Any
) -> Any:
    """`add_where` for the values from `start` on that are `within` the bounds, with no word of bits between the two."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        # Processors have vectors of these widths, but none of `VARIANTS_PER_ROW`.
        for offset, width in ((0, 8), (8, VARIANTS_PER_ROW - 8)):
            sums_at, values_at = (builder.add(position, position.type(offset)) for position in (args[1], args[3]))
            vector = builder.load(_vector_pointer(context, builder, values, args[2], values_at, width), align=8)
            low, high, allows_missing, amount = (_broadcast(builder, value, width) for value in args[4:])
            is_low_enough = builder.fcmp_unordered("<=", vector, high)
            is_inside = builder.and_(builder.fcmp_unordered(">", vector, low), is_low_enough)
            flags = builder.and_(is_inside, builder.or_(builder.fcmp_ordered("ord", vector, vector), allows_missing))
            pointer = _vector_pointer(context, builder, sums, args[0], sums_at, width)
            before = builder.load(pointer, align=8)
            builder.store(builder.select(flags, builder.fadd(before, amount), before), pointer, align=8)

    bounds = (types.float64, types.float64, types.boolean)
    return types.void(sums, types.int64, values, types.int64, *bounds, types.float64), generate


@operation
def add_by_byte(_: Any, sums: Any, at: Any, table: Any, word_0: Any, word_1: Any, factor: Any) -> Any:
    """For each of two words' `N_BYTES` bytes, add `factor * table[byte, its value]` to a sum of its own."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        entries = context.make_array(table)(context, builder, args[2]).data
        word_type = ir.IntType(WORD)
        found = ir.VectorType(ir.DoubleType(), N_BYTES)(ir.Undefined)
        for byte in range(N_BYTES):
            shifted = builder.lshr(args[3 + byte // 8], word_type(8 * (byte % 8)))
            position = builder.add(builder.and_(shifted, word_type(255)), word_type(256 * byte))
            found = builder.insert_element(found, builder.load(builder.gep(entries, [position])), word_type(byte))
        pointer = _vector_pointer(context, builder, sums, args[0], args[1], N_BYTES)
        added = builder.fmul(found, _broadcast(builder, args[5], N_BYTES))
        builder.store(builder.fadd(builder.load(pointer, align=8), added), pointer, align=8)

    return types.void(sums, types.int64, table, types.uint64, types.uint64, types.float64), generate


def _vector_addition(width: int) -> Callable[..., Any]:
    def add(_: Any, sums: Any, at: Any, values: Any, start: Any, factor: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            pointer = _vector_pointer(context, builder, sums, args[0], args[1], width)
            vector = builder.load(_vector_pointer(context, builder, values, args[2], args[3], width), align=8)
            added = builder.fmul(vector, _broadcast(builder, args[4], width))
            builder.store(builder.fadd(builder.load(pointer, align=8), added), pointer, align=8)

        return types.void(sums, types.int64, values, types.int64, types.float64), generate

    return operation(add)


# `add_vector(sums, at, values, start, factor)` adds `factor` times each of `N_BYTES` values, from `start` on, to as
# many sums. `add_line` does that for `LINE` values.
add_vector = _vector_addition(N_BYTES)
add_line = _vector_addition(LINE)


@operation
def can_compress(_: Any) -> Any:
    """Whether this processor does `write_positions` in one instruction. If not, a loop over the bits is faster."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cpu_features = context.codegen().magic_tuple()[2]
        return ir.IntType(1)("+avx512vbmi2" in cpu_features)

    return types.boolean(), generate


@operation
def write_positions(_: Any, positions: Any, at: Any, bits: Any, offset: Any) -> Any:
    """Write `offset` plus the position of each set bit to an array of 16-bit integers.

    It always writes 64 items. Those after the last set bit's are filler.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        bytes_type = ir.VectorType(ir.IntType(8), WORD)
        positions_type = ir.VectorType(ir.IntType(16), WORD)
        flags_type = ir.VectorType(ir.IntType(1), WORD)
        function_type = ir.FunctionType(bytes_type, [bytes_type, flags_type, bytes_type])
        name = f"llvm.experimental.vector.compress.v{WORD}i8"
        compress = cgutils.get_or_insert_function(builder.module, function_type, name)

        all_positions = bytes_type(list(range(WORD)))
        selected = builder.call(compress, [all_positions, builder.bitcast(args[2], flags_type), all_positions])
        widened = builder.zext(selected, positions_type)
        offsets = _broadcast(builder, builder.trunc(args[3], positions_type.element), WORD)
        shifted = builder.add(widened, offsets)
        builder.store(shifted, _vector_pointer(context, builder, positions, args[0], args[1], WORD), align=2)

    return types.void(positions, types.int64, types.uint64, types.int64), generate
