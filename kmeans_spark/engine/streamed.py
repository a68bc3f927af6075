"""Points that are read again for every pass, through the DataFrame API alone, and never written to disk."""

import pickle
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from kmeans_spark.core.block import gathered
from kmeans_spark.core.points import Task, add_by_key
from kmeans_spark.engine.digests import INPUT_CHANGED, Witness
from kmeans_spark.engine.tasks import Reader, map_blocks
from kmeans_spark.errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_SCHEMA = "key string, pair binary"
_BLOCK_BYTES = 1 << 25


class StreamedPoints:
    def __init__(self, frame: "DataFrame", read: Reader) -> None:
        self._frame, self._read, self._witness = frame, read, Witness()

    def reduce(self, task: Task) -> dict[Any, Any]:
        partial_sums = self._frame.mapInArrow(partial(_map, self._read, task), _SCHEMA)
        rows = partial_sums.repartition("key").mapInArrow(_reduce, _SCHEMA).collect()
        totals = dict(pickle.loads(row.pair) for row in rows)
        if not self._witness.confirms(totals):
            raise InputError(INPUT_CHANGED)
        return totals


def _map(read: Reader, task: Task, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    blocks = gathered((block for batch in batches for block in read(batch)), _BLOCK_BYTES)
    return _as_batches(map_blocks(task, blocks))


def _reduce(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return _as_batches(add_by_key(pickle.loads(pair.as_py()) for batch in batches for pair in batch.column("pair")))


def _as_batches(totals: dict[Any, Any]) -> Iterator[pa.RecordBatch]:
    for pair in totals.items():
        yield pa.record_batch({"key": [repr(pair[0])], "pair": pa.array([pickle.dumps(pair)], pa.binary())})
