"""Reading a DataFrame once, into blocks on the executors' disks: what every kind of session does alike."""

import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from kmeans_spark.errors import InputError
from kmeans_spark.kmeans.data.dataset import BlockFunction
from kmeans_spark.spark.block_files import Files
from kmeans_spark.spark.block_store import BlockStore, Handle
from kmeans_spark.spark.fingerprint import Fingerprint
from kmeans_spark.spark.memory import WorkerMemory

_ROWS_WORTH_A_MOVE = 50_000
_LOPSIDED = 1.8  # times an even share of the rows
_MAX_STALE = 1024

_DRIVER = uuid4().hex[:12]
_numbers, _live, _lock = itertools.count(), set[int](), threading.Lock()


class StoredRows(ABC):
    """A DataFrame's rows in a `BlockStore`. A pass takes them in *shares*, each of which one task works through."""

    can_lose_executors = True
    outlives_driver = False

    store: BlockStore

    def __init__(self, files: Files, allowance: WorkerMemory) -> None:
        self._files, self._allowance, self._is_open = files, allowance, False
        self.handles: dict[int, Handle] = {}  # by partition

    def load(self) -> None:
        """Read the rows, in place of any that were read before."""
        self.close()
        with _lock:
            load = _DRIVER, next(_numbers), frozenset(_live)
            self.store = BlockStore(*load, self._files, self._allowance, self.can_lose_executors, self.outlives_driver)
            _live.add(self.store.number)
        self._is_open = True
        self.handles = {handle.partition: handle for handle in self._read()}
        if self._should_read_otherwise():
            self.load()
        elif errors := [handle.error for handle in self.handles.values() if handle.error]:
            raise InputError(errors[0])

    def close(self) -> None:
        """Delete the blocks."""
        if self._is_open:
            self._is_open = False
            with _lock:
                _live.discard(self.store.number)
            # If Spark has stopped, the cause is the error to report.
            with suppress(Exception):
                self._remove()

    def fingerprint(self) -> Fingerprint:
        """That of the rows as they are stored now."""
        return sum((handle.fingerprint for handle in self.handles.values()), Fingerprint())

    def adopt(self, renewed: Sequence[Handle]) -> None:
        """Note that these partitions were read again."""
        given_up = [self.handles[handle.partition] for handle in renewed if handle.partition in self.handles]
        stale = (*self.store.stale, *(Handle(handle.partition, handle.name) for handle in given_up if handle.name))
        self.store = replace(self.store, stale=stale[-_MAX_STALE:])
        self.handles |= {handle.partition: handle for handle in renewed}

    def shares(self) -> set[int]:
        """Their numbers. Unless a subclass deals the rows otherwise, a share is a partition."""
        return {partition for partition, handle in self.handles.items() if handle.rows}

    def is_worth_spreading(self) -> bool:
        """Whether the cluster has changed so much that loading again would pay."""
        return False

    @abstractmethod
    def attempt(self, function: BlockFunction, shared: Any, shares: Collection[int], reread: bool) -> dict[Any, Any]:
        """Map and reduce those of these shares that tasks find: their blocks, and after each its `Receipt`.

        `reread`: each task first reads its rows from the DataFrame, wherever it runs.
        """

    @abstractmethod
    def _read(self) -> Iterable[Handle]:
        """Write every partition to the store."""

    @abstractmethod
    def _should_read_otherwise(self) -> bool:
        """Whether the handles show that another way of reading is better. If so, the next `_read` takes it."""

    @abstractmethod
    def _remove(self) -> None:
        """Have every executor delete its blocks."""


def is_lopsided(sizes: Collection[int], places: int) -> bool:
    """Whether the largest of these numbers of rows, for which every pass waits, is far above an even share."""
    even = sum(sizes) / places
    return max(sizes, default=0) > max(_LOPSIDED * even, even + _ROWS_WORTH_A_MOVE)
