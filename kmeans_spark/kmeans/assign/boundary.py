"""One pass that weighs the clusters, and brings a bounded sample of the rows that a change of prices might move.

Rows close to a boundary are all there. One that is farther in stands for many, so that a large change is
estimated well, and the small one that follows is exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Hashes, Ints, Labels, Mask
from kmeans_spark.kmeans.assign.flow import Choices
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.sampling.priority import salt_for, uniform
from kmeans_spark.kmeans.sums import sizes_and_weights

_EVEN_SHARE = 1 / 4  # of the sample is drawn regardless of boundaries, so that no cluster goes unseen
_HEAVY = 1 / 4  # of a cluster's mean weight; identical rows that weigh this much are always drawn
_SPARE = 2  # a block first sends this many times its fair part of the sample
_CERTAIN = 1e280  # an importance that no other reaches, and whose priority is still finite
_SALT = salt_for(0, 100)


@dataclass(frozen=True)
class Boundary:
    """The sample, with identical rows as one."""

    loads: Floats  # (k,): the exact weight of each cluster
    choices: Choices
    weights: Floats  # that each stands for
    is_certain: Mask  # whether it stands for itself alone
    is_complete: bool  # every row is here
    hashes: Hashes | None = None  # of their values, ascending

    @classmethod
    def of(cls, choices: Choices, weights: Floats, k: int) -> "Boundary":
        """Of distinct rows that are in memory."""
        loads = np.bincount(choices.clusters[:, 0], weights, k).astype(np.float64)
        return cls(loads, choices, weights, np.ones(len(weights), bool), is_complete=True)

    @cached_property
    def depth(self) -> float:
        """How far prices can move apart before a typical row prefers a cluster that it does not list."""
        priced = self.choices.priced
        if priced.shape[1] == len(self.loads):
            return np.inf
        depths = np.where(np.isfinite(priced), priced, -np.inf).max(axis=1) - priced[:, 0]
        return float(np.median(depths) or np.abs(priced[:, 0]).max() or 1)


def draw_boundary(
    data: Dataset, assigner: Assigner, stats: DatasetStats, size: int, listed: int, step: Floats
) -> Boundary:
    """About `size` rows with `listed` choices each. `step`, the last change of prices, tells where the next may be."""
    # The second try is for data in such an order that one block holds most of the sample.
    for spare in (_SPARE, np.inf):
        found = data.map_reduce(_draw_from, _Request(assigner, stats, size, listed, step, spare))
        drawn: _Drawn = found["rows"].merged()
        if len(drawn.rows.keys) > size or not drawn.cut:
            break
    rows = drawn.rows
    with np.errstate(divide="ignore"):
        chances = np.clip(rows.importance / drawn.cut, min(_EVEN_SHARE * size / stats.count, 1), 1)
    hashes, first, slots = np.unique(rows.values, return_index=True, return_inverse=True)
    return Boundary(
        loads=found["loads"].rounded(assigner.shape[0])[:, 0],
        choices=Choices(rows.clusters[first], rows.priced[first]),
        weights=np.bincount(slots, rows.copies * rows.weights / chances).astype(np.float64),
        is_certain=np.bincount(slots, chances < 1) == 0,
        is_complete=not drawn.cut,
        hashes=hashes,
    )


@dataclass(frozen=True)
class _Request:
    assigner: Assigner
    stats: DatasetStats
    size: int
    listed: int
    step: Floats
    spare: float


class _Rows(NamedTuple):
    keys: Hashes
    values: Hashes
    copies: Ints
    weights: Floats
    importance: Floats
    priorities: Floats
    clusters: Labels
    priced: Floats


@dataclass(frozen=True)
class _Drawn:
    """All the rows whose priority is above `cut`. They are merged only when there are twice too many."""

    pieces: tuple[_Rows, ...]
    cut: float
    size: int

    @property
    def rows(self) -> _Rows:
        (rows,) = self.pieces
        return rows

    def __add__(self, other: "_Drawn") -> "_Drawn":
        both = _Drawn(self.pieces + other.pieces, max(self.cut, other.cut), self.size)
        return both.merged() if sum(len(piece.keys) for piece in both.pieces) > 2 * self.size else both

    def merged(self) -> "_Drawn":
        rows = _Rows(*map(np.concatenate, zip(*self.pieces, strict=True)))
        _, first, slots = np.unique(rows.keys, return_index=True, return_inverse=True)
        cut = max(self.cut, _cut(rows.priorities[first], self.size + 1))
        kept = rows.priorities[first] > cut
        copies = np.bincount(slots, rows.copies, len(first)).astype(np.int64)[kept]
        picked = _Rows._make(column[first[kept]] for column in rows)
        return replace(self, pieces=(picked._replace(copies=copies),), cut=cut)


def _cut(priorities: Floats, count: int) -> float:
    """The priority that `count` of these are above; 0 if there are no more than that."""
    return float(np.partition(priorities, -count - 1)[-count - 1]) if len(priorities) > count else 0.0


def _draw_from(block: Block, request: _Request) -> Iterator[tuple[str, Any]]:
    assigner, stats, keys = request.assigner, request.stats, block.keys()
    room = int(min(request.spare * request.size * len(block) / stats.count + 1024, request.size + 1))
    # Where most rows will be sent, one scan serves for their margins and their choices.
    nearest = Choices(*assigner.nearest_several(block.rows, request.listed if 2 * room >= len(block) else 2))
    pair, margins = nearest.clusters[:, :2], nearest.priced[:, 1] - nearest.priced[:, 0]
    yield "loads", sizes_and_weights(np.ascontiguousarray(pair[:, 0]), block.weights, assigner.shape[0])[1]

    draws = uniform(keys, _SALT)
    importance = _importance(pair, margins, stats.copies(keys) * block.weights_of(), request)
    priorities = np.where(draws <= _EVEN_SHARE * request.size / stats.count, _CERTAIN, importance) / draws
    cut = _cut(np.unique(priorities), room)  # copies have one priority, and count once
    picks = np.flatnonzero(priorities > cut)
    _, first, copies = np.unique(keys[picks], return_index=True, return_counts=True)
    picks = picks[first]
    values, choices = block.hashes()[picks], (nearest.clusters[picks], nearest.priced[picks])
    if nearest.clusters.shape[1] < min(request.listed, assigner.shape[0]):
        choices = assigner.nearest_several(block.rows[picks], request.listed)
    rows = _Rows(keys[picks], values, copies, block.weights_of(picks), importance[picks], priorities[picks], *choices)
    yield "rows", _Drawn((rows,), cut, request.size)


def _importance(pair: Labels, margins: Floats, weights: Floats, request: _Request) -> Floats:
    """In proportion to a row's weight, and to how much of its margin a step like the last would take."""
    step = request.step
    typical = np.median(np.abs(step - np.median(step))) or np.ptp(step) / len(step) or 1.0
    reach = np.abs(step[pair[:, 0]] - step[pair[:, 1]]) + typical
    with np.errstate(divide="ignore", over="ignore"):
        importance: Floats = np.clip(weights / request.stats.weight * (reach / margins), 1 / _CERTAIN, _CERTAIN)
    importance[weights >= _HEAVY * request.stats.weight / len(step)] = _CERTAIN
    return importance
