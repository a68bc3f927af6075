"""One model per group, beside scikit-learn's default in applyInPandas: python -m benchmarks.groups"""

import tempfile

import numpy as np
import pandas as pd

from benchmarks.harness import cost_of, heading, print_machine, row, start_spark, timed
from benchmarks.local import DATA
from kmeans_spark import KMeans

GROUPS, ROWS, WIDTH, K = 1000, 1000, 8, 8
COLUMNS = [f"x{at}" for at in range(WIDTH)]


def ours(frame):
    return KMeans(k=K, inputCols=COLUMNS, groupCol="group").fit(frame)


def theirs(frame):
    def fit(rows):
        from sklearn.cluster import KMeans

        centroids = KMeans(K, random_state=1).fit(rows[COLUMNS].to_numpy()).cluster_centers_
        return pd.DataFrame({"group": [rows["group"][0]], "centroids": [centroids.ravel()]})

    return dict(frame.groupBy("group").applyInPandas(fit, "group long, centroids array<double>").collect())


def main():
    spark = start_spark()
    print_machine(spark)
    columns = ("ours, s", "scikit-learn, s", "speed-up", "cost ratio", "groups at a higher cost", "our transform, s")
    heading(f"{GROUPS:,} groups of {ROWS:,} × {WIDTH}, k = {K}, shuffled", "data", *columns)
    for name, make in DATA.items():
        groups = [make(ROWS, WIDTH, K, seed) for seed in range(GROUPS)]
        table = pd.DataFrame(np.concatenate(groups), columns=COLUMNS).assign(group=np.arange(GROUPS).repeat(ROWS))
        with tempfile.TemporaryDirectory() as folder:
            table.sample(frac=1, random_state=0).to_parquet(f"{folder}/rows.parquet", index=False, row_group_size=10**5)
            frame = spark.read.parquet(folder)
            for warm in (ours, theirs):
                warm(frame.where("group < 50"))
            our_seconds, model = timed(lambda frame=frame: ours(frame))
            their_seconds, centroids = timed(lambda frame=frame: theirs(frame))
            labelling, _ = timed(model.transform(frame).write.format("noop").mode("overwrite").save)
        our_costs = [cost_of(points, model.group(at).clusterCenters()) for at, points in enumerate(groups)]
        their_costs = [cost_of(points, np.reshape(centroids[at], (K, -1))) for at, points in enumerate(groups)]
        ratios = np.divide(our_costs, their_costs)
        higher = int((ratios > 1 + 1e-9).sum())
        row(name, our_seconds, their_seconds, their_seconds / our_seconds, float(ratios.mean()), higher, labelling)


if __name__ == "__main__":
    main()
