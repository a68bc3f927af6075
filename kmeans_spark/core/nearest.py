"""Which centroid is nearest to each point, and how far it is. A label depends on nothing else."""

from functools import cached_property
from typing import Any

import numpy as np

from kmeans_spark.core import simd, sparse
from kmeans_spark.core.arrays import Dense, Floats, Ints, Labels, Rows, Singles, for_kernel, index, is_dense
from kmeans_spark.core.compiled import kernel
from kmeans_spark.core.screen import Bounds, relabel, room_for_moves, squared_distance
from kmeans_spark.core.simd import AHEAD, LANES
from kmeans_spark.core.tiles import factors_for, frame_for, make_tiles

_CHUNK_VALUES = 1 << 17  # tiles that stay in the CPU's cache


class Centroids:
    """Centroids, ready to meet many blocks of dense or sparse points."""

    _stored: tuple[Ints, Floats]

    def __init__(self, values: Floats) -> None:
        self.values = for_kernel(values, np.float64)
        self.shape: tuple[int, int] = values.shape[:2]

    def __getstate__(self) -> dict[str, Any]:
        """Centroids of sparse points are mostly zeros, which do not travel."""
        stored = self.values != 0
        if 2 * np.count_nonzero(stored) >= stored.size:
            return {"shape": self.shape, "values": self.values}
        places = np.flatnonzero(stored)
        return {
            "shape": self.shape,
            "_stored": (places.astype(np.min_scalar_type(stored.size)), self.values.ravel()[places]),
        }

    @cached_property
    def values(self) -> Floats:
        values = np.zeros(self.shape)
        values.ravel()[self._stored[0]] = self._stored[1]
        return values

    @cached_property
    def _table(self) -> sparse.Table:
        return sparse.table_for(self.values)

    def nearest(self, rows: Rows) -> Labels:
        return self.nearest_with_margins(rows)[0] if is_dense(rows) else sparse.nearest(rows, self._table)

    def nearest_with_margins(self, rows: Dense) -> tuple[Labels, Singles]:
        """Also a rough lead of each point's nearest centroid over its second nearest."""
        rows = for_kernel(rows)
        labels, margins = np.zeros(len(rows) + LANES, np.int32), np.empty(len(rows) + LANES, np.float32)
        if len(rows):
            frame = frame_for(rows)
            factors, still = factors_for(self.values, frame), np.zeros(len(self.values))
            size = max(_CHUNK_VALUES // rows.shape[1] // LANES, 1) * LANES
            moves, no_slack = room_for_moves(0), np.empty((0, 0), np.float32)
            for start in range(0, len(rows), size):
                order = np.arange(start, min(start + size, len(rows)), dtype=np.int32)
                bounds = Bounds(labels[start : start + size], no_slack)
                tiles = make_tiles(rows, order, frame)
                relabel(rows, tiles, self.values, factors, still, bounds, moves, margins[start:])
        return labels[: len(rows)], margins[: len(rows)]

    def squared_distances(self, rows: Rows, labels: Labels, picks: Ints | None = None) -> Floats:
        """From each row, or each picked row, to the centroid of its label."""
        picks = np.arange(rows.shape[0]) if picks is None else picks
        if is_dense(rows):
            return _squared_distances(for_kernel(rows), picks, self.values, labels)
        return sparse.squared_distances(rows, picks, self._table, labels)

    def all_squared_distances(self, rows: Rows) -> Floats:
        """(n, k)"""
        count, k = rows.shape[0], len(self.values)
        labels = np.tile(np.arange(k, dtype=np.int32), count)
        return self.squared_distances(rows, labels, np.repeat(np.arange(count), k)).reshape(count, k)


def nearest(rows: Rows, centroids: Floats) -> Labels:
    return Centroids(centroids).nearest(rows)


def squared_gaps(left: Floats, right: Floats) -> Floats:
    """The squared distance between each row of `left` and the same row of `right`."""
    return Centroids(right).squared_distances(left, np.arange(len(left), dtype=np.int32))


@kernel
def _squared_distances(rows: Dense, picks: Ints, centroids: Floats, labels: Labels) -> Floats:
    distances = np.empty(len(picks))
    for at in range(len(picks)):
        simd.prefetch(rows, picks[min(at + AHEAD, len(picks) - 1)] * rows.shape[1])
        distances[at] = squared_distance(rows, picks[at], centroids, index(labels[at]))
    return distances
