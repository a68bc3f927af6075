"""A short cut for a DataFrame that only picks columns from Parquet files: Arrow reads them on the workers.

Spark would turn their columns into rows and back again, which takes ten times as long as reading them. The
short cut is for `file:` paths, where no credentials or file system classes are needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from kmeans_spark.spark import internals
from kmeans_spark.spark.block_store import BlockStore, Handle, ToBlocks

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

UNREADABLE = "Arrow cannot read these files as Spark does"
_BATCH_VALUES = 1 << 17


@dataclass(frozen=True)
class Split:
    """The row groups whose middles lie in a range of a file's bytes."""

    path: str
    start: float
    end: float


@dataclass(frozen=True)
class ParquetScan:
    """Columns of local Parquet files."""

    schema: pa.Schema  # the columns to read, with the types that Spark gives them
    files: tuple[tuple[str, int], ...]
    as_spark_splits: tuple[Split, ...] = ()  # in the order of Spark's rows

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
    """The files and columns that Spark itself would read for this frame, if it would do nothing else to them."""
    by_field_id = frame.sparkSession.conf.get("spark.sql.parquet.fieldId.read.enabled", "false") == "true"
    if by_field_id or (scan := internals.local_parquet_scan(frame)) is None:
        return None
    columns, ranges = scan
    sizes: dict[str, int] = {}
    for path, _, end in ranges:
        sizes[path] = max(sizes.get(path, 0), end)
    # Spark reads a file only as far as it was long when it was listed.
    if not (sizes and all(Path(path).is_file() and Path(path).stat().st_size == size for path, size in sizes.items())):
        return None
    files = sorted((path, sizes[path]) for path, start, _ in ranges if start == 0)  # one that is read twice, twice
    types = [
        field.dataType.sqlType() if hasattr(field.dataType, "sqlType") else field.dataType for field in frame.schema
    ]
    schema = pa.schema(zip(columns, map(internals.arrow_type, types), strict=True))
    return ParquetScan(schema, tuple(files), tuple(Split(*each) for each in ranges))


def load_splits(
    store: BlockStore, to_blocks: ToBlocks, schema: pa.Schema, partition: int, splits: list[Split]
) -> Handle:
    """Store one task's splits. This runs on the workers."""
    try:
        return store.write(partition, to_blocks, (batch for split in splits for batch in read_batches(split, schema)))
    except (pa.ArrowException, KeyError, AttributeError, OSError):
        # Evolved schemas, encrypted files and the like are Spark's to read, or to refuse.
        return Handle(partition, error=UNREADABLE)


def read_batches(split: Split, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The schema's columns of one split, as Arrow reads them."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(split.path, buffer_size=1 << 20, pre_buffer=False) as file:
        columns, stored = schema.names, file.schema_arrow
        if any(_layout(stored.field(field.name).type) != _layout(field.type) for field in schema):
            raise pa.ArrowTypeError(UNREADABLE)  # Spark would convert the values, or refuse them
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            first, last = group.column(0), group.column(group.num_columns - 1)
            middle = (first.data_page_offset + last.data_page_offset + last.total_compressed_size) // 2
            if group.num_rows and split.start <= min(middle, Path(split.path).stat().st_size - 1) < split.end:
                values_per_row = max(group.column(at).num_values for at in range(group.num_columns)) // group.num_rows
                size = max(_BATCH_VALUES // max(values_per_row, 1), 64) // (4 if len(columns) > 1 else 1)
                size = min(size, max((1 << 22) // len(columns), 64))
                for batch in file.iter_batches(size, [number], list(set(columns)), use_threads=False):
                    yield pa.record_batch([batch.column(name) for name in columns], list(columns))


def _layout(arrow_type: pa.DataType) -> Any:
    """A type, less what Parquet does not store: the kinds of its lists and strings, and dictionaries."""
    if pa.types.is_dictionary(arrow_type):
        return _layout(arrow_type.value_type)
    if pa.types.is_struct(arrow_type):
        return {field.name: _layout(field.type) for field in arrow_type}
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type) or pa.types.is_fixed_size_list(arrow_type):
        return [_layout(arrow_type.value_type)]
    return pa.string() if pa.types.is_large_string(arrow_type) else arrow_type
