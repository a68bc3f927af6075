"""Sums and counts by cluster: what a pass reduces. They are exact, and so add in any order."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Labels
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.centroids import Centroids
from kmeans_spark.kmeans.data.exact_sums import ExactSums, add_exact, of_counts, sum_by_group
from kmeans_spark.kmeans.data.point_sums import PointSums
from kmeans_spark.kmeans.distance_bins import DistanceBins

# Large sums are keyed by ranges of clusters, so that several reducers share them.
_VALUES_PER_KEY = 1 << 17
_MAX_KEYS = 64


@dataclass(frozen=True)
class Trimming:
    """What a pass that leaves out outliers finds besides the sums."""

    outlier_weights: ExactSums  # by cluster
    bins: DistanceBins

    def __add__(self, other: "Trimming") -> "Trimming":
        return Trimming(self.outlier_weights + other.outlier_weights, self.bins + other.bins)


@dataclass(frozen=True)
class ClusterSums:
    """Exact sums for k clusters of d features. The properties round them."""

    shape: tuple[int, int]
    size_sums: ExactSums
    weight_sums: ExactSums
    cost_sums: ExactSums
    point_sums: PointSums
    trimming: Trimming | None = None
    rounded_means: Floats | None = None  # in place of the point sums; see `rounded_sums.py`

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        return add_up([self, other])

    @cached_property
    def sizes(self) -> Floats:
        """(k,): the number of points."""
        return self.size_sums.rounded(self.shape[0])[:, 0]

    @cached_property
    def weights(self) -> Floats:
        """(k,): their total weight."""
        return self.weight_sums.rounded(self.shape[0])[:, 0]

    @property
    def whole_weights(self) -> Floats:
        """(k,): that weight, with any outliers'."""
        sums = self.weight_sums + self.trimming.outlier_weights if self.trimming else self.weight_sums
        return sums.rounded(self.shape[0])[:, 0]

    @cached_property
    def costs(self) -> Floats:
        """(k,): the weighted sum of their squared distances to the centroid that labelled them."""
        return self.cost_sums.rounded(self.shape[0])[:, 0]

    @cached_property
    def means(self) -> Floats:
        """(k, d): their weighted mean; zeros for an empty cluster."""
        return self.means_of(slice(0, self.shape[0])) if self.rounded_means is None else self.rounded_means

    def means_of(self, clusters: slice) -> Floats:
        """The rows of `means` for a range of clusters, outside which there are no point sums."""
        return self.point_sums.divided(
            clusters.start, self.shape[1], self.weight_sums.as_divisors(self.shape[0])[clusters]
        )

    def with_costs(self, costs: Floats) -> "ClusterSums":
        """The same sums with other costs, (k,)."""
        return replace(self, cost_sums=sum_by_group(costs[:, None], np.arange(len(costs))))

    def key_ranges(self) -> list[slice]:
        """The clusters of each piece of `by_key`."""
        k, width = self.shape
        span = max(_VALUES_PER_KEY // width, -(-k // _MAX_KEYS))
        return [slice(first, min(first + span, k)) for first in range(0, k, span)]

    def by_key(self) -> Iterator[tuple[int, "ClusterSums"]]:
        """The sums in pieces, each under the number of its first cluster."""
        for clusters in self.key_ranges():
            first, end = clusters.start, clusters.stop
            sizes, weights, costs = (
                sums.between(first, end) for sums in (self.size_sums, self.weight_sums, self.cost_sums)
            )
            points = self.point_sums.between(first, end, self.shape[1])
            yield first, ClusterSums(self.shape, sizes, weights, costs, points, None if first else self.trimming)


def add_up(terms: Iterable[ClusterSums]) -> ClusterSums:
    """The total of one or more sums, or of their pieces."""
    terms = list(terms)
    if len(terms) == 1:
        return terms[0]
    trimmings = [term.trimming for term in terms if term.trimming]
    return ClusterSums(
        terms[0].shape,
        add_exact([term.size_sums for term in terms]),
        add_exact([term.weight_sums for term in terms]),
        add_exact([term.cost_sums for term in terms]),
        PointSums.total([term.point_sums for term in terms]),
        reduce(operator.add, trimmings) if trimmings else None,
    )


def cluster_sums(
    block: Block,
    centroids: Centroids,
    labels: Labels,
    picks: Ints | None = None,
    sources: Labels | None = None,
    squared: Floats | None = None,
) -> ClusterSums:
    """Add each row, or each picked row, to the cluster of its label, and take it out of its source if it has one.

    `squared`: those rows' squared distances to their centroids, where they are known.
    """
    rows = np.arange(len(block)) if picks is None else picks
    squared = block.squared_distances(centroids, labels, rows) if squared is None else squared
    weights = block.weights if block.weights is None or picks is None else block.weights[picks]
    costs = weighted_sums(squared, weights, labels)
    if sources is not None:
        costs += weighted_sums(-block.squared_distances(centroids, sources, rows), weights, sources)
    sizes, total_weights = sizes_and_weights(labels, weights, centroids.shape[0], sources)
    return ClusterSums(centroids.shape, sizes, total_weights, costs, block.point_sums(labels, weights, picks, sources))


def sizes_and_weights(
    labels: Labels, weights: Floats | None, k: int, sources: Labels | None = None
) -> tuple[ExactSums, ExactSums]:
    """The number and the weight of the rows with each label, less those with each source."""
    sizes = of_counts(np.bincount(labels, minlength=k) - (0 if sources is None else np.bincount(sources, minlength=k)))
    return sizes, sizes if weights is None else sum_by_group(weights[:, None], labels, out_of=sources)


def weighted_sums(values: Floats, weights: Floats | None, labels: Labels) -> ExactSums:
    """By label, the sum of weight · value."""
    return sum_by_group((values if weights is None else values * weights)[:, None], labels)
