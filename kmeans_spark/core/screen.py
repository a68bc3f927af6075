"""The kernel that labels dense points: screen in float32, skip by bounds, decide close calls in float64.

Points go through in tiles of 32. A stretch of tiles keeps, for every centroid, its *slack*: a lower bound
on how much farther that centroid is than the nearest, over all its points. Moves of the centroids use the
slack up, and only centroids with none left are scored. docs/algorithm.md derives the bounds.
"""

from typing import NamedTuple

import numpy as np

from kmeans_spark.core import simd
from kmeans_spark.core.arrays import Dense, Floats, Labels, Singles, index
from kmeans_spark.core.compiled import kernel
from kmeans_spark.core.simd import GROUP, LANES
from kmeans_spark.core.tiles import FAR_CENTROID_SCORE, Tiles

_EPSILON = 2.0**-24
_UNDERFLOW = np.float32(1e-30)
_ROUND_DOWN = np.float32(1 - 8 * _EPSILON)


class Bounds(NamedTuple):
    """What one labelling leaves for the next. It saves work and never changes a label."""

    labels: Labels  # (n,), in the order of the tiles
    slack: Singles  # (stretches, k), in the frame's units; no rows where no bounds are kept


class Moves(NamedTuple):
    """Room for the points that change cluster."""

    places: Labels  # in the order of the tiles
    sources: Labels


def fresh_bounds(tiles: Tiles, k: int) -> Bounds:
    """Stretches are long enough that the slack takes no more room than the tiles, or 64 bytes a point."""
    count, width, _ = tiles.values.shape
    span = -(-k // (LANES * max(width, 16)))
    return Bounds(np.zeros(len(tiles.order), np.int32), np.zeros((-(-count // span), k), np.float32))


def room_for_moves(count: int) -> Moves:
    return Moves(np.empty(count + 1, np.int32), np.empty(count + 1, np.int32))


@kernel
def squared_distance(rows: Dense, row: int, centroids: Floats, cluster: int) -> float:
    """The float64 distance that defines a label. Four running sums, in a fixed order, keep the CPU busy."""
    width = rows.shape[1]
    first = second = third = fourth = 0.0
    for quad in range(width >> 2):
        column = np.uint64(quad << 2)
        first += (rows[row, column] - centroids[cluster, column]) ** 2
        second += (rows[row, column + np.uint64(1)] - centroids[cluster, column + np.uint64(1)]) ** 2
        third += (rows[row, column + np.uint64(2)] - centroids[cluster, column + np.uint64(2)]) ** 2
        fourth += (rows[row, column + np.uint64(3)] - centroids[cluster, column + np.uint64(3)]) ** 2
    for last in range(width & ~3, width):
        first += (rows[row, last] - centroids[cluster, last]) ** 2
    return (first + second) + (third + fourth)


@kernel
def relabel(
    rows: Dense,
    tiles: Tiles,
    centroids: Floats,
    factors: Singles,
    drifts: Floats,
    bounds: Bounds,
    moves: Moves,
    margins: Singles,
) -> tuple[int, int]:
    """Update `bounds` for centroids that have each moved by `drifts`. Ties go to the lower number.

    `margins`, unless empty, receives each scored point's lead over its runner-up.
    Returns the number of moves, and the number of times that a tile met a centroid.
    """
    values, norms, order, frame = tiles
    labels, slack = bounds
    k, count, width = len(centroids), len(order), rows.shape[1]
    bounded = len(slack) > 0
    span = -(-len(values) // len(slack)) if bounded else len(values)

    # A score s of a point of squared length N is off by at most error · (8N + 3s).
    error = (width + 8) * _EPSILON
    error *= 1.05 / (1 - 3 * error)
    shrink, grow, by_norm = np.float32(1 - 3 * error), np.float32(1 + 3 * error), np.float32(8 * error)

    used_up = np.empty(k, np.float32)
    candidates = np.empty(k + GROUP, np.int64)
    for cluster in range(k):
        used_up[cluster] = drifts[cluster] * frame.scale * (1 + 8 * _EPSILON)
        candidates[cluster] = cluster
    scores = np.empty((k + GROUP, LANES), np.float32)
    gaps, renewed = np.empty(k, np.float32), np.empty(k, np.float32)
    found = np.empty((3, LANES), np.float32)
    moved = work = 0

    for stretch in range(-(-len(values) // span)):
        first_tile, end_tile = stretch * span, min((stretch + 1) * span, len(values))
        live = k
        if bounded:
            own = np.float32(0)
            for place in range(np.uint64(first_tile * LANES), np.uint64(min(end_tile * LANES, count))):
                drift = used_up[np.uint32(labels[place])]
                own = drift if drift > own else own
            for cluster in range(k):
                slack[stretch, cluster] = slack[stretch, cluster] * _ROUND_DOWN - (own + used_up[cluster])
            live = 0
            for cluster in range(k):
                candidates[np.uint64(live)] = cluster
                live += not slack[stretch, cluster] > 0
            if live == 1:
                continue
            for slot in range(live):
                renewed[slot] = np.inf
        for slot in range(live, live + GROUP):
            candidates[slot] = candidates[0]
        work += live * (end_tile - first_tile)

        for tile in range(first_tile, end_tile):
            slot = 0
            while live - slot > GROUP - 2:
                simd.score_group(values, tile, factors, candidates, slot, scores)
                slot += GROUP
            while slot < live:
                simd.score_pair(values, tile, factors, candidates, slot, scores)
                slot += 2

            best = second = simd.splat(np.inf)
            winner = simd.splat(0)
            for slot in range(live):
                score = simd.load(scores, slot)
                winner = simd.where_less(score, best, slot, winner)
                second = simd.least(second, simd.most(score, best))
                best = simd.least(score, best)
            norm = simd.load(norms, tile)
            doubt = simd.multiply_add(norm, by_norm, _UNDERFLOW)
            ceiling = simd.multiply_add(best, grow, doubt)
            ceiling = simd.where_less(best, FAR_CENTROID_SCORE / 10, ceiling, np.inf)
            # A centroid is surely farther than the nearest where score · shrink exceeds this.
            bar = ceiling + doubt
            lead = simd.where_less(bar, second * shrink, second * shrink - bar, 0)
            simd.store(found, 0, winner)
            simd.store(found, 1, lead)
            simd.store(found, 2, bar)
            if len(margins):
                simd.store(margins, tile, lead)

            for lane in range(min(LANES, count - tile * LANES)):
                place = np.uint64(tile * LANES + lane)
                label = candidates[np.uint32(np.int32(found[0, lane]))]
                if found[1, lane] == 0:
                    shortest = np.inf
                    for slot in range(live):
                        if not scores[slot, lane] * shrink > found[2, lane]:
                            distance = squared_distance(
                                rows, index(order[place]), centroids, candidates[slot]
                            )
                            if distance < shortest:
                                shortest, label = distance, candidates[slot]
                moves.places[np.uint64(moved)] = place
                moves.sources[np.uint64(moved)] = labels[place]
                moved += label != labels[place]
                labels[place] = label

            if bounded:
                for slot in range(live):
                    gaps[slot] = simd.least_lane(simd.load(scores, slot) * shrink - bar)
                reach_squared = max(simd.most_lane(ceiling + norm), _UNDERFLOW)
                reach = np.sqrt(reach_squared)
                for slot in range(live):
                    gap = max(gaps[slot], np.float32(0))
                    room = gap * _ROUND_DOWN / (np.sqrt(reach_squared + gap) + reach)
                    renewed[slot] = min(renewed[slot], room)
        if bounded:
            for slot in range(live):
                slack[stretch, candidates[slot]] = renewed[slot]
    return moved, work
