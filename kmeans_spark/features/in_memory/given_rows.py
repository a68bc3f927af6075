"""The forms in which a program may hold its rows, each as Arrow columns."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_spark.errors import InputError
from kmeans_spark.features.encoding import EncodedColumn
from kmeans_spark.features.encoding_plan import refuse_absent

_PLAIN_TYPES = {float: pa.float64(), np.float64: pa.float64(), str: pa.string(), type(None): pa.null()}


@dataclass(frozen=True)
class NamedRows:
    """Rows whose columns have names. A column is converted only when it is asked for."""

    names: list[str]
    cells: Callable[[int], Any]  # from a column's position to its cells
    is_one: bool = False  # a single row, given on its own

    def column(self, name: str) -> pa.Array:
        """The cells of a column."""
        return to_arrow(self.cells(self.position(name)))

    def position(self, name: str) -> int:
        """Of the column with this exact name or else, as in Spark, with the name in any letter case."""
        found = self._positions.get(name) or [at for at, each in enumerate(self.names) if _fold(each) == _fold(name)]
        if not found:
            refuse_absent(name, self.names)
        if len(found) > 1:
            raise InputError(f"There are {len(found)} columns named '{name}'. Rename or drop all but one.")
        return found[0]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            positions.setdefault(name, []).append(at)
        return positions


def named_rows(rows: Any) -> NamedRows | None:
    """A pandas frame, an Arrow table, a list of records or one record. None for rows that have no names."""
    if _is_a(rows, "pandas", "DataFrame"):
        labels = list(rows.columns)
        return NamedRows(list(map(str, labels)), lambda at: rows[labels[at]])
    if hasattr(rows, "sparkSession"):
        raise InputError("This takes rows in memory. For a Spark DataFrame, use kmeans_spark.KMeans and transform.")
    if (record := _as_record(rows)) is not None:
        values = list(record.values())
        return NamedRows(list(map(str, record)), lambda at: [values[at]], is_one=True)
    if isinstance(rows, list | tuple) and rows and _as_record(rows[0]) is not None:
        if len(records := [record for row in rows if (record := _as_record(row)) is not None]) < len(rows):
            raise InputError("Some of the rows have names for their values, and some do not.")
        keys = list({key: None for record in records for key in record})
        return NamedRows(list(map(str, keys)), lambda at: [record.get(keys[at]) for record in records])
    if isinstance(rows, np.ndarray) and (fields := rows.dtype.names):
        return NamedRows(list(fields), lambda at: rows[fields[at]])
    if hasattr(rows, "__arrow_c_stream__") and hasattr(rows, "schema"):  # Polars' frames too
        table = pa.table(rows)
        return NamedRows(table.column_names, table.column)
    return None


def as_matrix(rows: Any) -> tuple[Any, bool]:
    """Rows with no names as an (n, d) array or sparse matrix, and whether they were one row on its own."""
    if _is_vector(rows):
        return (_sparse_row(rows) if hasattr(rows, "indices") else rows.toArray()[None]), True
    if is_sparse(rows):
        return (rows.reshape(1, -1), True) if rows.ndim == 1 else (rows, False)
    try:
        matrix = np.asarray(rows)
    except ValueError:
        raise InputError("The rows must all have the same number of values.") from None
    if matrix.dtype.kind in "US" and not isinstance(rows, np.ndarray):  # numbers beside text stay numbers
        matrix = np.asarray(rows, object)
    if matrix.ndim not in (1, 2):
        raise InputError(
            f"Rows must be a pandas frame, an Arrow table, dicts or an array of one or two dimensions; this is a "
            f"{type(rows).__name__}{f' of {matrix.ndim}' if matrix.ndim else ''}."
        )
    return np.atleast_2d(matrix), matrix.ndim == 1


def cells_per_row(columns: Sequence[EncodedColumn]) -> list[int]:
    """How many values of a row with no names each column takes."""
    return [column.width if column.kind == "array" else 1 for column in columns]


def by_position(matrix: Any, columns: Sequence[EncodedColumn]) -> list[pa.Array]:
    """An (n, d) array or sparse matrix, cut into these columns in their order."""
    arrays, start = [], 0
    for column, count in zip(columns, cells_per_row(columns), strict=True):
        part = matrix if count == matrix.shape[1] else matrix[:, start : start + count]
        start += count
        if column.kind != "array":
            arrays.append(to_arrow((part.toarray() if is_sparse(part) else part)[:, 0]))
        elif is_sparse(part):
            arrays.append(_sparse_vectors(part))
        else:
            arrays.append(pa.FixedSizeListArray.from_arrays(to_arrow(part.ravel()), count))
    return arrays


def to_arrow(cells: Any) -> pa.Array:
    """One column's cells. None, NaN and pandas' NA all mean a missing cell."""
    if type(cells) is list and len(cells) == 1 and (kind := _PLAIN_TYPES.get(type(cells[0]))):
        return pa.array(cells, kind)  # inferring the type would take most of the time to score one row
    if isinstance(getattr(cells, "dtype", None), np.dtype) and cells.dtype.kind in "biuf":
        return pa.array(np.asarray(cells))
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        try:
            cells = pa.array(cells, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            cells = _of_objects(list(cells))
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def is_sparse(rows: Any) -> bool:
    """Whether the rows are one of SciPy's sparse matrices or arrays."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(rows))


def _fold(name: str) -> str:
    return name.strip().casefold()  # the command line trims the names in a file, and pandas does not


def _is_a(value: Any, module: str, kind: str) -> bool:
    """Without importing the module: if nothing has, the value cannot be of its kind."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def _is_vector(value: Any) -> bool:
    return hasattr(value, "toArray")


def _as_record(row: Any) -> Mapping[Any, Any] | None:
    if isinstance(row, Mapping):
        return row
    if _is_a(row, "pandas", "Series") and row.index.inferred_type == "string":
        return dict(row.items())
    to_dict = getattr(row, "asDict", None) or getattr(row, "_asdict", None)  # Spark's Row, or a named tuple
    return to_dict() if to_dict else None


def _of_objects(cells: list[Any]) -> pa.Array:
    """Spark's vectors, as Spark itself lays them out; or a mix of types, as text."""
    from pandas import isna

    if not any(map(_is_vector, cells)):
        return pa.array([None if isna(cell) is True else str(cell) for cell in cells], pa.string())
    kinds = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    fields = [cell.__UDT__.serialize(cell) if _is_vector(cell) else None for cell in cells]
    return pa.array(fields, pa.struct(kinds))


def _sparse_row(vector: Any) -> Any:
    from scipy.sparse import csr_array

    return csr_array((vector.values, vector.indices, [0, len(vector.values)]), shape=(1, vector.size))


def _sparse_vectors(matrix: Any) -> pa.StructArray:
    rows = matrix.tocsr().astype(np.float64)
    rows.sum_duplicates()
    count, starts = rows.shape[0], rows.indptr.astype(np.int64)
    fields = {
        "type": pa.array(np.zeros(count, np.int8)),
        "size": pa.array(np.full(count, rows.shape[1])),
        "indices": pa.LargeListArray.from_arrays(starts, rows.indices),
        "values": pa.LargeListArray.from_arrays(starts, rows.data),
    }
    return pa.StructArray.from_arrays(list(fields.values()), list(fields))
