"""The first pass: how many points there are, and which occur many times."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Hashes, Ints, for_kernel
from kmeans_spark.kernels.hashing import SKETCH_BITS, SKETCH_DEPTH, add_to_sketch, sketch_counts
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.data.exact_sums import sum_by_group
from kmeans_spark.kmeans.size_limits import Totals

_SKETCH_WIDTH = 1 << SKETCH_BITS
_NOISE = 2  # rows that may share a cell by chance, however few there are


@dataclass(frozen=True)
class DatasetStats:
    """The size and shape of a dataset."""

    count: int
    weight: float
    is_weighted: bool  # whether any weight is not 1
    width: int
    sparse: bool
    values_per_row: float
    digest: int  # of the points and weights, in any order
    excess: Any  # a count-min sketch of the rows, less what chance puts in a cell; None if nothing is left

    @property
    def totals(self) -> Totals:
        """What size limits are shares of."""
        return Totals(self.weight, self.is_weighted)

    def copies(self, keys: Hashes) -> Floats:
        """Roughly how often each row occurs; 1 for those that the sketch cannot tell from single rows."""
        return np.ones(len(keys)) if self.excess is None else sketch_counts(keys, self.excess)


def dataset_stats(data: Dataset) -> DatasetStats | None:
    """Count the points in one pass. None where there are none."""
    found = data.map_reduce(_count)
    if not found:
        return None
    count = found["count"]
    return DatasetStats(
        count=count,
        weight=float(found["weight"].rounded(1)[0, 0]) if "weight" in found else float(count),
        is_weighted=bool(found.get("weighted")),
        width=found["cells"] // count,
        sparse=found["sparse"] > 0,
        values_per_row=found["values"] / count,
        digest=found["digest"] % 2**64,
        excess=found["sketch"].excess(),
    )


@dataclass(frozen=True)
class _Sketch:
    """Holds the rows' keys themselves while those are smaller than the table."""

    table: Ints | None
    loose: Hashes

    def cells(self) -> Ints:
        table = np.zeros((SKETCH_DEPTH, _SKETCH_WIDTH), np.int64) if self.table is None else self.table.copy()
        add_to_sketch(for_kernel(self.loose), table)
        return table

    def excess(self) -> Any:
        """As in `DatasetStats`."""
        if self.table is None:  # few rows: if no cell of the table's first row would stand out, it is not made
            cells = np.sort(self.loose % np.uint64(_SKETCH_WIDTH))
            if not (cells[_NOISE + 1 :] == cells[: -_NOISE - 1]).any():
                return None
        sketch = self.cells()
        # A cell counts for a repeated row only if it is three standard deviations above what chance gives.
        chance = np.median(sketch) if 2 * np.count_nonzero(sketch) >= sketch.size else 0.0
        excess = np.maximum(sketch - chance - 3 * np.sqrt(chance) - _NOISE, 1).astype(np.float32)
        return excess if (excess.max(axis=1) > 1).all() else None

    def __add__(self, other: "_Sketch") -> "_Sketch":
        if self.table is None and other.table is None:
            return _sketch_of(np.concatenate([self.loose, other.loose]))
        return _Sketch(self.cells() + other.cells(), self.loose[:0])


def _sketch_of(rows: Hashes) -> _Sketch:
    loose = _Sketch(None, rows)
    return loose if len(rows) < _SKETCH_WIDTH else _Sketch(loose.cells(), rows[:0])


def _count(block: Block, _: None) -> Iterator[tuple[str, Any]]:
    yield "count", len(block)
    yield "cells", len(block) * block.width
    yield "values", block.values.size  # of sparse rows, those that are stored
    yield "sparse", int(block.is_sparse)
    yield "digest", block.digest()
    yield "sketch", _sketch_of(block.keys())
    if block.weights is not None:
        yield "weighted", int((block.weights != 1).any())
        yield "weight", sum_by_group(block.weights[:, None], np.zeros(len(block), np.int64))
