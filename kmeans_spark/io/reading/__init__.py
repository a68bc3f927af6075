"""From what a user calls INPUT to a table of named, typed columns. docs/input.md states the rules."""

from kmeans_spark.features.cells import category_notices
from kmeans_spark.io.reading.read_options import FORMATS, ReadOptions
from kmeans_spark.io.reading.reader import read_table
from kmeans_spark.io.reading.table import ROW_COLUMN, Table

__all__ = ["FORMATS", "ROW_COLUMN", "ReadOptions", "Table", "category_notices", "read_table"]
