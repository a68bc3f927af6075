"""A pass on Spark: broadcast the centroids, map the blocks, and reduce the sums by key."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pyspark import RDD, Broadcast, SparkContext

from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import BlockFunction, Dataset
from kmeans_spark.spark.internals import broadcast_bytes, fit_to_broadcast
from kmeans_spark.spark.worker import run_task

# With this few tasks and bytes, the driver merges the tasks' sums itself, which saves a shuffle.
FEW_TASKS = 16
_FEW_BYTES = 64 << 20
_MAX_REDUCERS, _BYTES_PER_REDUCER = 64, 16 << 20


@dataclass(frozen=True)
class RddDataset(Dataset):
    """Blocks in an RDD."""

    blocks: "RDD[Block]"

    def map_reduce(self, function: BlockFunction, shared: Any = None) -> dict[Any, Any]:
        with broadcast(self.blocks.context, (function, shared)) as work:
            pairs = self.blocks.mapPartitions(lambda blocks: run_task(work.value, blocks))
            return self.reduce_by_key(pairs, broadcast_bytes(work))  # a task's sums are about as large as the centroids

    def reduce_by_key(self, pairs: "RDD[Any]", bytes_per_task: int) -> dict[Any, Any]:
        """The total of each key's values, on the driver."""
        tasks = pairs.getNumPartitions()
        if tasks <= FEW_TASKS and tasks * bytes_per_task <= _FEW_BYTES:
            return pairs.reduceByKeyLocally(operator.add)
        reducers = min(max(tasks, bytes_per_task // _BYTES_PER_REDUCER), _MAX_REDUCERS)
        return pairs.reduceByKey(operator.add, reducers).collectAsMap()


@contextmanager
def broadcast(context: SparkContext, value: Any) -> Iterator["Broadcast[Any]"]:
    """A broadcast variable that is destroyed afterwards."""
    variable = context.broadcast(fit_to_broadcast(context, value))
    try:
        yield variable
    finally:
        variable.destroy()
