"""Refining a start on all the rows, where the driver's sample is too thin: mini-batches with moving averages.

The method follows Bessa et al., "e-means" (2026). A row's hash chooses its batch, so order does not matter.
"""

import numpy as np

from kmeans_spark.kernels.arrays import Hashes
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.rounded_sums import total_sums
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.sampling.priority import salt_for, uniform
from kmeans_spark.kmeans.sums import ClusterSums

_EPOCHS, _BATCHES_PER_EPOCH = 3, 8
_MAX_ROWS_PER_CLUSTER = 256  # in a batch; more would hardly steady its means
# The share of the averages that a batch replaces. At first its noise shakes the centroids out of poor optima.
_FIRST_RATE, _LAST_RATE = 1.0, 0.3
_DAMPING_ROWS = 8  # of a batch hold each centroid where it is; without them, one could jump to a single row and stay


def refine_by_batches(data: Dataset, stats: DatasetStats, assigner: Assigner, seed: int) -> Assigner:
    """Better centroids, from a few passes' worth of work at most, in a broadcast and a reduce for each batch."""
    k = assigner.shape[0]
    share = min(1 / _BATCHES_PER_EPOCH, _MAX_ROWS_PER_CLUSTER * k / stats.count)
    weights = np.full(k, share * stats.weight / k)
    for step, rate in enumerate(np.linspace(_FIRST_RATE, _LAST_RATE, _EPOCHS * _BATCHES_PER_EPOCH)):
        epoch, batch = divmod(step, _BATCHES_PER_EPOCH)
        request = assigner, salt_for(seed, 4 + epoch), batch * share, (batch + 1) * share
        sums = total_sums(data, _batch_sums, request, assigner.shape)
        weights = (1 - rate) * weights + rate * sums.weights
        steps = rate * sums.weights / (weights + rate * _DAMPING_ROWS * stats.weight / stats.count)
        centroids = sums.means  # in place, as they may take much of the memory
        centroids -= assigner.centroids
        centroids *= steps[:, None]
        centroids += assigner.centroids
        assigner = assigner.moved_to(assigner.geometry.normalize(centroids)[0])
        del sums, centroids
    return assigner


def _batch_sums(block: Block, request: tuple[Assigner, Hashes, float, float]) -> ClusterSums:
    assigner, salt, low, high = request
    draws = uniform(block.keys(), salt)
    picks = np.flatnonzero((low < draws) & (draws <= high))
    batch = as_block(block.rows[picks], None if block.weights is None else block.weights[picks])
    return assigner.sums(batch, assigner.labels(batch.rows))
