"""The least that an MLlib user writes for the sports example."""

import sys

from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
sports = spark.read.csv(sys.argv[1], header=True, inferSchema=True)
vectors = VectorAssembler(inputCols=sports.columns[1:], outputCol="features").transform(sports)
KMeans(k=3, tol=0.01).fit(vectors).transform(vectors).select("sport", "prediction").show()
