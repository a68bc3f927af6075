"""Bounded results from Spark, as Arrow tables."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame


def fetch(frame: DataFrame) -> pa.Table | None:
    """Every row of a small frame, in order. None if it has no rows."""
    if hasattr(type(frame), "toArrow"):
        table = frame.toArrow()
        return table if table.num_rows else None

    # Spark 3.5 has no public way to collect Arrow. A local function is pickled whole, and needs no import.
    def as_bytes(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema) as writer:
                writer.write_batch(batch)
            yield pa.record_batch([[sink.getvalue().to_pybytes()]], ["stream"])

    streams = frame.mapInArrow(as_bytes, "stream binary").collect()
    tables = [pa.ipc.open_stream(bytes(row.stream)).read_all() for row in streams]
    return pa.concat_tables(tables) if tables else None
