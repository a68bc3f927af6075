"""The kernel that labels dense points: screen in float32, skip by bounds, decide close calls in float64.

Points go through in tiles of 32. A stretch of tiles keeps, for every centroid, its *slack*: a lower bound
on how much farther that centroid is than the nearest, over all its points. Moves of the centroids use the
slack up, and only centroids with none left are scored. docs/algorithm.md derives the bounds.
"""

from typing import NamedTuple

import numpy as np

from kmeans_spark.kernels import simd
from kmeans_spark.kernels.arrays import Dense, Floats, Ints, Labels, Singles, index
from kmeans_spark.kernels.compiler import inlined, kernel
from kmeans_spark.kernels.distances import priced_distance
from kmeans_spark.kernels.products import GROUP, score_group, score_pair
from kmeans_spark.kernels.simd import LANES
from kmeans_spark.kernels.tiles import FAR_CENTROID_SCORE, Tiles

_EPSILON = 2.0**-24
_UNDERFLOW = np.float32(1e-30)
_ALL_SLACK = 1e30
_ROUND_DOWN = np.float32(1 - 8 * _EPSILON)


class Bounds(NamedTuple):
    """What one labelling leaves for the next. It saves work and never changes a label."""

    labels: Labels  # in the order of the tiles, and as long as they are
    slack: Singles  # (stretches, k rounded up to whole lanes), in the tiles' units; no rows: no bounds are kept


class Moves(NamedTuple):
    """The points that changed cluster, and the clusters that they left."""

    positions: Labels  # in the order of the tiles
    sources: Labels


def fresh_bounds(tiles: Tiles, k: int) -> Bounds:
    """Stretches are long enough that the slack takes about 64 bytes per point at most."""
    count, span = len(tiles.values), -(-k // (LANES * 16))
    slack = np.zeros((-(-count // span), -(-k // LANES) * LANES), np.float32)
    slack[:, k:] = np.inf
    return Bounds(np.zeros(count * LANES, np.int32), slack)


def empty_moves(count: int) -> Moves:
    """Room for `count` moves."""
    return Moves(np.empty(count, np.int32), np.empty(count, np.int32))


@inlined
def _spend_slack(slack: Singles, stretch: int, used_up: Singles, candidates: Ints) -> int:
    """Take the centroids' moves off a stretch's slack, and list and count those that have none left."""
    runs = slack.shape[1] // LANES
    # The points' own centroids, which had no slack, may have moved away by this much.
    own = simd.lanes(0)
    for run in range(runs):
        own = simd.maximum(own, simd.where_less(0, simd.load(slack, stretch * runs + run), 0, simd.load(used_up, run)))
    farthest, live = simd.max_of(own), 0
    for run in range(runs):
        left = simd.load(slack, stretch * runs + run) * _ROUND_DOWN - (simd.load(used_up, run) + farthest)
        simd.store(slack, stretch * runs + run, left)
        spent = simd.at_most(left, 0)
        for _ in range(simd.count_bits(spent)):
            candidates[np.uint64(live)] = run * LANES + simd.lowest_bit(spent)
            live += 1
            spent &= spent - 1
    return live


@kernel
def relabel(
    rows: Dense,
    tiles: Tiles,
    centroids: Floats,
    prices: Floats,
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
    values, norms, order, normalization = tiles
    (labels, slack), (positions, sources) = bounds, moves
    k, count = len(centroids), len(order)
    bounded = len(slack) > 0
    span = -(-len(values) // len(slack)) if bounded else len(values)

    # A score s of a point of squared length N is off by at most error · (8N + 3s).
    error = (rows.shape[1] + 8) * _EPSILON
    error *= 1.05 / (1 - 3 * error)
    shrink, grow, by_norm = np.float32(1 - 3 * error), np.float32(1 + 3 * error), np.float32(8 * error)

    room = k + LANES
    used_up, gaps, renewed = (np.zeros(room, np.float32), np.zeros(room, np.float32), np.empty(room, np.float32))
    candidates = np.zeros(room, np.int64)
    for cluster in range(k):
        used_up[cluster] = min(drifts[cluster] * normalization.scale * (1 + 8 * _EPSILON), _ALL_SLACK)
        candidates[cluster] = cluster
    scores, found = np.empty((room, LANES), np.float32), np.empty((2, LANES), np.float32)
    moved = work = 0

    for stretch in range(-(-len(values) // span)):
        live = _spend_slack(slack, stretch, used_up, candidates) if bounded else k
        if live == 1 and bounded:
            continue
        runs = -(-live // LANES)
        for run in range(runs):
            simd.store(renewed, run, simd.lanes(_ALL_SLACK))

        for tile in range(stretch * span, min((stretch + 1) * span, len(values))):
            work += live
            slot = 0
            while live - slot > GROUP - 2:
                score_group(values, tile, factors, candidates, slot, scores)
                slot += GROUP
            while slot < live:
                score_pair(values, tile, factors, candidates, slot, scores)
                slot += 2

            best = second = simd.lanes(np.inf)
            winner = simd.lanes(0)
            for slot in range(live):
                score = simd.load(scores, slot)
                winner = simd.where_less(score, best, candidates[slot], winner)
                second = simd.minimum(second, simd.maximum(score, best))
                best = simd.minimum(score, best)
            norm = simd.load(norms, tile)
            margin_of_error = simd.multiply_add(norm, by_norm, _UNDERFLOW)
            # A centroid is surely farther than the nearest where its score · shrink is above this cutoff.
            cutoff = simd.where_less(
                best, FAR_CENTROID_SCORE / 10, simd.multiply_add(best, grow, margin_of_error + margin_of_error), np.inf
            )
            if len(margins):
                simd.store(margins, tile, simd.maximum(second - best, 0))

            present = (1 << min(LANES, count - tile * LANES)) - 1
            close = simd.at_most(second * shrink, cutoff) & present
            if close:
                simd.store(found, 0, winner)
                simd.store(found, 1, cutoff)
                for _ in range(simd.count_bits(close)):
                    lane, shortest = simd.lowest_bit(close), np.inf
                    close &= close - 1
                    row = index(order[tile * LANES + lane])
                    for slot in range(live):
                        if not scores[slot, lane] * shrink > found[1, lane]:
                            distance = priced_distance(rows, row, centroids, prices, candidates[slot])
                            if distance < shortest:
                                shortest, found[0, lane] = distance, candidates[slot]
                winner = simd.load(found, 0)

            changed = simd.differ(winner, simd.load(labels, tile)) & present
            if changed:
                for _ in range(simd.count_bits(changed) if bounded else 0):
                    position = np.uint64(tile * LANES + simd.lowest_bit(changed))
                    changed &= changed - 1
                    positions[np.uint64(moved)], sources[np.uint64(moved)] = position, labels[position]
                    moved += 1
                simd.store(labels, tile, winner)

            if bounded:
                for slot in range(live):
                    gaps[slot] = simd.min_of(simd.load(scores, slot) * shrink - cutoff)
                reach = max(simd.max_of(cutoff + norm), _UNDERFLOW)  # squared, to any point's own centroid
                for run in range(runs):
                    gap = simd.maximum(simd.load(gaps, run), 0)
                    lead = gap * _ROUND_DOWN / (simd.sqrt(gap + reach) + np.sqrt(reach))
                    simd.store(renewed, run, simd.minimum(simd.load(renewed, run), lead))
        if bounded:
            for slot in range(live):
                slack[stretch, np.uint64(candidates[slot])] = renewed[slot]
    return moved, work
