"""Lloyd's algorithm: broadcast the centroids, map points to the nearest, reduce by key, and divide."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from kmeans_spark.kmeans.assigner import Assigner, squared_gaps
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.sampling.priority import farthest
from kmeans_spark.kmeans.stopping import Threshold, has_converged
from kmeans_spark.kmeans.sums import ClusterSums, add_up

# Takes the centroids before and after an iteration, its sums, its shift and the threshold that the shift was held to.
Observer: TypeAlias = Callable[[Assigner, Assigner, ClusterSums, float, float], None]


def lloyd(
    data: Dataset, assigner: Assigner, threshold_for: Threshold, max_iterations: int, on_iteration: Observer
) -> Assigner:
    """Move the centroids to their clusters' means until none moves as far as the threshold."""
    for _ in range(max_iterations):
        sums = add_up(data.map_reduce(partial_sums, shared=assigner).values())
        updated = refill_empty_clusters(assigner.update(sums), sums, data).adapted(data)
        shifts = np.sqrt(squared_gaps(updated.centroids, assigner.centroids))
        shift, threshold = float(shifts.max()), threshold_for(sums, shifts)
        on_iteration(assigner, updated, sums, shift, threshold)
        assigner = updated
        if has_converged(shift, threshold):
            break
    return assigner


def partial_sums(block: Block, assigner: Assigner) -> Iterator[tuple[int, ClusterSums]]:
    """The map side: label a block's points, and sum them by cluster."""
    return assigner.sums(block, assigner.labels(block.rows)).by_key()


def refill_empty_clusters(assigner: Assigner, sums: ClusterSums, data: Dataset) -> Assigner:
    """Move the centroids of empty clusters to the points that are farthest from any other."""
    empty = sums.weights == 0
    rows = farthest(data, assigner.picked(np.flatnonzero(~empty)), int(empty.sum())) if empty.any() else None
    if rows is None:
        return assigner
    centroids = assigner.centroids.copy()
    centroids[np.flatnonzero(empty)[: rows.shape[0]]] = to_dense(rows)
    return assigner.moved_to(centroids)
