"""What every task of a pass does in its Python worker."""

import gc
import sys
from collections.abc import Hashable, Iterable
from typing import Any
from zipimport import zipimporter

from pyspark import TaskContext

from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import BlockFunction, map_blocks
from kmeans_spark.spark import internals


def run_task(work: tuple[BlockFunction, Any], blocks: Iterable[Block]) -> Iterable[tuple[Hashable, Any]]:
    """The results of a function and its shared value for these blocks, added by key; none if a block is missing."""
    try:
        totals = map_blocks(*work, blocks)
    except FileNotFoundError:
        totals = {}  # the driver misses this task's receipts, and has its work done again
    end_task()
    return totals.items()


def end_task() -> None:
    """Spare the worker what Spark does needlessly after a task."""
    _skip_one_collection()
    _forget_zip_importers()
    internals.end_worker_quietly()


def partition_id() -> int:
    """That of the task that is running."""
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()


def _skip_one_collection() -> None:
    """Spark collects all garbage after every task, which takes 40 ms once Numba's objects are in the heap.

    Other jobs share this worker, so the heap is hidden from that one collection only. The next one sees all of it.
    """
    if _unfreeze not in gc.callbacks:
        gc.collect(1)  # this task's own garbage is young, and quick to find
        gc.freeze()
        gc.callbacks.append(_unfreeze)


def _unfreeze(phase: str, collection: dict[str, int]) -> None:
    if phase == "stop" and collection["generation"] == 2:
        gc.unfreeze()
        gc.callbacks.remove(_unfreeze)


def _forget_zip_importers() -> None:
    """Before every task, Spark 3.5 has each cached importer list its archive again, which takes 70 ms in all.

    This does other jobs no harm: Python makes an importer again when an import needs it.
    """
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]
