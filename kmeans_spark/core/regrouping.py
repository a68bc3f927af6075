"""Which clusters would gain most from a second centroid, and which could best spare theirs."""

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints, index
from kmeans_spark.core.compiled import kernel
from kmeans_spark.core.screen import squared_distance
from kmeans_spark.core.settling import Problem, State


@kernel
def split_clusters(problem: Problem, state: State, pivots: Ints, rounds: int) -> tuple[Floats, Floats]:
    """Cut each cluster in two, first across the line to its pivot row, then by 2-means.

    Returns the halves' means, (2k, d), and what each cut saves.
    """
    rows, weights, labels = problem.rows, problem.weights, state.bounds.labels
    k, width = state.centroids.shape
    halves, sums, masses = np.empty((2 * k, width)), np.empty((2 * k, width)), np.empty(2 * k)
    for cluster in range(k):
        for column in range(width):
            halves[2 * cluster, column] = rows[pivots[cluster], column]
            halves[2 * cluster + 1, column] = 2 * state.centroids[cluster, column] - rows[pivots[cluster], column]
    for _ in range(rounds):
        for half in range(2 * k):
            masses[half] = 0.0
            for column in range(width):
                sums[half, column] = 0.0
        for row in range(len(rows)):
            half = 2 * index(labels[row])
            half += squared_distance(rows, row, halves, half + 1) < squared_distance(rows, row, halves, half)
            masses[half] += weights[row]
            for column in range(width):
                sums[half, column] += weights[row] * rows[row, column]
        for half in range(2 * k):
            for column in range(width if masses[half] else 0):
                halves[half, column] = sums[half, column] / masses[half]
    savings = np.empty(k)
    for cluster in range(k):
        left, right = masses[2 * cluster], masses[2 * cluster + 1]
        gap = squared_distance(halves, 2 * cluster, halves, 2 * cluster + 1)
        savings[cluster] = gap * left * (right / (left + right)) if left and right else 0.0
    return halves, savings


@kernel
def cheapest_merges(centroids: Floats, masses: Floats) -> tuple[Ints, Floats]:
    """For each cluster, the partner that costs least to merge with (Ward's criterion), and that cost."""
    k = len(centroids)
    partners, prices = np.zeros(k, np.int64), np.full(k, np.inf)
    for cluster in range(k):
        for other in range(cluster):
            factor = masses[cluster] * (masses[other] / (masses[cluster] + masses[other] + 1e-300))
            price = factor * squared_distance(centroids, cluster, centroids, other)
            if price < prices[cluster]:
                partners[cluster], prices[cluster] = other, price
            if price < prices[other]:
                partners[other], prices[other] = cluster, price
    return partners, prices
