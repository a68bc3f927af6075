"""Stored rows under Spark Connect, through the DataFrame API alone. There is no RDD, and `cache()` may be refused.

Nothing then draws a task to its blocks. So a pass starts a task on every core, and each claims, one by one, the
partitions that it finds on its executor's disk.
"""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, TypeAlias
from uuid import uuid4

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame
from pyspark.sql.types import BinaryType, StringType, StructType

from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import gathered
from kmeans_spark.kmeans.data.dataset import BlockFunction, add_by_key
from kmeans_spark.spark.block_files import Files
from kmeans_spark.spark.block_store import BlockStore, Handle, ToBlocks
from kmeans_spark.spark.fingerprint import Fingerprint, fingerprint_of
from kmeans_spark.spark.memory import WorkerMemory
from kmeans_spark.spark.recovery import Receipt
from kmeans_spark.spark.stored_rows import StoredRows, is_lopsided
from kmeans_spark.spark.worker import partition_id, run_task

Batches: TypeAlias = Iterable[pa.RecordBatch]
Opener: TypeAlias = Callable[[Batches], Iterable[Any]]  # from a task's input to its blocks and receipts

_PAIRS = StructType().add("key", StringType()).add("pair", BinaryType())
_MAX_CORES = 1 << 16
# With this few tasks and bytes, the client merges the tasks' sums itself, which saves a shuffle.
FEW_TASKS = 128
_FEW_BYTES = 64 << 20


class FrameRows(StoredRows):
    """The rows of a DataFrame on a server that outlives this client."""

    outlives_driver = True

    def __init__(self, frame: DataFrame, to_blocks: ToBlocks, files: Files, allowance: WorkerMemory) -> None:
        super().__init__(files, allowance)
        self._frame, self._to_blocks, self._spark, self._is_shuffled = frame, to_blocks, frame.sparkSession, False
        # A range has a partition for each core.
        last_row = self._spark.range(_MAX_CORES).where(f"id = {_MAX_CORES - 1}")
        self._cores: int = last_row.selectExpr("spark_partition_id() + 1").collect()[0][0]

    def attempt(self, function: BlockFunction, shared: Any, shares: Collection[int], reread: bool) -> dict[Any, Any]:
        if reread:
            source = self._frame.where(f"spark_partition_id() IN ({', '.join(map(str, shares))})")
            opener: Opener = partial(_read_partition, self.store, self._to_blocks, shares)
            return _map_reduce(source, len(shares), opener, function, shared)
        # The largest first, so that tasks end together.
        stored = sorted((self.handles[share] for share in shares if self.handles[share].name), key=lambda at: -at.rows)
        # Only the driver has use for the sums of a fingerprint.
        wanted = [Handle(at.partition, at.name, at.blocks, Fingerprint(at.rows)) for at in stored]
        opener = partial(_claim_partitions, self.store, wanted, uuid4().hex)
        return _map_reduce(self._every_core(), self._cores, opener, function, shared) if wanted else {}

    def _every_core(self) -> DataFrame:
        """A row or more for each core, even of a cluster that has grown."""
        return self._spark.range(16 * self._cores)

    def _read(self) -> Iterable[Handle]:
        opener = partial(_read_partition, self.store, self._to_blocks, None, opens=False)
        handles: list[Handle] = _map_reduce(self._frame, 1, opener, _handles_of, None).get("handles", [])
        return handles

    def _should_read_otherwise(self) -> bool:
        if self._is_shuffled or not is_lopsided([handle.rows for handle in self.handles.values()], self._cores):
            return False
        self._frame, self._is_shuffled = self._frame.repartition(self._cores), True
        return True

    def _remove(self) -> None:
        _map_reduce(self._every_core(), 1, partial(_remove, self.store), _handles_of, None)


def _map_reduce(source: DataFrame, tasks: int, opener: Opener, function: BlockFunction, shared: Any) -> dict[Any, Any]:
    """One job: the work travels in the plan, and pairs come back as rows."""
    work = cloudpickle.dumps((function, shared))  # type: ignore[no-untyped-call]
    pairs = source.mapInArrow(partial(_map, opener, work), _PAIRS)
    if tasks > FEW_TASKS or tasks * len(work) > _FEW_BYTES:  # a task's sums are about as large as the centroids
        pairs = pairs.repartition("key").mapInArrow(_reduce, _PAIRS)
    return add_by_key(pickle.loads(row.pair) for row in pairs.collect())


# The rest runs on the workers. Spark reuses only a worker that has read all its input, which `deque` does.


def _map(opener: Opener, work: bytes, batches: Batches) -> Iterator[pa.RecordBatch]:
    totals = run_task(pickle.loads(work), opener(batches))
    deque(batches, 0)
    return _as_batches(totals)


def _reduce(batches: Batches) -> Iterator[pa.RecordBatch]:
    pairs = (pickle.loads(pair.as_py()) for batch in batches for pair in batch.column("pair"))
    return _as_batches(add_by_key(pairs).items())


def _as_batches(pairs: Iterable[tuple[Hashable, Any]]) -> Iterator[pa.RecordBatch]:
    for pair in pairs:
        yield pa.record_batch({"key": [repr(pair[0])], "pair": pa.array([pickle.dumps(pair, 5)], pa.binary())})


def _claim_partitions(store: BlockStore, wanted: list[Handle], token: str, _: Batches) -> Iterator[Block | Receipt]:
    for handle in wanted:
        if store.claim(handle, token):
            yield from store.blocks(handle)
            yield Receipt(handle.partition)


def _read_partition(
    store: BlockStore, to_blocks: ToBlocks, wanted: Collection[int] | None, batches: Batches, opens: bool = True
) -> Iterator[Block | Receipt]:
    """Store the task's rows, and give their blocks if it `opens` them. A worker with no disk passes them on."""
    if wanted is not None and partition_id() not in wanted:
        return
    if _has_disk(store):
        handle = store.write(partition_id(), to_blocks, batches)
        yield from store.blocks(handle) if opens else ()
    else:
        fingerprint = Fingerprint()
        for block in gathered((block for batch in batches for block in to_blocks(batch)), store.allowance.block_bytes):
            fingerprint += fingerprint_of(block, with_sums=True)
            yield from [block] if opens else ()
        handle = Handle(partition_id(), fingerprint=fingerprint)
    yield Receipt(handle.partition, handle)


def _has_disk(store: BlockStore) -> bool:
    """A sandbox may forbid writing, and Windows cannot rename a file that is mapped."""
    try:
        return sys.platform != "win32" and store.made_folder(partition_id()).is_dir()
    except OSError:
        return False


def _handles_of(receipt: Any, _: None) -> Iterator[tuple[str, list[Handle]]]:
    yield "handles", [receipt.renewed]


def _remove(store: BlockStore, _: Batches) -> Iterable[Any]:
    store.remove()
    return ()
