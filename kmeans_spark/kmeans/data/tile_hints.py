"""Labelling dense rows in float32 tiles, which a block keeps with their bounds. The kernel is `kernels/screen.py`."""

from uuid import uuid4

import numpy as np

from kmeans_spark.kernels.arrays import Dense, Floats, Labels, Singles, for_kernel
from kmeans_spark.kernels.screen import Bounds, empty_moves, fresh_bounds, relabel
from kmeans_spark.kernels.simd import LANES
from kmeans_spark.kernels.tiles import Tiles, make_tiles, normalization_for, priced_factors
from kmeans_spark.kmeans.data.cache import BlockCache
from kmeans_spark.kmeans.data.centroids import Centroids
from kmeans_spark.kmeans.data.hints import Changes, Labelling, Move

_CHUNK_VALUES = 1 << 17  # tiles that stay in the CPU's cache
_SORTED_ROWS_PER_CLUSTER = 1024
_NO_MARGINS, _NO_PRICES = np.empty(0, np.float32), np.empty(0)


def nearest_with_margins(rows: Dense, centroids: Floats, prices: Floats = _NO_PRICES) -> tuple[Labels, Singles]:
    """Each row's nearest centroid, and a rough lead of that over its second nearest."""
    rows, centroids = for_kernel(rows), for_kernel(centroids, np.float64)
    labels, margins = np.zeros(len(rows) + LANES, np.int32), np.empty(len(rows) + LANES, np.float32)
    if len(rows):
        normalization = normalization_for(rows)
        factors, no_drifts = priced_factors(centroids, prices, normalization), np.zeros(len(centroids))
        size = max(_CHUNK_VALUES // rows.shape[1] // LANES, 1) * LANES
        moves, no_slack = empty_moves(0), np.empty((0, 0), np.float32)
        for start in range(0, len(rows), size):
            order = np.arange(start, min(start + size, len(rows)), dtype=np.int32)
            bounds = Bounds(labels[start : start + size], no_slack)
            tiles = make_tiles(rows, order, normalization)
            relabel(rows, tiles, centroids, prices, factors, no_drifts, bounds, moves, margins[start:])
    return labels[: len(rows)], margins[: len(rows)]


def relabel_tiles(rows: Dense, centroids: Centroids, move: Move, cache: BlockCache, keep_hints: bool) -> Labelling:
    """As `Block.relabel`. The first call sorts the rows into tiles, and later ones skip what their bounds rule out."""
    count, k = len(rows), centroids.shape[0]
    if (stored := cache.get("tiles")) is None:
        labels, margins = nearest_with_margins(rows, centroids.values, centroids.prices)
        # Bounds hold for one order of the tiles, so each order has a name.
        layout, tiles = uuid4().hex, _sorted_tiles(rows, labels, margins, k)
        cache.put("tiles", (layout, tiles))
        labelling, bounds = Labelling(labels), fresh_bounds(tiles, k)
        labels.take(tiles.order, out=bounds.labels[:count], mode="clip")
    else:
        layout, tiles = stored
        known = _take_bounds(cache, layout, move)
        bounds = known or fresh_bounds(tiles, k)
        drifts = np.zeros(k) if move.drifts is None else move.drifts.copy()
        moves, factors = empty_moves(count), priced_factors(centroids.values, centroids.prices, tiles.normalization)
        moved, _ = relabel(rows, tiles, centroids.values, centroids.prices, factors, drifts, bounds, moves, _NO_MARGINS)
        positions = moves.positions[: moved if known else 0]
        changes = Changes(tiles.order[positions].astype(np.int64), moves.sources[:moved], bounds.labels[positions])
        labelling = Labelling(bounds.labels[:count], tiles.order, changes if known else None)
    if keep_hints:
        cache.give_back(f"{layout}-{move.tag}", bounds)
    return labelling


def _take_bounds(cache: BlockCache, layout: str, move: Move) -> Bounds | None:
    bounds: Bounds | None = cache.take(f"{layout}-{move.earlier_tag}")
    if bounds and move.renumbering is not None:
        bounds.labels[:] = move.new_numbers(bounds.labels)
        bounds.slack[:, : len(move.renumbering)] = bounds.slack[:, move.renumbering]
    return bounds


def _sorted_tiles(rows: Dense, labels: Labels, margins: Singles, k: int) -> Tiles:
    """Tiles of points that share a cluster and are as safe in it. They meet few centroids, or none."""
    row_bits = len(rows).bit_length()
    # The top bits of a positive float32 rank it to within a fifth.
    keys = labels.astype(np.int64) << 10 | margins.view(np.int32) >> 21
    keys <<= row_bits
    keys |= np.arange(len(rows))
    # Sorting no more rows together than it takes keeps those of a tile near each other in memory.
    for start in range(0, len(keys), window := _SORTED_ROWS_PER_CLUSTER * k):
        keys[start : start + window].sort()
    keys &= (1 << row_bits) - 1
    return make_tiles(rows, keys.astype(np.int32), normalization_for(rows))
