"""Giving each row of a batch its cluster. This runs on the workers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kmeans_spark.core.arrays import Ints, Rows
from kmeans_spark.core.nearest import Centroids
from kmeans_spark.core.overlap import memberships, other_clusters
from kmeans_spark.features.encoding import Encoding
from kmeans_spark.features.preparation import Placement

OUTPUT_TYPES = {
    "prediction": "int",
    "distance": "double",
    "imputed": "int",
    "memberships": "array<double>",
    "also": "array<int>",
}


@dataclass(frozen=True)
class Assigner:
    encoding: Encoding
    placement: Placement
    centroids: Centroids
    outputs: tuple[str, ...]
    overlap: float | None

    def __call__(self, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        """One array for each output, null where a row cannot be placed."""
        count = len(arrays[0])
        sources, found, parts = np.full(count, -1), 0, []
        for places, rows in self.encoding.encode(arrays) if count else [(slice(0), np.zeros((0, self.encoding.width)))]:
            points, placed = self.placement.place(rows)
            kept = slice(None) if placed.all() else np.flatnonzero(placed)
            filled = self.encoding.missing_cells(rows)[kept] if "imputed" in self.outputs else None
            parts.append(self._assign(points if placed.all() else points[kept], filled))
            sources[np.arange(count)[places][kept]] = found + np.arange(placed.sum())
            found += int(placed.sum())
        if len(parts) == 1 and found == count:
            return parts[0]
        picks = pa.array(sources, mask=sources < 0)
        return [pa.concat_arrays(pieces).take(picks) for pieces in zip(*parts, strict=True)]

    def _assign(self, points: Rows, filled: Ints | None) -> list[pa.Array]:
        labels, geometry = self.centroids.nearest(points), self.placement.geometry
        results = {"prediction": pa.array(labels)}
        if "distance" in self.outputs:
            results["distance"] = pa.array(geometry.distances(self.centroids.squared_distances(points, labels)))
        if filled is not None:
            results["imputed"] = pa.array(filled.astype(np.int32))
        if self.overlap is not None:
            squared = self.centroids.all_squared_distances(points)
            counts, others = other_clusters(geometry.distances(squared), labels, self.overlap)
            results["memberships"] = _lists(np.full(len(labels), squared.shape[1]), memberships(squared).ravel())
            results["also"] = _lists(counts, others.astype(np.int32))
        return [results[output] for output in self.outputs]


def _lists(lengths: Ints, values: Rows) -> pa.Array:
    return pa.ListArray.from_arrays(np.cumsum(np.append(0, lengths)).astype(np.int32), values)
