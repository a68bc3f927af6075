"""Saves a model to S3 and loads it, with keys that only the session has."""

import sys

from pyspark.sql import SparkSession

from kmeans_spark import KMeans, KMeansModel

spark = SparkSession.builder.getOrCreate()
spark.conf.set("fs.s3a.access.key", "test-key")
spark.conf.set("fs.s3a.secret.key", "test-secret")
KMeans(k=1).fit(spark.sql("SELECT array(1D, 2D) AS features")).save(sys.argv[1])
print("centroids:", KMeansModel.load(sys.argv[1]).centroids.tolist())
