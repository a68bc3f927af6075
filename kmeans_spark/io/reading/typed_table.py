"""Inputs that bring their own names and types: Parquet, ORC and catalog tables."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kmeans_spark.features.guesses import InputColumn, Kind, is_named_as_date, is_named_as_identifier
from kmeans_spark.features.sql import quoted
from kmeans_spark.io.filesystem import Files
from kmeans_spark.io.reading import splits
from kmeans_spark.io.reading.column_types import ColumnType
from kmeans_spark.io.reading.read_options import FORMATS, ReadOptions
from kmeans_spark.io.reading.sources import Source, plain_failure
from kmeans_spark.io.reading.table import SAMPLE_ROWS, Table, with_sql
from kmeans_spark.spark.first_rows import first_rows_by_arrow

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, DataFrameReader, SparkSession

_SAMPLED_COLUMNS = 30
_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_NUMBER = r"(tinyint|smallint|int|bigint|float|double|decimal\(.*\))"
_KINDS: dict[str, Kind] = {
    _NUMBER: "number",
    "boolean": "boolean",
    rf"vector|array<{_NUMBER}>": "array",
    r"string.*|(var)?char\(.*": "text",
    "date|time.*": "date",
    "void": "empty",
}
_LOSSLESS_NUMBER = re.compile(
    r"-?(0|[1-9][0-9]*)((\.0|\.[0-9]*[1-9])(E-?[0-9]+)?)?|NaN|-?Infinity"
)  # as Spark writes them
_NANOSECOND_COLUMN = re.compile(
    r"^  \w+ int64 (.+) \(TIMESTAMP\(NANOS,(true|false)\)\)", re.M
)  # its name, and if in UTC


def read_catalog_table(spark: SparkSession, name: str, options: ReadOptions) -> Table:
    """A table or view of Spark's catalog."""
    with plain_failure(f"cannot read the table {name!r}"):
        frame = spark.table(name)
        return table_of(frame, tuple(map(splits.decoded, frame.inputFiles())), f"table {name}", options)


def read_columnar(spark: SparkSession, files: Files, source: Source, options: ReadOptions, format_name: str) -> Table:
    """Parquet or ORC files."""
    title = FORMATS[format_name]
    with plain_failure(f"cannot read {source.name} as {title}"):
        # pandas writes times in nanoseconds, which Spark can only read as whole numbers.
        nanoseconds = _NANOSECOND_COLUMN.findall(files.parquet_schema(source.paths[0])) if title == "Parquet" else []
        if nanoseconds:
            spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
        frame = load_files(spark.read.format(format_name).option("mergeSchema", True), source)
        times = {name: _time_sql(frame, quoted(name), is_utc == "true") for name, is_utc in nanoseconds}
        return table_of(with_sql(frame, times), source.paths, title, options)


def _time_sql(frame: DataFrame, nanoseconds: str, is_utc: bool) -> str:
    """A timestamp if Spark's microseconds can hold every time in the column, and else ISO 8601 text."""
    local_epoch = "TIMESTAMP_NTZ'1970-01-01 00:00:00'"
    if frame.where(f"{nanoseconds} % 1000 != 0").isEmpty():
        epoch = "TIMESTAMP'1970-01-01 00:00:00Z'" if is_utc else local_epoch
        return f"{epoch} + INTERVAL '0.000001' SECOND * ({nanoseconds} DIV 1000)"
    fraction = f"pmod({nanoseconds}, 1000000000)"
    whole = f"{local_epoch} + INTERVAL '1' SECOND * (({nanoseconds} - {fraction}) DIV 1000000000)"
    return f"concat(replace(string({whole}), ' ', 'T'), '.', lpad({fraction}, 9, '0'), '{'Z' * is_utc}')"


def load_files(reader: DataFrameReader, source: Source) -> DataFrame:
    """A folder of name=value folders goes to Spark whole, so that those become columns."""
    from pyspark.sql.types import StringType, StructField, StructType

    root = source.roots[0]
    partitioned = len(source.roots) == 1 and all(
        "=" in folder for path in source.paths for folder in path.removeprefix(root.path).split("/")[1:-1]
    )
    paths = splits.literal_paths([root.path] if partitioned else source.paths)
    frame = reader.load(paths)
    # Spark would read zip=007 as 7, and size=1d as 1.0.
    folders, schema = source.partitions(source.paths) if partitioned else {}, frame.schema
    for name, type_name in frame.dtypes:
        if _kind(type_name) == "number" and not all(
            map(_LOSSLESS_NUMBER.fullmatch, filter(None, folders.get(name, ())))
        ):
            schema = StructType([StructField(name, StringType()) if field.name == name else field for field in schema])
    return frame if schema == frame.schema else reader.schema(schema).load(paths)


def table_of(frame: DataFrame, files: tuple[str, ...], description: str, options: ReadOptions) -> Table:
    """The table of a frame, with each column's kind taken from its type."""
    types = dict(frame.dtypes)
    kinds = {name: _kind(type_name) for name, type_name in types.items()}
    # Values tell identifiers and dates from measurements.
    numbers = [name for name in types if kinds[name] == "number"]
    named = [name for name in numbers if is_named_as_identifier(name) or is_named_as_date(name)]
    others = [name for name in types if kinds[name] == "text" or types[name] in _INTEGERS]
    sampled = list(dict.fromkeys(named + others[:_SAMPLED_COLUMNS] + numbers[:_SAMPLED_COLUMNS]))
    rows = _first_rows(frame.selectExpr(*map(quoted, sampled))) if sampled else []
    samples = {
        name: tuple(str(value) for value in values if value is not None and value == value)
        for name, values in zip(sampled, zip(*rows, strict=True), strict=False)
    }
    columns = (InputColumn(name, kind, sample=samples.get(name, ())) for name, kind in kinds.items())
    texts = {name: ColumnType.of_stored_text(name, options) for name, kind in kinds.items() if kind == "text"}
    return Table(frame, tuple(columns), files, None, description, (), texts, options.na)


def _first_rows(frame: DataFrame) -> Sequence[tuple[Any, ...]]:
    return first_rows_by_arrow(frame, SAMPLE_ROWS) or frame.take(SAMPLE_ROWS)


def _kind(type_name: str) -> Kind:
    return next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, type_name)), "other")
