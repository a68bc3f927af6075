"""Labels and distances for sparse points, in time that follows their non-zeros."""

from typing import NamedTuple

import numpy as np

from kmeans_spark.kernels import simd
from kmeans_spark.kernels.arrays import Floats, Ints, Labels, index
from kmeans_spark.kernels.compiler import kernel
from kmeans_spark.kernels.reductions import insert_in_order

# Under this share of |x|², |x|² − 2x·c + |c|² has lost too many digits, and differences are summed instead.
_CANCELLED = 1e-6
# A wide table is far larger than the cache, so the first centroids of a later non-zero are fetched early.
_AHEAD, _PREFETCHED = 8, 64


class Transposed(NamedTuple):
    """Centroids laid out so that one non-zero meets them all in one run of memory."""

    values: Floats  # (d, k)
    norms: Floats


class CompressedRows(NamedTuple):
    """The three arrays of a CSR matrix."""

    starts: Ints
    columns: Labels
    values: Floats


def transposed(centroids: Floats) -> Transposed:
    """Lay out (k, d) centroids for sparse points."""
    table = Transposed(np.empty(centroids.shape[::-1]), np.zeros(len(centroids)))
    _transpose(centroids, table)
    return table


@kernel
def _transpose(centroids: Floats, table: Transposed) -> None:
    for column in range(centroids.shape[1]):
        for cluster in range(len(centroids)):
            value = centroids[cluster, column]
            table.values[column, cluster] = value
            table.norms[cluster] += value * value


@kernel
def _squared_length(rows: CompressedRows, row: int) -> float:
    total = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        total += rows.values[entry] ** 2
    return total


@kernel
def _summed_differences(rows: CompressedRows, row: int, table: Transposed, cluster: int) -> float:
    entry, total = rows.starts[row], 0.0
    for column in range(len(table.values)):
        value = 0.0
        if entry < rows.starts[row + 1] and rows.columns[entry] == column:
            value = rows.values[entry]
            entry += 1
        total += (value - table.values[column, cluster]) ** 2
    return total


@kernel
def sparse_nearest(rows: CompressedRows, table: Transposed, prices: Floats, clusters: Labels, squared: Floats) -> None:
    """Write each row's m nearest centroids and their priced distances, (n, m) each. `squared` starts infinite."""
    k = len(table.norms)
    dots, last = np.empty(k), len(rows.columns) - 1
    for row in range(len(clusters)):
        for cluster in range(k):
            dots[cluster] = 0.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            coming = index(rows.columns[np.uint64(min(entry + _AHEAD, last))]) * k
            for offset in range(0, min(k, _PREFETCHED), 16):
                simd.prefetch(table.values, coming + offset)
            value, column = rows.values[np.uint64(entry)], np.uint32(rows.columns[np.uint64(entry)])
            for cluster in range(k):
                dots[cluster] += value * table.values[column, cluster]
        norm, last_listed = _squared_length(rows, row), np.inf
        for cluster in range(k):
            distance = norm + table.norms[cluster] - 2 * dots[cluster]
            if distance < _CANCELLED * norm:
                distance = _summed_differences(rows, row, table, cluster)
            distance += prices[cluster] if len(prices) else 0.0
            if distance < last_listed:
                insert_in_order(squared, clusters, row, distance, cluster)
                last_listed = squared[row, -1]


@kernel
def sparse_squared_distances(rows: CompressedRows, picks: Ints, table: Transposed, labels: Labels) -> Floats:
    """From row picks[i] to centroid labels[i], for each i."""
    distances = np.empty(len(picks))
    for at in range(len(picks)):
        row, cluster, dot = picks[at], index(labels[at]), 0.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            dot += rows.values[entry] * table.values[rows.columns[entry], cluster]
        norm = _squared_length(rows, row)
        distances[at] = norm + table.norms[cluster] - 2 * dot
        if distances[at] < _CANCELLED * norm:
            distances[at] = _summed_differences(rows, row, table, cluster)
    return distances
