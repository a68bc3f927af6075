"""The assigner of trimmed k-means: the farthest share of the rows has no say in the centroids."""

from dataclasses import replace
from typing import Self

import numpy as np

from kmeans_spark.kernels.arrays import Labels
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.data.exact_sums import sum_by_group
from kmeans_spark.kmeans.distance_bins import DistanceBins, exact_cutoff
from kmeans_spark.kmeans.lloyd import partial_sums
from kmeans_spark.kmeans.sums import ClusterSums, Trimming, add_up, cluster_sums


class TrimmedAssigner(Assigner):
    """Each pass leaves out the rows beyond the cutoff, and counts all the distances for the next cutoff."""

    sends_changes = False
    share: float

    def sums(self, block: Block, labels: Labels) -> ClusterSums:
        squared = self.squared_distances(block.rows, labels)
        is_outlier = self.outliers(squared)
        kept = np.flatnonzero(~is_outlier)
        bins = DistanceBins.of(squared, block.weights, self.cutoff)
        trimming = Trimming(sum_by_group(block.weights_of(is_outlier)[:, None], labels[is_outlier]), bins)
        sums = cluster_sums(block, self._centroids, labels[kept], kept, squared=squared[kept])
        return replace(sums, trimming=trimming)

    def update(self, sums: ClusterSums) -> Self:
        return super().update(sums).replaced(cutoff=_bins(sums).cutoff(self.share))

    def adapted(self, data: Dataset) -> Self:
        return self._exactly_trimmed(data) if self.cutoff is None else self

    def settled(self, data: Dataset) -> Self:
        return self._exactly_trimmed(data)

    def _exactly_trimmed(self, data: Dataset) -> Self:
        def bins_around(cutoff: float | None) -> DistanceBins:
            return _bins(add_up(data.map_reduce(partial_sums, self.replaced(cutoff=cutoff)).values()))

        return self.replaced(cutoff=exact_cutoff(bins_around, self.share, self.cutoff))


def _bins(sums: ClusterSums) -> DistanceBins:
    assert sums.trimming is not None
    return sums.trimming.bins
