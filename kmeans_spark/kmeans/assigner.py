"""The rule that labels points. The fit, `transform`, `predict` and the report all use it."""

from copy import copy
from typing import Any, Self

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Labels, Mask, Rows
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.data.centroids import Centroids
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.data.hints import Changes, Labelling, Move
from kmeans_spark.kmeans.geometry import EUCLIDEAN, Geometry
from kmeans_spark.kmeans.rounded_sums import MAX_EXACT_VALUES
from kmeans_spark.kmeans.sums import ClusterSums, cluster_sums


class Assigner:
    """Gives each point the number of its nearest centroid. A label depends on nothing else; ties go to the lower.

    With `prices`, (k,), "nearest" means by squared distance plus price. With a `cutoff`, a point is an outlier if
    its squared distance to its centroid is above that. The subclasses in `assign/` find those two.
    """

    def __init__(
        self,
        centroids: Floats,
        geometry: Geometry = EUCLIDEAN,
        prices: Floats | None = None,
        cutoff: float | None = None,
    ) -> None:
        self._centroids, self.geometry = Centroids(centroids, prices), geometry
        self.prices, self.cutoff, self.shape = prices, cutoff, self._centroids.shape

    @property
    def centroids(self) -> Floats:
        """(k, d)"""
        return self._centroids.values

    @property
    def sends_changes(self) -> bool:
        """Whether a pass can correct the sums of the last by the rows that changed cluster."""
        return self.shape[0] * self.shape[1] <= MAX_EXACT_VALUES

    def labels(self, rows: Rows) -> Labels:
        """The cluster of each of (n, d) dense or sparse points."""
        return as_block(rows).nearest(self._centroids)

    def relabel(self, block: Block, move: Move, keep_hints: bool = True) -> Labelling:
        """The same labels, found faster from the hints that the block kept in the pass before `move`."""
        if block.cache is None:
            return Labelling(self.labels(block.rows))
        return block.relabel(self._centroids, move, block.cache, keep_hints)

    def outliers(self, squared: Floats) -> Mask:
        """Which of these squared distances, each from a point to its own centroid, are those of outliers."""
        return squared > (np.inf if self.cutoff is None else self.cutoff)

    def squared_distances(self, rows: Rows, labels: Labels, picks: Ints | None = None) -> Floats:
        """From each row, or each picked row, to the centroid of its label."""
        picks = np.arange(rows.shape[0]) if picks is None else picks
        return as_block(rows).squared_distances(self._centroids, labels, picks)

    def all_squared_distances(self, rows: Rows) -> Floats:
        """(n, k): from every row to every centroid."""
        return as_block(rows).all_squared_distances(self._centroids, np.arange(rows.shape[0]))

    def nearest_several(self, rows: Rows, count: int) -> tuple[Labels, Floats]:
        """Each row's `count` nearest centroids in order, or all k if fewer, and their priced distances."""
        return as_block(rows).nearest_several(self._centroids, min(count, self.shape[0]))

    def sums(self, block: Block, labels: Labels) -> ClusterSums:
        """What the block's points add to their clusters."""
        return cluster_sums(block, self._centroids, labels)

    def changes_in_sums(self, block: Block, changes: Changes) -> ClusterSums:
        """What the rows that changed cluster add to their new clusters, less what they take from the old."""
        return cluster_sums(block, self._centroids, changes.targets, changes.rows, changes.sources)

    def update(self, sums: ClusterSums) -> Self:
        """The assigner with each centroid at its cluster's mean. One that has no mean stays where it is."""
        means, usable = self.geometry.normalize(sums.means)
        stay = (sums.weights == 0) | ~usable
        return self.moved_to(np.where(stay[:, None], self.centroids, means) if stay.any() else means)

    def adapted(self, data: Dataset) -> Self:
        """The assigner with the rest of its rule brought close to what its centroids call for."""
        return self

    def settled(self, data: Dataset) -> Self:
        """As `adapted`, but exactly, in as many passes as that takes."""
        return self

    def moved_to(self, centroids: Floats) -> Self:
        """The same rule with other centroids. Prices carry over if there are as many."""
        return self.replaced(centroids, prices=self.prices if len(centroids) == self.shape[0] else None)

    def picked(self, clusters: Ints | Labels) -> Self:
        """The same rule with these clusters only, in this order."""
        return self.replaced(self.centroids[clusters], prices=None if self.prices is None else self.prices[clusters])

    def replaced(self, centroids: Floats | None = None, **attributes: Any) -> Self:
        """A copy with other centroids, or other attributes."""
        other = copy(self)
        vars(other).update(attributes)
        other._centroids = Centroids(self.centroids if centroids is None else centroids, other.prices)
        other.shape = other._centroids.shape
        return other

    def as_fitted(self) -> "Assigner":
        """The rule alone, as a model keeps it. Its median price is 0, and prices that are all equal are left out."""
        prices = self._centroids.prices
        return Assigner(self.centroids, self.geometry, prices if prices.any() else None, self.cutoff)

    def state(self) -> dict[str, Any]:
        """What `replaced` needs to restore the assigner: arrays, numbers or None."""
        return {"centroids": self.centroids, "prices": self.prices, "cutoff": self.cutoff}

    def is_same(self, other: "Assigner") -> bool:
        """Whether the two give the same labels and outliers."""
        pairs = (self.centroids, other.centroids), (self._centroids.prices, other._centroids.prices)
        return self.cutoff == other.cutoff and all(np.array_equal(*pair) for pair in pairs)

    def move_from(self, earlier: "Assigner", move: Move) -> Move:
        """The move after `move` that leads from `earlier` to this. A price counts as the square of one more feature."""
        squared, moved = squared_gaps(self.centroids, earlier.centroids), (self.centroids != earlier.centroids).any(1)
        before, after = (0 if each is None else np.sqrt(each - each.min()) for each in (earlier.prices, self.prices))
        return move.then(squared + (after - before) ** 2, moved | (after != before))


def nearest(rows: Rows, centroids: Floats) -> Labels:
    """The nearest of (k, d) centroids to each of (n, d) rows."""
    return Assigner(centroids).labels(rows)


def squared_gaps(left: Floats, right: Floats) -> Floats:
    """The squared distance between each row of `left` and the same row of `right`."""
    return Assigner(right).squared_distances(left, np.arange(len(left), dtype=np.int32))
