"""Blocks of dense rows."""

import numpy as np

from kmeans_spark.kernels.arrays import Dense, Floats, Hashes, Ints, Labels, Mask, Rows, for_kernel
from kmeans_spark.kernels.distances import dense_squared_distances
from kmeans_spark.kernels.hashing import hash_dense
from kmeans_spark.kernels.int8.byte_products import MAX_WIDTH
from kmeans_spark.kernels.reductions import column_ranges, count_between, scale_to_unit_length
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.cache import BlockCache
from kmeans_spark.kmeans.data.centroids import Centroids
from kmeans_spark.kmeans.data.exact_sums import ExactSums, extent, sum_by_group
from kmeans_spark.kmeans.data.hints import Labelling, Move
from kmeans_spark.kmeans.data.point_sums import PointSums
from kmeans_spark.kmeans.data.shortlist_hints import nearest_by_scan, relabel_shortlists, several_by_scan
from kmeans_spark.kmeans.data.tile_hints import nearest_with_margins, relabel_tiles

_MEDIAN_ROWS = 255


class DenseBlock(Block):
    """Its rows are an (n, d) array of float32 or float64."""

    is_sparse = False

    def _hash_rows(self) -> Hashes:
        return hash_dense(self.rows)

    @property
    def values(self) -> Dense:
        return np.asarray(self.rows)

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def per_value(self, by_feature: Dense) -> Dense:
        return np.broadcast_to(by_feature, self.rows.shape)

    def with_values(self, values: Dense) -> Rows:
        return values

    def locate(self, marked: Mask) -> tuple[Ints, Ints]:
        row, feature = np.nonzero(marked)
        return row, feature

    def to_dense(self) -> Floats:
        return np.asarray(self.rows, np.float64)

    def near_origin(self) -> Rows:
        return self.to_dense() - np.median(self.rows[:_MEDIAN_ROWS], axis=0)

    def unit_rows(self) -> tuple[Rows, Mask]:
        units = np.array(self.rows, np.float64, order="C")
        return units, scale_to_unit_length(units.reshape(-1), np.arange(len(self) + 1) * self.width)

    def feature_ranges(self) -> tuple[Floats, Floats]:
        return column_ranges(for_kernel(self.rows))

    def count_between(self, minimum: Floats, maximum: Floats) -> Ints:
        return count_between(for_kernel(self.rows), minimum.copy(), maximum.copy())

    def feature_sums(self, values: Dense) -> ExactSums:
        return sum_by_group(values, np.zeros(len(self), np.int64), self.weights).by_cell()

    def moments(self, shares: Floats) -> tuple[Floats, Floats]:
        mean = (self.rows * shares[:, None]).sum(axis=0)
        return mean, ((self.rows - mean) ** 2 * shares[:, None]).sum(axis=0)

    def nearest(self, centroids: Centroids) -> Labels:
        if centroids.suit_8_bits:
            return nearest_by_scan(self.rows, centroids)
        return nearest_with_margins(self.rows, centroids.values, centroids.prices)[0]

    def nearest_several(self, centroids: Centroids, count: int) -> tuple[Labels, Floats]:
        if self.width > MAX_WIDTH:
            return super().nearest_several(centroids, count)
        return several_by_scan(self.rows, centroids, count)

    def relabel(self, centroids: Centroids, move: Move, cache: BlockCache, keep_hints: bool) -> Labelling:
        # A block keeps to the copy of its rows that it made first.
        if cache.get("quantized") or (cache.get("tiles") is None and centroids.suit_8_bits):
            return relabel_shortlists(self.rows, centroids, move, cache, keep_hints)
        return relabel_tiles(self.rows, centroids, move, cache, keep_hints)

    def squared_distances(self, centroids: Centroids, labels: Labels, picks: Ints) -> Floats:
        return dense_squared_distances(for_kernel(self.rows), picks, centroids.values, labels)

    def point_sums(
        self, labels: Labels, weights: Floats | None, picks: Ints | None, sources: Labels | None
    ) -> PointSums:
        within = self.cached("extent", lambda: extent(self.rows))
        return PointSums(
            by_cluster=sum_by_group(self.rows, labels, weights, picks=picks, out_of=sources, within=within)
        )
