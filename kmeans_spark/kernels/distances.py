"""Exact distances of dense points."""

import numpy as np

from kmeans_spark.kernels import simd
from kmeans_spark.kernels.arrays import Dense, Floats, Ints, Labels, index
from kmeans_spark.kernels.compiler import inlined, kernel
from kmeans_spark.kernels.simd import OCTET, PREFETCH_ROWS


@inlined
def squared_distance(rows: Dense, row: int, centroids: Floats, cluster: int) -> float:
    """In float64. Its terms are added in a fixed order."""
    width = rows.shape[1]
    total: float = 0.0
    if width >= OCTET:
        sums = simd.octet(0)
        for column in range(0, width - OCTET + 1, OCTET):
            gaps = simd.load_octet(rows, row * width + column) - simd.load_octet(centroids, cluster * width + column)
            sums = sums + gaps * gaps
        total = simd.sum_of(sums)
    for last in range(np.uint64(width & -OCTET), np.uint64(width)):
        gap = rows[np.uint64(row), last] - centroids[np.uint64(cluster), last]
        total += gap * gap
    return total


@inlined
def priced_distance(rows: Dense, row: int, centroids: Floats, prices: Floats, cluster: int) -> float:
    """What a label makes least: the squared distance plus the cluster's price. `prices` may be empty."""
    return squared_distance(rows, row, centroids, cluster) + (prices[np.uint64(cluster)] if len(prices) else 0.0)


@kernel
def dense_squared_distances(rows: Dense, picks: Ints, centroids: Floats, labels: Labels) -> Floats:
    """From rows[picks[i]] to centroids[labels[i]], for each i."""
    distances = np.empty(len(picks))
    for at in range(len(picks)):
        simd.prefetch(rows, picks[min(at + PREFETCH_ROWS, len(picks) - 1)] * rows.shape[1])
        distances[at] = squared_distance(rows, picks[at], centroids, index(labels[at]))
    return distances
