"""Picks the reader for an input."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kmeans_spark.errors import plain_input_errors
from kmeans_spark.io.filesystem import Files
from kmeans_spark.io.reading.delimited.delimited_table import read_delimited
from kmeans_spark.io.reading.json_table import read_json
from kmeans_spark.io.reading.local_text import LocalText
from kmeans_spark.io.reading.read_options import ReadOptions
from kmeans_spark.io.reading.sources import MAGIC_BYTES, find_format, find_source, read_start
from kmeans_spark.io.reading.splits import StoredText
from kmeans_spark.io.reading.table import Table
from kmeans_spark.io.reading.typed_table import read_catalog_table, read_columnar
from kmeans_spark.io.reading.unpacked.unpacked_table import MAX_BYTES, read_unpacked

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_TABLE_PREFIX = "table:"


def read_table(spark: SparkSession, source: str, options: ReadOptions | None = None) -> Table:
    """The table in a file, folder, glob or `table:NAME`."""
    options = options or ReadOptions()
    if source.startswith(_TABLE_PREFIX):
        options.refuse_unused("table")
        return read_catalog_table(spark, source.removeprefix(_TABLE_PREFIX), options)
    files = Files(spark)
    found = find_source(files, source)
    format_name = find_format(found.paths[0], read_start(files, found.paths[0], MAGIC_BYTES), options.format)
    with plain_input_errors():
        if format_name in MAX_BYTES:
            return read_unpacked(spark, files, found, options, format_name)
        options.refuse_unused(format_name)
        if format_name == "csv":
            text = LocalText.of(spark, files, found) or StoredText(spark, files, found)
            return read_delimited(text, found, options)
        if format_name == "json":
            return read_json(spark, files, found, options)
        return read_columnar(spark, files, found, options, format_name)
