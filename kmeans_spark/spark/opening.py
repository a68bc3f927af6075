"""Choosing how a DataFrame's rows reach the passes. This is the one place that asks whether a session is Connect's."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from typing import TypeVar

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from kmeans_spark.errors import InputError
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.spark import internals
from kmeans_spark.spark.block_files import EncryptedFiles, Files, MappedFiles
from kmeans_spark.spark.block_store import ToBlocks
from kmeans_spark.spark.feed import Feed
from kmeans_spark.spark.frame_rows import FrameRows
from kmeans_spark.spark.memory import Settings, WorkerMemory
from kmeans_spark.spark.same_rows import SameRows
from kmeans_spark.spark.stored_rows import StoredRows

Result = TypeVar("Result")

# How far a value may differ, relatively, between two evaluations of a query: some last bits, after cancellation.
_FLOAT32_TOLERANCE, _FLOAT64_TOLERANCE = 1e-5, 1e-8


def is_connect(spark: SparkSession) -> bool:
    """Whether the session is a client of Spark Connect, which has no RDDs and no JVM."""
    return type(spark).__module__.startswith("pyspark.sql.connect")


def with_dataset(frame: DataFrame, to_blocks: ToBlocks, feed: Feed | None, job: Callable[[Dataset], Result]) -> Result:
    """Call `job` on the frame's rows as a dataset, and again if it must. Nothing of them is left behind afterwards."""
    tolerance = _FLOAT32_TOLERANCE if "float" in frame.schema.simpleString() else _FLOAT64_TOLERANCE
    with _reporting_waits(frame.sparkSession), closing(_stored_rows(frame, to_blocks, feed)) as rows:
        rows.load()
        return SameRows(rows, tolerance).run(job)


def _stored_rows(frame: DataFrame, to_blocks: ToBlocks, feed: Feed | None) -> StoredRows:
    spark = frame.sparkSession
    settings = partial(_setting, spark)
    files, allowance = _files_under(settings), WorkerMemory.under(settings)
    if is_connect(spark):
        return FrameRows(frame, to_blocks, files, allowance)
    from kmeans_spark.spark.rdd_rows import ClusterRows, LocalRows  # pyspark-client has no RDDs

    if not internals.is_local(spark.sparkContext):
        return ClusterRows(frame, to_blocks, feed, files, allowance)
    if sys.platform == "win32":
        raise InputError(
            "A fit cannot run on Windows itself, which does not let files be renamed while they are in use. "
            "Run it under WSL (https://learn.microsoft.com/windows/wsl/install), or on a cluster."
        )
    return LocalRows(frame, to_blocks, feed, files, allowance)


def _files_under(settings: Settings) -> Files:
    """Blocks are encrypted if Spark's own files are, or if a server keeps its settings to itself."""
    is_plain = settings("spark.master") and (settings("spark.io.encryption.enabled") or "").strip().lower() != "true"
    return MappedFiles() if is_plain else EncryptedFiles()


def _setting(spark: SparkSession, name: str) -> str | None:
    try:
        return spark.conf.get(name, None)
    except PySparkException:  # a server may refuse to tell
        return None


def _reporting_waits(spark: SparkSession) -> AbstractContextManager[None]:
    if is_connect(spark):
        return nullcontext()
    from kmeans_spark.spark.cluster import reporting_waits

    return reporting_waits(spark.sparkContext)
