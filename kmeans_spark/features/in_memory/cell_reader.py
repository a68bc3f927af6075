"""Reading the cells of a program's rows as a model's column takes them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from kmeans_spark.errors import InputError
from kmeans_spark.features import cells as text_cells
from kmeans_spark.features.encoding import EncodedColumn
from kmeans_spark.features.in_memory.arrow_columns import checked
from kmeans_spark.features.in_memory.categories import CategoryFinder


class CellReader:
    """From a column's cells, of whatever type they came in, to what `decode` expects.

    `na`: more spellings of a missing value, as the command line's --na.
    """

    def __init__(self, column: EncodedColumn, na: Sequence[str]) -> None:
        self._column, self._na, self._codes = column, tuple(na), text_cells.numbers_among(na, ".")
        self._find_categories = CategoryFinder(column.name, column.categories)

    def __call__(self, cells: pa.Array) -> pa.Array:
        """Categories as text, and numbers as numbers."""
        if self._column.kind == "category":
            return self._find_categories(cells)
        if self._column.kind == "array":
            return checked(self._column, cells)
        if not (pa.types.is_floating(kind := cells.type) or pa.types.is_integer(kind)):
            return self._parsed(cells.cast(pa.string())) if _is_text(kind) else checked(self._column, cells)
        if not self._codes:
            return cells
        values = cells.to_numpy(zero_copy_only=False)
        return pa.array(values, mask=(values[:, None] == np.array(self._codes)).any(axis=1))

    def _parsed(self, texts: pa.StringArray) -> pa.Array:
        """Forms and files give numbers as text, and pandas does where one cell of a column is a word."""
        name, na = self._column.name, self._na
        numbers = text_cells.Converter(name, "double", na=na, lenient=True).convert(texts)
        if numbers.null_count:
            flags = text_cells.Converter(name, "boolean", na=na).convert(texts).cast(pa.float64())
            numbers = numbers.fill_null(flags)
            words = text_cells.trimmed(texts.filter(numbers.is_null()), [*text_cells.MISSING, *na]).drop_null()
            for word in words.unique().to_pylist():
                if text_cells.numbers_among([word], ".") not in ([code] for code in self._codes):
                    raise InputError(f"Column '{name}' holds {text_cells.shown(word)}, which is not a number.")
        return numbers


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view()) or pa.types.is_dictionary(kind)
