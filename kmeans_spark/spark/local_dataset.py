"""On one machine, large sums go to the driver as files. Through the JVM's sockets they take five times as long."""

import operator
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any
from uuid import uuid4

from pyspark import RDD

from kmeans_spark.spark import rdd_dataset
from kmeans_spark.spark.block_files import pack, size_of
from kmeans_spark.spark.block_store import BlockStore

_MIN_BYTES = 1 << 18


@dataclass(frozen=True)
class LocalDataset(rdd_dataset.RddDataset):
    """Blocks in an RDD whose tasks share the driver's disk."""

    store: BlockStore

    def reduce_by_key(self, pairs: "RDD[Any]", bytes_per_task: int) -> dict[Any, Any]:
        if pairs.getNumPartitions() > rdd_dataset.FEW_TASKS:
            return super().reduce_by_key(pairs, bytes_per_task)
        parts_by_key = pairs.mapValues(partial(_hand_over, self.store)).reduceByKeyLocally(operator.add)
        # One file at a time, so that memory does not grow with the number of tasks.
        take = partial(_take, self.store)
        return {key: reduce(operator.add, map(take, parts)) for key, parts in parts_by_key.items()}


def _hand_over(store: BlockStore, value: Any) -> list[Any]:
    """On a worker: a list of the value, or of the path of a file that holds it."""
    if size_of(packed := pack(value)) < _MIN_BYTES:
        return [value]
    store.files.dump(packed, path := store.made_folder(0) / uuid4().hex)
    return [path]


def _take(store: BlockStore, part: Any) -> Any:
    if not isinstance(part, Path):
        return part
    value = store.files.read(part)
    part.unlink()
    return value
