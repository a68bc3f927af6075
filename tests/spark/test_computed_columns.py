import numpy as np
import pyarrow as pa
import pytest

from kmeans_spark.spark.computed_columns import with_computed
from kmeans_spark.spark.udf_arguments import udf_arguments


def test_hundreds_of_numbers_cross_as_two_arrays_and_arrive_as_they_were(spark):
    kinds = ["float", "double", "bigint"] * 110
    cells = [f"{kind}(nullif(id + {at}, 7) / 4) AS x{at}" for at, kind in enumerate(kinds)]
    frame = spark.range(0, 9, numPartitions=1).selectExpr(*cells, "string(id) AS word")
    inputs = [f"{name} AS c{at}" for at, name in enumerate(frame.columns)]
    assert len(udf_arguments(frame, inputs, ())[0]) == 3

    def echo(arrays):
        assert (arrays[0].type, arrays[1].type) == (pa.float32(), pa.float64())
        rows = np.stack([array.cast(pa.float64()).to_numpy(zero_copy_only=False) for array in arrays], axis=1)
        return [pa.array(np.nan_to_num(rows, nan=-1).tolist())]

    for *cells, seen in with_computed(frame, inputs, echo, {"seen": "array<double>"}, {}).collect():
        assert seen == [-1 if cell is None else float(cell) for cell in cells]


@pytest.mark.parametrize("kind", ["float", "double"])
def test_short_arrays_that_cross_as_columns_come_back_whole(kind, spark):
    frame = spark.sql("VALUES (array(1, 2.5)), (NULL), (array(NULL, 4)), (array(5, 6, 7)), (array()) AS t(v)")
    arguments, unpack = udf_arguments(frame, [f"cast(v AS array<{kind}>) AS c0"], [2])
    types = [pa.int32(), *[pa.type_for_alias(kind)] * 2]
    columns = list(map(pa.array, zip(*frame.select(arguments).collect(), strict=True), types))
    assert unpack(columns)[0].value_lengths().to_pylist() == [2, None, 2, 3, 0]
    (whole,) = unpack([column[:3] for column in columns])
    assert whole.type.value_type == types[1]
    np.testing.assert_equal(whole.to_pylist(), [[1, 2.5], None, [np.nan, 4]])


def test_batches_are_joined_on_request(spark):
    def sizes(arrays):
        return [pa.array(np.full(len(arrays[0]), len(arrays[0])))]

    frame = with_computed(spark.range(0, 35_000, 1, 1), ["id AS c0"], sizes, {"n": "long"}, {}, batch_rows=15_000)
    assert sorted(row.n for row in frame.select("n").distinct().collect()) == [15_000, 20_000]
