"""The last pass: number a run's clusters, and measure the centroids that are returned."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kernels.reductions import keep_smallest
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.data.exact_sums import ExactSums
from kmeans_spark.kmeans.data.hints import Move
from kmeans_spark.kmeans.result import Clustering, Run, Sample, Snapshot
from kmeans_spark.kmeans.runs.delta_sums import RunningTotals
from kmeans_spark.kmeans.runs.lloyd_run import LloydRun
from kmeans_spark.kmeans.runs.numbering import Numbering
from kmeans_spark.kmeans.sums import sizes_and_weights, weighted_sums

EXTREMES_PER_CLUSTER = 5
_SUMS = ("sizes", "weights", "outlier sizes", "outlier weights", "costs", "distances")


@dataclass(frozen=True)
class Extremes:
    """The few smallest and largest distances in each cluster. The report finds those rows by them, with no sort."""

    nearest: Floats  # (k, EXTREMES_PER_CLUSTER), ascending; infinity where a cluster has fewer rows
    negated_farthest: Floats

    def __add__(self, other: "Extremes") -> "Extremes":
        pairs = (self.nearest, other.nearest), (self.negated_farthest, other.negated_farthest)
        return Extremes(*(np.sort(np.hstack(pair))[:, :EXTREMES_PER_CLUSTER] for pair in pairs))


def measure(data: Dataset, run: LloydRun, numbering: Numbering, sample: Sample) -> Clustering:
    """The result of a finished run."""
    before = run.totals.sums(data, run.result)
    order = numbering(run.result.centroids, before.whole_weights)
    assigner = run.result.picked(order)
    found = data.map_reduce(_measure_block, (assigner, run.totals.move.renumbered(order)))
    sizes, weights, outlier_sizes, outlier_weights, costs, distances = (
        found[name].rounded(len(order))[:, 0] for name in _SUMS
    )
    kept_weights = weights - outlier_weights
    costs *= assigner.geometry.cost_factor
    cost = float(costs.sum())
    if np.array_equal(sizes - outlier_sizes, before.sizes[order]):
        means = before.means[order]
    else:  # the new numbers settled some ties the other way
        means = RunningTotals().sums(data, assigner).means
    run.trail.keep_clusters(order)
    return Clustering(
        assigner=assigner.as_fitted(),
        sizes=sizes.astype(np.int64),
        weights=weights,
        outlier_sizes=outlier_sizes.astype(np.int64),
        outlier_weights=outlier_weights,
        costs=costs,
        mean_distances=distances / np.where(kept_weights > 0, kept_weights, 1),
        nearest=found["extremes"].nearest,
        farthest=-found["extremes"].negated_farthest,
        means=means,
        history=tuple(run.history),
        converged=run.converged,
        runs=(Run(cost, len(run.history), run.converged),),
        trail=(*run.trail.snapshots, Snapshot("iteration", len(run.history), assigner.centroids, cost)),
        sample=sample,
        choice=None,
    )


def _measure_block(block: Block, request: tuple[Assigner, Move]) -> Iterator[tuple[str, ExactSums | Extremes]]:
    assigner, move = request
    labels, k = assigner.relabel(block, move, keep_hints=False).by_row(), assigner.shape[0]
    squared = assigner.squared_distances(block.rows, labels)
    distances = assigner.geometry.distances(squared)
    extremes = Extremes(*np.full((2, k, EXTREMES_PER_CLUSTER), np.inf))
    keep_smallest(extremes.nearest, 1.0, distances, labels)
    keep_smallest(extremes.negated_farthest, -1.0, distances, labels)
    far = np.flatnonzero(assigner.outliers(squared))
    squared[far] = distances[far] = 0
    sums = (
        *sizes_and_weights(labels, block.weights, k),
        *sizes_and_weights(labels[far], None if block.weights is None else block.weights[far], k),
        weighted_sums(squared, block.weights, labels),
        weighted_sums(distances, block.weights, labels),
    )
    yield from zip(_SUMS, sums, strict=True)
    yield "extremes", extremes
