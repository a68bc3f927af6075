"""A short cut for assignments on a `file:` path: each task reads, labels and writes its rows with Arrow.

Spark would turn every column into rows, hand those to Python and take them back, which takes five times as long.
The files hold what `assignments.py` would write; tests/io/test_direct_assignments.py compares the two.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import pyarrow as pa

from kmeans_spark.errors import InputError
from kmeans_spark.io import assignments, spreadsheet
from kmeans_spark.io.publishing import ASSIGNMENTS, ASSIGNMENTS_CSV, SUCCESS, Stage
from kmeans_spark.io.reading.parquet_shares import WRITER_VERSION, UnreadableError
from kmeans_spark.io.reading.splits import Share
from kmeans_spark.io.reading.table import ROW_COLUMN
from kmeans_spark.spark.worker import end_task

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_ROW_GROUP_BYTES = 32 << 20
_SPARK_SCHEMA = "org.apache.spark.sql.parquet.row.metadata"
# A file is named after the rows before it. With Spark's index of rows within a file, that numbers them.
_FILE_NAME = "part-{:015}.snappy.parquet"
_ROW_NUMBER = "bigint(substr(_metadata.file_name, 6, 15)) + _metadata.row_index + 1"


@dataclass(frozen=True)
class _Draft:
    """What one attempt at a task wrote. Only those of the attempts that Spark accepts are kept."""

    rows: int
    parquet: Path
    csv: Path


@dataclass(frozen=True)
class _Writer:
    """Runs on the workers."""

    folder: Path
    columns: Sequence[assignments.Column]
    footer: dict[str, str]
    with_csv: bool

    def write(self, share: Share) -> _Draft | InputError | None:
        """None if Spark must read the share."""
        try:
            return self._write(share())
        except UnreadableError:
            return None
        except InputError as failure:
            return failure  # Spark would try the task again, to no purpose
        finally:
            end_task()

    def _write(self, batches: Iterable[pa.RecordBatch]) -> _Draft:
        import pyarrow.parquet as pq

        self.folder.mkdir(parents=True, exist_ok=True)
        path, rows, parquet = self.folder / uuid4().hex, 0, None
        with ExitStack() as files:
            csv = files.enter_context(path.with_suffix(".csv").open("wb"))
            for group in _row_groups(batches):
                typed = group.select([column.typed for column in self.columns])
                typed = typed.rename_columns([column.name for column in self.columns])
                if parquet is None:
                    repeating = [column.name for column in self.columns if column.repeats]
                    schema = typed.schema.with_metadata(self.footer)
                    parquet = files.enter_context(pq.ParquetWriter(path, schema, use_dictionary=repeating))
                parquet.write_table(typed, row_group_size=len(group))
                for batch in group.to_batches() if self.with_csv else ():
                    csv.write(spreadsheet.csv_rows(assignments.csv_cells(batch, self.columns)))
                rows += len(group)
        return _Draft(rows, path, path.with_suffix(".csv"))


def write(stage: Stage, assigned: DataFrame, shares: Sequence[Share], rows: int, with_csv: bool) -> DataFrame | None:
    """Write the rows of `assigned`, which the shares give too, and return a frame that reads them back.

    That frame has ROW_COLUMN if `assigned` has. None means that nothing was written, and Spark must do it.
    """
    spark, folder = assigned.sparkSession, stage.files.local_path(stage.folder)
    is_snappy = str(spark.conf.get("spark.sql.parquet.compression.codec")).lower() == "snappy"
    if not shares or folder is None or not is_snappy or "_metadata" in map(str.lower, assigned.columns):
        return None
    columns, schema = assignments.columns_of(assigned), assignments.parquet_schema(assigned)
    footer = {_SPARK_SCHEMA: schema.json(), WRITER_VERSION: spark.version}
    writer = _Writer(folder / "drafts", columns, footer, with_csv)
    tasks = spark.sparkContext.parallelize(range(len(shares)), len(shares))
    results = tasks.map(lambda task: writer.write(shares[task])).collect()
    if failure := next((result for result in results if isinstance(result, InputError)), None):
        raise failure
    if None in results:
        return None
    drafts = [draft for draft in results if isinstance(draft, _Draft) and draft.rows and draft.parquet.exists()]
    _keep_parquet(drafts, folder / ASSIGNMENTS)
    written = assignments.read_back(stage, spark, schema, rows)
    if with_csv:
        _join_csv(drafts, [column.name for column in columns], folder / ASSIGNMENTS_CSV)
    return written.selectExpr("*", f"{_ROW_NUMBER} AS {ROW_COLUMN}") if ROW_COLUMN in assigned.columns else written


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for batch in filter(len, batches):
        waiting.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def _keep_parquet(drafts: Sequence[_Draft], folder: Path) -> None:
    folder.mkdir(parents=True)
    for draft, before in zip(drafts, accumulate((draft.rows for draft in drafts), initial=0), strict=False):
        draft.parquet.rename(folder / _FILE_NAME.format(before))
    (folder / SUCCESS).touch()


def _join_csv(drafts: Sequence[_Draft], names: Sequence[str], path: Path) -> None:
    with path.open("wb") as file:
        file.write(spreadsheet.csv_text(names, ()).encode())
        for draft in drafts:
            with draft.csv.open("rb") as part:
                shutil.copyfileobj(part, file, 1 << 20)
