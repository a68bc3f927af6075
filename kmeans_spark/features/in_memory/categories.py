"""Categories are text. This finds the text of a cell that is a number, a boolean or a date."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_spark.errors import InputError


def as_text(name: str, cells: pa.Array, na: Sequence[str] = ()) -> pa.StringArray:
    """As Spark's `string()` writes them, so that a model has the same categories wherever it is fitted.

    `na`: the spellings of a missing value.
    """
    return _each_distinct(name, cells, lambda cell: None if (text := _spark_text(cell)) in na else text)


def in_natural_order(texts: Iterable[str]) -> list[str]:
    """Numbers by value, so that 9 comes before 10, and then all others."""
    return sorted(texts, key=lambda text: (isinstance(value := _value_of(text), str), value, text))


class CategoryFinder:
    """Finds a model's categories in cells of any type.

    pandas reads 7 as 7.0 once its column has a gap, and a file's `007` or `TRUE` as a number or a boolean. So a
    cell that is not spelled as any category is matched by its value, if only one category has that value.
    """

    def __init__(self, name: str, categories: Sequence[str]) -> None:
        self._name, self._known = name, set(categories)
        self._by_value: dict[Decimal | str, str | None] = {}
        for category in categories:
            value = _value_of(category)
            self._by_value[value] = None if value in self._by_value else category

    def __call__(self, cells: pa.Array) -> pa.StringArray:
        """Each cell's category, or null."""
        return _each_distinct(self._name, cells, self._category)

    def _category(self, cell: Any) -> str | None:
        if (text := _spark_text(cell)) is None or text in self._known:
            return text
        if not isinstance(cell, str):
            return self._by_value.get(_value_of(text))
        # As the command line reads a file. Text is not matched by value: the postcode 007 is not 7.
        tidy = unicodedata.normalize("NFC", text.strip())
        return tidy if tidy in self._known else None


def _each_distinct(name: str, cells: pa.Array, convert: Callable[[Any], str | None]) -> pa.StringArray:
    if pa.types.is_nested(cells.type):
        raise InputError(f"Column '{name}' is of type {cells.type}, which cannot be a category.")
    if len(cells) == 1 and not pa.types.is_floating(cells.type):
        return pa.array([convert(cells[0].as_py())], pa.string())
    encoded = cells.dictionary_encode()
    distinct = encoded.dictionary
    # NumPy's own floats print with no more digits than their type holds.
    values = distinct.to_numpy(zero_copy_only=False) if pa.types.is_floating(distinct.type) else distinct.to_pylist()
    return pa.array([convert(value) for value in values], pa.string()).take(encoded.indices)


def _spark_text(value: Any) -> str | None:
    if value is None or value != value:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, np.floating):
        if value == 0 or 1e-3 <= abs(value) < 1e7:
            return np.format_float_positional(value, trim="0")
        scientific = np.format_float_scientific(value, trim="0", exp_digits=1)
        return scientific.replace("e+", "E").replace("e", "E").replace("inf", "Infinity")
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S.%f}".rstrip("0").rstrip(".")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _value_of(text: str) -> Decimal | str:
    """Equal for the spellings of one number, boolean or day."""
    with suppress(InvalidOperation):
        if (number := Decimal(text)).is_finite():
            return number
    return text.casefold().removesuffix(" 00:00:00")
