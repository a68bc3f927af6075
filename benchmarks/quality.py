"""How good default fits are, beside the peers': python -m benchmarks.quality DATA [--ours-only]

DATA holds optima/ (NAME.csv.gz, and best_known.csv with name,k,best_sse) and labelled/ (NAME.csv.gz with a
last column `label`). The cost of default fits on the speed workloads is in `benchmarks.speed default`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.harness import cost_of, heading, print_machine, row, start_spark, timed
from benchmarks.workloads import write_array_column
from kmeans_spark import KMeans

SEEDS = 3


class Sets:
    def __init__(self, spark, folder, scratch, turn):
        self._spark, self._folder, self._scratch, self._turn = spark, folder, scratch, turn

    def load(self, name):
        """The points, their labels if any, and the points as a DataFrame."""
        table = pd.read_csv(self._folder / f"{name}.csv.gz")
        if self._turn:
            table = table.sample(frac=1, random_state=self._turn)
        labels = table.pop("label").to_numpy() if "label" in table else None
        points = np.ascontiguousarray(table.to_numpy(float))
        if self._turn:
            points = points @ np.linalg.qr(np.random.default_rng(self._turn).normal(size=(points.shape[1],) * 2))[0]
        path = self._scratch / f"{Path(name).name}.parquet"
        write_array_column(points, path)
        return points, labels, self._spark.read.parquet(str(path))


def programs(ours_only):
    ours = {"ours": lambda points, frame, k, seed: KMeans(k=k, seed=seed).fit(frame).clusterCenters()}
    others = {
        "MLlib": lambda points, frame, k, seed: peers.mllib_default(frame, k, seed).clusterCenters(),
        "scikit-learn, n_init=10": lambda points, frame, k, seed: peers.sklearn_default(points, k, seed, n_init=10),
        "bkmeans": lambda points, frame, k, seed: peers.breathing(points, k, seed),
    }
    return ours if ours_only else ours | others


def finds_every_cluster(points, labels, centroids):
    """Centroid index 0: each label's mean is the nearest of some centroid, and the other way round."""
    means = pd.DataFrame(points).groupby(labels).mean().to_numpy()
    squared = ((means[:, None] - np.asarray(centroids)) ** 2).sum(axis=2)
    return len(set(squared.argmin(axis=0))) == len(means) and len(set(squared.argmin(axis=1))) == len(centroids)


def compare(sets, folder, rivals, seed):
    excess, found, seconds = ({name: [] for name in rivals} for _ in range(3))
    for name, known in pd.read_csv(folder / "optima/best_known.csv").groupby("name"):
        points, _, frame = sets.load(f"optima/{name}")
        for k, best in zip(known.k, known.best_sse, strict=True):
            for program, run in rivals.items():
                taken, centroids = timed(lambda run=run, k=k, x=points, frame=frame: run(x, frame, k, seed))
                excess[program].append(100 * (cost_of(points, centroids) / best - 1))
                seconds[program].append((len(points), taken))
            if excess["ours"][-1] > 0.01:
                print(f"ours is {excess['ours'][-1]:.3f}% above on {name}, k={k}")
    for file in sorted((folder / "labelled").glob("*.csv.gz")):
        points, labels, frame = sets.load(f"labelled/{file.name.removesuffix('.csv.gz')}")
        for offset in range(SEEDS):
            for program, run in rivals.items():
                arguments = points, frame, len(set(labels)), seed + offset
                taken, centroids = timed(lambda run=run, arguments=arguments: run(*arguments))
                found[program].append(finds_every_cluster(points, labels, centroids))
                seconds[program].append((len(points), taken))

    columns = ("within 0.01%", "mean excess, %", "worst, %", "every cluster found", "slowest, s", "past 50,000 rows, s")
    heading("Default settings", "", *columns)
    for program in rivals:
        above, times = np.array(excess[program]), np.array(seconds[program])
        slowest = [float(times[(times[:, 0] > 50_000) == large, 1].max(initial=0)) for large in (False, True)]
        hits = f"{(above <= 0.01).sum()} of {len(above)}", f"{sum(found[program])} of {len(found[program])}"
        row(program, hits[0], float(above.mean()), float(above.max()), hits[1], *slowest)


def choose_k(sets, folder, seed):
    heading("k chosen from 2 to twice the true k", "", "true", "chosen", "structure seen", "s")
    for file in sorted((folder / "labelled").glob("*.csv.gz")):
        name = file.name.removesuffix(".csv.gz")
        _, labels, frame = sets.load(f"labelled/{name}")
        estimator = KMeans(kRange=[2, 2 * len(set(labels))], seed=seed)
        seconds, model = timed(lambda estimator=estimator, frame=frame: estimator.fit(frame))
        row(name, len(set(labels)), model.summary.k, model.summary.clustering.choice.has_structure, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ours-only", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--turn", type=int, default=0, help="rotate and shuffle the data with this seed")
    arguments = parser.parse_args()
    spark = start_spark()
    print_machine(spark)
    with tempfile.TemporaryDirectory() as scratch:
        warm = Path(scratch, "warm.parquet")
        write_array_column(np.random.default_rng(0).normal(size=(200_000, 2)), warm)
        KMeans(k=3).fit(spark.read.parquet(str(warm)))
        sets = Sets(spark, arguments.data, Path(scratch), arguments.turn)
        compare(sets, arguments.data, programs(arguments.ours_only), arguments.seed)
        choose_k(sets, arguments.data, arguments.seed)


if __name__ == "__main__":
    main()
