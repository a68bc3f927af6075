"""Bringing rows to the driver by their keys."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Hashes, Ints, Mask, Rows
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import stack
from kmeans_spark.kmeans.data.dataset import MAX_RESULT_BYTES, Dataset

_MAX_FILTER_BITS = 22
_VALUES_PER_KEY = 1 << 19


@dataclass(frozen=True)
class KeyedRows:
    """Rows with their keys, the hashes of their values alone, and their weights."""

    keys: Hashes
    values: Hashes
    weights: Floats
    rows: Rows


@dataclass(frozen=True)
class _Pieces:
    """Pieces are joined once, at the end. A row that several blocks hold is kept once."""

    pieces: tuple[KeyedRows, ...]

    def __add__(self, other: "_Pieces") -> "_Pieces":
        known = np.concatenate([piece.keys for piece in self.pieces])
        new = [(piece, ~np.isin(piece.keys, known)) for piece in other.pieces]
        return _Pieces(self.pieces + tuple(piece if at.all() else _picked(piece, at) for piece, at in new if at.any()))


def _picked(found: KeyedRows, picks: Ints | Mask) -> KeyedRows:
    return KeyedRows(found.keys[picks], found.values[picks], found.weights[picks], found.rows[picks])


def _rows_with_keys(block: Block, request: tuple[Hashes, bool, int]) -> Iterator[tuple[int, _Pieces]]:
    wanted, by_value, range_count = request
    keys = block.hashes() if by_value else block.keys()
    likely = np.zeros(1 << min(len(wanted).bit_length() + 6, _MAX_FILTER_BITS), bool)
    mask = np.uint64(len(likely) - 1)
    likely[wanted & mask] = True
    picks = np.flatnonzero(likely[(keys & mask).view(np.int64)])
    distinct, first = np.unique(keys[picks], return_index=True)
    positions = np.minimum(np.searchsorted(wanted, distinct), len(wanted) - 1)
    hits = wanted[positions] == distinct
    picks, ranges = picks[first[hits]], positions[hits] * range_count // len(wanted)
    for key in np.unique(ranges).tolist():
        at = picks[ranges == key]
        yield key, _Pieces((KeyedRows(keys[at], block.hashes()[at], block.weights_of(at), block.rows[at]),))


def fetch_rows(data: Dataset, keys: Hashes, *, by_value: bool, values: float) -> KeyedRows:
    """The rows of these ascending keys, in that order. `values`: about how many numbers they hold."""
    passes, pieces = max(min(round(8 * values / MAX_RESULT_BYTES), len(keys)), 1), list[KeyedRows]()
    for some in np.array_split(keys, passes):
        finds = data.map_reduce(_rows_with_keys, (some, by_value, int(values / passes // _VALUES_PER_KEY) + 1))
        pieces += [piece for part in finds.values() for piece in part.pieces]
    joined = KeyedRows(
        np.concatenate([piece.keys for piece in pieces]),
        np.concatenate([piece.values for piece in pieces]),
        np.concatenate([piece.weights for piece in pieces]),
        stack([piece.rows for piece in pieces]),
    )
    return _picked(joined, np.argsort(joined.keys))
