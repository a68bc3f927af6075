"""From Arrow columns to rows of numbers, with NaN for what is missing. This runs on the workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from kmeans_spark.errors import InputError
from kmeans_spark.features import transforms
from kmeans_spark.features.encoding import MAX_ALWAYS_DENSE_WIDTH, MAX_VALUE, EncodedColumn, Encoding
from kmeans_spark.kernels.arrays import Dense, Floats, Ints, Rows
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import as_block

_VALUES_AT_ONCE = 1 << 21
_FEW_VALUES = 1 << 14  # filling so many takes less time than setting up a sparse array


def decode(encoding: Encoding, arrays: Sequence[pa.Array]) -> Iterator[tuple[Ints, Rows]]:
    """From one array per column to the dense rows and then the sparse rows, each with their indices in the batch."""
    columns = [_decode_column(column, array) for column, array in zip(encoding.columns, arrays, strict=True)]
    if encoding.location:
        degrees = np.hstack([column.rows for column in columns[-2:]], dtype=np.float64)
        columns[-2:] = [_DecodedColumn(encoding.on_globe(degrees))]
    has_sparse_vector = np.zeros(len(arrays[0]), bool)
    for column in columns if encoding.may_be_sparse else ():
        has_sparse_vector |= column.sparse
    sparse = encoding.is_sparse(has_sparse_vector)
    for join, chosen in ((_dense_rows, ~sparse), (_sparse_rows, sparse)):
        if len(indices := np.flatnonzero(chosen)):
            whole = len(indices) == len(chosen)
            yield indices, join([column.rows if whole else column.rows[indices] for column in columns])


def raw_blocks(encoding: Encoding, weight: str | None, batch: pa.RecordBatch) -> Iterator[Block]:
    """From a batch of the feature columns, and then any weights, to blocks that may hold NaN and weights of 0."""
    # Categories and sparse vectors can grow hundreds of times as they are encoded.
    size = _VALUES_AT_ONCE // min(encoding.width, MAX_ALWAYS_DENSE_WIDTH)
    for start in range(0, len(batch), size):
        columns = batch[start : start + size].columns
        weights = _weights(weight, columns[-1]) if weight else None
        for indices, rows in decode(encoding, columns[: len(encoding.columns)]):
            raw = transforms.apply(transforms.before_measuring(encoding), rows)[0]
            yield as_block(raw, None if weights is None else weights[indices])


def _weights(name: str, array: pa.Array) -> Floats:
    weights = _numbers(array).astype(np.float64)
    bad = ~((weights == 0) | ((weights >= 1 / MAX_VALUE) & (weights <= MAX_VALUE)))
    if bad.any():
        value = "a missing value" if np.isnan(weights[bad][0]) else f"the value {weights[bad][0]:g}"
        raise InputError(
            f"Weight column '{name}' has {value}; a weight must be 0, or from {1 / MAX_VALUE:g} to {MAX_VALUE:g}."
        )
    return weights


@dataclass(frozen=True)
class _DecodedColumn:
    rows: Rows
    sparse: Any = False  # which rows came as sparse vectors


def _decode_column(column: EncodedColumn, array: pa.Array) -> _DecodedColumn:
    if column.kind not in ("array", "category"):
        return _DecodedColumn(_numbers(array)[:, None])
    if column.kind == "category":
        return _DecodedColumn(_one_hot(column, array))
    if array.null_count == len(array):  # then it may have come without a type
        return _DecodedColumn(np.full((len(array), column.width), np.nan))
    return _vectors(column, array) if pa.types.is_struct(array.type) else _DecodedColumn(_arrays(column, array))


def _numbers(array: pa.Array) -> Dense:
    if array.type not in (pa.float32(), pa.float64()):
        # Decimals go through text, which Arrow rounds correctly.
        array = array.cast(pa.string()) if pa.types.is_decimal(array.type) else array
        array = array.cast(pa.float64(), safe=False)
    numbers: Dense = array.to_numpy(zero_copy_only=False)
    return numbers


def _lengths(array: pa.Array) -> Ints:
    """−1 for null."""
    return np.asarray(array.value_lengths().fill_null(-1), np.int64)


def _arrays(column: EncodedColumn, array: pa.Array) -> Dense:
    lengths = _lengths(array)
    present = lengths >= 0
    if (wrong := present & (lengths != column.width)).any():
        _refuse_length(column, lengths[wrong][0])
    values = _numbers(array.flatten()).reshape(-1, column.width)
    if present.all():
        return values
    rows = np.full((len(array), column.width), np.nan, values.dtype)
    rows[present] = values
    return rows


def _refuse_length(column: EncodedColumn, length: int) -> NoReturn:
    raise InputError(
        f"Column '{column.name}' has a value of length {length} where {column.width} is expected; "
        "its arrays or vectors must all be of one length."
    )


def _vectors(column: EncodedColumn, array: pa.StructArray) -> _DecodedColumn:
    fields = dict(zip((field.name for field in array.type), array.flatten(), strict=True))
    sparse = np.asarray(fields["type"].fill_null(1)) == 0
    if not sparse.any():
        return _DecodedColumn(_arrays(column, fields["values"]))
    from scipy.sparse import csr_array, vstack

    packed = array.filter(sparse)
    if (wrong := (sizes := np.asarray(packed.field("size"))) != column.width).any():
        _refuse_length(column, sizes[wrong][0])
    starts = np.cumsum(np.append(0, _lengths(packed.field("values"))))
    entries = (_numbers(packed.field("values").flatten()).copy(), np.array(packed.field("indices").flatten()), starts)
    rows = csr_array(entries, shape=(len(packed), column.width))
    rows.eliminate_zeros()
    if not sparse.all():
        others = csr_array(_arrays(column, fields["values"].filter(~sparse)))
        rows = vstack([rows, others], format="csr")[np.argsort(np.argsort(~sparse, kind="stable"))]
    return _DecodedColumn(rows, sparse)


def _one_hot(column: EncodedColumn, array: pa.Array) -> Rows:
    """A category that the fit did not see is treated as missing."""
    import pyarrow.compute as pc

    codes = np.asarray(pc.index_in(array.cast(pa.string()), pa.array(column.categories, pa.string())).fill_null(-1))
    if len(codes) * column.width <= _FEW_VALUES:
        return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(column.width))
    from scipy.sparse import csr_array

    lengths = np.where(codes < 0, column.width, 1)
    starts, repeated = np.cumsum(np.append(0, lengths)), np.repeat(codes, lengths)
    indices = np.where(repeated < 0, np.arange(starts[-1]) - np.repeat(starts[:-1], lengths), repeated)
    return csr_array((np.where(repeated < 0, np.nan, 1.0), indices, starts), shape=(len(codes), column.width))


def _dense_rows(parts: Sequence[Rows]) -> Dense:
    dense = [part if isinstance(part, np.ndarray) else part.toarray() for part in parts]
    if len(dense) == 1:
        rows: Dense = dense[0]
        return rows
    # Whole columns are copied first, since strided writes are slow.
    return np.ascontiguousarray(np.concatenate([part.T for part in dense]).T)


def _sparse_rows(parts: Sequence[Rows]) -> Rows:
    from scipy.sparse import csr_array, hstack

    sparse = [csr_array(part, dtype=np.float64) for part in parts]
    return sparse[0] if len(sparse) == 1 else hstack(sparse, format="csr")
