"""Fits the column `features` of a Parquet folder with the library, and writes the result as JSON."""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from kmeans_spark import KMeans

source, k, result = sys.argv[1:]
model = KMeans(k=int(k)).fit(SparkSession.builder.getOrCreate().read.parquet(source))
Path(result).write_text(json.dumps({"centroids": model.centroids.tolist(), "sizes": model.summary.clusterSizes}))
