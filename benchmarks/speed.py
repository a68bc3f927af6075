"""The headline comparisons: python -m benchmarks.speed [PART ...] [--workloads tall,mid,wide]"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pyspark.sql import functions

from benchmarks import peers
from benchmarks.harness import (
    CORES,
    await_archive,
    cost_of,
    geometric_mean,
    heading,
    print_machine,
    row,
    start_spark,
    timed,
)
from benchmarks.workloads import WORKLOADS
from kmeans_spark import KMeans
from kmeans_spark.cli.class_archive import archive_folder
from kmeans_spark.kmeans.data.dataset import MemoryDataset
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.fitting import fit
from kmeans_spark.kmeans.sampling.dataset_stats import dataset_stats

ITERATIONS = 20
REPEATS = 3  # where both sides are quick enough to repeat; elsewhere each side's first run is timed


def ours_iterations(frame, k, count=ITERATIONS):
    return KMeans(k=k, initMode="random", tol=0, maxIter=count).fit(frame)


def warm_up(spark, workloads):
    """A small job of each shape, so that neither the JVM nor Numba compiles on the clock."""
    for workload in workloads:
        small = replace(workload, name=f"{workload.name}-small", rows=workload.rows // 50, k=16)
        frame = spark.read.parquet(small.parquet())
        count_labels(peers.mllib_iterations(frame, small.k, 5), peers.as_vectors(frame))
        count_labels(KMeans(k=small.k).fit(frame), frame)
        ours_iterations(frame.where("features IS NOT NULL"), small.k, 5)  # through Spark's reader
        for file in Path(workload.parquet()).iterdir():
            file.read_bytes()  # into the page cache, so that the side that goes first does not pay for the disk


def count_labels(model, frame):
    return model.transform(frame).select(functions.sum("prediction")).collect()


def iterations(spark, workloads):
    title = f"{ITERATIONS} iterations, from Parquet to centroids (MLlib on {peers.mllib_blas(spark)})"
    heading(title, "", "ours, s", "MLlib, s", "ratio", "ours through Spark's reader, s", "ratio", "iterations")
    ratios, general_ratios = [], []
    for workload in workloads:
        path, k = workload.parquet(), workload.k
        ours, model = timed(lambda path=path, k=k: ours_iterations(spark.read.parquet(path), k))
        # Any filter or computed column makes Spark do the reading, as on HDFS or S3.
        filtered = spark.read.parquet(path).where("features IS NOT NULL")
        general, _ = timed(lambda frame=filtered, k=k: ours_iterations(frame, k))
        theirs, rival = timed(lambda path=path, k=k: peers.mllib_iterations(spark.read.parquet(path), k, ITERATIONS))
        ratios.append(theirs / ours)
        general_ratios.append(theirs / general)
        counts = f"{model.summary.numIter} and {rival.summary.numIter}"
        row(workload.name, ours, theirs, ratios[-1], general, general_ratios[-1], counts)
    print(f"\nGeometric means: {geometric_mean(ratios):.1f} and {geometric_mean(general_ratios):.1f}")


def default(spark, workloads):
    columns = "ours, s", "cost", "scikit-learn, s", "cost", "ratio", "MLlib, s", "cost", "ratio"
    heading("Default fit (scikit-learn has the data in memory)", "", *columns)
    ratios = []
    for workload in workloads:
        path, k, points = workload.parquet(), workload.k, workload.points()
        ours, model = timed(lambda path=path, k=k: KMeans(k=k).fit(spark.read.parquet(path)))
        sklearn, centroids = timed(lambda points=points, k=k: peers.sklearn_default(points, k))
        mllib, rival = timed(lambda path=path, k=k: peers.mllib_default(spark.read.parquet(path), k))
        costs = [
            f"{cost_of(points, found):.6g}" for found in (model.clusterCenters(), centroids, rival.clusterCenters())
        ]
        ratios.append(mllib / ours)
        row(workload.name, ours, costs[0], sklearn, costs[1], sklearn / ours, mllib, costs[2], ratios[-1])
    print(f"\nGeometric mean against MLlib: {geometric_mean(ratios):.1f}")


def transform(spark, workloads):
    heading("transform, from Parquet, every label computed", "", "ours, s", "MLlib, s", "ratio")
    for workload in workloads:
        frame = spark.read.parquet(workload.parquet())
        model = ours_iterations(frame, workload.k)
        rival, vectors = model.toMLlib(), peers.as_vectors(frame)
        repeats = REPEATS if workload.width < 100 else 1
        ours, _ = timed(lambda model=model, frame=frame: count_labels(model, frame), repeats)
        theirs, _ = timed(lambda rival=rival, frame=vectors: count_labels(rival, frame), repeats)
        row(workload.name, ours, theirs, theirs / ours)


def core_iterations(points, start):
    in_memory = MemoryDataset.of(points, threads=CORES)
    options = FitOptions(range(len(start), len(start) + 1), threshold=0, max_iterations=ITERATIONS)
    return fit(in_memory, dataset_stats(in_memory), options, start=start.astype(np.float64))


def core(workloads):
    columns = ("ours, s", "scikit-learn, s", "faiss, s", "ratio to the faster", "SuperKMeans, s", "FLOP limit, s")
    heading(f"{ITERATIONS} iterations in memory, float32, {CORES} threads, from one start", "", *columns, "iterations")
    flops = peers.peak_flops()
    for workload in workloads:
        points = workload.points().astype(np.float32)
        start = points[np.random.default_rng(1).choice(len(points), workload.k, replace=False)]
        core_iterations(points[:20_000], start)
        ours, clustering = timed(lambda points=points, start=start: core_iterations(points, start))
        rivals = peers.sklearn_iterations, peers.faiss_iterations, peers.superkmeans_iterations
        sklearn, faiss, pruned = (timed(lambda run=run, x=points, c=start: run(x, c, ITERATIONS))[0] for run in rivals)
        limit = 2 * points.size * workload.k * ITERATIONS / flops
        row(workload.name, ours, sklearn, faiss, min(sklearn, faiss) / ours, pruned, limit, len(clustering.history))


def sports():
    heading("The sports example as a whole process", "ours, with its report, s", "a minimal MLlib script, s", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        commands = (
            ["kmeans-spark", "demo", "--output", f"{folder}/demo", "--overwrite"],
            [sys.executable, "-m", "benchmarks.scripts.mllib_sports", "data/sports.csv"],
        )

        def one_round():
            return [timed(partial(subprocess.run, command, check=True, capture_output=True))[0] for command in commands]

        for _ in range(2):  # which fill the caches
            one_round()
        await_archive(archive_folder())
        ours, theirs = np.median([one_round() for _ in range(5)], axis=0).tolist()
    row(ours, theirs, theirs / ours)


def main():
    on_spark = {"iterations": iterations, "transform": transform, "default": default}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(on_spark)}, core, sports; default: iterations"
    )
    parser.add_argument("--workloads", default=",".join(WORKLOADS))
    parser.add_argument("--seed", type=int, default=1, help="of the data")
    arguments = parser.parse_args()
    parts = arguments.parts or ["iterations"]
    if unknown := set(parts) - {*on_spark, "core", "sports"}:
        parser.error(f"no such part: {', '.join(unknown)}")
    workloads = [replace(WORKLOADS[name], seed=arguments.seed) for name in arguments.workloads.split(",")]
    print_machine()
    if "sports" in parts:
        sports()
    if "core" in parts:
        core(workloads)
    if wanted := [run for name, run in on_spark.items() if name in parts]:
        spark = start_spark()
        print(f"\nSpark {spark.version}")
        warm_up(spark, workloads)
        for run in wanted:
            run(spark, workloads)


if __name__ == "__main__":
    main()
