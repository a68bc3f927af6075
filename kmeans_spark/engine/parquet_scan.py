"""A short cut for a DataFrame that only picks columns from Parquet files: Arrow reads them on the workers.

Spark would turn their columns into rows and back again, which takes ten times as long as reading them. The
short cut is for `file:` paths, where no credentials or file system classes are needed.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from kmeans_spark.engine.store import Store
from kmeans_spark.engine.tasks import Handle, Reader, load

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

UNREADABLE = "Arrow cannot read these files as Spark does"
_BATCH_VALUES = 1 << 17
_PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"


@dataclass(frozen=True)
class Split:
    """The row groups whose middles lie in a range of a file's bytes."""

    path: str
    start: float
    end: float


@dataclass(frozen=True)
class ParquetScan:
    columns: tuple[str, ...]
    files: tuple[tuple[str, int], ...]

    def splits(self, tasks: int) -> list[list[Split]]:
        """An equal run of bytes for each task."""
        step, offset = sum(size for _, size in self.files) // tasks + 1, 0
        shares: list[list[Split]] = [[] for _ in range(tasks)]
        for path, size in self.files:
            for task in range(offset // step, (offset + size) // step + 1):
                shares[task].append(Split(path, task * step - offset, (task + 1) * step - offset))
            offset += size
        return shares


def plain_parquet_scan(frame: "DataFrame") -> ParquetScan | None:
    plan: Any = frame._jdf.queryExecution().optimizedPlan()
    if plan.nodeName() not in ("Project", "LogicalRelation"):
        return None
    source = plan.child() if plan.nodeName() == "Project" else plan
    if source.nodeName() != "LogicalRelation" or _class_of(relation := source.relation()) != "HadoopFsRelation":
        return None
    by_field_id = frame.sparkSession.conf.get("spark.sql.parquet.fieldId.read.enabled", "false") == "true"
    if relation.fileFormat().getClass().getName() != _PARQUET or by_field_id:
        return None
    columns, outputs = [], plan.output() if source is plan else plan.projectList()
    for at in range(outputs.size()):
        output = outputs.apply(at)
        column = output.child() if output.nodeName() == "Alias" else output
        if column.nodeName() != "AttributeReference":
            return None
        columns.append(column.name())
    # Unlike the DataFrame's own list, this one repeats a file that is read twice.
    places = [urlsplit(file) for file in relation.location().inputFiles()]
    paths = sorted(unquote(place.path) for place in places)
    readable = all(place.scheme == "file" for place in places) and all(map(os.path.isfile, paths))
    if not (paths and readable) or set(columns) & set(relation.partitionSchema().fieldNames()):
        return None
    return ParquetScan(tuple(columns), tuple(zip(paths, map(os.path.getsize, paths), strict=True)))


def _class_of(java_object: Any) -> str:
    return str(java_object.getClass().getSimpleName())


def load_splits(
    store: Store, read: Reader, columns: tuple[str, ...], partition: int, shares: Iterable[list[Split]]
) -> list[Handle]:
    batches = (batch for share in list(shares) for split in share for batch in _batches(split, columns))
    try:
        return [load(store, read, partition, batches)]
    except (pa.ArrowException, KeyError, AttributeError, OSError):
        # Evolved schemas, encrypted files and the like are Spark's to read, or to refuse.
        return [Handle(0, UNREADABLE)]


def _batches(split: Split, columns: tuple[str, ...]) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(split.path, buffer_size=1 << 20, pre_buffer=False) as file:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            first, last = group.column(0), group.column(group.num_columns - 1)
            middle = (first.data_page_offset + last.data_page_offset + last.total_compressed_size) // 2
            if group.num_rows and split.start <= min(middle, os.path.getsize(split.path) - 1) < split.end:  # noqa: PTH202
                values_a_row = max(group.column(at).num_values for at in range(group.num_columns)) // group.num_rows
                size = max(_BATCH_VALUES // max(values_a_row, 1), 64) // (4 if len(columns) > 1 else 1)
                size = min(size, max((1 << 22) // len(columns), 64))
                for batch in file.iter_batches(size, [number], list(set(columns)), use_threads=False):
                    yield pa.record_batch([batch.column(name) for name in columns], list(columns))
