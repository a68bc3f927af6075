"""Stored rows under Spark Connect, through the DataFrame API alone. There is no RDD, and `cache()` may be refused.

Nothing then draws a task to its blocks. So a pass starts a task on every core, and each claims, one by one, the
partitions that it finds on its executor's disk.
"""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import partial
from itertools import chain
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
from kmeans_spark.spark.worker import end_task, partition_id, run_task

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
        self._frame, self._to_blocks, self._is_shuffled = frame, to_blocks, False
        # A range has a partition for each core.
        last_row = frame.sparkSession.range(_MAX_CORES).where(f"id = {_MAX_CORES - 1}")
        self._cores: int = last_row.selectExpr("spark_partition_id() + 1").collect()[0][0]
        self._every_core = frame.sparkSession.range(16 * self._cores)  # with rows enough for a cluster that grows

    def attempt(self, function: BlockFunction, shared: Any, shares: Collection[int], reread: bool) -> dict[Any, Any]:
        if reread:
            source = self._frame.where(f"spark_partition_id() IN ({', '.join(map(str, shares))})")
            opener: Opener = partial(_reread, self.store, self._to_blocks, shares)
            return _map_reduce(source, len(shares), opener, function, shared)
        # The largest first, so that tasks end together.
        stored = sorted((self.handles[share] for share in shares if self.handles[share].name), key=lambda at: -at.rows)
        # Only the driver has use for the sums of a fingerprint.
        wanted = [Handle(at.partition, at.name, at.blocks, Fingerprint(at.rows)) for at in stored]
        opener = partial(_claim_partitions, self.store, wanted, uuid4().hex)
        return _map_reduce(self._every_core, self._cores, opener, function, shared) if wanted else {}

    def _read(self) -> Iterable[Handle]:
        return _collect(self._frame.mapInArrow(partial(_load, self.store, self._to_blocks), _PAIRS)).values()

    def _should_read_otherwise(self) -> bool:
        if self._is_shuffled or not is_lopsided([handle.rows for handle in self.handles.values()], self._cores):
            return False
        self._frame, self._is_shuffled = self._frame.repartition(self._cores), True
        return True

    def _remove(self) -> None:
        self._every_core.mapInArrow(partial(_remove, self.store), _PAIRS).collect()


def _map_reduce(source: DataFrame, tasks: int, opener: Opener, function: BlockFunction, shared: Any) -> dict[Any, Any]:
    """One job: the work travels in the plan, and pairs come back as rows."""
    work = cloudpickle.dumps((function, shared))  # type: ignore[no-untyped-call]
    pairs = source.mapInArrow(partial(_map, opener, work), _PAIRS)
    if tasks > FEW_TASKS or tasks * len(work) > _FEW_BYTES:  # a task's sums are about as large as the centroids
        pairs = pairs.repartition("key").mapInArrow(_reduce, _PAIRS)
    return _collect(pairs)


def _collect(pairs: DataFrame) -> dict[Any, Any]:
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


def _load(store: BlockStore, to_blocks: ToBlocks, batches: Batches) -> Iterator[pa.RecordBatch]:
    if _has_disk(store):
        handle = store.write(partition_id(), to_blocks, batches)
    else:
        handle = deque(_pass_on(store, to_blocks, batches), 1).pop()
    deque(batches, 0)
    end_task()
    return _as_batches([(handle.partition, handle)])


def _reread(store: BlockStore, to_blocks: ToBlocks, wanted: Collection[int], batches: Batches) -> Iterator[Any]:
    """Read the task's rows again, and give their blocks and a receipt."""
    if partition_id() not in wanted:
        return
    if _has_disk(store):
        handle = store.write(partition_id(), to_blocks, batches)
        items: Iterable[Block | Handle] = chain(store.blocks(handle), [handle])
    else:
        items = _pass_on(store, to_blocks, batches)
    for item in items:
        yield Receipt(item.partition, item) if isinstance(item, Handle) else item


def _pass_on(store: BlockStore, to_blocks: ToBlocks, batches: Batches) -> Iterator[Any]:
    """For a worker with no disk: the blocks as they are read, and then a handle with no name."""
    fingerprint = Fingerprint()
    for block in gathered((block for batch in batches for block in to_blocks(batch)), store.allowance.block_bytes):
        fingerprint += fingerprint_of(block, with_sums=True)
        yield block
    yield Handle(partition_id(), fingerprint=fingerprint)


def _has_disk(store: BlockStore) -> bool:
    """A sandbox may forbid writing, and Windows cannot rename a file that is mapped."""
    try:
        return sys.platform != "win32" and store.made_folder(partition_id()).is_dir()
    except OSError:
        return False


def _remove(store: BlockStore, batches: Batches) -> Iterator[pa.RecordBatch]:
    deque(batches, 0)
    store.remove()
    end_task()
    return iter(())
