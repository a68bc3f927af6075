"""What a Spark task does with its partition. Everything here runs on the workers."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias
from zipimport import zipimporter

import pyarrow as pa
from pyspark import Broadcast, TaskContext

from kmeans_spark.core.block import Block
from kmeans_spark.core.points import Task, add_by_key
from kmeans_spark.engine.feed import Convert
from kmeans_spark.engine.store import Store
from kmeans_spark.errors import InputError

Reader: TypeAlias = Callable[[pa.RecordBatch], Iterable[Block]]
Share: TypeAlias = Sequence[tuple[int, slice]]  # runs of rows, by partition

DIGEST = "digest of the rows"
MISSED = "tasks that found no blocks"

_modules_when_frozen = 0


@dataclass(frozen=True)
class Handle:
    """What loading a partition leaves with Spark. Errors travel as data, so that no stack trace is logged."""

    rows: int
    error: str | None = None


def load(store: Store, read: Reader, partition: int, batches: Iterable[pa.RecordBatch]) -> Handle:
    try:
        return Handle(store.write(partition, (block for batch in batches for block in read(batch))))
    except InputError as error:
        return Handle(0, str(error))


def load_from_spark(
    store: Store, read: Reader, convert: Convert, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    context = TaskContext.get()
    assert context is not None
    handle = load(store, read, context.partitionId(), convert(batches))
    deque(batches, 0)
    yield pa.record_batch({"rows": [handle.rows], "error": pa.array([handle.error], pa.string())})


def as_handles(rows: Iterable[Any]) -> list[Handle]:
    from kmeans_spark.core import census  # noqa: F401 (importing Numba here overlaps the loading)

    return [Handle(*row) for row in rows]


def map_blocks(task: Task, blocks: Iterable[Block]) -> dict[Hashable, Any]:
    """The task's results for these blocks, added by key, with a digest of the rows that they came from."""
    from kmeans_spark.core.census import digest_of

    def pairs() -> Iterator[tuple[Hashable, Any]]:
        for block in blocks:
            yield DIGEST, block.remembered("digest", lambda: digest_of(block))  # noqa: B023 (called at once)
            yield from task(block)

    totals = add_by_key(pairs())
    _spare_the_collector()
    _spare_the_importers()
    return totals


def run_pass(
    store: Store, work: "Broadcast[tuple[Task, dict[int, Share]]]", index: int, handles: Iterable[Any]
) -> Iterable[tuple[Hashable, Any]]:
    deque(handles, 0)  # Spark reuses only a worker that has read all its input
    task, shares = work.value
    blocks = (block for partition, share in shares.get(index, ()) for block in store.blocks(partition, share))
    try:
        return map_blocks(task, blocks).items()
    except FileNotFoundError:
        return [(MISSED, [index])]


def remove(store: Store, rows: Iterable[Any]) -> list[Any]:
    deque(rows, 0)
    store.remove()
    return []


def _spare_the_collector() -> None:
    """Spark collects garbage after every task, which takes 40 ms once Numba's objects are in the heap."""
    global _modules_when_frozen
    if len(sys.modules) != _modules_when_frozen:
        _modules_when_frozen = len(sys.modules)
        gc.freeze()


def _spare_the_importers() -> None:
    """Before every task, Spark 3.5 has each cached importer list its archive again, which takes 70 ms in all."""
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]
