"""The way in: pick the reader for an input."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kmeans_spark.errors import plain_input_errors
from kmeans_spark.storage.filesystem import Files
from kmeans_spark.storage.reading.delimited import read_delimited
from kmeans_spark.storage.reading.options import ReadOptions
from kmeans_spark.storage.reading.sources import find_format, find_source
from kmeans_spark.storage.reading.structured import read_catalog_table, read_columnar, read_json
from kmeans_spark.storage.reading.table import Table

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_TABLE_PREFIX = "table:"


def read_table(spark: SparkSession, source: str, options: ReadOptions | None = None) -> Table:
    """Look over a file, folder, glob or `table:NAME`."""
    options = options or ReadOptions()
    if source.startswith(_TABLE_PREFIX):
        return read_catalog_table(spark, source.removeprefix(_TABLE_PREFIX), options)
    storage = Files(spark)
    found = find_source(storage, source)
    format_name = options.format or find_format(storage, found.files[0])
    with plain_input_errors():
        if format_name == "csv":
            return read_delimited(spark, storage, found, options)
        if format_name == "json":
            return read_json(spark, storage, found, options)
        return read_columnar(spark, storage, found, format_name, options)
