"""The DataFrame that every query reads, and the way that results reach the driver."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame

from kmeans_spark.features.planning import field_of
from kmeans_spark.spark.opening import is_connect


@dataclass(frozen=True)
class RowSource:
    """Every input row, with its cluster and distance. The fields of type str name columns of `frame`."""

    frame: DataFrame
    cluster: str
    distance: str
    name: str | None = None
    row_number: str | None = None
    weight: str | None = None
    is_costly: bool = False  # each read labels the rows again, against many centroids

    def sql(self, column: str | None, default: str = "NULL") -> str:
        """The SQL for a column of the frame, or `default` for None."""
        return field_of(self.frame, column)[0] if column else default

    @contextmanager
    def cached_if_costly(self) -> Iterator[None]:
        """Label the rows once for all the queries in the block. Some servers of Spark Connect have no cache."""
        caches = self.is_costly and not is_connect(self.frame.sparkSession) and not self.frame.is_cached
        if caches:
            self.frame.persist()
        try:
            yield
        finally:
            if caches:
                self.frame.unpersist()


def to_arrow(frame: DataFrame) -> pa.Table | None:
    """Every row of a small frame, in order. None if it has no rows."""
    if hasattr(type(frame), "toArrow"):
        table = frame.toArrow()
        return table if table.num_rows else None

    # Spark 3.5 has no public way to collect Arrow. A local function is pickled whole, and needs no import.
    def as_bytes(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            stream = batch.schema.serialize().to_pybytes() + batch.serialize().to_pybytes()
            yield pa.record_batch([[stream]], ["stream"])

    numbered = frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))  # a dot in a name would be read as a field
    streams = numbered.mapInArrow(as_bytes, "stream binary").collect()
    tables = [pa.ipc.open_stream(bytes(row.stream)).read_all() for row in streams]
    return pa.concat_tables(tables).rename_columns(frame.columns) if tables else None
