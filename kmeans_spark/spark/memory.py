"""How much memory a Python worker may spend on blocks, and what it keeps between tasks within that."""

import os
import re
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

from kmeans_spark import machine
from kmeans_spark.kmeans.data.blocks import MAX_BLOCK_BYTES

Settings: TypeAlias = Callable[[str], str | None]  # from the name of a Spark setting to its value

_MIB = 1 << 20
_MIN_OVERHEAD = 384 * _MIB  # Spark's own
_RESERVE = 512 * _MIB  # for Python and its libraries, and the work on one block
_MIN_BLOCK_BYTES = 8 * _MIB
_BLOCKS_PER_WORKER = 64  # the work on a block takes up to eight times its size
_MAX_KEPT = 400  # each mapping holds a file descriptor


@dataclass(frozen=True)
class WorkerMemory:
    """One worker's share of its executor's memory outside the heap."""

    limit: int | None = None  # None where nothing but the machine limits it

    @classmethod
    def under(cls, settings: Settings) -> "WorkerMemory":
        """What Spark's settings allow. YARN counts a mapped page once for each worker that has touched it."""
        master = settings("spark.master") or ""
        granted = settings("spark.executor.pyspark.memory")
        if master.partition("[")[0] != "local":  # which has no container, whatever spark-defaults.conf says
            granted = granted or settings("spark.executor.memoryOverhead")
        if not granted and master.startswith(("local", "spark://")):
            return cls()
        heap = _size(settings("spark.executor.memory") or "1g")
        overhead = max(heap * float(settings("spark.executor.memoryOverheadFactor") or 0.1), _MIN_OVERHEAD)
        return cls(int(_size(granted) if granted else overhead) // int(settings("spark.executor.cores") or 1))

    @property
    def block_bytes(self) -> int:
        """The size of a block."""
        if self.limit is None:
            return MAX_BLOCK_BYTES
        return min(max(self.limit // _BLOCKS_PER_WORKER, _MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)

    def mapped_bytes(self) -> int:
        """The files that may stay mapped. The system can take their pages back, and workers share them."""
        return self._spare() if self.limit is not None else machine.memory_bytes() or 0

    def private_bytes(self) -> int:
        """The arrays that may stay in the worker's own memory."""
        return self._spare() if self.limit is not None else self.mapped_bytes() // (4 * (os.cpu_count() or 1))

    def _spare(self) -> int:
        # `spark.executor.pyspark.memory` limits the address space, of which the libraries alone can take most.
        if self.limit is None or "PYSPARK_EXECUTOR_MEMORY_MB" in os.environ:
            return 0
        return max(self.limit - _RESERVE, 0) // 4  # the JVM has a claim on the overhead too


def _size(text: str) -> int:
    """The bytes of a size such as 2g, or of a plain number of MiB."""
    found = re.fullmatch(r"(\d+)\s*([bkmgtp]?)b?", text.strip().lower())
    assert found, "Spark refuses any other size"
    return int(found[1]) << 10 * "bkmgtp".index(found[2] or "m")


class Recent:
    """The values that were used last, up to a total size."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._size = self._limit = 0

    def reset(self, limit: int) -> None:
        """Drop every value, and from now on keep up to `limit` bytes."""
        self._entries.clear()
        self._size, self._limit = 0, limit

    def get(self, key: Hashable) -> Any | None:
        """A value, if it is still kept."""
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        """Keep a value of `size` bytes, in place of the oldest if need be."""
        self.drop(key)
        self._entries[key], self._size = (value, size), self._size + size
        while self._size > self._limit or len(self._entries) > _MAX_KEPT:
            self.drop(next(iter(self._entries)))

    def drop(self, key: Hashable) -> None:
        """Forget a value."""
        self._size -= self._entries.pop(key, (None, 0))[1]


# What this worker keeps for the fit that it served last
mapped, private = Recent(), Recent()
