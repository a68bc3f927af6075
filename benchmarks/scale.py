"""Ten times the rows, with a 1 GB Spark heap: python -m benchmarks.scale [--master local-cluster[2,1,1024]]"""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import heading, print_machine, row, start_spark, timed
from benchmarks.memory import Peaks
from benchmarks.speed import ITERATIONS, ours_iterations
from benchmarks.workloads import WORKLOADS
from kmeans_spark import KMeans


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--master")
    tall = WORKLOADS["tall"]
    sizes = [tall, replace(tall, name="tall-x10", rows=10 * tall.rows, files=80)]
    paths = [workload.parquet() for workload in sizes]
    settings = {"spark.driver.memory": "1g", "spark.executorEnv.PYTHONPATH": str(Path.cwd())}
    spark = start_spark(parser.parse_args().master, **settings)
    print_machine(spark)
    KMeans(k=2).fit(spark.read.parquet(paths[0]))
    heading(spark.sparkContext.master, "", "rows", "s", "times the first", "iterations", "driver, MB", "a worker, MB")
    fits = {f"{ITERATIONS} iterations": lambda frame: ours_iterations(frame, tall.k), "default": KMeans(k=tall.k).fit}
    for name, fit in fits.items():
        times = []
        for workload, path in zip(sizes, paths, strict=True):
            with Peaks() as peaks:
                seconds, model = timed(lambda fit=fit, path=path: fit(spark.read.parquet(path)))
            times.append(seconds)
            row(
                name,
                f"{workload.rows:,}",
                seconds,
                seconds / times[0],
                model.summary.numIter,
                peaks.driver,
                peaks.worker,
            )


if __name__ == "__main__":
    main()
