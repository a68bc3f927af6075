"""Plain, slow versions to test against, and small data. Nothing here uses the package's mathematics."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def squared_distances(points, centroids):
    return ((np.asarray(points, float)[:, None] - np.asarray(centroids, float)) ** 2).sum(axis=2)


def labels(points, centroids):
    return squared_distances(points, centroids).argmin(axis=1)


def lloyd(points, start, weights=None, iterations=1000):
    """Returns the centroids, and the cost at the start of each iteration."""
    points, centroids, costs = np.asarray(points, float), np.array(start, float), []
    weights = np.ones(len(points)) if weights is None else weights
    for _ in range(iterations):
        squared = squared_distances(points, centroids)
        nearest = squared.argmin(axis=1)
        costs.append(weights @ squared.min(axis=1))
        members = [nearest == cluster for cluster in range(len(centroids))]
        means = np.array([np.average(points[member], axis=0, weights=weights[member]) for member in members])
        if np.array_equal(means, centroids):
            break
        centroids = means
    return centroids, costs


def blobs(count, width, clusters, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(clusters, width)) * 5
    return centres[rng.integers(clusters, size=count)] + rng.normal(size=(count, width)) * spread


def frame_of(spark, points, **columns):
    """A DataFrame with the points in an array column, `features`."""
    names = ["features", *columns]
    rows = list(zip(np.asarray(points).tolist(), *(np.asarray(c).tolist() for c in columns.values()), strict=True))
    return spark.createDataFrame(rows, names)


def write_parquet(points, folder, files=1, **options):
    folder.mkdir(parents=True, exist_ok=True)
    for number, part in enumerate(np.array_split(points, files)):
        column = pa.ListArray.from_arrays(np.arange(len(part) + 1, dtype=np.int32) * part.shape[1], part.ravel())
        pq.write_table(pa.table({"features": column}), folder / f"part-{number}.parquet", **options)
    return str(folder)
