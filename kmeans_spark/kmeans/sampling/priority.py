"""Bounded samples that depend on the points and the seed, and not on their order.

This is priority sampling (Duffield, Lund and Thorup) over distinct rows: a row's priority is its importance
over a number in (0, 1] hashed from its values, and the highest priorities are kept. One pass finds their
hashes and a second fetches the rows, so that no task sends rows that would be thrown away.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Hashes, Ints, Rows, for_kernel
from kmeans_spark.kernels.hashing import salted
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.data.hints import Move
from kmeans_spark.kmeans.result import Sample
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.sampling.row_lookup import fetch_rows


def draw(
    data: Dataset, stats: DatasetStats, size: int, seed: int, rough: tuple[Assigner, float] | None = None
) -> Sample:
    """Draw by weight or, given a rough clustering and its mean cost, half by weight and half by cost."""
    salt = np.array([(2 * seed + (rough is not None)) % 2**64], np.uint64)
    # Only rows that can be expected to matter are listed, unless too few turn out to reach the floor.
    for floor in (stats.weight / (1.5 * size) if stats.count > 2 * size else 0.0, 0.0):
        candidates: _Candidates = data.map_reduce(
            _draw_from, _Draw(stats, size + 1, salt, floor, *(rough or (None, 0.0)))
        )["list"]
        if floor == 0 or len(candidates.keys) > size:
            break
    complete = len(candidates.keys) <= size
    cut = 0.0 if complete else candidates.priorities.min()
    kept = candidates.best(size)
    chances = np.minimum(kept.priorities * uniform(kept.keys, salt) / cut, 1) if cut else 1.0
    found = fetch_rows(data, kept.keys, by_value=False, values=size * stats.values_per_row)
    # Rows of equal values and different weights become one point.
    order, slots = np.unique(salted(found.values, salt + np.uint64(2**62)), return_index=True, return_inverse=True)[1:]
    copies = kept.copies / chances
    rows = as_block(found.rows[order]).to_sparse() if stats.sparse else found.rows[order]
    weights, copies = (np.bincount(slots, each).astype(np.float64) for each in (copies * found.weights, copies))
    return Sample(rows, weights, copies, complete)


def thinned(sample: Sample, size: int) -> Sample:
    """A smaller sample of the same data."""
    if len(sample.weights) <= size:
        return sample
    priorities = sample.weights / (1 - np.random.default_rng(size).random(len(sample.weights)))
    cut = np.partition(priorities, -size - 1)[-size - 1]
    kept = np.flatnonzero(priorities > cut)
    chances = np.minimum(sample.weights[kept] / cut, 1)
    return Sample(sample.rows[kept], sample.weights[kept] / chances, sample.copies[kept] / chances, False)


def farthest(data: Dataset, assigner: Assigner, count: int) -> Rows | None:
    """Up to `count` distinct points, farthest from their centroid first. None sits on one, or is an outlier."""
    candidates: _Candidates = data.map_reduce(_farthest_in, (assigner, count))["list"]
    if not len(candidates.keys):
        return None
    found = fetch_rows(data, candidates.keys, by_value=True, values=count * assigner.shape[1])
    return found.rows[np.argsort(-candidates.priorities, kind="stable")]


@dataclass(frozen=True)
class _Candidates:
    """The distinct keys of highest priority, in ascending order of key."""

    keys: Hashes
    priorities: Floats
    copies: Ints
    size: int

    @classmethod
    def of(cls, keys: Hashes, priorities: Floats, copies: Ints, size: int) -> "_Candidates":
        keys, first, slots = np.unique(keys, return_index=True, return_inverse=True)
        return cls(keys, priorities[first], np.bincount(slots, copies).astype(np.int64), size).best(size)

    def best(self, size: int) -> "_Candidates":
        if len(self.keys) <= size:
            return self
        kept = np.sort(np.argsort(-self.priorities, kind="stable")[:size])
        return _Candidates(self.keys[kept], self.priorities[kept], self.copies[kept], size)

    def __add__(self, other: "_Candidates") -> "_Candidates":
        keys, priorities = np.append(self.keys, other.keys), np.append(self.priorities, other.priorities)
        return _Candidates.of(keys, priorities, np.append(self.copies, other.copies), self.size)


def _candidates(keys: Hashes, priorities: Floats, floor: float, size: int) -> _Candidates:
    """Of the rows above the floor. Sorting only the top few is enough unless they are mostly copies."""
    picks = np.flatnonzero(priorities > floor)
    if len(picks) > 8 * size:
        top = np.flatnonzero(priorities >= np.partition(priorities[picks], -2 * size)[-2 * size])
        picks = top if len(np.unique(keys[top])) >= size else picks
    return _Candidates.of(keys[picks], priorities[picks], np.ones(len(picks), np.int64), size)


def mean_cost_of(sample: Sample, rough: Assigner) -> float:
    """The mean squared distance to a rough clustering, and above 0."""
    squared = rough.squared_distances(sample.rows, rough.labels(sample.rows))
    return max(float(np.average(squared, weights=sample.weights)), 1e-300)


def cost_factors(squared: Floats, mean_cost: float) -> Floats:
    """By which rows are drawn half by weight and half by cost. Their mean is 2."""
    return 1 + np.minimum(squared, mean_cost * 1e100) / mean_cost


def salt_for(seed: int, purpose: int) -> Hashes:
    """What makes the numbers of `uniform` differ between seeds, and between their uses."""
    return salted(np.array([seed % 2**64], np.uint64), np.array([purpose], np.uint64))


def uniform(keys: Hashes, salt: Hashes) -> Floats:
    """A number in (0, 1] for each key."""
    return ((salted(for_kernel(keys), salt.copy()) >> np.uint64(11)) + 1.0) * 2.0**-53


@dataclass(frozen=True)
class _Draw:
    stats: DatasetStats
    size: int
    salt: Hashes
    floor: float
    rough: Assigner | None
    mean_cost: float


def _draw_from(block: Block, request: _Draw) -> Iterator[tuple[str, _Candidates]]:
    keys, rough, mean_cost = block.keys(), request.rough, request.mean_cost
    importance = request.stats.copies(keys) * block.weights_of()
    if rough:
        squared = rough.squared_distances(block.rows, rough.relabel(block, Move(), keep_hints=False).by_row())
        importance *= cost_factors(squared, mean_cost)
    yield "list", _candidates(keys, importance / uniform(keys, request.salt), request.floor, request.size)


def _farthest_in(block: Block, request: tuple[Assigner, int]) -> Iterator[tuple[str, _Candidates]]:
    assigner, count = request
    squared = assigner.squared_distances(block.rows, assigner.labels(block.rows))
    squared[assigner.outliers(squared)] = 0
    yield "list", _candidates(block.hashes(), squared, assigner.geometry.resolution, count)
