"""Labelling rows that a program holds in memory, with the function that `transform` runs on Spark's workers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_spark.api.groups import Contents, OutputFunction, input_columns, output_function, single
from kmeans_spark.api.output_columns import output_names
from kmeans_spark.errors import InputError
from kmeans_spark.features.in_memory.cell_reader import CellReader
from kmeans_spark.features.in_memory.given_rows import (
    NamedRows,
    as_matrix,
    by_position,
    cells_per_row,
    is_sparse,
    named_rows,
)
from kmeans_spark.features.preparation import from_input_units
from kmeans_spark.kernels.arrays import Labels
from kmeans_spark.options import checked_params
from kmeans_spark.threads import core_count, map_in_threads, row_shares

NO_CLUSTER = -1


class Scorer:
    """A model's outputs for a pandas frame, an Arrow table, dicts, an array or a sparse matrix.

    `given`: the model's parameters that were set.
    """

    def __init__(self, contents: Contents, given: Mapping[str, Any]) -> None:
        self.contents, self.given, self.columns = contents, dict(given), input_columns(contents)
        self._cells_per_row = sum(cells_per_row(self.columns))
        self._readers = [CellReader(column, given.get("naValues") or ()) for column in self.columns]
        self._label = output_function(contents, ["prediction"], checked_params(given))

    def predict(self, rows: Any) -> int | Labels:
        """The cluster of each row, or of one row on its own; `NO_CLUSTER` where a row is not usable."""
        if (named := named_rows(rows)) is not None:
            labels = self.labels(self._by_name(named))
            return int(labels[0]) if named.is_one else labels
        matrix, is_one = as_matrix(rows)
        if isinstance(rows, list) and not rows:
            return np.zeros(0, np.int32)
        labels = self._one_hot_labels(matrix) if self._is_one_hot(matrix) else self.labels(self._by_position(matrix))
        if is_one and labels[0] == NO_CLUSTER:
            raise InputError("The vector cannot be used: it is missing values or, under cosine distance, all zeros.")
        return int(labels[0]) if is_one else labels

    def labels(self, arrays: Sequence[pa.Array]) -> Labels:
        """The cluster of each row, given the cells of each of `columns`."""
        (found,) = self._compute(self._label, self._read(arrays))
        return np.array(found.fill_null(NO_CLUSTER) if found.null_count else found)

    def outputs(self, rows: Any, changes: Mapping[str, Any]) -> pa.Table:
        """The columns that `transform` adds, under the model's parameters with these changes."""
        params = checked_params({**self.given, **changes})
        names = output_names(params, ())
        function = output_function(self.contents, list(names), params)
        return pa.table(self._compute(function, self.arrays(rows)), list(names.values()))

    def arrays(self, rows: Any) -> list[pa.Array]:
        """Each of `columns`, as `decode` takes it. Rows with no names have them in order."""
        if (named := named_rows(rows)) is not None:
            return self._read(self._by_name(named))
        return self._read(self._by_position(as_matrix(rows)[0]))

    def _read(self, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        return [read(array) for read, array in zip(self._readers, arrays, strict=True)]

    def _compute(self, function: OutputFunction, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        shares = row_shares(len(arrays[0]), self._cells_per_row, core_count())
        if len(shares) == 1:
            return function(arrays)
        parts = map_in_threads(function, [[array[rows] for array in arrays] for rows in shares])
        return [pa.concat_arrays(pieces) for pieces in zip(*parts, strict=True)]

    def _by_name(self, rows: NamedRows) -> list[pa.Array]:
        """A model of one array, as was fitted on a matrix, also takes a frame with a column for each of its values."""
        first, count = self.columns[0], len(rows.names)
        is_spread = len(self.columns) == 1 and first.kind == "array" and first.width == count > 1 and not rows.is_one
        if is_spread and first.name.casefold() not in map(str.casefold, rows.names):
            return self._by_position(np.column_stack([rows.column(name) for name in rows.names]))
        return [rows.column(column.name) for column in self.columns]

    def _by_position(self, matrix: Any) -> list[pa.Array]:
        if matrix.shape[1] != self._cells_per_row:
            names = ", ".join(column.name for column in self.columns[:30])
            raise InputError(f"A row has {matrix.shape[1]} features, but {self._cells_per_row} are expected: {names}.")
        return by_position(matrix, self.columns)

    def _is_one_hot(self, matrix: Any) -> bool:
        """Whether the rows are laid out as the centroids are, with a number for each category."""
        if self.given.get("groupCol") or matrix.dtype.kind not in "biuf":
            return False
        encoding = single(self.contents).preparation.encoding
        return bool(encoding.names_of("category")) and matrix.shape[1] == encoding.input_width

    def _one_hot_labels(self, matrix: Any) -> Labels:
        contents, values = single(self.contents), matrix.toarray() if is_sparse(matrix) else matrix
        encoding, transforms = contents.preparation.encoding, contents.preparation.transforms
        return contents.assigner.labels(from_input_units(values, encoding, transforms, "A row", encoding.may_be_sparse))
