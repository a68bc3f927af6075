"""Fits over Spark Connect, beside MLlib on the same server: python -m benchmarks.connect [PART ...]"""

import argparse
import gc
import os
import sys
from dataclasses import replace
from functools import partial

from pyspark.sql import SparkSession

from benchmarks import peers
from benchmarks.harness import CORES, heading, print_machine, row, timed
from benchmarks.speed import ITERATIONS, ours_iterations
from benchmarks.workloads import WORKLOADS
from kmeans_spark import KMeans

# Each part's title, our fit and MLlib's
PARTS = {
    "iterations": (f"{ITERATIONS} iterations", ours_iterations, partial(peers.mllib_iterations, iterations=ITERATIONS)),
    "default": ("A default fit", lambda frame, k: KMeans(k=k).fit(frame), peers.mllib_default),
}


def refuse(*_):
    raise NotImplementedError("As on a serverless platform, DataFrames cannot be cached.")


def compare(spark, part, workloads):
    """Each side fits once, after a small fit of the same width."""
    title, *fits = PARTS[part]
    heading(f"{title} over Connect, a fifth of each workload's rows", "", "ours, s", "MLlib, s", "ratio")
    for workload in workloads:
        fifth = replace(workload, name=f"{workload.name}-fifth", rows=workload.rows // 5)
        frame = spark.read.parquet(fifth.parquet())
        for fit in fits:
            fit(frame.limit(5000), 4)
        ours, theirs = (timed(partial(fit, frame, fifth.k))[0] for fit in fits)
        row(workload.name, ours, theirs, theirs / ours)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: both")
    parser.add_argument("--workloads", default=",".join(WORKLOADS))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "OPENBLAS_NUM_THREADS": "1"}
    settings = {"spark.driver.memory": "10g", "spark.connect.grpc.binding.address": "127.0.0.1"}
    spark = SparkSession.builder.remote(f"local[{CORES}]").config(map=settings).getOrCreate()
    # MLlib runs within the server, and still caches its rows there.
    for method in ("cache", "persist", "checkpoint", "localCheckpoint"):
        setattr(type(spark.range(0)), method, refuse)
    print_machine(spark)
    for part in arguments.parts or PARTS:
        compare(spark, part, [WORKLOADS[name] for name in arguments.workloads.split(",")])
    gc.collect()  # an MLlib model that is freed as Python exits calls the server, and waits for ever
    spark.stop()


if __name__ == "__main__":
    main()
