"""An input of named, typed columns, whatever its format."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from kmeans_spark.errors import InputError
from kmeans_spark.features.cells import Converter, numbers_among
from kmeans_spark.features.choice import find_columns
from kmeans_spark.features.guesses import InputColumn
from kmeans_spark.features.sql import quoted
from kmeans_spark.io.reading.column_counts import MAX_SHOWN
from kmeans_spark.io.reading.column_types import ColumnType
from kmeans_spark.io.reading.parquet_shares import parquet_shares
from kmeans_spark.io.reading.splits import Share
from kmeans_spark.spark.feed import FeedOf

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

ROW_COLUMN = "__input_row"
SAMPLE_ROWS = 1000
# Reading alters some cells, so hidden copies carry them to the assignments. A copy's name has one of these prefixes.
FOR_PARQUET = "__parquet_"
FOR_CSV = "__csv_"


@dataclass(frozen=True)
class Origin:
    """Where a column of a frame comes from."""

    column: str
    converter: Converter | None = None  # None: as it is stored

    def values_in(self, cells: pa.RecordBatch) -> pa.Array:
        """This column's values in some rows as they are stored."""
        stored = cells[self.column]
        return self.converter.convert(stored) if self.converter else stored


@dataclass(frozen=True)
class Table:
    """An input whose columns are known. `frame` gives its rows."""

    stored: DataFrame
    columns: tuple[InputColumn, ...]
    files: tuple[str, ...]
    rows: int | None  # known for text, which is read through once to settle its columns
    description: str  # how it was read
    notices: tuple[str, ...]
    text_types: Mapping[str, ColumnType]  # for the columns that are stored as text
    na: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        """The columns' names, in order."""
        return [column.name for column in self.columns]

    @property
    def is_text(self) -> bool:
        """Whether the input is text, whose rows have an order and so a number."""
        return self.rows is not None

    def frame(
        self,
        numeric: Sequence[str] = (),
        categorical: Sequence[str] = (),
        *,
        for_parquet: bool = False,
        for_csv: bool = False,
    ) -> DataFrame:
        """Every row and column: the named columns as values, and the others as they were written.

        Text inputs gain ROW_COLUMN, the row's number in input order, counted from 1. `for_parquet` and `for_csv`
        add the hidden copies from which those assignments take the cells that reading alters.
        """
        origins, typed_na = self._layout(numeric, categorical, for_parquet or for_csv, for_csv)
        return _as_missing(self._frame(origins), typed_na)

    def shares(self, numeric: Sequence[str], categorical: Sequence[str], *, for_csv: bool) -> list[Share]:
        """The rows of `frame` with its hidden copies, if Python can read them without Spark's help, and else nothing.

        There is one share for each task. Those of text are in input order.
        """
        origins, typed_na = self._layout(numeric, categorical, True, for_csv)
        return [] if typed_na else self._shares(origins)

    def feed_of(self, numeric: Sequence[str], categorical: Sequence[str] = ()) -> FeedOf | None:
        """A faster way to those columns of `frame`, if there is one."""
        return None

    def values(self, assignments: DataFrame, numeric: Sequence[str], categorical: Sequence[str]) -> DataFrame:
        """Parquet assignments of this table, with the named columns as `frame` gives them."""
        converters = {name: origin.converter for name, origin in self._origins(numeric, categorical).items()}
        return _as_missing(_convert_text(assignments, converters), self._na_numbers(numeric))

    def tidy(self, frame: DataFrame, keep: Collection[str | None] = ()) -> DataFrame:
        """Turn the columns that `frame` left as text, except `keep`, into values. Words among numbers become null."""
        converters = {
            name: replace(type_.converter, lenient=True)
            if type_.kind in ("number", "boolean")
            else replace(type_.converter, type="string")
            for name, type_ in self.text_types.items()
            if name not in keep
        }
        return _convert_text(frame, converters)

    def _layout(
        self, numeric: Sequence[str], categorical: Sequence[str], for_parquet: bool, for_csv: bool
    ) -> tuple[dict[str, Origin], dict[str, list[float]]]:
        """The columns of `frame`, and the numbers that mark missing values in those that are not stored as text."""
        named, na_numbers = self._origins(numeric, categorical), self._na_numbers(numeric)
        # A model's columns are found whatever their case, and then go by the model's spelling.
        spellings = {origin.column: name for name, origin in named.items()}
        origins = {spellings.get(name, name): Origin(name) for name in self.names} | named
        for name, origin in named.items() if for_parquet else ():
            converter, type_ = origin.converter, self.text_types.get(origin.column)
            if converter is None or type_ is None:
                if name in na_numbers:
                    origins[FOR_PARQUET + name] = Origin(origin.column)
            elif converter.type == "string" or type_.text_in_parquet:
                origins[FOR_PARQUET + name] = Origin(origin.column)
            else:
                if name in na_numbers:
                    origins[FOR_PARQUET + name] = Origin(origin.column, _keeping(converter, na_numbers[name]))
                if for_csv and type_.text_in_csv:
                    origins[FOR_CSV + name] = Origin(origin.column)
        return origins, {name: numbers for name, numbers in na_numbers.items() if not named[name].converter}

    def _origins(self, numeric: Sequence[str], categorical: Sequence[str]) -> dict[str, Origin]:
        origins, bad, names = {}, [], [*numeric, *categorical]
        for position, (name, column) in enumerate(zip(names, find_columns(self.columns, names), strict=True)):
            type_ = self.text_types.get(column.name)
            if type_ is None:
                origins[name] = Origin(column.name)
            elif position >= len(numeric):
                origins[name] = Origin(column.name, replace(type_.converter, type="string"))
            elif type_.error:
                bad.append(type_)
            else:
                origins[name] = Origin(column.name, type_.converter)
        if bad:
            others = ", ".join(type_.bad_cell for type_ in bad[1:MAX_SHOWN]) + " and more" * (len(bad) > MAX_SHOWN)
            raise InputError(f"{bad[0].error}. Other columns with bad cells: {others}" if others else f"{bad[0].error}")
        return origins

    def _na_numbers(self, names: Sequence[str]) -> dict[str, list[float]]:
        """The numbers given to --na, for those of the columns that they apply to."""
        by_mark = {mark: numbers_among(self.na, mark) for mark in ".,"}
        return {
            name: by_mark[self.text_types[column.name].converter.decimal if column.name in self.text_types else "."]
            for name, column in zip(names, find_columns(self.columns, names), strict=True)
            if by_mark["."] and column.kind in ("number", "empty")
        }

    def _frame(self, origins: Mapping[str, Origin]) -> DataFrame:
        """These columns and then, for text, ROW_COLUMN."""
        frame = self.stored
        if list(origins) != self.names:
            columns = (f"{quoted(origin.column)} AS {quoted(name)}" for name, origin in origins.items())
            frame = frame.selectExpr(*columns, *[ROW_COLUMN] * self.is_text)
        return _convert_text(frame, {name: origin.converter for name, origin in origins.items()})

    def _shares(self, origins: Mapping[str, Origin]) -> list[Share]:
        """The columns of `_frame`."""

        def rows(stored: Share) -> Iterator[pa.RecordBatch]:
            for cells in stored():
                yield pa.record_batch([origin.values_in(cells) for origin in origins.values()], list(origins))

        return [] if self.is_text else [partial(rows, stored) for stored in parquet_shares(self.stored)]


def with_sql(frame: DataFrame, expressions: Mapping[str, str]) -> DataFrame:
    """The frame with some columns replaced by SQL expressions."""
    if not expressions:
        return frame
    return frame.selectExpr(*(f"{expressions.get(name, quoted(name))} AS {quoted(name)}" for name in frame.columns))


def _keeping(converter: Converter, na_numbers: Sequence[float]) -> Converter:
    """The same converter, except that the numbers given to --na stay numbers."""
    fit_a_long = all(number.is_integer() and abs(number) < 2**53 for number in na_numbers)
    return replace(converter, type=converter.type if fit_a_long else "double", na=(), lenient=True)


def _as_missing(frame: DataFrame, numbers: Mapping[str, Sequence[float]]) -> DataFrame:
    listed = {name: ", ".join(f"{number!r}D" for number in values) for name, values in numbers.items()}
    return with_sql(frame, {name: f"IF({quoted(name)} IN ({listed[name]}), NULL, {quoted(name)})" for name in listed})


def _convert_text(frame: DataFrame, converters: Mapping[str, Converter | None]) -> DataFrame:
    """Convert those columns that are text. The others, which Arrow may not be able to carry, stay in the JVM."""
    texts = {name for name, type_name in frame.dtypes if type_name.startswith(("string", "char", "varchar"))}
    used = {name: converter for name, converter in converters.items() if converter and name in texts}
    if not used:
        return frame
    import pandas as pd
    from pyspark.sql.pandas.functions import pandas_udf

    def convert(*series: Any) -> Any:
        columns = (pa.array(cells, pa.string(), from_pandas=True) for cells in series)
        values = [converter.convert(column) for converter, column in zip(used.values(), columns, strict=True)]
        return pa.table(values, list(fields.values())).to_pandas(integer_object_nulls=True)

    convert.__annotations__ = {"series": pd.Series, "return": pd.DataFrame}
    fields = {name: f"c{position}" for position, name in enumerate(used)}
    schema = ", ".join(f"{fields[name]} {converter.type}" for name, converter in used.items())
    values = pandas_udf(convert, schema)(*map(quoted, used))  # type: ignore[call-overload]
    converted = {name: f"__values.{field}" for name, field in fields.items()}
    return with_sql(frame.withColumn("__values", values), converted).drop("__values")
