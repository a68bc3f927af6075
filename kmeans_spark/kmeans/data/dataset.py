"""All that the algorithm asks of the data: map every block, and add up the results by key."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Mask, Rows
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import MAX_BLOCK_BYTES, MAX_BLOCK_ROWS, as_block
from kmeans_spark.kmeans.data.cache import MemoryCache
from kmeans_spark.threads import map_in_threads

# One task may hold all that a pass finds, and copies it several times in its heap. A larger sample takes more passes.
MAX_RESULT_BYTES = 1 << 26

# From a block and a shared value to (key, value) pairs. It can be pickled, and its values add exactly, in any order.
BlockFunction: TypeAlias = Callable[[Block, Any], Iterable[tuple[Hashable, Any]]]


class Dataset(Protocol):
    """Blocks of points, in memory or on Spark."""

    def map_reduce(self, function: BlockFunction, shared: Any = None) -> dict[Any, Any]:
        """One pass: call `function(block, shared)` on every block, and add the values of each key with `+`."""


def add_by_key(pairs: Iterable[tuple[Hashable, Any]]) -> dict[Any, Any]:
    """The total of each key's values."""
    totals: dict[Any, Any] = {}
    for key, value in pairs:
        totals[key] = totals[key] + value if key in totals else value
    return totals


def map_blocks(function: BlockFunction, shared: Any, blocks: Iterable[Block]) -> dict[Any, Any]:
    """One task's part of a pass."""
    return add_by_key(pair for block in blocks for pair in function(block, shared))


@dataclass(frozen=True)
class MemoryDataset(Dataset):
    """Blocks in this process, mapped by threads."""

    blocks: Sequence[Block]
    threads: int = 1

    @classmethod
    def of(cls, rows: Rows, weights: Floats | None = None, threads: int = 1) -> "MemoryDataset":
        """Cut (n, d) rows into blocks, an equal number for each thread."""
        count = rows.shape[0]
        fewest = max(count / MAX_BLOCK_ROWS, as_block(rows).nbytes / MAX_BLOCK_BYTES)
        size = -(-count // (int(fewest // threads + 1) * threads))
        parts = [slice(start, start + size) for start in range(0, count, size)]
        return cls(
            [as_block(rows[at], None if weights is None else weights[at], MemoryCache()) for at in parts], threads
        )

    def map_reduce(self, function: BlockFunction, shared: Any = None) -> dict[Any, Any]:
        shares = [self.blocks[first :: self.threads] for first in range(self.threads)]
        results = map_in_threads(partial(map_blocks, function, shared), shares)
        return add_by_key(pair for totals in results for pair in totals.items())


class Converted(NamedTuple):
    """The points that were made of a block's raw rows."""

    rows: Rows
    weights: Floats | None
    filled: Mask | None  # which had a missing value; None if none had


Conversion: TypeAlias = Callable[[Block], Converted | None]  # None: the rows are points as they are


@dataclass(frozen=True)
class ConvertedDataset(Dataset):
    """The points of a dataset of raw rows. They may replace those, so `source` must not be used after this."""

    source: Dataset
    convert: Conversion
    only_filled: bool = False  # leave out the points that had no missing value

    def map_reduce(self, function: BlockFunction, shared: Any = None) -> dict[Any, Any]:
        return self.source.map_reduce(partial(_on_points, self.convert, self.only_filled, function), shared)


def _on_points(
    convert: Conversion, only_filled: bool, function: BlockFunction, raw: Block, shared: Any
) -> Iterable[tuple[Hashable, Any]]:
    if (converted := _converted(convert, raw)) is None:
        return () if only_filled else function(raw, shared)
    rows, weights, filled = converted
    if only_filled:
        picks = np.flatnonzero(() if filled is None else filled)
        points = as_block(rows[picks], None if weights is None else weights[picks])
    else:
        points = as_block(rows, weights, raw.cache and raw.cache.section("points"))
    return function(points, shared) if len(points) else ()


def _converted(convert: Conversion, raw: Block) -> Converted | None:
    """`convert(raw)`, from the cache if it is there."""
    if (cache := raw.cache) is None:
        return convert(raw)
    converted: Converted | None = cache.replacement()
    if converted or cache.get("unchanged"):
        return converted
    if (converted := convert(raw)) is None:
        cache.put("unchanged", True)
        return None
    cache.replace_rows(converted)
    return cache.replacement() or converted  # the first may share arrays with rows that are now gone
