"""The least that a Spark job in Python does, with Spark's defaults: start, run a task on each core, and stop."""

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
spark.sparkContext.parallelize([]).count()
spark.stop()
