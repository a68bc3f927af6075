"""Labels and distances for sparse points, in time that follows their non-zeros."""

from typing import NamedTuple

import numpy as np

from kmeans_spark.core import simd
from kmeans_spark.core.arrays import Floats, Ints, Labels, Rows, index
from kmeans_spark.core.compiled import kernel

# Under this share of |x|², |x|² − 2x·c + |c|² has lost too many digits, and differences are summed instead.
_CANCELLED = 1e-6
# A wide table is far larger than the cache, so the first centroids of a later non-zero are fetched early.
_AHEAD, _PREFETCHED = 8, 64


class Table(NamedTuple):
    """Centroids laid out so that one non-zero meets them all in one run of memory."""

    values: Floats  # (d, k)
    norms: Floats


class _Sparse(NamedTuple):
    starts: Ints
    columns: Labels
    values: Floats


def table_for(centroids: Floats) -> Table:
    table = Table(np.empty(centroids.shape[::-1]), np.zeros(len(centroids)))
    _transpose(centroids, table)
    return table


def _parts(rows: Rows) -> _Sparse:
    return _Sparse(rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False), rows.data)


def nearest(rows: Rows, table: Table) -> Labels:
    return _nearest(_parts(rows), table)


def squared_distances(rows: Rows, picks: Ints, table: Table, labels: Labels) -> Floats:
    return _squared_distances(_parts(rows), picks, table, labels)


@kernel
def _transpose(centroids: Floats, table: Table) -> None:
    for column in range(centroids.shape[1]):
        for cluster in range(len(centroids)):
            value = centroids[cluster, column]
            table.values[column, cluster] = value
            table.norms[cluster] += value * value


@kernel
def _squared_length(rows: _Sparse, row: int) -> float:
    total = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        total += rows.values[entry] ** 2
    return total


@kernel
def _summed_differences(rows: _Sparse, row: int, table: Table, cluster: int) -> float:
    entry, total = rows.starts[row], 0.0
    for column in range(len(table.values)):
        value = 0.0
        if entry < rows.starts[row + 1] and rows.columns[entry] == column:
            value = rows.values[entry]
            entry += 1
        total += (value - table.values[column, cluster]) ** 2
    return total


@kernel
def _nearest(rows: _Sparse, table: Table) -> Labels:
    k = len(table.norms)
    labels = np.empty(len(rows.starts) - 1, np.int32)
    dots, last = np.empty(k), len(rows.columns) - 1
    for row in range(len(labels)):
        for cluster in range(k):
            dots[cluster] = 0.0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            coming = index(rows.columns[np.uint64(min(entry + _AHEAD, last))]) * k
            for offset in range(0, min(k, _PREFETCHED), 16):
                simd.prefetch(table.values, coming + offset)
            value, column = rows.values[np.uint64(entry)], np.uint32(rows.columns[np.uint64(entry)])
            for cluster in range(k):
                dots[cluster] += value * table.values[column, cluster]
        norm, shortest = _squared_length(rows, row), np.inf
        for cluster in range(k):
            distance = norm + table.norms[cluster] - 2 * dots[cluster]
            if distance < _CANCELLED * norm:
                distance = _summed_differences(rows, row, table, cluster)
            if distance < shortest:
                shortest, labels[row] = distance, cluster
    return labels


@kernel
def _squared_distances(rows: _Sparse, picks: Ints, table: Table, labels: Labels) -> Floats:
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
