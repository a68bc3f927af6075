"""A fit of rows that one process holds. It takes the same steps as a fit on Spark, and gives the same bits."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import pyarrow as pa

from kmeans_spark.api.fit_request import FitRequest
from kmeans_spark.api.training import FitResult, PhaseTimer, train
from kmeans_spark.features.decoding import raw_blocks
from kmeans_spark.features.encoding import EncodedColumn, Encoding
from kmeans_spark.features.encoding_plan import plan
from kmeans_spark.features.in_memory.arrow_columns import ArrowColumns, checked
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import gathered
from kmeans_spark.kmeans.data.cache import MemoryCache
from kmeans_spark.kmeans.data.dataset import MemoryDataset
from kmeans_spark.threads import map_in_threads, row_shares


def fit_in_memory(arrays: Mapping[str, pa.Array], request: FitRequest, cores: int) -> FitResult:
    """Fit the columns that the request names, on up to so many cores. Categorical columns hold text."""
    weight = request.weight
    encoding = plan(ArrowColumns(arrays), request.features, weight)
    request.refuse_if_infeasible(encoding)
    columns = [*encoding.columns, *([EncodedColumn(weight, "number")] if weight else [])]
    batch = pa.record_batch([checked(each, arrays[each.name]) for each in columns], [each.name for each in columns])

    shares = [batch[rows] for rows in row_shares(len(batch), encoding.width, cores)]
    by_thread = map_in_threads(partial(_blocks_of, encoding, weight), shares)
    # The dataset deals its blocks to the threads in turn.
    blocks = [block for turn in zip_longest(*by_thread) for block in turn if block is not None]
    return train(MemoryDataset(blocks, len(shares)), encoding, request, None, PhaseTimer(None))


def _blocks_of(encoding: Encoding, weight: str | None, batch: pa.RecordBatch) -> list[Block]:
    return [replace(block, cache=MemoryCache()) for block in gathered(raw_blocks(encoding, weight, batch))]
