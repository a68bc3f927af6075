"""Clustering a quantized sample by Hartigan's rule, with few full scans and many cheap sweeps over shortlists.

It starts from random points. Then centroids move from clusters that can spare them to clusters that gain from a
split. Then points are loosened from their clusters, and the loosening is taken away step by step.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Labels
from kmeans_spark.kernels.int8.hartigan import (
    Partition,
    Proposals,
    Splits,
    accept_moves,
    add_twins,
    fill_shortlists,
    follow_moves,
    propose_moves,
    shortlist_distances,
    split_by_sides,
)
from kmeans_spark.kernels.int8.quantize import empty_quantized, make_panels, with_prices
from kmeans_spark.kernels.screen import Moves, empty_moves
from kmeans_spark.kernels.simd import LANES
from kmeans_spark.kmeans.assign.flow import Choices
from kmeans_spark.kmeans.init.quantized_sample import QuantizedSample
from kmeans_spark.kmeans.init.seeding import draw_pivots, random_rows

_MIN_SHORTLIST = 4  # it grows as log₂ k, since a point has more close centroids where there are more
# Points in a batch all choose before any moves. The first scan has more batches, as its centroids move most.
_FIRST_BATCHES, _SCAN_BATCHES, _SWEEP_BATCHES = 16, 8, 4
_FIRST_PULL = 3.0  # Hartigan's own rule has 1
_MAX_RELOCATED = 0.1  # of the centroids at a time; more, and neighbours that could each be spared would both go
_MAX_FIRST_ROUNDS = 8
_POINTS_TO_JUDGE_A_SPLIT = 256  # the best splits are then made on all their points
# Sweeps repair part of a removal's damage, so at first a removal may cost twice what its split saves.
_FIRST_BOLDNESS = 2.0
# In a stage, a scan follows a relocation so that shortlists catch up with it, and points then have time to settle.
_SWEEPS_PER_STAGE, _SCAN_STEP, _RELOCATION_STEPS = 7, 1, (0, 2)
_MARGINS_PER_MISS = 16  # a high figure, since prices can make up for only the last few rows without harm
_MAX_ERROR_SHARE = 0.1  # of the cost


class Annealing:
    """One clustering of a sample. Threads share the work, and their number does not change the result."""

    def __init__(
        self,
        sample: QuantizedSample,
        k: int,
        on_sphere: bool,
        rng: np.random.Generator,
        pool: Executor,
        threads: int,
        shares: tuple[float, float] = (0, 1),
    ) -> None:
        """`shares`: the minimum and the maximum share of the weight in a cluster, which relocations work towards."""
        self._shares = shares
        self._sample, self._rng, self._pool, self._threads, self._k = sample, rng, pool, threads, k
        (count, width), (centre, unit) = sample.points.codes.shape, sample.normalization
        self._partition = Partition(
            sample.points,
            sample.weights,
            labels=np.full(count, -1, np.int32),
            shortlists=np.full((count, max(k.bit_length() - 1, _MIN_SHORTLIST)), -1, np.int32),
            sums=np.zeros((k, width)),
            cluster_weights=np.zeros(k),
            sizes=np.zeros(k, np.int64),
            centroids=empty_quantized(k, width),
            inertia=np.zeros(k),
            origin=np.pad(-centre * unit, (0, width - len(centre))) if on_sphere else np.empty(0),
            radius=unit,
        )
        self._proposals = Proposals(np.empty(count, np.int32), *np.zeros((2, count), np.float32))
        self._moves = empty_moves(count)
        self.assign(random_rows(sample.weights, k, rng), np.arange(k))

    def run(self, stages: int) -> None:
        """Improve the clustering. That takes a full scan to begin with, and one in each stage."""
        self._sweep(1.0, _FIRST_BATCHES, scan=True)
        for _ in range(_MAX_FIRST_ROUNDS):  # the random start may have missed more clusters than one round reaches
            self._sweep(_FIRST_PULL, _SWEEP_BATCHES)
            if self._relocate(1.0) < _MAX_RELOCATED * self._k:
                break
        steps = stages * _SWEEPS_PER_STAGE
        for step in range(steps):
            heat = min(max((steps - 2 - step) / (steps - 2 - _SCAN_STEP), 0), 1)  # the last two sweeps have none
            pull, is_scan = 1 + heat * (_FIRST_PULL - 1), step % _SWEEPS_PER_STAGE == _SCAN_STEP
            self._sweep(pull, _SCAN_BATCHES if is_scan else _SWEEP_BATCHES, is_scan)
            if step % _SWEEPS_PER_STAGE in _RELOCATION_STEPS:
                self._relocate(1 + heat * (_FIRST_BOLDNESS - 1))

    def means(self) -> Floats:
        """(k, d): the mean of each cluster, in the data's units."""
        (centre, unit), partition = self._sample.normalization, self._partition
        means: Floats = partition.sums[:, : len(centre)] / (unit * partition.cluster_weights[:, None])
        means += centre
        return means

    def choices(self, prices: Floats, listed: int) -> Choices:
        """Every point's few nearest clusters, by a scan under (k,) prices. All is in the data's units."""
        unit, everyone = self._sample.normalization.scale, np.arange(len(self._sample.weights))
        centroids = with_prices(self._partition.centroids, prices, unit)
        panels, squared = make_panels(centroids, np.arange(self._k)), np.empty((len(everyone), min(listed, LANES)))
        partition = self._partition._replace(centroids=centroids, shortlists=np.empty(squared.shape, np.int32))

        def scan(first: int, end: int) -> None:
            fill_shortlists(partition, everyone[first:end], panels)
            shortlist_distances(partition, everyone[first:end], squared)

        self._in_threads(scan, len(everyone))
        # Clusters that tie leave gaps in a list. Those go last, at an infinite distance.
        order = squared.argsort(axis=1, kind="stable")
        clusters = np.take_along_axis(partition.shortlists, order, axis=1)
        return Choices(np.maximum(clusters, 0), np.take_along_axis(squared, order, axis=1) / unit / unit)

    def assign(self, picks: Ints, clusters: Ints | Labels) -> None:
        """Move the picked points to these clusters."""
        self._proposals.targets[picks] = clusters
        self._accept(picks)

    def cost(self) -> float:
        """The sum of squared distances over all the data, as the last sweep over the sample estimates it."""
        total = self._proposals.costs.sum(dtype=np.float64) * self._sample.weight_unit
        return float(total / self._sample.normalization.scale / self._sample.normalization.scale)

    def is_precise(self) -> bool:
        """Whether the copies' errors are small beside the clusters. Far, tight groups need more than 8 bits."""
        errors = self._sample.weights * self._sample.points.errors.astype(np.float64) ** 2
        return bool(errors.sum() < _MAX_ERROR_SHARE * self._proposals.costs.sum(dtype=np.float64))

    def _sweep(self, pull: float, batches: int, scan: bool = False) -> None:
        for picks in np.array_split(np.arange(len(self._sample.weights)), batches):
            self._move_batch(picks, pull, scan)

    def _move_batch(self, picks: Ints, pull: float, scan: bool = False) -> None:
        partition = self._partition
        factors = partition.inertia / (partition.inertia + 1)
        panels = make_panels(partition.centroids, np.arange(self._k), factors) if scan else None

        def propose(first: int, end: int) -> None:
            if panels:
                fill_shortlists(partition, picks[first:end], panels)
            propose_moves(partition, picks[first:end], pull, self._proposals)

        self._in_threads(propose, len(picks))
        self._accept(picks)

    def _accept(self, picks: Ints) -> None:
        count = accept_moves(self._partition, picks, self._proposals.targets, self._moves)
        moves = Moves(self._moves.positions[:count], self._moves.sources[:count])
        self._in_threads(partial(follow_moves, self._partition, moves), self._k)

    def _relocate(self, boldness: float) -> int:
        """Free the centroids that cost least to lose, for splits that gain enough. Returns how many moved."""
        partition, k, labels = self._partition, self._k, self._partition.labels
        members, starts = np.argsort(labels, kind="stable"), np.append(0, np.cumsum(partition.sizes))
        pivots = draw_pivots(self._proposals.costs.astype(np.float64), labels, k, self._rng)
        sides, gains = np.zeros(len(labels), bool), np.empty(k)
        cut = partial(split_by_sides, partition, Splits(members, starts, pivots, sides, gains))
        self._in_threads(partial(cut, np.arange(k), _POINTS_TO_JUDGE_A_SPLIT), k)

        worth = self._worth_of_sizes()
        losses = np.bincount(labels, self._proposals.losses, k) + worth
        gains += worth
        freed = np.argsort(losses, kind="stable")[: int(_MAX_RELOCATED * k) + 1]
        gains[freed] = 0
        split = np.argsort(-gains, kind="stable")[: len(freed)]
        self._in_threads(partial(cut, split, len(labels)), len(split))
        gains[split] += worth[split] * (gains[split] > 0)
        worthwhile = boldness * gains[split] > np.maximum(losses[freed], 0)
        freed, split = freed[worthwhile], split[worthwhile]

        orphans = np.flatnonzero(np.isin(labels, freed))
        twins = np.full(k, -1, np.int32)
        twins[split] = freed
        leaving = np.flatnonzero(sides & (twins[labels] >= 0))
        labels[orphans], partition.sums[freed], partition.cluster_weights[freed], partition.sizes[freed] = -1, 0, 0, 0
        self.assign(leaving, twins[labels[leaving]])
        add_twins(partition.shortlists, twins)
        self._move_batch(orphans, 1.0)
        return len(freed)

    def _worth_of_sizes(self) -> Floats:
        """Roughly what it will cost to shed each cluster's excess weight, or, negated, to make up its lack."""
        loads = self._partition.cluster_weights
        misses = loads - np.clip(loads, *(np.array(self._shares) * loads.sum()))
        margin = np.median(np.abs(self._proposals.losses / self._sample.weights)) if misses.any() else 0.0
        worth: Floats = _MARGINS_PER_MISS * margin * misses * np.abs(misses) / loads.mean()
        return worth

    def _in_threads(self, work: Callable[[int, int], None], count: int) -> None:
        """Call work(first, end) on equal parts of a range."""
        cuts = [count * part // self._threads for part in range(self._threads + 1)]
        list(self._pool.map(work, cuts[:-1], cuts[1:]))
