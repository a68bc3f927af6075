from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from kmeans_spark.spark.first_rows import first_rows_by_arrow


def test_they_are_the_rows_that_spark_takes_in_its_order(spark, tmp_path):
    for file, size in enumerate([3, 40, 0, 9]):
        ids = range(100 * file, 100 * file + size)
        columns = {
            "x": pa.array([row / 7 for row in ids], pa.float32()),
            "price": pa.array([Decimal(row) / 4 for row in ids], pa.decimal128(9, 2)),
            "word": pa.array([f"é{row}" if row % 3 else None for row in ids], pa.string()).dictionary_encode(),
            "v": pa.array([[row, None] for row in ids], pa.list_(pa.int16())),
        }
        pq.write_table(pa.table(columns), tmp_path / f"{file}.parquet", row_group_size=16)
    frame = spark.read.parquet(str(tmp_path))
    for count in (45, 1000):
        assert repr(first_rows_by_arrow(frame, count)) == repr(list(map(tuple, frame.take(count))))
    assert first_rows_by_arrow(frame.where("x > 20"), 1) is None
