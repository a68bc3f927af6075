"""The first pass: how many points there are, and which occur many times."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kmeans_spark.core.arrays import Floats, Hashes, Ints, for_kernel, is_dense
from kmeans_spark.core.block import Block
from kmeans_spark.core.compiled import kernel
from kmeans_spark.core.exact import sum_by_group
from kmeans_spark.core.hashing import hash_rows, salted
from kmeans_spark.core.points import Points

_SKETCH_DEPTH = 4
_SKETCH_BITS = 16
_SKETCH_MASK = (1 << _SKETCH_BITS) - 1


@dataclass(frozen=True)
class Census:
    count: int
    weight: float
    width: int
    sparse: bool
    values_a_row: float
    digest: int  # of the points and weights, in any order
    excess: Any  # a count-min sketch of the rows, less what chance puts in a cell; None if nothing is left

    def copies(self, identities: Hashes) -> Floats:
        """Roughly how often each row occurs; 1 for those that the sketch cannot tell from single rows."""
        return np.ones(len(identities)) if self.excess is None else _least_cells(identities, self.excess)


def value_hashes(block: Block) -> Hashes:
    return block.remembered("hashes", lambda: hash_rows(block.rows))


def identities(block: Block) -> Hashes:
    """Equal for rows of equal values and weight. A weight of 1 is as no weight."""
    if block.weights is None:
        return value_hashes(block)
    weighted = salted(value_hashes(block), for_kernel(block.weights).view(np.uint64))
    return np.where(block.weights == 1, value_hashes(block), weighted)


def digest_of(block: Block) -> int:
    return int(identities(block).sum(dtype=np.uint64))


def take_census(points: Points) -> Census | None:
    """None where there are no points."""
    found = points.reduce(_count)
    if not found:
        return None
    count, sketch = found["count"], found["sketch"].cells()
    chance = np.median(sketch)
    excess = np.maximum(sketch - chance - 3 * np.sqrt(chance) - 2, 1).astype(np.float32)
    return Census(
        count=count,
        weight=float(found["weight"].rounded(1)[0, 0]) if "weight" in found else float(count),
        width=found["cells"] // count,
        sparse=found["sparse"] > 0,
        values_a_row=found["values"] / count,
        digest=found["digest"] % 2**64,
        excess=excess if (excess.max(axis=1) > 1).all() else None,
    )


@dataclass(frozen=True)
class _Sketch:
    """Holds the rows' identities themselves while those are smaller than the table."""

    table: Ints | None
    loose: Hashes

    def cells(self) -> Ints:
        table = np.zeros((_SKETCH_DEPTH, _SKETCH_MASK + 1), np.int64) if self.table is None else self.table.copy()
        _count_cells(for_kernel(self.loose), table)
        return table

    def __add__(self, other: "_Sketch") -> "_Sketch":
        if self.table is None and other.table is None:
            return _sketch_of(np.concatenate([self.loose, other.loose]))
        return _Sketch(self.cells() + other.cells(), self.loose[:0])


def _sketch_of(rows: Hashes) -> _Sketch:
    loose = _Sketch(None, rows)
    return loose if len(rows) <= _SKETCH_MASK else _Sketch(loose.cells(), rows[:0])


def _count(block: Block) -> Iterator[tuple[str, Any]]:
    yield "count", len(block)
    yield "cells", len(block) * block.rows.shape[1]
    yield "values", int(block.rows.size)  # of sparse rows, those that are stored
    yield "sparse", int(not is_dense(block.rows))
    yield "digest", digest_of(block)
    yield "sketch", _sketch_of(identities(block))
    if block.weights is not None:
        yield "weight", sum_by_group(block.weights[:, None], np.zeros(len(block), np.int64))


@kernel
def _count_cells(rows: Hashes, table: Ints) -> None:
    for depth in range(_SKETCH_DEPTH):
        for row in rows:
            table[depth, (row >> np.uint64(depth * _SKETCH_BITS)) & np.uint64(_SKETCH_MASK)] += 1


@kernel
def _least_cells(rows: Hashes, table: Any) -> Floats:
    least = np.empty(len(rows))
    for at in range(len(rows)):
        least[at] = np.inf
        for depth in range(_SKETCH_DEPTH):
            cell = (rows[at] >> np.uint64(depth * _SKETCH_BITS)) & np.uint64(_SKETCH_MASK)
            least[at] = min(least[at], table[depth, cell])
            if least[at] == 1:
                break
    return least
