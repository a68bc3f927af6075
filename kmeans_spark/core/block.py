"""A block of points, with what it remembers from one pass to the next."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints, Rows, is_dense, size_in_bytes, stack

Kept = TypeVar("Kept")

MOST_ROWS = 1 << 20
MOST_BYTES = 1 << 26


class Shelf(Protocol):
    """Where a block keeps things between passes. Anything may go missing, at the price of some work."""

    def get(self, name: str) -> Any | None:
        """Something to read, shared with other tasks."""

    def put(self, name: str, value: Any) -> None: ...

    def take(self, name: str) -> Any | None:
        """Something to change, which no other task can have."""

    def give_back(self, name: str, value: Any) -> None:
        """Store a new or a taken value."""

    def section(self, name: str) -> "Shelf":
        """A shelf of its own for a block that was made from this one."""


@dataclass
class MemoryShelf:
    items: dict[str, Any] = field(default_factory=dict)

    def get(self, name: str) -> Any | None:
        return self.items.get(name)

    def put(self, name: str, value: Any) -> None:
        self.items[name] = value

    def take(self, name: str) -> Any | None:
        return self.items.pop(name, None)

    give_back = put

    def section(self, name: str) -> Shelf:
        section: Shelf = self.items.setdefault(f"{name}.", MemoryShelf())
        return section


@dataclass(frozen=True)
class Block:
    rows: Rows
    weights: Floats | None = None  # all above zero
    shelf: Shelf | None = None  # None for a block that is seen once

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    def remembered(self, name: str, compute: Callable[[], Kept]) -> Kept:
        if self.shelf is None:
            return compute()
        value: Kept | None = self.shelf.get(name)
        if value is None:
            value = compute()
            self.shelf.put(name, value)
        return value

    def weights_of(self, picks: Ints | slice = slice(None)) -> Floats:
        return (np.broadcast_to(1.0, len(self)) if self.weights is None else self.weights)[picks]


def gathered(pieces: Iterable[Block], most_bytes: int = MOST_BYTES) -> Iterator[Block]:
    """Small blocks joined into large ones, dense and sparse apart."""
    waiting: dict[bool, tuple[list[Block], int, int]] = {}
    for piece in pieces:
        parts, rows, size = waiting.pop(is_dense(piece.rows), ([], 0, 0))
        parts.append(piece)
        rows, size = rows + len(piece), size + size_in_bytes(piece.rows)
        if rows >= MOST_ROWS or size >= most_bytes:
            yield _joined(parts)
        else:
            waiting[is_dense(piece.rows)] = parts, rows, size
    for parts, _, _ in waiting.values():
        yield _joined(parts)


def _joined(parts: list[Block]) -> Block:
    weights = None if parts[0].weights is None else np.concatenate([part.weights_of() for part in parts])
    block = Block(stack([part.rows for part in parts]), weights)
    parts.clear()
    return block
