"""Stored rows whose one executor is this process, for tests that need no Spark job."""

from contextlib import closing
from functools import partial

import numpy as np
import pyarrow as pa

from kmeans_spark.api.fit_request import fit_request
from kmeans_spark.api.training import PhaseTimer, train
from kmeans_spark.features.decoding import raw_blocks
from kmeans_spark.features.encoding import EncodedColumn, Encoding
from kmeans_spark.kmeans.data.dataset import MemoryDataset, map_blocks
from kmeans_spark.spark.block_files import MappedFiles
from kmeans_spark.spark.memory import WorkerMemory
from kmeans_spark.spark.recovery import Receipt
from kmeans_spark.spark.same_rows import SameRows
from kmeans_spark.spark.stored_rows import StoredRows
from tests.kmeans.fits import fingerprint


class OneExecutor(StoredRows):
    """One partition in two shares, which cut a block in two. `read()` gives its batches."""

    def __init__(self, read, to_blocks, files, allowance, after_block):
        super().__init__(files, allowance)
        self.read, self.to_blocks, self.after_block = read, to_blocks, after_block

    def shares(self):
        return {0, 1}

    def attempt(self, function, shared, shares, reread):
        try:
            return map_blocks(function, shared, self._items(shares))
        except FileNotFoundError:
            return {}

    def _items(self, shares):
        cut = self.handles[0].rows // 3
        for share in shares:
            for block in self.store.blocks(self.handles[0], slice(cut, None) if share else slice(cut)):
                yield block
                self.after_block()
            yield Receipt(share)

    def _read(self):
        return [self.store.write(0, self.to_blocks, self.read())]

    def _should_read_otherwise(self):
        return False

    def _remove(self):
        self.store.remove()


def batches_of(rows, weights=None):
    columns = {"features": pa.FixedSizeListArray.from_arrays(np.ravel(rows), rows.shape[1])}
    batch = pa.record_batch(columns if weights is None else columns | {"w": weights})
    return [batch[start : start + 4096] for start in range(0, len(batch), 4096)]


def _plan(width, params):
    column = EncodedColumn("features", "array", width, logged="logCols" in params)
    encoding = Encoding((column,), params.get("missing"))
    return encoding, fit_request(params), partial(raw_blocks, encoding, params.get("weightCol"))


def _outcome(result):
    return fingerprint(result.clustering), None if result.filled_rows is None else result.filled_rows.tolist()


def fit_in_memory(rows, params, weights=None):
    encoding, request, to_blocks = _plan(rows.shape[1], params)
    raw = MemoryDataset([block for batch in batches_of(rows, weights) for block in to_blocks(batch)])
    return _outcome(train(raw, encoding, request, None, PhaseTimer(None)))


def fit_stored(read, width, params, files=None, allowance=None, progress=None, after_block=lambda: None):
    encoding, request, to_blocks = _plan(width, params)
    with closing(
        OneExecutor(read, to_blocks, files or MappedFiles(), allowance or WorkerMemory(), after_block)
    ) as rows:
        rows.load()
        return _outcome(SameRows(rows, 1e-8).run(lambda raw: train(raw, encoding, request, None, PhaseTimer(progress))))
