"""Starting centroids, as rows of a sample."""

import math

import numpy as np

from kmeans_spark.core import simd
from kmeans_spark.core.arrays import Floats, Ints, Singles
from kmeans_spark.core.compiled import kernel
from kmeans_spark.core.simd import LANES
from kmeans_spark.core.tiles import frame_for, make_tiles


def random_rows(weights: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Up to k distinct rows, drawn by weight."""
    return np.argsort(rng.exponential(size=len(weights)) / weights, kind="stable")[:k]


def greedy_trials(k: int) -> int:
    return 2 + int(math.log(k))


def greedy_rows(rows: Floats, weights: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Up to k distinct rows by greedy k-means++: of a few drawn by cost, take the one that saves most."""
    if k >= len(rows):
        return np.arange(len(rows))
    tiles = make_tiles(rows, np.arange(len(rows), dtype=np.int32), frame_for(rows))
    shares = np.zeros(tiles.norms.shape, np.float32)
    shares.ravel()[: len(rows)] = weights / weights.sum()
    draws = rng.random((k, greedy_trials(k)))
    chosen = _greedy(tiles.values, shares, int(random_rows(weights, 1, rng)[0]), draws)
    # Rows that float32 cannot tell apart make up the number.
    return np.concatenate([chosen, np.setdiff1d(np.arange(k), chosen)])[:k]


@kernel
def _greedy(tiles: Singles, shares: Singles, first: int, draws: Floats) -> Ints:
    count, width, _ = tiles.shape
    k, trials = draws.shape
    chosen, candidates = np.empty(k, np.int64), np.empty(trials, np.int64)
    nearest = np.full((count, LANES), np.float32(np.inf))
    offers = np.empty((trials, count, LANES), np.float32)
    points = np.empty((trials, width), np.float32)
    savings, cumulative = np.empty(trials), np.empty(count)
    for step in range(k):
        for trial in range(trials):
            row = _draw(nearest, shares, cumulative, draws[step, trial]) if step else first
            candidates[trial], savings[trial] = row, 0.0
            for column in range(width):
                points[trial, column] = tiles[row // LANES, column, row % LANES]
        for tile in range(count):
            current, share = simd.load(nearest, tile), simd.load(shares, tile)
            for trial in range(0, trials, 2):  # two at a time hide each other's latency
                other = min(trial + 1, trials - 1)
                left = right = simd.lanes(0)
                for column in range(width):
                    feature = simd.load(tiles, tile * width + column)
                    gap, other_gap = feature - points[trial, column], feature - points[other, column]
                    left, right = (simd.multiply_add(gap, gap, left), simd.multiply_add(other_gap, other_gap, right))
                left, right = simd.least(left, current), simd.least(right, current)
                simd.store(offers, trial * count + tile, left)
                simd.store(offers, other * count + tile, right)
                savings[trial] += simd.sum_of((current - left) * share)
                if other != trial:
                    savings[other] += simd.sum_of((current - right) * share)
        best, total = 0, 0.0
        for trial in range(trials):
            best = trial if savings[trial] > savings[best] else best
        for tile in range(count):
            offer = simd.load(offers, best * count + tile)
            simd.store(nearest, tile, offer)
            total += simd.sum_of(offer * simd.load(shares, tile))
            cumulative[tile] = total
        chosen[step] = candidates[best]
        if not total > 0:
            return chosen[: step + 1]
    return chosen


@kernel
def _draw(nearest: Singles, shares: Singles, cumulative: Floats, uniform: float) -> int:
    """A row, in proportion to its cost: first the tile, then the lane."""
    target = uniform * cumulative[-1]
    tile, end = 0, len(cumulative) - 1
    while tile < end:
        middle = (tile + end) // 2
        tile, end = (tile, middle) if cumulative[middle] > target else (middle + 1, end)
    target -= cumulative[tile - 1] if tile else 0.0
    row = tile * LANES
    for lane in range(LANES):
        cost = nearest[tile, lane] * shares[tile, lane]
        if cost > 0:
            row, target = tile * LANES + lane, target - cost
            if target < 0:
                break
    return row
