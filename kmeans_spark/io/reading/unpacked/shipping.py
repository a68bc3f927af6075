"""Rows that only the driver has, as a DataFrame. The executors need not see the driver's disk.

The driver writes one Arrow file, Spark copies it to each executor, and each task maps its own batches. The rows never
lie in the driver's heap, and an executor that starts late fetches the file again. Spark deletes it when it stops.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.errors import InputError
from kmeans_spark.io.reading.splits import SplitText, TextFiles, rejoined, text_of_lines
from kmeans_spark.spark import internals
from kmeans_spark.spark.feed import Feed

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

BATCH_BYTES = 4 << 20
_TASK_BYTES = 128 << 20  # as Spark splits files
_LINES = pa.schema({"value": pa.binary(), "file": pa.string(), "start": pa.int64()})


@dataclass(frozen=True)
class Shipped:
    """The rows, and a way for Python to read them that passes by the JVM."""

    frame: DataFrame
    feed: Feed


def ship(spark: SparkSession, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Shipped:
    """These batches, in order. No batch is split between tasks."""
    from pyspark import SparkFiles
    from pyspark.sql.pandas.types import from_arrow_schema

    context = spark.sparkContext
    if str(context.getConf().get("spark.io.encryption.enabled")).lower() == "true":
        raise InputError(
            "this input would be unpacked to disk unencrypted, against spark.io.encryption.enabled: "
            "save it as CSV or Parquet"
        )
    spark_schema = from_arrow_schema(schema, prefer_timestamp_ntz=True)
    schema = pa.schema([(field.name, internals.arrow_type(field.dataType), field.nullable) for field in spark_schema])
    is_local = internals.is_local(context)
    path = Path(SparkFiles.getRootDirectory(), f"kmeans-input-{uuid4().hex}")
    with pa.ipc.new_file(str(path), schema) as writer:
        for batch in batches:
            writer.write_batch(batch.cast(schema))
        count = writer.stats.num_record_batches
    if not is_local:
        context.addFile(path.as_uri())

    def read(numbers: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        file = pa.ipc.open_file(pa.memory_map(str(path) if is_local else SparkFiles.get(path.name)))
        return (file.get_batch(number) for batch in numbers for number in batch["id"].to_pylist())

    tasks = min(count, max(context.defaultParallelism, path.stat().st_size // _TASK_BYTES))
    numbers = spark.range(0, count, numPartitions=max(tasks, 1))
    return Shipped(numbers.mapInArrow(read, spark_schema), Feed(numbers, read))


class ShippedText(TextFiles):
    """Text files on the driver's disk, each under the name that messages give it."""

    def __init__(self, spark: SparkSession, files: Mapping[str, Path]) -> None:
        self.spark, self.paths, self._files = spark, tuple(files), files
        self._lines: DataFrame | None = None

    def start(self, path: str, limit: int) -> bytes:
        with self._files[path].open("rb") as file:
            return file.read(limit)

    def text(self, paths: Sequence[str], chunk_bytes: int, *, whole: bool) -> SplitText:
        if self._lines is None:
            self._lines = ship(self.spark, _LINES, (batch for path in paths for batch in self._splits(path))).frame
        is_cut = any(file.stat().st_size > BATCH_BYTES for file in self._files.values())
        return text_of_lines(rejoined(self._lines, len(paths)) if whole and is_cut else self._lines, paths, chunk_bytes)

    def _splits(self, path: str) -> Iterator[pa.RecordBatch]:
        with self._files[path].open("rb") as file:
            while text := file.read(BATCH_BYTES) + file.readline():
                lines = pc.split_pattern(pa.array([text.removesuffix(b"\n")]), b"\n").flatten()
                place = (
                    pa.repeat(quote(path) if len(self.paths) > 1 else "", len(lines)),
                    pa.repeat(file.tell() - len(text), len(lines)),
                )
                yield pa.record_batch([lines, *place], _LINES)
