"""A fit's blocks on an executor's local disk. Everything here runs on the workers."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from kmeans_spark.core.block import Block, gathered
from kmeans_spark.engine import mapped

_FOLDER = "kmeans-spark"
_last_fit = ""


@dataclass(frozen=True)
class Store:
    """Blocks live under Spark's own scratch folders, which go when the application does."""

    driver: str
    number: int  # of this load, in the driver's order
    live: frozenset[int]  # earlier loads that are still in use

    def write(self, partition: int, pieces: Iterable[Block]) -> int:
        """Store a partition, and count its rows."""
        self._sweep(keep=self.live)
        folder = self._folder(partition)
        for level in (folder.parent, folder):
            level.mkdir(mode=0o700, exist_ok=True)
        # Fresh names keep two attempts, which may see the rows in different orders, from mixing files.
        names, sizes = [], []
        for block in gathered(pieces):
            names.append(uuid4().hex)
            sizes.append(len(block))
            mapped.dump((block.rows, block.weights), folder / names[-1])
        mapped.dump(list(zip(names, sizes, strict=True)), folder / f"partition-{partition}")
        return sum(sizes)

    def blocks(self, partition: int, share: slice) -> Iterable[Block]:
        """A run of the partition's rows. FileNotFoundError: they are not all on this executor."""
        global _last_fit
        folder = self._folder(partition)
        if folder.name != _last_fit:
            mapped.forget_all()
            _last_fit = folder.name
        index, before = mapped.load(folder / f"partition-{partition}"), 0
        first, end, _ = share.indices(sum(size for _, size in index))
        for name, size in index:
            part, before = slice(max(first - before, 0), min(end - before, size)), before + size
            if part.start < part.stop:
                rows, weights = mapped.load(folder / name)
                if part != slice(0, size):
                    rows, weights = rows[part], None if weights is None else weights[part]
                yield Block(rows, weights, mapped.FileShelf(folder / f"{name}-{part.start}"))

    def remove(self) -> None:
        mapped.forget_all()
        Store(self.driver, self.number + 1, self.live)._sweep(keep=self.live)

    def _sweep(self, keep: frozenset[int]) -> None:
        """Earlier loads too: a task cannot be aimed at every executor, so one may have been passed over."""
        for root in _roots():
            for folder in root.glob(f"{self.driver}-*"):
                number = int(folder.name.rpartition("-")[2])
                if number < self.number and number not in keep:
                    with suppress(OSError):  # another worker is at it too
                        for file in folder.iterdir():
                            mapped.discard(file)
                        folder.rmdir()

    def _folder(self, partition: int) -> Path:
        roots = _roots()
        return roots[partition % len(roots)] / f"{self.driver}-{self.number}"


def _roots() -> Sequence[Path]:
    return [Path(root, _FOLDER) for root in os.environ["SPARK_LOCAL_DIRS"].split(",")]
