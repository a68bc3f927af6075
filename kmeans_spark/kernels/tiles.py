"""A float32 copy of dense points, laid out for the kernel that screens centroids."""

from typing import NamedTuple

import numpy as np

from kmeans_spark.kernels import simd
from kmeans_spark.kernels.arrays import Dense, Floats, Labels, Singles, aligned, for_kernel
from kmeans_spark.kernels.compiler import inlined, kernel
from kmeans_spark.kernels.simd import LANES

# Past these squared lengths float32 could overflow, and the screen leaves the decision to float64.
FAR_POINT = 1e30
FAR_CENTROID = 1e34
FAR_CENTROID_SCORE = 1e33  # below its true score for any point that is not far itself

_BAND = 16


class Normalization(NamedTuple):
    """A shift and a change of units that put float32's digits where the points differ."""

    centre: Floats
    scale: float


class Tiles(NamedTuple):
    """Points in groups of 32, so that one vector holds a feature of each."""

    values: Singles  # (tiles, d, LANES)
    norms: Singles  # (tiles, LANES): squared lengths
    order: Labels  # (n,): the row in each lane; the last tile repeats the last row
    normalization: Normalization


def normalization_for(rows: Dense) -> Normalization:
    """Medians of a few rows, which outliers do not disturb. The choice affects speed, never a label."""
    few = rows[:: max(1, len(rows) // 31)].astype(np.float64)
    centre = np.sort(few, axis=0)[len(few) // 2]
    reach = np.abs(few - centre).max(axis=1)
    reach = np.sort(reach[reach > 1e-150])
    return Normalization(centre.copy(), 1 / float(reach[len(reach) // 2]) if len(reach) else 1.0)


def make_tiles(rows: Dense, order: Labels, normalization: Normalization) -> Tiles:
    """Tiles of the (n, d) rows that `order` lists, in that order."""
    count = -(-len(order) // LANES)
    tiles = Tiles(
        aligned((count, rows.shape[1], LANES), np.float32), np.empty((count, LANES), np.float32), order, normalization
    )
    _fill_tiles(rows, tiles)
    return tiles


@kernel
def _fill_tiles(rows: Dense, tiles: Tiles) -> None:
    values, norms, order, (centre, scale) = tiles
    width, last, limit = rows.shape[1], len(order) - 1, np.sqrt(FAR_POINT) * 2
    for tile in range(len(values)):
        # A band of columns at a time keeps the tile's lines, which are written across, in the cache.
        for band in range(0, width, _BAND):
            for lane in range(LANES):
                row = np.uint64(order[np.uint64(min(tile * LANES + lane, last))])
                simd.prefetch(rows, order[np.uint64(min((tile + 1) * LANES + lane, last))] * width + band)
                for column in range(np.uint64(band), np.uint64(min(band + _BAND, width))):
                    values[tile, column, lane] = (rows[row, column] - centre[column]) * scale
        norm = simd.lanes(0)
        for line in range(tile * width, (tile + 1) * width):
            feature = simd.minimum(simd.maximum(simd.load(values, line), -limit), limit)
            simd.store(values, line, feature)
            norm = simd.multiply_add(feature, feature, norm)
        simd.store(norms, tile, simd.where_less(norm, FAR_POINT, norm, np.inf))


@inlined
def set_factors(factors: Singles, centroids: Floats, cluster: int, normalization: Normalization) -> None:
    """Write −2c and then |c|², so that a dot product with (x, 1) gives the score |x − c|² − |x|²."""
    width = centroids.shape[1]
    norm = 0.0
    for column in range(width):
        value = (centroids[cluster, column] - normalization.centre[column]) * normalization.scale
        factors[cluster, column] = -2 * value
        norm += value * value
    if not norm < FAR_CENTROID:
        norm = FAR_CENTROID_SCORE
        for column in range(width):
            factors[cluster, column] = 0
    factors[cluster, width] = norm


@kernel
def factors_for(centroids: Floats, normalization: Normalization) -> Singles:
    """(k, d + 1): what `set_factors` writes, for every centroid."""
    factors = np.empty((len(centroids), centroids.shape[1] + 1), np.float32)
    for cluster in range(len(centroids)):
        set_factors(factors, centroids, cluster, normalization)
    return factors


def priced_factors(centroids: Floats, prices: Floats, normalization: Normalization) -> Singles:
    """As `factors_for`. A price is the square of one more feature, which is 0 in every point."""
    if not len(prices):
        return factors_for(centroids, normalization)
    wider = Normalization(np.append(normalization.centre, 0.0), normalization.scale)
    return for_kernel(
        np.delete(factors_for(np.column_stack([centroids, np.sqrt(prices - prices.min())]), wider), -2, axis=1)
    )
