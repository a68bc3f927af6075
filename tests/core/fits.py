import numpy as np

from kmeans_spark.core.block import Block, MemoryShelf
from kmeans_spark.core.census import take_census
from kmeans_spark.core.fitting import fit
from kmeans_spark.core.options import Options
from kmeans_spark.core.points import PointsInMemory


def in_blocks(rows, weights=None, blocks=1, shelf=MemoryShelf):
    parts = [part for part in np.array_split(np.arange(rows.shape[0]), blocks) if len(part)]
    return PointsInMemory([Block(rows[at], None if weights is None else weights[at], shelf()) for at in parts])


def cluster(rows, k=None, *, start=None, weights=None, blocks=1, shelf=MemoryShelf, extras=None, **options):
    points = in_blocks(rows if hasattr(rows, "shape") else np.array(rows, float), weights, blocks, shelf)
    k = len(start) if k is None else k
    options = Options(k if isinstance(k, range) else range(k, k + 1), **options)
    start = None if start is None else np.array(start, float)
    return fit(points, take_census(points), options, start=start, **(extras or {}))


def fingerprint(clustering):
    """All of a result that is promised bit for bit."""
    steps = [(step.cost, step.shift, step.threshold) for step in clustering.history]
    return clustering.centroids.tobytes(), clustering.sizes.tolist(), clustering.costs.tolist(), steps
