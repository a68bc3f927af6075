"""A local search for good centroids on a sample, within a budget of work.

From a greedy seeding, it first moves many centroids at once, from where merging two clusters costs little to
where splitting one saves much. Then it moves one at a time, to a row drawn by cost, and keeps a move if the
clustering converges lower. When that stops paying, it starts afresh. Clusters that lie well apart end it at once.
"""

from dataclasses import dataclass

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints
from kmeans_spark.kernels.screen import empty_moves, fresh_bounds
from kmeans_spark.kernels.search.local_search import (
    BETTER,
    NOISE,
    SearchProblem,
    SearchState,
    converge_locally,
    copy_state,
    move_centroid,
    recount,
    try_swaps,
)
from kmeans_spark.kernels.search.split_merge import cheapest_merges, split_clusters
from kmeans_spark.kernels.search.work import PYTHON_CALL_WORK, distance_work, row_work, seeding_work, start_work
from kmeans_spark.kernels.simd import LANES
from kmeans_spark.kernels.tiles import factors_for, make_tiles, normalization_for
from kmeans_spark.kmeans.assigner import nearest
from kmeans_spark.kmeans.data.tile_hints import nearest_with_margins
from kmeans_spark.kmeans.geometry import Geometry
from kmeans_spark.kmeans.init.seeding import draw_pivots, greedy_rows, greedy_trials
from kmeans_spark.kmeans.trail import Trail

_SPLIT_ROUNDS = 4  # of 2-means, enough to tell a good split from a bad one
_SWAPS_PER_BATCH = 256
_AGREEING_STARTS = 8  # so many starts that end at one cost make a better one unlikely
_MIN_RESTART_BUDGET = 4  # times the work of seeding; with less, a restart could not catch up
_TRIES_PER_CENTROID = 10
# Iterating repairs part of a merge's damage, so at first a merge may cost twice what its split saves.
_FIRST_BOLDNESS, _BOLDNESS_DECAY = 2.0, 1.25
# Clusters are well apart if the cheapest merge costs twice what the costliest cluster holds, and all but a few rows
# are over a tenth of the gap between two centroids away from the border between them.
_SPARING_MARGIN, _BORDER, _STRAY_SHARE = 2.0, 0.1, 1e-3
_PIVOT_WORK, _DRAW_WORK = 60, 10  # cycles per row, to draw each cluster's pivot and to draw rows by cost
_PIVOT_VALUES = 1 << 13  # of the rows that the others are ordered by; they stay in the L1 cache
_SMALL_CLUSTER = 100  # rows; in larger clusters one row hardly moves the centroid
_SMALL_CLUSTER_PER_FEATURE = 4  # among many features, the centroids are so nearly equally far that a little matters
_MAX_HARTIGAN_WORK = 1 << 22  # for a sweep, about a millisecond


@dataclass(frozen=True)
class SearchResult:
    """The best centroids of a search, and the steps to them."""

    centroids: Floats
    cost: float  # a sum of squared distances, as the sample estimates it
    trail: Trail
    is_settled: bool  # no other search could do better


def search_problem(rows: Floats, weights: Floats, guide: Floats, geometry: Geometry, complete: bool) -> SearchProblem:
    """Order the rows so that neighbours share a tile: by `guide` centroid, then by nearest of many rows."""
    count, width = rows.shape
    pivots = rows[: min(count // LANES, _PIVOT_VALUES // width)]
    labels, margins = nearest_with_margins(rows, guide)
    order = np.lexsort((margins, nearest(rows, pivots) if len(pivots) > len(guide) else labels, labels))
    rows, weights = rows[order], weights[order]
    tiles = make_tiles(rows, np.arange(count, dtype=np.int32), normalization_for(rows))
    # Single rows matter in small clusters, but only of the data itself: in a sample they are noise.
    small = count <= max(_SMALL_CLUSTER, _SMALL_CLUSTER_PER_FEATURE * width) * len(guide)
    small &= count * len(guide) * distance_work(width) <= _MAX_HARTIGAN_WORK
    return SearchProblem(rows, weights, tiles, geometry.on_sphere, complete and small and not geometry.on_sphere)


class Search:
    """One line of search. It changes nothing that another shares, so several can run in threads."""

    def __init__(self, problem: SearchProblem, rng: np.random.Generator, tolerance: float, trail_share: float) -> None:
        self._problem, self._rng, self._tolerance, self._trail_share = problem, rng, tolerance, trail_share
        self._moves = empty_moves(len(problem.rows))
        self._budget = 0

    def run(self, start: Floats, budget: int) -> SearchResult:
        """Search from (k, d) centroids for `budget` cycles of work. The result is never worse than `start`."""
        problem, k = self._problem, len(start)
        count, width = problem.rows.shape
        restart_work = seeding_work(count, k * greedy_trials(k), width)
        self._budget = budget
        best, agreeing = self._improve(start), 1
        while (
            agreeing < _AGREEING_STARTS
            and not best.is_settled
            and self._budget > _MIN_RESTART_BUDGET * restart_work
            and best.cost > 0
        ):
            self._budget -= restart_work
            found = self._improve(problem.rows[greedy_rows(problem.rows, problem.weights, k, self._rng)])
            if found.cost < best.cost * (1 - NOISE * self._tolerance) * BETTER:
                agreeing = 0
            agreeing += found.cost * (1 - NOISE * self._tolerance) * BETTER <= best.cost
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

    def _improve(self, start: Floats) -> SearchResult:
        self._trail, self._steps = Trail(self._trail_share), 0
        self._begin(start)
        self._trail.add("start", 1, start, self._cost)
        copy_state(self._state, self._trial)
        self._converge_trial(self._cost, np.inf)
        self._accept_if_better()
        is_settled = len(start) == 1 or self._is_well_apart()
        for step in (self._split_and_merge, self._swap):
            if not is_settled:
                cost = self._cost
                step()
                is_settled = self._cost < cost and self._is_well_apart()
        return SearchResult(self._state.centroids.copy(), self._cost, self._trail, is_settled)

    def _is_well_apart(self) -> bool:
        """Whether no search could gain: no centroid can be spared, and hardly a row is near a border."""
        centroids, weights, labels = self._state.centroids, self._problem.weights, self._state.bounds.labels
        labels = labels[: len(weights)]
        if not self._merges()[1].min() > _SPARING_MARGIN * np.bincount(labels, self._costs).max():
            return False
        squared_gaps = 2 * cheapest_merges(centroids, np.ones(len(centroids)))[1]  # to the nearest other centroid
        # A row's margin is twice the gap times its distance from the border, in the units of the tiles.
        margins = nearest_with_margins(self._problem.rows, centroids)[1]
        near_border = margins < (2 * _BORDER * squared_gaps * self._problem.tiles.normalization.scale**2)[labels]
        return bool(weights[near_border].sum() <= _STRAY_SHARE * weights.sum())

    def _begin(self, centroids: Floats) -> None:
        problem = self._problem
        self._state, self._trial = (self._new_state(centroids) for _ in range(2))
        self._state.bounds.labels[: len(problem.rows)] = nearest(problem.rows, centroids)
        self._budget -= start_work(len(problem.rows), *centroids.shape)
        self._costs = np.empty(len(problem.rows))
        self._cost = recount(problem, self._state, self._costs)

    def _new_state(self, centroids: Floats) -> SearchState:
        k, tiles = len(centroids), self._problem.tiles
        factors, bounds = factors_for(centroids, tiles.normalization), fresh_bounds(tiles, k)
        sums = np.zeros_like(centroids)
        return SearchState(centroids.copy(), factors, np.zeros(k), bounds, sums, np.zeros(k), np.zeros(k, np.int64))

    def _converge_trial(self, cost: float, to_beat: float) -> None:
        self._budget -= converge_locally(self._problem, self._trial, self._moves, cost, to_beat, self._tolerance)[1]

    def _accept_if_better(self) -> bool:
        """A running cost can drift, so the verdict comes from a fresh sum."""
        costs = np.empty_like(self._costs)
        cost = recount(self._problem, self._trial, costs)
        self._budget -= len(costs) * row_work(self._state.centroids.shape[1]) + PYTHON_CALL_WORK
        if not cost < self._cost * BETTER:
            return False
        self._state, self._trial, self._cost, self._costs = self._trial, self._state, cost, costs
        self._steps += 1
        self._trail.add("search", self._steps, self._state.centroids.copy(), cost)
        return True

    def _splits(self) -> tuple[Floats, Floats]:
        labels = self._state.bounds.labels[: len(self._costs)]
        pivots = draw_pivots(self._costs, labels, len(self._state.cluster_weights), self._rng)
        self._budget -= len(labels) * (_SPLIT_ROUNDS * row_work(self._state.centroids.shape[1]) + _PIVOT_WORK)
        return split_clusters(self._problem, self._state, pivots, _SPLIT_ROUNDS)

    def _merges(self) -> tuple[Ints, Floats]:
        state = self._state
        self._budget -= len(state.cluster_weights) ** 2 * distance_work(state.centroids.shape[1]) // 2
        return cheapest_merges(state.centroids, np.maximum(state.cluster_weights, 0) * (state.sizes > 0))

    def _split_and_merge(self) -> None:
        boldness = _FIRST_BOLDNESS
        while boldness >= 1 and self._budget > 0:
            clusters, targets = self._plan_splits_and_merges(boldness)
            if len(clusters):
                copy_state(self._state, self._trial)
                rises = [
                    move_centroid(self._problem, self._trial, cluster, targets, at)
                    for at, cluster in enumerate(clusters)
                ]
                self._converge_trial(self._cost + sum(rises), self._cost)
            if not (len(clusters) and self._accept_if_better()):
                boldness /= _BOLDNESS_DECAY

    def _plan_splits_and_merges(self, boldness: float) -> tuple[list[int], Floats]:
        """New positions for some centroids: pairs merge, and each freed one takes half of another cluster."""
        (halves, savings), (partners, merge_costs) = self._splits(), self._merges()
        centroids, cluster_weights = self._state.centroids, np.maximum(self._state.cluster_weights, 1e-300)
        targets: dict[int, Floats] = {}
        merges = iter(np.argsort(merge_costs, kind="stable").tolist())
        for split in np.argsort(-savings, kind="stable").tolist():
            if split in targets:
                continue
            pairs = ([cluster, int(partners[cluster])] for cluster in merges)
            pair = next((pair for pair in pairs if split not in pair and targets.keys().isdisjoint(pair)), None)
            if pair is None or not merge_costs[pair[0]] < boldness * savings[split]:
                break
            targets[pair[1]] = np.average(centroids[pair], axis=0, weights=cluster_weights[pair])
            targets[pair[0]], targets[split] = halves[2 * split], halves[2 * split + 1]
        return list(targets), np.array(list(targets.values()))

    def _swap(self) -> None:
        k = len(self._state.cluster_weights)
        # Enough failures to try each centroid a few times, and each pair of clusters about once.
        patience, failures = _TRIES_PER_CENTROID * k + k * k // 2, 0
        while failures < patience and self._budget > 0 and self._cost > 0:
            size = min(_SWAPS_PER_BATCH, patience - failures)
            cumulative = np.cumsum(self._costs)
            rows = np.searchsorted(cumulative, self._rng.random(size) * cumulative[-1])
            # The cheaper of two centroids to spare; any can still be drawn.
            rivals, merge_costs = self._rng.integers(k, size=(2, size)), self._merges()[1]
            swaps = np.column_stack([np.where(merge_costs[rivals[0]] < merge_costs[rivals[1]], *rivals), rows])
            better, tried, work = try_swaps(
                self._problem, self._state, self._trial, self._moves, self._cost, swaps, self._tolerance, self._budget
            )
            self._budget -= work + _DRAW_WORK * len(cumulative) + PYTHON_CALL_WORK
            failures = 0 if better and self._accept_if_better() else failures + tried
