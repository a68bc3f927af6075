"""Vectors of 32 float32 lanes for kernels, as portable LLVM code. LLVM splits them to fit the CPU."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, registry
from numba.extending import intrinsic, models, overload, register_model

LANES = 32

_FEATURES = registry.cpu_target.target_context.codegen().magic_tuple()[2]
# As many centroids as leave their running sums in registers.
GROUP = 8 if "+avx512f" in _FEATURES else 3

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


_lanes = _LanesType()


def _shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(picks)), picks))


def _splat(builder: Any, scalar: Any) -> Any:
    return _shuffle(builder, builder.insert_element(_VECTOR(ir.Undefined), scalar, _INDEX(0)), [0] * LANES)


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, [left, right, addend])


def _choose(builder: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), if_less, otherwise)


def _least(builder: Any, left: Any, right: Any) -> Any:
    return _choose(builder, left, right, left, right)


def _most(builder: Any, left: Any, right: Any) -> Any:
    return _choose(builder, right, left, left, right)


def _vector_at(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code for an operation on vectors, in which a number stands for 32 copies of itself."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            value if kind == _lanes else _splat(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *vectors)

    return generate


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, left, right: (_lanes(left, right), _lanewise(emit)))


def _across_lanes(emit: Callable[..., Any]) -> Any:
    def fold(builder: Any, vector: Any) -> Any:
        while (width := vector.type.count) > 1:
            halves = list(range(width // 2)), list(range(width // 2, width))
            vector = emit(builder, *(_shuffle(builder, vector, half) for half in halves))
        return builder.extract_element(vector, _INDEX(0))

    return intrinsic(lambda _, vector: (types.float32(vector), _lanewise(fold)))


def _define_operator(symbol: Callable[..., Any], emit: Callable[..., Any]) -> None:
    operation = _binary(emit)

    def select(left: Any, right: Any) -> Any:
        return (lambda left, right: operation(left, right)) if _lanes in (left, right) else None

    overload(symbol, strict=False, inline="always")(select)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
least = _binary(_least)
most = _binary(_most)
least_lane = _across_lanes(_least)
most_lane = _across_lanes(_most)
lane_sum = _across_lanes(ir.IRBuilder.fadd)
splat = intrinsic(lambda _, number: (_lanes(number), _lanewise(lambda builder, vector: vector)))
multiply_add = intrinsic(lambda _, a, b, addend: (_lanes(a, b, addend), _lanewise(_multiply_add)))
where_less = intrinsic(lambda _, a, b, then, other: (_lanes(a, b, then, other), _lanewise(_choose)))


@intrinsic
def load(_: Any, array: Any, number: Any) -> Any:
    """The vector at a position in a contiguous float32 array, counted in vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(_vector_at(builder, data, builder.mul(values[1], values[1].type(LANES))), align=4)

    return _lanes(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, number: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        builder.store(values[2], _vector_at(builder, data, builder.mul(values[1], values[1].type(LANES))), 4)

    return types.void(array, types.intp, vector), generate


def _scorer(group: int) -> Any:
    def score(_: Any, tiles: Any, tile: Any, factors: Any, candidates: Any, first: Any, scores: Any) -> Any:
        """scores[first + g] = factors[c, d] + Σ factors[c, j] · tiles[tile, j], c = candidates[first + g]."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            tiles, factors, candidates, scores = (
                context.make_array(signature.args[at])(context, builder, values[at]) for at in (0, 2, 3, 5)
            )
            tile, first = values[1], values[4]
            number = first.type
            width = builder.extract_value(tiles.shape, 1)
            slots = [builder.add(first, number(member)) for member in range(group)]
            rows, sums = [], []
            for slot in slots:
                centroid = builder.load(builder.gep(candidates.data, [slot]))
                rows.append(builder.gep(factors.data, [builder.mul(centroid, builder.add(width, number(1)))]))
                bias = builder.load(builder.gep(rows[-1], [width]))
                sums.append(cgutils.alloca_once_value(builder, _splat(builder, bias)))
            start = builder.mul(tile, width)
            with cgutils.for_range(builder, width) as loop:
                offset = builder.mul(builder.add(start, loop.index), number(LANES))
                feature = builder.load(_vector_at(builder, tiles.data, offset), align=4)
                for row, total in zip(rows, sums, strict=True):
                    factor = _splat(builder, builder.load(builder.gep(row, [loop.index])))
                    builder.store(_multiply_add(builder, feature, factor, builder.load(total)), total)
            for slot, total in zip(slots, sums, strict=True):
                target = _vector_at(builder, scores.data, builder.mul(slot, number(LANES)))
                builder.store(builder.load(total), target, 4)

        return types.void(tiles, types.intp, factors, candidates, types.intp, scores), generate

    return intrinsic(score)


score_group = _scorer(GROUP)
score_pair = _scorer(2)


@intrinsic
def fused_multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left · right + addend in float64, rounded once."""
    return types.float64(*[types.float64] * 3), lambda context, builder, signature, values: builder.fma(
        *values
    )
