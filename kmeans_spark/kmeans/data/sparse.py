"""Blocks of sparse rows."""

from typing import Any

import numpy as np

from kmeans_spark.kernels.arrays import Dense, Floats, Hashes, Ints, Labels, Mask, Rows
from kmeans_spark.kernels.hashing import hash_sparse
from kmeans_spark.kernels.reductions import scale_to_unit_length
from kmeans_spark.kernels.sparse_distances import CompressedRows, sparse_nearest, sparse_squared_distances
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.cache import BlockCache
from kmeans_spark.kmeans.data.centroids import Centroids
from kmeans_spark.kmeans.data.exact_sums import ExactSums, sum_by_group
from kmeans_spark.kmeans.data.hints import Changes, Labelling, Move
from kmeans_spark.kmeans.data.point_sums import PointSums


class SparseBlock(Block):
    """Its rows are a `scipy.sparse.csr_array` of float64, with sorted indices."""

    is_sparse = True

    def _hash_rows(self) -> Hashes:
        return hash_sparse(self.rows.indptr.astype(np.int64), self.rows.indices.astype(np.int64), self.values)

    @property
    def values(self) -> Dense:
        return np.asarray(self.rows.data)

    @property
    def nbytes(self) -> int:
        return int(self.rows.data.nbytes + self.rows.indices.nbytes)

    def per_value(self, by_feature: Dense) -> Dense:
        return np.asarray(by_feature[self.rows.indices])

    def with_values(self, values: Dense) -> Rows:
        return type(self.rows)((values, self.rows.indices, self.rows.indptr), shape=self.rows.shape)

    def locate(self, marked: Mask) -> tuple[Ints, Ints]:
        entries = np.flatnonzero(marked)
        return np.searchsorted(self.rows.indptr, entries, "right") - 1, self.rows.indices[entries]

    def to_dense(self) -> Floats:
        return np.asarray(self.rows.toarray())

    def near_origin(self) -> Rows:
        return self.rows

    def unit_rows(self) -> tuple[Rows, Mask]:
        units = self.rows.copy()
        return units, scale_to_unit_length(units.data, units.indptr.astype(np.int64))

    def feature_ranges(self) -> tuple[Floats, Floats]:
        minimum, maximum = self.rows.nanmin(axis=0).toarray().ravel(), self.rows.nanmax(axis=0).toarray().ravel()
        return np.nan_to_num(minimum, nan=np.inf), np.nan_to_num(maximum, nan=-np.inf)

    def count_between(self, minimum: Floats, maximum: Floats) -> Ints:
        inside = (self.per_value(minimum) < self.values) & (self.values < self.per_value(maximum))
        zeros = len(self) - np.bincount(self.rows.indices, minlength=self.width)
        counts: Ints = np.bincount(self.rows.indices[inside], minlength=self.width)
        return counts + zeros * ((minimum < 0) & (maximum > 0))

    def feature_sums(self, values: Dense) -> ExactSums:
        return sum_by_group(values[:, None], self.rows.indices, np.repeat(self.weights_of(), np.diff(self.rows.indptr)))

    def moments(self, shares: Floats) -> tuple[Floats, Floats]:
        mean = self.rows.T @ shares
        return mean, np.maximum((self.rows * self.rows).T @ shares - mean**2, 0)

    def nearest(self, centroids: Centroids) -> Labels:
        return self.nearest_several(centroids, 1)[0][:, 0]

    def nearest_several(self, centroids: Centroids, count: int) -> tuple[Labels, Floats]:
        clusters, squared = np.zeros((len(self), count), np.int32), np.full((len(self), count), np.inf)
        sparse_nearest(self._compressed(), centroids.transposed, centroids.prices, clusters, squared)
        return clusters, squared

    def relabel(self, centroids: Centroids, move: Move, cache: BlockCache, keep_hints: bool) -> Labelling:
        # There are no bounds for sparse rows. The earlier labels still tell which rows changed.
        before, labels = cache.take(f"labels-{move.earlier_tag}"), self.nearest(centroids)
        changes = None if before is None else Changes.between(move.new_numbers(before), labels)
        if keep_hints:
            cache.give_back(f"labels-{move.tag}", labels)
        return Labelling(labels, changes=changes)

    def squared_distances(self, centroids: Centroids, labels: Labels, picks: Ints) -> Floats:
        return sparse_squared_distances(self._compressed(), picks, centroids.transposed, labels)

    def point_sums(
        self, labels: Labels, weights: Floats | None, picks: Ints | None, sources: Labels | None
    ) -> PointSums:
        rows = self.rows if picks is None else self.rows[picks]
        if not rows.nnz:
            return PointSums()
        lengths = np.diff(rows.indptr)

        def cells(clusters: Labels) -> Any:
            return np.repeat(clusters.astype(np.int64) * self.width, lengths) + rows.indices

        repeated = None if weights is None else np.repeat(weights, lengths)
        out_of = None if sources is None else cells(sources)
        return PointSums(by_cell=sum_by_group(rows.data[:, None], cells(labels), repeated, out_of=out_of))

    def _compressed(self) -> CompressedRows:
        rows = self.rows
        return CompressedRows(rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False), rows.data)
