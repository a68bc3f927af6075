"""Fits and scoring without Spark, beside scikit-learn's: python -m benchmarks.local [small] [large] [scoring]"""

import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
from sklearn import cluster
from sklearn.datasets import make_blobs

from benchmarks.harness import cost_of, heading, print_machine, row, timed
from benchmarks.workloads import Workload
from kmeans_spark.local import KMeans, load

DATA = {
    "overlapping": lambda rows, width, k, seed: Workload("", rows, width, k, seed=seed).points(),
    "blobs": lambda rows, width, k, seed: make_blobs(rows, width, centers=k, random_state=seed)[0],
}


def compare(title, shapes, data_sets, **theirs):
    """Times are the means over several data sets of each shape. Both sides return labels too."""
    heading(title, "rows × features, k", "data", "ours, ms", "scikit-learn, ms", "speed-up", "cost ratio", "worst")
    for rows, width, k in shapes:
        for name, make in DATA.items():
            seconds, ratios = np.zeros(2), []
            for seed in range(data_sets):
                points, costs = make(rows, width, k, seed), []
                for side, estimator in enumerate([KMeans(k), cluster.KMeans(k, random_state=seed, **theirs)]):
                    taken, model = timed(lambda estimator=estimator, points=points: estimator.fit(points))
                    seconds[side] += taken / data_sets
                    costs.append(cost_of(points, model.cluster_centers_))
                ratios.append(costs[0] / costs[1])
            times = [f"{1000 * each:,.0f}" for each in seconds]
            ratio, worst = f"{np.mean(ratios):.4f}", f"{max(ratios):.4f}"
            row(f"{rows:,} × {width}, {k}", name, *times, float(seconds[1] / seconds[0]), ratio, worst)


def small():
    shapes = [(1000, 2, 3), (1000, 8, 8), (1000, 32, 30), (10_000, 8, 8), (100_000, 8, 8)]
    compare("Beside n_init=10", shapes, data_sets=5, n_init=10)


def large():
    compare("Beside the default", [(1_000_000, 8, 8), (1_000_000, 16, 32)], data_sets=2)


def scoring():
    """A model of 12 scaled numbers and 2 categories, and a row with a gap."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 12))).add_prefix("x")
    frame = frame.assign(**{name: rng.choice(list("abcde"), len(frame)) for name in ("town", "plan")})
    record = frame.iloc[0].to_dict() | {"x3": None}
    heading("Scoring one row", "", "ms")
    with tempfile.TemporaryDirectory() as folder:
        KMeans(categorical_cols=["town", "plan"], scale="standard").fit(frame).save(folder)
        model = load(folder)
        for name, one in {"a dict": record, "a pandas frame": frame[:1]}.items():
            row(name, 1000 * timed(lambda one=one: model.predict(one), repeats=500)[0])
        program = f"from kmeans_spark.local import load; load({folder!r}).predict({record!r})"
        seconds, _ = timed(lambda: subprocess.run([sys.executable, "-c", program], check=True), repeats=3)
        row("a new process, to its first label", f"{1000 * seconds:,.0f}")


if __name__ == "__main__":
    print_machine()
    for warm in (KMeans(), cluster.KMeans()):
        warm.fit(np.random.default_rng(0).normal(size=(150_000, 2)))
    for part in sys.argv[1:] or ["small", "large", "scoring"]:
        {"small": small, "large": large, "scoring": scoring}[part]()
