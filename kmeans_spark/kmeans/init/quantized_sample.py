"""Bringing wide points to the driver at one byte per value: all of them if they fit, else a weighted sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kmeans_spark.kernels.arrays import Dense, Floats, Hashes, Ints, Singles, for_kernel
from kmeans_spark.kernels.hashing import salted
from kmeans_spark.kernels.int8.quantize import Quantized, empty_quantized, quantize
from kmeans_spark.kernels.tiles import Normalization, normalization_for
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import MAX_RESULT_BYTES, Dataset
from kmeans_spark.kmeans.result import Sample
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.sampling.priority import cost_factors, mean_cost_of, salt_for, uniform

_BYTES_PER_KEY = 1 << 23
_MAX_REPEATED = 0.25
_MIN_WEIGHT = 1e-9  # of the mean; a lighter point would be lost in the sums


@dataclass(frozen=True)
class QuantizedSample:
    """Distinct points, in an order that depends on their values and the seed alone."""

    points: Quantized
    weights: Floats  # with a mean of 1
    normalization: Normalization
    weight_unit: float  # the data's weight for which a weight of 1 stands


def draw_quantized(data: Dataset, stats: DatasetStats, small: Sample, size: int, seed: int) -> QuantizedSample:
    """About `size` points: half drawn by weight, and half by cost, which catches small, far clusters."""
    normalization = normalization_for(small.rows)
    mean_square = mean_cost_of(small, Assigner(normalization.centre[None]))
    key_count = min(size, stats.count) * stats.width // _BYTES_PER_KEY + 1
    pieces_by_key: dict[int, _Pieces] = {}
    for start in range(0, key_count, step := MAX_RESULT_BYTES // _BYTES_PER_KEY):
        wanted = range(start, min(start + step, key_count))
        request = _Request(stats, normalization, mean_square, size, salt_for(seed, 3), key_count, wanted)
        pieces_by_key |= data.map_reduce(_quantize_block, request)

    room = sum(len(piece.keys) for pieces in pieces_by_key.values() for piece in pieces.parts)
    points, weights, filled = empty_quantized(room, stats.width), np.empty(room), 0
    for key in sorted(pieces_by_key):  # each is freed once it is copied
        _, copies, row_weights, *arrays = pieces_by_key.pop(key).joined()
        at, filled = slice(filled, filled + len(copies)), filled + len(copies)
        weights[at] = copies * row_weights
        points.codes[at], points.scales[at], points.norms[at], points.errors[at] = arrays
    unit = float(weights[:filled].mean())
    points = points.rows(slice(filled))
    return QuantizedSample(points, np.maximum(weights[:filled] / unit, _MIN_WEIGHT), normalization, unit)


@dataclass(frozen=True)
class _Request:
    stats: DatasetStats
    normalization: Normalization
    mean_square: float
    size: int
    salt: Hashes
    key_count: int
    wanted: range  # the keys of this pass


class _Piece(NamedTuple):
    keys: Hashes
    copies: Ints
    weights: Floats  # of each copy, over its chance of being drawn
    codes: Dense
    scales: Singles
    norms: Singles
    errors: Singles


@dataclass(frozen=True)
class _Pieces:
    """Joining copies them, so it waits until they repeat many rows. Else a common row would come from every block."""

    parts: tuple[_Piece, ...]

    def __add__(self, other: "_Pieces") -> "_Pieces":
        both = _Pieces(self.parts + other.parts)
        keys = np.sort(np.concatenate([part.keys for part in both.parts]), kind="stable")
        return _Pieces((both.joined(),)) if (keys[1:] == keys[:-1]).sum() > _MAX_REPEATED * len(keys) else both

    def joined(self) -> _Piece:
        whole = _Piece._make(map(np.concatenate, zip(*self.parts, strict=True)))
        _, first, slots = np.unique(whole.keys, return_index=True, return_inverse=True)
        copies = np.bincount(slots, whole.copies).astype(np.int64)
        return _Piece._make(column[first] for column in whole)._replace(copies=copies)


def _quantize_block(block: Block, request: _Request) -> Iterator[tuple[int, _Pieces]]:
    # Other hashes order the sample, since those that are drawn are the small ones.
    stats, keys = request.stats, block.keys()
    order = salted(for_kernel(keys), ~request.salt)
    ranges = (order >> np.uint64(32)) * np.uint64(request.key_count) >> np.uint64(32)
    picks = np.flatnonzero((request.wanted.start <= ranges) & (ranges < request.wanted.stop))
    chances = np.sign(weights := block.weights_of(picks))
    if stats.count > request.size:
        centre = Assigner(request.normalization.centre[None])
        squared = centre.squared_distances(block.rows, np.zeros(len(picks), np.int32), picks)
        importance = cost_factors(squared, request.mean_square) / 2
        chances = np.minimum(request.size * importance * stats.copies(keys[picks]) * weights / stats.weight, 1)
    drawn = np.flatnonzero(uniform(keys[picks], request.salt) <= chances)
    distinct, first, copies = np.unique(order[picks[drawn]], return_index=True, return_counts=True)
    drawn = drawn[first]
    rows, weights = picks[drawn], weights[drawn] / chances[drawn]
    for key in np.unique(ranges[rows]).tolist():
        at = slice(*np.searchsorted(ranges[rows], [key, key + 1]))
        copied = quantize(block.rows[rows[at]], request.normalization)
        yield key, _Pieces((_Piece(distinct[at], copies[at], weights[at], *copied),))
