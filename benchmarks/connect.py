"""20 iterations over Spark Connect, beside MLlib on the same server: python -m benchmarks.connect"""

import gc
import os
import sys
from dataclasses import replace

from pyspark.sql import SparkSession

from benchmarks import peers
from benchmarks.harness import CORES, heading, print_machine, row, timed
from benchmarks.speed import ITERATIONS, ours_iterations
from benchmarks.workloads import WORKLOADS


def main():
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {"spark.driver.memory": "10g", "spark.connect.grpc.binding.address": "127.0.0.1"}
    spark = SparkSession.builder.remote(f"local[{CORES}]").config(map=settings).getOrCreate()
    print_machine(spark)
    heading(
        f"{ITERATIONS} iterations over Connect, a fifth of each workload's rows", "", "ours, s", "MLlib, s", "ratio"
    )
    for workload in WORKLOADS.values():
        fifth = replace(workload, name=f"{workload.name}-fifth", rows=workload.rows // 5)
        frame = spark.read.parquet(fifth.parquet())
        ours_iterations(frame.limit(5000), 4, 2)
        peers.mllib_iterations(frame.limit(5000), 4, 2)
        ours, _ = timed(lambda frame=frame, k=fifth.k: ours_iterations(frame, k))
        theirs, _ = timed(lambda frame=frame, k=fifth.k: peers.mllib_iterations(frame, k, ITERATIONS))
        row(workload.name, ours, theirs, theirs / ours)
    # An MLlib model that is freed as Python exits calls the server, and waits for ever.
    del _
    gc.collect()
    spark.stop()


if __name__ == "__main__":
    main()
