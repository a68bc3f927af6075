"""A block: some rows and their weights. Dense and sparse rows differ only behind this interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from kmeans_spark.kernels.arrays import Dense, Floats, Hashes, Ints, Labels, Mask, Rows, for_kernel
from kmeans_spark.kernels.hashing import salted
from kmeans_spark.kmeans.data.cache import BlockCache
from kmeans_spark.kmeans.data.centroids import Centroids
from kmeans_spark.kmeans.data.exact_sums import ExactSums
from kmeans_spark.kmeans.data.hints import Labelling, Move
from kmeans_spark.kmeans.data.point_sums import PointSums

Entry = TypeVar("Entry")

_DISTANCES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Block(ABC):
    """n rows of d features. Make one with `as_block`."""

    rows: Rows
    weights: Floats | None = None
    cache: BlockCache | None = None  # None for a block that is seen once

    is_sparse: ClassVar[bool]

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    @property
    def width(self) -> int:
        """The number of features."""
        return int(self.rows.shape[1])

    def weights_of(self, picks: Ints | Mask | slice = slice(None)) -> Floats:
        """The weights of these rows; ones if the block has none."""
        return (np.broadcast_to(1.0, len(self)) if self.weights is None else self.weights)[picks]

    def cached(self, name: str, compute: Callable[[], Entry]) -> Entry:
        """What `compute` returns, from the cache if an earlier pass put it there."""
        if self.cache is None:
            return compute()
        value: Entry | None = self.cache.get(name)
        if value is None:
            value = compute()
            self.cache.put(name, value)
        return value

    def hashes(self) -> Hashes:
        """(n,): equal for rows of equal values, however they are stored."""
        return self.cached("hashes", self._hash_rows)

    def keys(self) -> Hashes:
        """(n,): equal for rows of equal values and weight. A weight of 1 is as no weight."""
        hashes = self.hashes()
        if self.weights is None:
            return hashes
        return np.where(self.weights == 1, hashes, salted(hashes, for_kernel(self.weights).view(np.uint64)))

    def digest(self) -> int:
        """Digests of blocks add up to one that does not depend on the order or the partitioning of the rows."""
        return self.cached("digest", lambda: int(self.keys().sum(dtype=np.uint64)))

    @abstractmethod
    def _hash_rows(self) -> Hashes: ...

    # The stored values

    @property
    @abstractmethod
    def values(self) -> Dense:
        """The stored values: (n, d) of dense rows, and the non-zeros of sparse ones."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The size of the rows in memory."""

    @abstractmethod
    def per_value(self, by_feature: Dense) -> Dense:
        """An array of one entry per feature, lined up with `values`."""

    @abstractmethod
    def with_values(self, values: Dense) -> Rows:
        """Rows of the same layout with other stored values."""

    @abstractmethod
    def locate(self, marked: Mask) -> tuple[Ints, Ints]:
        """The row and the feature of each stored value that is marked."""

    @abstractmethod
    def to_dense(self) -> Floats:
        """(n, d), as float64. It may be the rows themselves."""

    def to_sparse(self) -> Rows:
        """The rows as a CSR array of float64."""
        from scipy.sparse import csr_array  # a third of a second, which dense fits are spared

        return csr_array(self.rows, dtype=np.float64)

    @abstractmethod
    def near_origin(self) -> Rows:
        """The rows, shifted so that their products lose few digits. Sparse rows are near it already."""

    @abstractmethod
    def unit_rows(self) -> tuple[Rows, Mask]:
        """The rows scaled to length 1, and which were not all zeros."""

    # By feature

    @abstractmethod
    def feature_ranges(self) -> tuple[Floats, Floats]:
        """The minimum and maximum of each feature, NaN aside; infinity and minus infinity if there is only NaN."""

    @abstractmethod
    def count_between(self, minimum: Floats, maximum: Floats) -> Ints:
        """For each feature, how many rows lie strictly between its two limits."""

    @abstractmethod
    def feature_sums(self, values: Dense) -> ExactSums:
        """For each feature, the weighted sum of finite numbers that are lined up with the stored values."""

    @abstractmethod
    def moments(self, shares: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of each feature, given each row's share of the weight."""

    # Against centroids. "Nearest" means by squared distance plus any price.

    @abstractmethod
    def nearest(self, centroids: Centroids) -> Labels:
        """The nearest centroid of each row. Ties go to the lower number."""

    def nearest_several(self, centroids: Centroids, count: int) -> tuple[Labels, Floats]:
        """Each row's `count` nearest centroids in order, and those priced distances; (n, count) each."""
        clusters, squared = np.empty((len(self), count), np.int32), np.empty((len(self), count))
        size = max(_DISTANCES_AT_ONCE // centroids.shape[0], 1)
        for start in range(0, len(self), size):
            picks = np.arange(start, min(start + size, len(self)))
            every = self.all_squared_distances(centroids, picks) + (centroids.prices if len(centroids.prices) else 0)
            clusters[picks] = np.argsort(every, axis=1, kind="stable")[:, :count]
            squared[picks] = np.take_along_axis(every, clusters[picks], axis=1)
        return clusters, squared

    def all_squared_distances(self, centroids: Centroids, picks: Ints) -> Floats:
        """(picks, k): from each picked row to every centroid."""
        k = centroids.shape[0]
        labels = np.tile(np.arange(k, dtype=np.int32), len(picks))
        return self.squared_distances(centroids, labels, np.repeat(picks, k)).reshape(len(picks), k)

    @abstractmethod
    def relabel(self, centroids: Centroids, move: Move, cache: BlockCache, keep_hints: bool) -> Labelling:
        """The labels of `nearest`, using the hints that the pass before `move` left in the cache."""

    @abstractmethod
    def squared_distances(self, centroids: Centroids, labels: Labels, picks: Ints) -> Floats:
        """From row picks[i] to centroid labels[i], for each i."""

    @abstractmethod
    def point_sums(
        self, labels: Labels, weights: Floats | None, picks: Ints | None, sources: Labels | None
    ) -> PointSums:
        """Add weights[i] · row picks[i] to cluster labels[i], and take it out of cluster sources[i]."""
