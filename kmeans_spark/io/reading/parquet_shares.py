"""Every column of local Parquet files, read by Arrow, where that gives just what Spark would read."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from kmeans_spark.io.reading.splits import Share, task_count
from kmeans_spark.spark.parquet_scan import UNREADABLE, Split, plain_parquet_scan, read_batches

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

WRITER_VERSION = "org.apache.spark.version"  # in a footer; from Spark 3 on, it says that dates are Gregorian

_SCALAR = r"(tiny|small|big)?int|float|double|decimal\(.*\)|boolean|string|binary|date|timestamp(_ntz)?"
_READ_ALIKE = re.compile(rf"vector|(array<)*({_SCALAR})>*")


class UnreadableError(Exception):
    """Evolved schemas, encrypted files and the like are Spark's to read, or to refuse."""


def parquet_shares(frame: DataFrame) -> list[Share]:
    """The frame's rows, one share for each task; or nothing, if it is more than a scan of such files."""
    types = [type_name for _, type_name in frame.dtypes]
    scan = plain_parquet_scan(frame) if all(map(_READ_ALIKE.fullmatch, types)) else None
    if scan is None or scan.schema.names != frame.columns:
        return []
    has_dates = any(re.search("date|time", type_name) for type_name in types)
    tasks = task_count(frame.sparkSession, sum(size for _, size in scan.files))
    return [partial(_read, splits, scan.schema, has_dates) for splits in scan.splits(tasks)]


def _read(splits: Sequence[Split], schema: pa.Schema, has_dates: bool) -> Iterator[pa.RecordBatch]:
    try:
        for split in splits:
            if has_dates and _has_julian_dates(split.path):
                raise UnreadableError(UNREADABLE)
            yield from (batch.cast(schema) for batch in read_batches(split, schema))
    except (pa.ArrowException, KeyError, ValueError, OSError) as failure:
        raise UnreadableError(UNREADABLE) from failure


def _has_julian_dates(path: str) -> bool:
    """Spark shifts the old dates of such a file as it reads them."""
    import pyarrow.parquet as pq

    footer = pq.read_metadata(path).metadata or {}
    return b"org.apache.spark.legacyDateTime" in footer or footer.get(WRITER_VERSION.encode(), b"3").startswith(b"2.")
