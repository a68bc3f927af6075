"""All that the mathematics asks of the data: map every block, and add up the results by key."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Protocol, TypeAlias

from kmeans_spark.core import block
from kmeans_spark.core.arrays import Floats, Rows, size_in_bytes
from kmeans_spark.core.block import Block, MemoryShelf

# A task can be pickled, and its values add with `+`, exactly, in any order.
Task: TypeAlias = Callable[[Block], Iterable[tuple[Hashable, Any]]]


class Points(Protocol):
    def reduce(self, task: Task) -> dict[Any, Any]:
        """One pass over the data."""


def add_by_key(pairs: Iterable[tuple[Hashable, Any]]) -> dict[Any, Any]:
    totals: dict[Any, Any] = {}
    for key, value in pairs:
        totals[key] = totals[key] + value if key in totals else value
    return totals


@dataclass(frozen=True)
class PointsInMemory:
    blocks: Sequence[Block]
    threads: int = 1

    @classmethod
    def of(cls, rows: Rows, weights: Floats | None = None, threads: int = 1) -> "PointsInMemory":
        count = rows.shape[0]
        fewest = max(count / block.MOST_ROWS, size_in_bytes(rows) / block.MOST_BYTES)
        size = -(-count // (int(fewest // threads + 1) * threads))
        parts = [slice(start, start + size) for start in range(0, count, size)]
        blocks = [Block(rows[at], None if weights is None else weights[at], MemoryShelf()) for at in parts]
        return cls(blocks, threads)

    def reduce(self, task: Task) -> dict[Any, Any]:
        def share(first: int) -> dict[Any, Any]:
            return add_by_key(chain.from_iterable(map(task, self.blocks[first :: self.threads])))

        with ThreadPoolExecutor(self.threads) as pool:
            return add_by_key(pair for totals in pool.map(share, range(self.threads)) for pair in totals.items())


@dataclass(frozen=True)
class Converted:
    """Other points, each block changed once and then remembered. `convert` may return its argument."""

    source: Points
    convert: Callable[[Block], Block]

    def reduce(self, task: Task) -> dict[Any, Any]:
        return self.source.reduce(partial(_on_converted, self.convert, task))


def _on_converted(convert: Callable[[Block], Block], task: Task, source: Block) -> Iterable[tuple[Hashable, Any]]:
    def changed() -> tuple[Any, ...]:
        converted = convert(source)
        return () if converted is source else (converted.rows, converted.weights)

    if not (parts := source.remembered("converted", changed)):
        return task(source)
    converted = Block(parts[0], parts[1], source.shelf and source.shelf.section("converted"))
    return task(converted) if len(converted) else ()
