"""A local search for good centroids on a sample, within a budget of work.

From a greedy seeding, it first moves many centroids at once, from where merging two clusters costs little to
where splitting one saves much. Then it moves one at a time, to a row drawn by cost, and keeps a move if the
clustering settles lower. When that stops paying, it starts afresh.
"""

from dataclasses import dataclass

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints
from kmeans_spark.core.geometry import Geometry
from kmeans_spark.core.nearest import Centroids
from kmeans_spark.core.regrouping import cheapest_merges, split_clusters
from kmeans_spark.core.screen import fresh_bounds, room_for_moves
from kmeans_spark.core.seeding import greedy_rows, greedy_trials
from kmeans_spark.core.settling import BETTER, Problem, State, copy_state, place, recount, settle, try_swaps
from kmeans_spark.core.simd import LANES
from kmeans_spark.core.tiles import factors_for, frame_for, make_tiles
from kmeans_spark.core.trail import Trail

_SPLIT_ROUNDS = 4
_SWAPS_A_BATCH = 256
_AGREEING_STARTS = 8


@dataclass(frozen=True)
class Found:
    centroids: Floats
    cost: float  # a sum of squared distances, as the sample estimates it
    trail: Trail


def prepare(rows: Floats, weights: Floats, guide: Floats, geometry: Geometry, complete: bool) -> Problem:
    """Order the rows so that neighbours share a tile: by `guide` centroid, then by nearest of many rows."""
    count, width = rows.shape
    pivots = rows[: min(count // LANES, (1 << 13) // width)]
    labels, margins = Centroids(guide).nearest_with_margins(rows)
    order = np.lexsort((margins, Centroids(pivots).nearest(rows) if len(pivots) > len(guide) else labels, labels))
    rows, weights = rows[order], weights[order]
    tiles = make_tiles(rows, np.arange(count, dtype=np.int32), frame_for(rows))
    # Single rows matter in small clusters, but only of the data itself: in a sample they are noise.
    small = count <= 100 * len(guide) and count * len(guide) * (width + 12) <= 1 << 22
    return Problem(rows, weights, tiles, geometry.on_sphere, complete and small and not geometry.on_sphere)


class Search:
    """One line of search. It changes nothing that another shares, so several can run in threads."""

    def __init__(self, problem: Problem, rng: np.random.Generator, tolerance: float, trail_share: float) -> None:
        self._problem, self._rng, self._tolerance, self._trail_share = problem, rng, tolerance, trail_share
        self._moves = room_for_moves(len(problem.rows))
        self._budget = 0

    def run(self, start: Floats, budget: int) -> Found:
        """Never worse than `start`."""
        problem, k = self._problem, len(start)
        count, width = problem.rows.shape
        seeding_work = count * k * greedy_trials(k) * (width + 8) // 12
        self._budget = budget
        best, agreeing = self._improve(start), 1
        while agreeing < _AGREEING_STARTS and self._budget > 4 * seeding_work and best.cost > 0 and k > 1:
            self._budget -= seeding_work
            found = self._improve(problem.rows[greedy_rows(problem.rows, problem.weights, k, self._rng)])
            if found.cost < best.cost * (1 - 10 * self._tolerance) * BETTER:
                agreeing = 0
            agreeing += found.cost * (1 - 10 * self._tolerance) * BETTER <= best.cost
            best = min(best, found, key=lambda result: result.cost)
        return best

    def with_one_more(self, centroids: Floats) -> Floats:
        """The centroids, with the cluster split that gains most from it."""
        self._begin(centroids)
        halves, savings = self._splits()
        best = int(np.argmax(savings))
        grown = np.vstack([centroids, halves[2 * best]])
        grown[best] = halves[2 * best + 1]
        return grown

    def _improve(self, start: Floats) -> Found:
        self._trail, self._steps = Trail(self._trail_share), 0
        self._begin(start)
        self._trail.add("start", 1, start, self._cost)
        copy_state(self._state, self._trial)
        self._settle_trial(self._cost, np.inf)
        self._accept_if_better()
        if len(start) > 1:
            self._regroup()
            self._swap()
        return Found(self._state.centroids.copy(), self._cost, self._trail)

    def _begin(self, centroids: Floats) -> None:
        problem = self._problem
        self._state, self._trial = (self._new_state(centroids) for _ in range(2))
        self._state.bounds.labels[: len(problem.rows)] = Centroids(centroids).nearest(problem.rows)
        self._budget -= len(problem.rows) * (centroids.size // 16 + 10 * centroids.shape[1])
        self._costs = np.empty(len(problem.rows))
        self._cost = recount(problem, self._state, self._costs)

    def _new_state(self, centroids: Floats) -> State:
        k, tiles = len(centroids), self._problem.tiles
        factors, bounds = factors_for(centroids, tiles.frame), fresh_bounds(tiles, k)
        sums = np.zeros_like(centroids)
        return State(centroids.copy(), factors, np.zeros(k), bounds, sums, np.zeros(k), np.zeros(k, np.int64))

    def _settle_trial(self, cost: float, to_beat: float) -> None:
        self._budget -= settle(self._problem, self._trial, self._moves, cost, to_beat, self._tolerance)[1]

    def _accept_if_better(self) -> bool:
        """A running cost can drift, so the verdict comes from a fresh sum."""
        costs = np.empty_like(self._costs)
        cost = recount(self._problem, self._trial, costs)
        self._budget -= len(costs) * (3 * self._state.centroids.shape[1] + 40) + 100_000
        if not cost < self._cost * BETTER:
            return False
        self._state, self._trial, self._cost, self._costs = self._trial, self._state, cost, costs
        self._steps += 1
        self._trail.add("search", self._steps, self._state.centroids.copy(), cost)
        return True

    def _splits(self) -> tuple[Floats, Floats]:
        """Each cluster's pivot is a member drawn by cost: the winner of a race of exponential clocks."""
        labels, k = self._state.bounds.labels[: len(self._costs)], len(self._state.masses)
        speeds = self._costs / self._rng.exponential(size=len(labels))
        fastest, pivots = np.zeros(k), np.zeros(k, np.int64)
        np.maximum.at(fastest, labels, speeds)
        winners = np.flatnonzero(speeds == fastest[labels])
        pivots[labels[winners]] = winners
        self._budget -= len(labels) * (_SPLIT_ROUNDS * (3 * self._state.centroids.shape[1] + 40) + 60)
        return split_clusters(self._problem, self._state, pivots, _SPLIT_ROUNDS)

    def _merges(self) -> tuple[Ints, Floats]:
        state = self._state
        self._budget -= len(state.masses) ** 2 * (state.centroids.shape[1] + 12) // 2
        return cheapest_merges(state.centroids, np.maximum(state.masses, 0) * (state.sizes > 0))

    def _regroup(self) -> None:
        # Settling repairs part of a merge's damage, so moves that look like a loss are tried at first.
        boldness = 2.0
        while boldness >= 1 and self._budget > 0:
            clusters, places = self._regrouping(boldness)
            if len(clusters):
                copy_state(self._state, self._trial)
                rises = [place(self._problem, self._trial, cluster, places, at) for at, cluster in enumerate(clusters)]
                self._settle_trial(self._cost + sum(rises), self._cost)
            if not (len(clusters) and self._accept_if_better()):
                boldness /= 1.25

    def _regrouping(self, boldness: float) -> tuple[list[int], Floats]:
        """New places for some centroids: pairs merge, and each freed one takes half of another cluster."""
        (halves, savings), (partners, prices) = self._splits(), self._merges()
        centroids, masses = self._state.centroids, np.maximum(self._state.masses, 1e-300)
        places: dict[int, Floats] = {}
        merges = iter(np.argsort(prices, kind="stable").tolist())
        for split in np.argsort(-savings, kind="stable").tolist():
            if split in places:
                continue
            pairs = ([cluster, int(partners[cluster])] for cluster in merges)
            pair = next((pair for pair in pairs if split not in pair and places.keys().isdisjoint(pair)), None)
            if pair is None or not prices[pair[0]] < boldness * savings[split]:
                break
            places[pair[1]] = np.average(centroids[pair], axis=0, weights=masses[pair])
            places[pair[0]], places[split] = halves[2 * split], halves[2 * split + 1]
        return list(places), np.array(list(places.values()))

    def _swap(self) -> None:
        k = len(self._state.masses)
        patience, failures = 10 * k + k * k // 2, 0
        while failures < patience and self._budget > 0 and self._cost > 0:
            size = min(_SWAPS_A_BATCH, patience - failures)
            cumulative = np.cumsum(self._costs)
            rows = np.searchsorted(cumulative, self._rng.random(size) * cumulative[-1])
            # The cheaper of two centroids to spare; any can still be drawn.
            rivals, prices = self._rng.integers(k, size=(2, size)), self._merges()[1]
            swaps = np.column_stack([np.where(prices[rivals[0]] < prices[rivals[1]], *rivals), rows])
            better, tried, work = try_swaps(
                self._problem, self._state, self._trial, self._moves, self._cost, swaps, self._tolerance, self._budget
            )
            self._budget -= work + 10 * len(cumulative) + 100_000
            failures = 0 if better and self._accept_if_better() else failures + tried
