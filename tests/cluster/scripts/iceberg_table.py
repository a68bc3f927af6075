"""Makes an Iceberg table of a Parquet folder, and deletes rows in a way that leaves them in its data files."""

import sys

from pyspark.sql import SparkSession

source, table, deleted = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
spark.read.parquet(source).writeTo(table).tableProperty("write.delete.mode", "merge-on-read").create()
spark.sql(f"DELETE FROM {table} WHERE {deleted}")
