"""MLlib, from file to labelled file: INPUT OUTPUT MODEL [K]. With K it fits and saves MODEL, and else it loads it."""

import sys
import time

from pyspark.ml.clustering import KMeans, KMeansModel
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession

source, output, saved, *k = sys.argv[1:]
spark = SparkSession.builder.config("spark.driver.memory", "10g").getOrCreate()
rows = spark.read.csv(source, header=True, inferSchema=True) if source.endswith("csv") else spark.read.parquet(source)
if rows.columns == ["features"]:
    vectors = rows.withColumn("vector", array_to_vector("features"))
else:
    vectors = VectorAssembler(inputCols=rows.columns, outputCol="vector").transform(rows)
model = KMeans(k=int(k[0]), featuresCol="vector", seed=1).fit(vectors) if k else KMeansModel.load(saved)
model.transform(vectors).drop("vector").write.parquet(output)

started = time.perf_counter()
if k:
    model.save(saved)
print(time.perf_counter() - started)  # which the benchmark takes off
