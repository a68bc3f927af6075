"""Bounded samples that depend on the points and the seed, and not on their order.

This is priority sampling (Duffield, Lund and Thorup) over distinct rows: a row's priority is its importance
over a number in (0, 1] hashed from its values, and the highest priorities are kept. One pass finds their
hashes and a second fetches the rows, so that no task sends rows that would be thrown away.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kmeans_spark.core.arrays import Floats, Hashes, Ints, Mask, Rows, for_kernel, is_dense, stack
from kmeans_spark.core.block import Block
from kmeans_spark.core.census import Census, identities, value_hashes
from kmeans_spark.core.hashing import salted
from kmeans_spark.core.labelling import Step, labels_of
from kmeans_spark.core.nearest import Centroids
from kmeans_spark.core.points import Points
from kmeans_spark.core.result import Sample

_FILTER_MASK = np.uint64((1 << 22) - 1)
_VALUES_A_KEY = 1 << 19


def draw(points: Points, census: Census, size: int, seed: int, rough: tuple[Floats, float] | None = None) -> Sample:
    """Draw by weight or, given rough centroids and their mean cost, half by weight and half by cost."""
    salt = np.array([(2 * seed + (rough is not None)) % 2**64], np.uint64)
    step, mean_cost = (Step(Centroids(rough[0])), rough[1]) if rough else (None, 0.0)
    # Only rows that can be expected to matter are listed, unless too few turn out to reach the floor.
    for floor in (census.weight / (1.5 * size) if census.count > 2 * size else 0.0, 0.0):
        shortlist: _Shortlist = points.reduce(_Draw(census, size + 1, salt, floor, step, mean_cost))["list"]
        if floor == 0 or len(shortlist.keys) > size:
            break
    complete = len(shortlist.keys) <= size
    cut = 0.0 if complete else shortlist.priorities.min()
    kept = shortlist.best(size)
    chances = np.minimum(kept.priorities * _uniform(kept.keys, salt) / cut, 1) if cut else 1.0
    found = _fetch(points, kept.keys, by_value=False, values=size * census.values_a_row)
    # Rows of equal values and different weights become one point.
    order, slots = np.unique(salted(found.values, salt + np.uint64(2**62)), return_index=True, return_inverse=True)[1:]
    copies = kept.copies / chances
    rows = found.rows[order]
    if census.sparse and is_dense(rows):
        rows = stack([rows, _no_sparse_rows(census.width)])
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


def farthest(points: Points, centroids: Floats, count: int, resolution: float) -> Rows | None:
    """Up to `count` distinct points, farthest from their nearest centroid first, and none that sits on one."""
    shortlist: _Shortlist = points.reduce(_Farthest(Centroids(centroids), count, resolution))["list"]
    if not len(shortlist.keys):
        return None
    found = _fetch(points, shortlist.keys, by_value=True, values=count * centroids.shape[1])
    return found.rows[np.argsort(-shortlist.priorities, kind="stable")]


@dataclass(frozen=True)
class _Shortlist:
    """The distinct keys of highest priority, in ascending order of key."""

    keys: Hashes
    priorities: Floats
    copies: Ints
    size: int

    @classmethod
    def of(cls, keys: Hashes, priorities: Floats, copies: Ints, size: int) -> "_Shortlist":
        keys, first, slots = np.unique(keys, return_index=True, return_inverse=True)
        return cls(keys, priorities[first], np.bincount(slots, copies).astype(np.int64), size).best(size)

    def best(self, size: int) -> "_Shortlist":
        if len(self.keys) <= size:
            return self
        kept = np.sort(np.argsort(-self.priorities, kind="stable")[:size])
        return _Shortlist(self.keys[kept], self.priorities[kept], self.copies[kept], size)

    def __add__(self, other: "_Shortlist") -> "_Shortlist":
        keys, priorities = np.append(self.keys, other.keys), np.append(self.priorities, other.priorities)
        return _Shortlist.of(keys, priorities, np.append(self.copies, other.copies), self.size)


def _shortlist(keys: Hashes, priorities: Floats, floor: float, size: int) -> _Shortlist:
    """Of the rows above the floor. Sorting only the top few is enough unless they are mostly copies."""
    picks = np.flatnonzero(priorities > floor)
    if len(picks) > 8 * size:
        top = np.flatnonzero(priorities >= np.partition(priorities[picks], -2 * size)[-2 * size])
        picks = top if len(np.unique(keys[top])) >= size else picks
    return _Shortlist.of(keys[picks], priorities[picks], np.ones(len(picks), np.int64), size)


def _uniform(keys: Hashes, salt: Hashes) -> Floats:
    return ((salted(for_kernel(keys), salt.copy()) >> np.uint64(11)) + 1.0) * 2.0**-53


@dataclass(frozen=True)
class _Draw:
    census: Census
    size: int
    salt: Hashes
    floor: float
    rough: Step | None
    mean_cost: float

    def __call__(self, block: Block) -> Iterator[tuple[str, _Shortlist]]:
        keys = identities(block)
        importance = self.census.copies(keys) * block.weights_of()
        if self.rough:
            squared = self.rough.centroids.squared_distances(block.rows, labels_of(block, self.rough, again=False))
            importance *= 1 + np.minimum(squared, self.mean_cost * 1e100) / self.mean_cost
        yield "list", _shortlist(keys, importance / _uniform(keys, self.salt), self.floor, self.size)


@dataclass(frozen=True)
class _Farthest:
    centroids: Centroids
    size: int
    resolution: float

    def __call__(self, block: Block) -> Iterator[tuple[str, _Shortlist]]:
        squared = self.centroids.squared_distances(block.rows, self.centroids.nearest(block.rows))
        yield "list", _shortlist(value_hashes(block), squared, self.resolution, self.size)


@dataclass(frozen=True)
class _Found:
    keys: Hashes
    values: Hashes
    weights: Floats
    rows: Rows


@dataclass(frozen=True)
class _Finds:
    """Pieces are joined once, at the end. A row that several blocks hold is kept once."""

    pieces: tuple[_Found, ...]

    def __add__(self, other: "_Finds") -> "_Finds":
        known = np.concatenate([piece.keys for piece in self.pieces])
        new = [(piece, ~np.isin(piece.keys, known)) for piece in other.pieces]
        return _Finds(self.pieces + tuple(piece if at.all() else _picked(piece, at) for piece, at in new if at.any()))


def _picked(found: _Found, picks: Ints | Mask) -> _Found:
    return _Found(found.keys[picks], found.values[picks], found.weights[picks], found.rows[picks])


@dataclass(frozen=True)
class _Fetch:
    wanted: Hashes  # ascending
    by_value: bool
    ranges: int

    def __call__(self, block: Block) -> Iterator[tuple[int, _Finds]]:
        keys = value_hashes(block) if self.by_value else identities(block)
        likely = np.zeros(int(_FILTER_MASK) + 1, bool)
        likely[self.wanted & _FILTER_MASK] = True
        picks = np.flatnonzero(likely[(keys & _FILTER_MASK).view(np.int64)])
        distinct, first = np.unique(keys[picks], return_index=True)
        places = np.minimum(np.searchsorted(self.wanted, distinct), len(self.wanted) - 1)
        hits = self.wanted[places] == distinct
        picks, ranges = picks[first[hits]], places[hits] * self.ranges // len(self.wanted)
        for key in np.unique(ranges).tolist():
            at = picks[ranges == key]
            yield (key, _Finds((_Found(keys[at], value_hashes(block)[at], block.weights_of(at), block.rows[at]),)))


def _fetch(points: Points, keys: Hashes, *, by_value: bool, values: float) -> _Found:
    """The rows of these keys, in the keys' order."""
    finds = points.reduce(_Fetch(keys, by_value, int(values // _VALUES_A_KEY) + 1))
    pieces: list[_Found] = [piece for part in finds.values() for piece in part.pieces]
    joined = _Found(
        np.concatenate([piece.keys for piece in pieces]),
        np.concatenate([piece.values for piece in pieces]),
        np.concatenate([piece.weights for piece in pieces]),
        stack([piece.rows for piece in pieces]),
    )
    return _picked(joined, np.argsort(joined.keys))


def _no_sparse_rows(width: int) -> Rows:
    from scipy import sparse

    return sparse.csr_array((0, width))
