"""The command line: a thin layer over the Estimator, with reading before it and publishing after."""

from kmeans_spark.cli.program import main

__all__ = ["main"]
