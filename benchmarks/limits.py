"""Size limits and outliers: python -m benchmarks.limits speed [SET ...] | quality DATA | constrained PYTHON

speed        default fits with --balanced and with --outliers 1%, beside a plain one and faiss's balanced e-means
quality      DATA/balanced against its published costs, and DATA/labelled with 1% of wild rows added
constrained  beside k-means-constrained, which PYTHON must have installed
"""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import real
from benchmarks.harness import heading, print_machine, row, start_spark, timed
from benchmarks.quality import finds_every_cluster
from benchmarks.workloads import WORKLOADS, Workload, write_array_column
from kmeans_spark import KMeans

GENERATED = WORKLOADS | {"million": Workload("million", 1_000_000, 150, 50)}
RULES = {"plain": {}, "balanced": {"balanced": True}, "outliers": {"outliers": 0.01}}


def partition_cost(points, labels):
    """About the clusters' own means, so that every side is costed alike."""
    order = np.argsort(labels, kind="stable")
    clusters = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return sum(points[members].var(axis=0, dtype=np.float64).sum() * len(members) for members in clusters)


def described(points, labels):
    sizes = np.bincount(labels)
    return f"{partition_cost(points, labels):.6g}", f"{sizes.min():,} to {sizes.max():,}"


def warm_up(spark):
    """Small jobs on other data, so that nothing compiles or loads on the clock."""
    for name, k in (("wide", 128), ("mid", 20)):
        frame = spark.read.parquet(replace(WORKLOADS[name], name=f"{name}-small", rows=4000, k=16).parquet())
        for rule in RULES.values():
            KMeans(k=k, **rule).fit(frame)


def balanced_e_means(points, k):
    from faiss.contrib.e_means import NumpyEmeansBalanced

    return np.asarray(NumpyEmeansBalanced(points.shape[1], k).train(points)[1]).ravel()


def speed(spark, names):
    columns = "plain, s", "outliers, s", "ratio", "balanced, s", "ratio", "cost", "sizes", "e-means, s", "cost", "sizes"
    heading("Default fits", "", "k", *columns)
    for name in names or ["million", "tokens", "sentences"]:
        made = GENERATED.get(name)
        (points, path), k = ((made.points(), made.parquet()), made.k) if made else (real.load(name), 1024)
        fits = {key: timed(partial(KMeans(k=k, **rule).fit, spark.read.parquet(path))) for key, rule in RULES.items()}
        times = [(fits[key][0], fits[key][0] / fits["plain"][0]) for key in ("outliers", "balanced")]
        ours = described(points, fits["balanced"][1].contents.assigner.labels(points))
        seconds, labels = timed(partial(balanced_e_means, points.astype(np.float32, copy=False), k))
        row(name, k, fits["plain"][0], *times[0], *times[1], *ours, seconds, *described(points, labels))


def constrained(spark, python, scratch):
    made = Workload("small", 23_000, 50, 10)
    points, files = made.points(), [scratch / "points.npy", scratch / "labels.npy"]
    heading("23,000 × 50, k = 10, equal sizes", "", "s", "cost", "sizes")
    seconds, model = timed(partial(KMeans(k=made.k, balanced=True).fit, spark.read.parquet(made.parquet())))
    row("ours", seconds, *described(points, model.contents.assigner.labels(points)))
    seconds, labels = timed(partial(balanced_e_means, points.astype(np.float32), made.k))
    row("balanced e-means", seconds, *described(points, labels))
    np.save(files[0], points)
    script = Path(__file__).with_name("constrained_script.py")
    seconds = float(subprocess.check_output([python, script, files[0], str(made.k), files[1]]))
    row("k-means-constrained", seconds, *described(points, np.load(files[1])))


def wild_rows(points, reach, rng):
    """1% of the result, spread evenly over the data's box when it is enlarged `reach` times."""
    low, high = points.min(axis=0), points.max(axis=0)
    return (low + high) / 2 + (high - low) * reach * rng.uniform(-0.5, 0.5, (len(points) // 99, points.shape[1]))


def quality(spark, folder, scratch):
    def fitted(points, **params):
        write_array_column(points, path := Path(tempfile.mkdtemp(dir=scratch)) / "points.parquet")
        return KMeans(**params).fit(spark.read.parquet(str(path)))

    heading("Equal sizes", "", "k", "cost", "sizes", "above the published cost")
    for known in pd.read_csv(folder / "balanced/best_known.csv").itertuples():
        points = np.ascontiguousarray(pd.read_csv(folder / f"balanced/{known.name}.csv.gz").to_numpy(float))
        labels = fitted(points, k=known.k, balanced=True).contents.assigner.labels(points)
        excess = partition_cost(points, labels) / known.best_sse - 1
        row(known.name, known.k, *described(points, labels), f"{excess:+.3%}")

    reaches = (1, 3, 100)
    heading("Every true cluster is found, with 1% of wild rows", "", *(f"in {reach}× the box" for reach in reaches))
    for file in sorted((folder / "labelled").glob("*.csv.gz")):
        table, rng = pd.read_csv(file), np.random.default_rng(0)
        labels, points = table.pop("label").to_numpy(), table.to_numpy(float)
        spoilt = (np.vstack([points, wild_rows(points, reach, rng)]) for reach in reaches)
        models = (fitted(np.ascontiguousarray(rows), k=len(set(labels)), outliers=0.01) for rows in spoilt)
        row(file.name, *(finds_every_cluster(points, labels, model.clusterCenters()) for model in models))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["speed", "quality", "constrained"])
    parser.add_argument("values", nargs="*")
    arguments, spark = parser.parse_args(), start_spark()
    print_machine(spark)
    warm_up(spark)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.part == "speed":
            speed(spark, arguments.values)
        elif arguments.part == "quality":
            quality(spark, Path(*arguments.values), Path(scratch))
        else:
            constrained(spark, *arguments.values, Path(scratch))


if __name__ == "__main__":
    main()
