"""Every input row with its cluster, written by Spark and checked by the driver."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.features.sql import quoted
from kmeans_spark.io import spreadsheet
from kmeans_spark.io.publishing import ASSIGNMENTS, ASSIGNMENTS_CSV, Stage
from kmeans_spark.io.reading.splits import literal_paths
from kmeans_spark.io.reading.table import FOR_CSV, FOR_PARQUET, ROW_COLUMN, with_sql

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

CSV_ROW_LIMIT = 1_000_000

_DICTIONARY = "parquet.enable.dictionary"
_NOT_SHARED = "give --output a file system that the driver and every executor share"


@dataclass(frozen=True)
class Column:
    """A column of the assignments, and which columns of a frame with hidden copies hold its cells."""

    name: str
    typed: str
    text: str | None  # for the CSV file, where that differs
    repeats: bool  # trying a dictionary on measurements, which seldom repeat, would take a quarter of the time


def columns_of(assigned: DataFrame) -> list[Column]:
    """The columns that are written of this frame."""
    types = dict(assigned.dtypes)
    hidden = {ROW_COLUMN, *(prefix + name for name in types for prefix in (FOR_PARQUET, FOR_CSV))}
    typed = {name: FOR_PARQUET + name if FOR_PARQUET + name in types else name for name in types if name not in hidden}
    return [
        Column(
            name,
            source,
            text=FOR_CSV + name if FOR_CSV + name in types else None,
            repeats=not re.search("double|float|vector", types[source]),
        )
        for name, source in typed.items()
    ]


def parquet_schema(assigned: DataFrame) -> StructType:
    """Of the Parquet files."""
    from pyspark.sql.types import StructField, StructType

    fields = {field.name: field for field in assigned.schema}
    sources = {column.name: fields[column.typed] for column in columns_of(assigned)}
    return StructType([StructField(name, field.dataType, metadata=field.metadata) for name, field in sources.items()])


def write_parquet(stage: Stage, assigned: DataFrame, rows: int, partition_by: str | None = None) -> DataFrame:
    """Write the rows with their cells as the input had them, and return a frame that reads them back.

    `partition_by` names a column whose values each get a `NAME=VALUE` folder.
    """
    columns = columns_of(assigned)
    cells = assigned.selectExpr(*(f"{quoted(column.typed)} AS {quoted(column.name)}" for column in columns))
    dictionaries = {_DICTIONARY: False} | {f"{_DICTIONARY}#{column.name}": True for column in columns if column.repeats}
    writer = _gathered(cells, partition_by).write.partitionBy(partition_by) if partition_by else cells.write
    # Spark 3.5 would refuse dates before 1582, such as the placeholder 0001-01-01. Spark 4 writes them as they are.
    for mode in ("spark.sql.parquet.datetimeRebaseModeInWrite", "spark.sql.parquet.int96RebaseModeInWrite"):
        if assigned.sparkSession.conf.get(mode) == "EXCEPTION":
            assigned.sparkSession.conf.set(mode, "CORRECTED")
    writer.options(**dictionaries).parquet(stage.path(ASSIGNMENTS))
    written = read_back(stage, assigned.sparkSession, parquet_schema(assigned), rows, is_partitioned=bool(partition_by))
    return written.selectExpr(*map(quoted, cells.columns)) if partition_by else written


def read_back(
    stage: Stage, spark: SparkSession, schema: StructType, rows: int, is_partitioned: bool = False
) -> DataFrame:
    """The staged Parquet files, which must hold this many rows."""
    folder = stage.path(ASSIGNMENTS)
    written = spark.read.schema(schema).parquet(*literal_paths([folder]))
    # An executor that wrote to a disk of its own reports success all the same. A few footers are quicker than a job.
    found = written.count() if is_partitioned else sum(map(stage.files.parquet_rows, _parts(stage, folder)))
    if found != rows:
        raise OSError(
            f"the assignments hold {found:,} rows, not the {rows:,} that were read, so nothing was published: "
            f"keep the input unchanged during a run, and {_NOT_SHARED}"
        )
    return written


def write_csv(stage: Stage, assigned: DataFrame) -> None:
    """Write the rows of a text input as one CSV file, in input order."""
    folder, columns = stage.path("csv"), columns_of(assigned)

    def lines(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        header = spreadsheet.csv_text([column.name for column in columns], ())
        yield pa.record_batch([[header.removesuffix("\n")]], ["line"])
        for batch in batches:
            yield pa.record_batch([spreadsheet.csv_lines(csv_cells(batch, columns))], ["line"])

    unusual = {name: sql for name, type_name in assigned.dtypes if (sql := _as_text(quoted(name), type_name))}
    in_order = with_sql(assigned, unusual).repartition(1).sortWithinPartitions(ROW_COLUMN)
    in_order.mapInArrow(lines, "line string").write.text(folder, compression="none")
    parts = _parts(stage, folder)
    if len(parts) != 1:
        raise OSError(f"the driver cannot see {ASSIGNMENTS_CSV}, so nothing was published: {_NOT_SHARED}")
    stage.files.rename(parts[0], stage.path(ASSIGNMENTS_CSV))


def csv_cells(batch: pa.RecordBatch, columns: Sequence[Column]) -> Iterator[pa.Array]:
    """The columns of the CSV file, for a batch with hidden copies."""
    for column in columns:
        typed = batch[column.typed]
        if column.text is None:
            yield typed
        elif pa.types.is_floating(typed.type):  # the file has one decimal mark, whatever the input's was
            yield pc.coalesce(spreadsheet.as_cells(typed), batch[column.text].cast(pa.string()))
        else:
            yield batch[column.text]


def _as_text(column: str, type_name: str) -> str | None:
    """SQL for the text of a type that only JSON or a folder's name can bring."""
    if re.fullmatch(r"string|boolean|(big)?int|double|array<(int|double)>", type_name):
        return None
    return f"to_json({column})" if type_name.startswith(("array", "map", "struct")) else f"string({column})"


def _gathered(frame: DataFrame, name: str) -> DataFrame:
    """Each value's rows in one task, and so in one file. Adaptive execution shares out a value that has very many."""
    spark = frame.sparkSession
    hint = "REBALANCE" if str(spark.conf.get("spark.sql.adaptive.enabled")).lower() == "true" else "REPARTITION"
    column = quoted(name).replace("{", "{{").replace("}", "}}")
    return spark.sql(f"SELECT /*+ {hint}({column}) */ * FROM {{frame}}", frame=frame)


def _parts(stage: Stage, folder: str) -> list[str]:
    return [entry.path for entry in stage.files.children(folder) if entry.name.startswith("part-")]
