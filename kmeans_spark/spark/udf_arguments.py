"""The form in which columns cross from the JVM to Python, where their own form would be slow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

# Spark compiles code for each column at each step, and compares each argument of a function with every other.
_MAX_SEPARATE_NUMBERS = 100
# pandas makes an object of each array, which costs as much as this many columns do.
_MAX_SPREAD_LENGTH = 16
# Numbers that are read as doubles anyway may cross as doubles.
_PACKED_AS = {"float": "float"} | dict.fromkeys(("double", "tinyint", "smallint", "int", "bigint", "boolean"), "double")


@dataclass(frozen=True)
class _Carrier:
    """Some of the function's arguments, and the inputs that they hold."""

    inputs: list[int]
    arguments: int = 1
    unpack: Callable[[Sequence[pa.Array]], Sequence[pa.Array]] = list


@dataclass
class Unpacking:
    """From a batch of the arguments to one array for each input. This runs on the workers."""

    carriers: list[_Carrier] = field(default_factory=list)

    def __call__(self, arguments: Sequence[pa.Array]) -> list[pa.Array]:
        """The inputs in order. A plain number may come back as a double, and its null as NaN."""
        inputs: dict[int, pa.Array] = {}
        start = 0
        for carrier in self.carriers:
            inputs |= zip(carrier.inputs, carrier.unpack(arguments[start : start + carrier.arguments]), strict=True)
            start += carrier.arguments
        return [inputs[at] for at in range(len(inputs))]


def udf_arguments(frame: DataFrame, aliased: Sequence[str], lengths: Sequence[int]) -> tuple[list[Column], Unpacking]:
    """The columns that carry these SQL expressions, each of which has an alias.

    `lengths` says how long each array should be, if it must pass through pandas.
    """
    inputs = [sql.rpartition(" AS ")[0] for sql in aliased]
    together: Any = frame.selectExpr(f"struct({', '.join(inputs)})").schema[0].dataType
    kinds = [each.dataType.simpleString() for each in together]
    arguments, unpacking = [], Unpacking()
    for packed_type in ("float", "double"):
        packed = [at for at, kind in enumerate(kinds) if _PACKED_AS.get(kind) == packed_type]
        if len(packed) > _MAX_SEPARATE_NUMBERS:
            arguments.append(functions.expr(f"array({', '.join(f'{packed_type}({inputs[at]})' for at in packed)})"))
            unpacking.carriers.append(_Carrier(packed, unpack=_as_columns))
    for at in sorted({*range(len(inputs))}.difference(*(carrier.inputs for carrier in unpacking.carriers))):
        sql, length = inputs[at], lengths[at] if lengths else 0
        if kinds[at] in ("array<float>", "array<double>") and 0 < length <= _MAX_SPREAD_LENGTH:
            parts = [f"IF({sql} IS NULL, -1, size({sql}))", *(f"get({sql}, {place})" for place in range(length))]
            arguments += map(functions.expr, parts)
            unpacking.carriers.append(_Carrier([at], len(parts), _as_arrays))
        else:
            is_vector = isinstance(together[at].dataType, types.UserDefinedType)
            arguments.append(functions.unwrap_udt(functions.expr(sql)) if is_vector else functions.expr(sql))
            unpacking.carriers.append(_Carrier([at]))
    return arguments, unpacking


def _as_columns(arguments: Sequence[pa.Array]) -> list[pa.Array]:
    (packed,) = arguments
    rows = packed.flatten().to_numpy(zero_copy_only=False).reshape(len(packed), -1)
    return list(map(pa.array, np.ascontiguousarray(rows.T)))


def _as_arrays(arguments: Sequence[pa.Array]) -> list[pa.Array]:
    """An array of another length keeps that length, for the error that it will cause, but not its values."""
    lengths, *columns = (argument.to_numpy(zero_copy_only=False) for argument in arguments)
    is_null = lengths < 0
    offsets = np.cumsum(np.append(0, np.maximum(lengths, 0))).astype(np.int32)
    rows = np.stack(columns, axis=1)
    values = np.resize(rows[~is_null] if is_null.any() else rows, offsets[-1])
    return [pa.ListArray.from_arrays(offsets, values, mask=pa.array(is_null))]
