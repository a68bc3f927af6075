"""Sending only what changed. After the first pass, few rows change cluster, and exact sums can be corrected."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.assigner import Assigner, squared_gaps
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.centroids import Centroids
from kmeans_spark.kmeans.data.dataset import BlockFunction, Dataset
from kmeans_spark.kmeans.data.hints import Changes, Move
from kmeans_spark.kmeans.lloyd import partial_sums
from kmeans_spark.kmeans.rounded_sums import total_sums
from kmeans_spark.kmeans.sums import ClusterSums, add_up

# A cost that has fallen to this share of its peak is mostly rounding, and is measured afresh.
_CANCELLED = 1e-10
_ALWAYS_SENT_VALUES = 1 << 18
_NO_HINTS = "blocks with no hints"


@dataclass
class RunningTotals:
    """The sums of a run's last pass, which the next pass corrects."""

    assigner: Assigner | None = None  # of the last pass
    costs: Floats = field(default_factory=lambda: np.zeros(0))
    peak_costs: Floats = field(default_factory=lambda: np.zeros(0))
    move: Move = field(default_factory=Move)  # names the hints that the pass left in the blocks
    last: ClusterSums | None = None  # a checkpoint leaves these out, as one pass restores them
    has_lost_hints: bool = False

    def sums(self, data: Dataset, assigner: Assigner) -> ClusterSums:
        """The sums of all the points under this assigner."""
        if self.assigner is None or self.assigner.shape != assigner.shape:
            return self._count_afresh(data, assigner, Move())
        if not assigner.sends_changes:
            if self.last is not None and self.assigner.is_same(assigner):
                return self.last
            return self._count_afresh(data, assigner, assigner.move_from(self.assigner, self.move))
        if self.last is None:
            self.last = _whole_sums(data, self.assigner, self.move).with_costs(self.costs)
        if self.assigner.is_same(assigner):
            return self.last

        before, after = self.assigner.centroids, assigner.centroids
        move = assigner.move_from(self.assigner, self.move)
        changes = self._changes(data, before, assigner, move)
        # About any centroid c, a cluster costs what it does about its mean, plus weight · |c − mean|².
        savings = self.last.weights * (squared_gaps(before, self.last.means) - squared_gaps(after, self.last.means))
        carried = np.maximum(self.costs - savings, 0)
        change = sum((piece.costs for piece in changes), np.zeros(len(after)))
        peak_costs, costs = (
            np.maximum(self.peak_costs, np.maximum(carried, np.abs(change))),
            np.maximum(carried + change, 0),
        )
        if (peak_costs * _CANCELLED > np.maximum(costs, np.median(costs))).any():
            return self._count_afresh(data, assigner, move.then(np.zeros(len(after)), np.zeros(len(after), bool)))
        self.last = add_up([self.last, *changes]).with_costs(costs)
        self.assigner, self.move, self.costs, self.peak_costs = assigner, move, costs, peak_costs
        return self.last

    def _changes(self, data: Dataset, before: Floats, assigner: Assigner, move: Move) -> list[ClusterSums]:
        """A block that has lost its hints needs the earlier centroids too. Large ones are sent only once one has."""
        if before.size > _ALWAYS_SENT_VALUES and not self.has_lost_hints:
            found = data.map_reduce(_changed_sums, _Request(assigner, move, None))
            if _NO_HINTS not in found:
                return list(found.values())
            self.has_lost_hints = True
        return list(data.map_reduce(_changed_sums, _Request(assigner, move, Centroids(before[move.moved]))).values())

    def _count_afresh(self, data: Dataset, assigner: Assigner, move: Move) -> ClusterSums:
        self.assigner, self.last = assigner, None  # their memory is needed for the new sums
        self.last = _whole_sums(data, assigner, move)
        self.move, self.costs, self.peak_costs = move, self.last.costs, self.last.costs
        return self.last


@dataclass(frozen=True)
class DeltaSums:
    """A dataset that answers the loop's `partial_sums` from running totals, and passes other functions on."""

    data: Dataset
    totals: RunningTotals

    def map_reduce(self, function: BlockFunction, shared: Any = None) -> dict[Any, Any]:
        """As `Dataset.map_reduce`."""
        if function is partial_sums:
            return {0: self.totals.sums(self.data, shared)}
        return self.data.map_reduce(function, shared)


@dataclass(frozen=True)
class _Request:
    assigner: Assigner
    move: Move
    moved_from: Centroids | None  # where the centroids that moved were before

    @cached_property
    def earlier(self) -> Assigner:
        assert self.moved_from is not None
        centroids = self.assigner.centroids.copy()
        centroids[self.move.moved] = self.moved_from.values
        return self.assigner.moved_to(centroids)


def _changed_sums(block: Block, request: _Request) -> Iterable[tuple[int | str, ClusterSums | int]]:
    labelling = request.assigner.relabel(block, request.move)
    # The hints can be lost, or taken by another attempt at this task.
    if labelling.changes is None and request.moved_from is None:
        return [(_NO_HINTS, 1)]
    changes = labelling.changes or Changes.between(request.earlier.labels(block.rows), labelling.by_row())
    return request.assigner.changes_in_sums(block, changes).by_key() if len(changes.rows) else ()


def _whole_sums(data: Dataset, assigner: Assigner, move: Move) -> ClusterSums:
    return total_sums(data, _sums_leaving_hints, (assigner, move), assigner.shape)


def _sums_leaving_hints(block: Block, request: tuple[Assigner, Move]) -> ClusterSums:
    assigner, move = request
    return assigner.sums(block, assigner.relabel(block, move).by_row())
