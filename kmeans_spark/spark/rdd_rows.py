"""Stored rows in a classic session, whose passes are over RDDs: on one machine, or on a cluster."""

import itertools
import pickle
import time
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark import RDD
from pyspark.sql import DataFrame

from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import BlockFunction
from kmeans_spark.spark import cluster, internals
from kmeans_spark.spark.block_files import Files
from kmeans_spark.spark.block_store import BlockStore, Handle, ToBlocks
from kmeans_spark.spark.feed import Convert, Feed
from kmeans_spark.spark.local_dataset import LocalDataset
from kmeans_spark.spark.memory import WorkerMemory
from kmeans_spark.spark.parquet_scan import UNREADABLE, Split, load_splits, plain_parquet_scan
from kmeans_spark.spark.rdd_dataset import RddDataset
from kmeans_spark.spark.recovery import BlocksLostError, Receipt
from kmeans_spark.spark.stored_rows import StoredRows, is_lopsided
from kmeans_spark.spark.worker import end_task, partition_id

_MIN_ROWS_PER_TASK = 2000

Share: TypeAlias = Sequence[tuple[int, slice]]  # runs of rows, by partition
PickledHandle: TypeAlias = tuple[bytes]  # as a row of a DataFrame


class RddRows(StoredRows):
    """How a classic session reads: with Arrow if it can, else through a feed or Spark's own reader."""

    def __init__(
        self, frame: DataFrame, to_blocks: ToBlocks, feed: Feed | None, files: Files, allowance: WorkerMemory
    ) -> None:
        super().__init__(files, allowance)
        self._frame, self._to_blocks, self._context = frame, to_blocks, frame.sparkSession.sparkContext
        self._feed, self._scan = feed or Feed(frame, iter), plain_parquet_scan(frame)

    def _loader(self) -> "RDD[PickledHandle]":
        """Each partition stores its rows when it is computed."""
        if self._scan:
            count = cluster.task_count(self._context, sum(size for _, size in self._scan.files))
            splits = self._context.parallelize(self._scan.splits(count), count)
            return splits.map(partial(_load_splits, self.store, self._to_blocks, self._scan.schema))
        source = self._feed.source
        if not cluster.can_grow(self._context):  # else it grows with the number of Spark's own tasks
            source = source.coalesce(self._context.defaultParallelism)
        load = partial(_load_from_spark, self.store, self._to_blocks, self._feed.convert)
        return source.mapInArrow(load, "handle binary").rdd

    def _should_read_otherwise(self) -> bool:
        if is_unreadable := any(handle.error == UNREADABLE for handle in self.handles.values()):
            self._scan = None
        return is_unreadable

    def _remove(self) -> None:
        everywhere: RDD[Any] = self._context.parallelize([], self._context.defaultParallelism)
        everywhere.mapPartitions(partial(_remove, self.store)).collect()


class LocalRows(RddRows):
    """On one machine any task can read any block, so each takes an equal run of the rows."""

    can_lose_executors = False

    def shares(self) -> set[int]:
        return set(range(len(self._shares)))

    def attempt(self, function: BlockFunction, shared: Any, shares: Collection[int], reread: bool) -> dict[Any, Any]:
        if len(shares) < len(self._shares) or reread:
            raise BlocksLostError  # there is nowhere else to look
        return self._dataset.map_reduce(function, shared)

    def _read(self) -> Iterable[Handle]:
        handles: list[Handle] = [pickle.loads(row[0]) for row in self._loader().collect()]
        self._shares = even_shares([handle.rows for handle in handles], self._context.defaultParallelism)
        tasks: RDD[Any] = self._context.parallelize([], len(self._shares))
        blocks = tasks.mapPartitionsWithIndex(partial(_open_share, self.store, handles, self._shares))
        self._dataset = LocalDataset(blocks, self.store)
        return handles


class ClusterRows(RddRows):
    """Cached handles draw each task to its blocks, and Spark reads those of a lost executor again."""

    _is_shuffled = False
    _spread_over = 0  # how many executors the rows had the chance to reach

    def attempt(self, function: BlockFunction, shared: Any, shares: Collection[int], reread: bool) -> dict[Any, Any]:
        if reread:  # the new handle is then cached where the new blocks are
            with suppress(Py4JError):  # in a Spark that is built otherwise, all the rows are loaded again
                internals.uncache_partitions(self._cached, shares)
        names = {share: self.handles[share].name for share in shares}
        blocks: RDD[Any] = self._cached.mapPartitions(partial(_open_partition, self.store, names))
        return RddDataset(blocks).map_reduce(function, shared)

    def adopt(self, renewed: Sequence[Handle]) -> None:
        super().adopt(renewed)
        self._spread_over = 0 if renewed else self._spread_over

    def is_worth_spreading(self) -> bool:
        # A fit that has taken less time than its load may well end before another load would have paid.
        if time.monotonic() < self._settled_at:
            return False
        executors, rows_by_executor = internals.executor_count(self._context), Counter[str]()
        self._spread_over = min(self._spread_over, executors)
        for handle in self.handles.values():
            rows_by_executor[handle.executor] += handle.rows
        return executors > self._spread_over and is_lopsided(rows_by_executor.values(), executors)

    def _read(self) -> Iterable[Handle]:
        cluster.await_executors(self._context)
        if self._is_shuffled:
            self._feed, self._scan = Feed(self._frame.repartition(self._context.defaultParallelism), iter), None
        self._spread_over, started = internals.executor_count(self._context), time.monotonic()
        self._cached = self._loader().cache()
        handles: list[Handle] = [pickle.loads(row[0]) for row in self._cached.collect()]
        self._settled_at = 2 * time.monotonic() - started
        return handles

    def _should_read_otherwise(self) -> bool:
        if super()._should_read_otherwise():
            return True
        sizes = [handle.rows for handle in self.handles.values()]
        if self._is_shuffled or not is_lopsided(sizes, self._context.defaultParallelism):
            return False
        # Executors that came during the load are served by splitting the files anew, which needs no shuffle.
        self._is_shuffled = internals.executor_count(self._context) <= self._spread_over
        return True

    def _remove(self) -> None:
        self._cached.unpersist()
        if internals.executor_count(self._context):  # else the blocks are gone, and a job might wait for ever
            super()._remove()


def even_shares(sizes: list[int], max_tasks: int) -> list[Share]:
    """Equal shares of partitions with these numbers of rows."""
    count = max(min(max_tasks, sum(sizes) // _MIN_ROWS_PER_TASK), 1)
    if len(sizes) == count and max(sizes) <= 1.01 * min(sizes):
        return [[(partition, slice(None))] for partition in range(count)]
    cuts, starts = [sum(sizes) * task // count for task in range(count + 1)], [0, *itertools.accumulate(sizes)]
    return [
        [
            (partition, slice(max(first - start, 0), end - start))
            for partition, (start, stop) in enumerate(itertools.pairwise(starts))
            if start < end and first < stop
        ]
        for first, end in itertools.pairwise(cuts)
    ]


# The rest runs on the workers. Spark reuses only a worker that has read all its input, which `deque` does.


def _load_splits(store: BlockStore, to_blocks: ToBlocks, schema: pa.Schema, splits: list[Split]) -> PickledHandle:
    handle = load_splits(store, to_blocks, schema, partition_id(), splits)
    end_task()
    return (pickle.dumps(handle),)


def _load_from_spark(
    store: BlockStore, to_blocks: ToBlocks, convert: Convert, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    handle = store.write(partition_id(), to_blocks, convert(batches))
    deque(batches, 0)
    end_task()
    yield pa.record_batch({"handle": [pickle.dumps(handle)]})


def _open_share(
    store: BlockStore, handles: list[Handle], shares: list[Share], task: int, nothing: Iterable[Any]
) -> Iterator[Any]:
    deque(nothing, 0)
    for partition, rows in shares[task]:
        yield from store.blocks(handles[partition], rows)
    yield Receipt(task)


def _open_partition(
    store: BlockStore, names: dict[int, str], rows: Iterable[PickledHandle]
) -> Iterator[Block | Receipt]:
    """`names`: those of the handles that the driver has, for the partitions that it wants."""
    for handle in [pickle.loads(row[0]) for row in rows]:
        if handle.partition in names:
            yield from store.blocks(handle)
            yield Receipt(handle.partition, None if handle.name == names[handle.partition] else handle)


def _remove(store: BlockStore, nothing: Iterable[Any]) -> list[Any]:
    deque(nothing, 0)
    store.remove()
    end_task()
    return []
