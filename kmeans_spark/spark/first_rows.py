"""The first rows of a DataFrame, with no Spark job where it only picks columns from local Parquet files."""

from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from kmeans_spark.spark.opening import is_connect
from kmeans_spark.spark.parquet_scan import plain_parquet_scan, read_batches


def first_rows_by_arrow(frame: DataFrame, count: int) -> list[tuple[Any, ...]] | None:
    """What `frame.take(count)` gives of numbers, text and arrays; or None if it takes Spark to read them."""
    scan = None if is_connect(frame.sparkSession) else plain_parquet_scan(frame)
    if scan is not None:
        batches = (batch[:count] for split in scan.as_spark_splits for batch in read_batches(split, scan.schema))
        rows = (row for batch in batches for row in zip(*(each.to_pylist() for each in batch.columns), strict=True))
        with suppress(pa.ArrowException, KeyError, ValueError, OSError):
            return list(islice(rows, count))
    return None
