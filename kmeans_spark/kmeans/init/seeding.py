"""Starting centroids, as rows of a sample."""

import math

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Labels
from kmeans_spark.kernels.search.greedy import greedy_seeds
from kmeans_spark.kernels.tiles import make_tiles, normalization_for


def random_rows(weights: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Up to k distinct rows, drawn by weight."""
    return np.argsort(rng.exponential(size=len(weights)) / weights, kind="stable")[:k]


def greedy_trials(k: int) -> int:
    """How many candidates greedy k-means++ draws for each centroid."""
    return 2 + int(math.log(k))


def greedy_rows(rows: Floats, weights: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Up to k distinct rows by greedy k-means++: of a few drawn by cost, take the one that saves most."""
    if k >= len(rows):
        return np.arange(len(rows))
    tiles = make_tiles(rows, np.arange(len(rows), dtype=np.int32), normalization_for(rows))
    shares = np.zeros(tiles.norms.shape, np.float32)
    shares.ravel()[: len(rows)] = weights / weights.sum()
    draws = rng.random((k, greedy_trials(k)))
    chosen = greedy_seeds(tiles.values, shares, int(random_rows(weights, 1, rng)[0]), draws)
    # Rows that float32 cannot tell apart make up the number.
    return chosen if len(chosen) == k else np.concatenate([chosen, np.setdiff1d(np.arange(k), chosen)])[:k]


def draw_pivots(costs: Floats, labels: Labels, k: int, rng: np.random.Generator) -> Ints:
    """For each cluster, a member drawn by cost: the winner of a race of exponential clocks."""
    speeds = costs / rng.exponential(size=len(labels))
    fastest, pivots = np.zeros(k), np.zeros(k, np.int64)
    np.maximum.at(fastest, labels, speeds)
    winners = np.flatnonzero(speeds == fastest[labels])
    pivots[labels[winners]] = winners
    return pivots
