"""The few operations on bits and short vectors that Numba does not find by itself.

They are written in LLVM's portable vector types, which it lowers to whatever the processor has. None checks an index:
`at` is a position in the flattened, C-ordered array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.core import cgutils

from explain.compiled import inlined, operation
from explain.values import Floats

WORD = 64
NONE, ONE, ALL = np.uint64(0), np.uint64(1), ~np.uint64(0)
# A word is compared in runs. As one vector it is three times slower without AVX-512, and no faster with it.
RUN = 16
# The lanes of a row that are tested and updated as one vector. This many shuffles is the default.
PICKS = 10


def aligned_zeros(n_lines: int, length: int) -> Floats:
    """A matrix that starts on a cache line, so that a vector is read from one line and not from two."""
    padded = np.zeros(n_lines * length + 8)
    start = -padded.ctypes.data % 64 // padded.itemsize
    return padded[start : start + n_lines * length].reshape(n_lines, length)


def _vector_at(context: Any, builder: Any, array_type: Any, array: Any, at: Any, width: int) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [at])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(array_type.dtype), width).as_pointer())


def _repeated(builder: Any, value: Any, width: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), width)(None))


@inlined
def first_bits(count: int) -> Any:
    return ALL if count >= WORD else (ONE << uint64(max(count, 0))) - ONE


@operation
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Starts to bring an item into the cache. Any position is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        item = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_reading, nearest_cache, as_data = map(cgutils.int32_t, (0, 3, 1))
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [builder.bitcast(item, cgutils.voidptr_t), for_reading, nearest_cache, as_data])

    return types.void(array, types.int64), generate


@operation
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@operation
def lowest_bit(_: Any, word: Any) -> Any:
    """Its position, or 64 if there is none."""
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(0))


def _word_comparison(predicate: str) -> Callable[..., Any]:
    def compare(_: Any, values: Any, at: Any, threshold: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            word, repeated = ir.IntType(WORD)(0), _repeated(builder, args[2], RUN)
            for start in map(word.type, range(0, WORD, RUN)):
                run = _vector_at(context, builder, values, args[0], builder.add(args[1], start), RUN)
                truths = builder.fcmp_ordered(predicate, builder.load(run, align=8), repeated)
                bits = builder.zext(builder.bitcast(truths, ir.IntType(RUN)), word.type)
                word = builder.or_(word, builder.shl(bits, start))
            return word

        return types.uint64(values, types.int64, types.float64), generate

    return operation(compare)


# A bit for each of the `WORD` values from `at` on. NaN is neither.
at_most = _word_comparison("<=")
above = _word_comparison(">")


@operation
def within(_: Any, values: Any, at: Any, low: Any, high: Any, missing: Any) -> Any:
    """A bit for each of `PICKS` values: whether it is in (low, high], or is NaN if `missing`. A NaN bound is open."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_vector_at(context, builder, values, args[0], args[1], PICKS), align=8)
        low, high, missing = (_repeated(builder, value, PICKS) for value in args[2:])
        inside = builder.and_(builder.fcmp_unordered(">", vector, low), builder.fcmp_unordered("<=", vector, high))
        allowed = builder.or_(builder.fcmp_ordered("ord", vector, vector), missing)
        return builder.zext(builder.bitcast(builder.and_(inside, allowed), ir.IntType(PICKS)), ir.IntType(WORD))

    return types.uint64(values, types.int64, types.float64, types.float64, types.boolean), generate


@operation
def add_where(_: Any, sums: Any, at: Any, bits: Any, amount: Any) -> Any:
    """Adds `amount` to those of `PICKS` sums whose bit is on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _vector_at(context, builder, sums, args[0], args[1], PICKS)
        chosen = builder.bitcast(builder.trunc(args[2], ir.IntType(PICKS)), ir.VectorType(ir.IntType(1), PICKS))
        before = builder.load(pointer, align=8)
        after = builder.fadd(before, _repeated(builder, args[3], PICKS))
        builder.store(builder.select(chosen, after, before), pointer, align=8)

    return types.void(sums, types.int64, types.uint64, types.float64), generate


@operation
def can_compress(_: Any) -> Any:
    """Whether `write_positions` is a single instruction here. Elsewhere it is slower than a loop over the bits."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.IntType(1)("+avx512vbmi2" in context.codegen().magic_tuple()[2])

    return types.boolean(), generate


@operation
def write_positions(_: Any, positions: Any, at: Any, bits: Any, offset: Any) -> Any:
    """Writes `offset` plus the position of each bit that is on, and then filler, to `WORD` 16-bit places."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        narrow, wide, flags = (ir.VectorType(ir.IntType(size), WORD) for size in (8, 16, 1))
        kind = ir.FunctionType(narrow, [narrow, flags, narrow])
        compress = cgutils.get_or_insert_function(builder.module, kind, f"llvm.experimental.vector.compress.v{WORD}i8")
        counting = narrow(list(range(WORD)))
        kept = builder.call(compress, [counting, builder.bitcast(args[2], flags), counting])
        shifted = builder.add(builder.zext(kept, wide), _repeated(builder, builder.trunc(args[3], wide.element), WORD))
        builder.store(shifted, _vector_at(context, builder, positions, args[0], args[1], WORD), align=2)

    return types.void(positions, types.int64, types.uint64, types.int64), generate
