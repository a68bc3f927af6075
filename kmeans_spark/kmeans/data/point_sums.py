"""The sums of each cluster's points, whether those are dense, sparse or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.data.exact_sums import NO_SUMS, ExactSums, add_exact


@dataclass(frozen=True)
class PointSums:
    """Dense points are summed by cluster. Sparse ones are summed by cell: cluster · d + feature."""

    by_cluster: ExactSums = NO_SUMS
    by_cell: ExactSums = NO_SUMS

    @classmethod
    def total(cls, terms: Sequence["PointSums"]) -> "PointSums":
        """The sum of several."""
        return cls(add_exact([term.by_cluster for term in terms]), add_exact([term.by_cell for term in terms]))

    def between(self, first: int, end: int, width: int) -> "PointSums":
        """Those of clusters `first` up to `end`."""
        return PointSums(self.by_cluster.between(first, end), self.by_cell.between(first * width, end * width))

    def divided(self, first: int, width: int, divisors: Floats) -> Floats:
        """The sums of the clusters from `first` on, each over its divisor, from `ExactSums.as_divisors`."""
        by_cluster = replace(self.by_cluster, groups=self.by_cluster.groups - first)
        if len(by_cluster.groups) and not len(self.by_cell.groups):
            return by_cluster.divided(len(divisors), divisors)
        by_cell = replace(self.by_cell, groups=self.by_cell.groups - first * width) + by_cluster.by_cell()
        return by_cell.divided(len(divisors) * width, divisors).reshape(-1, width)
