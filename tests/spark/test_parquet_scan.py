"""Arrow's short cut must give the rows that Spark gives, whatever the layout."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kmeans_spark.spark import parquet_scan
from kmeans_spark.spark.parquet_scan import plain_parquet_scan

FILES = {
    "mixed": ["loose.parquet", "g=1/a.parquet", "g=2/a.parquet", "g=2/_hidden.parquet"],
    "nested": ["a.parquet", "b.other", "deep/a.parquet", "deep/er/a.parquet", "_temporary/a.parquet", ".a.parquet"],
    "odd": ["g=a%3Ab/x y+z%41.parquet", "g=path%3A x, range%3A 0-9/é.parquet"],
}


@pytest.fixture(scope="module")
def root(spark, tmp_path_factory):
    """Every file holds values of its own."""
    root = tmp_path_factory.mktemp("layouts")
    for number, name in enumerate(f"{folder}/{file}" for folder, files in FILES.items() for file in files):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"x": [100.0 * number + row for row in range(9)]}), root / name, row_group_size=2)
    os.utime(root / "nested/a.parquet", (0, 0))
    (root / "nested/empty.parquet").touch()
    spark.sql(
        f"CREATE TABLE some_partitions (x double, g int) USING parquet PARTITIONED BY (g) LOCATION '{root}/mixed'"
    )
    spark.sql("ALTER TABLE some_partitions ADD PARTITION (g = 2)")
    spark.sql(f"ALTER TABLE some_partitions ADD PARTITION (g = 7) LOCATION '{root}/nested/deep'")
    spark.sql(f"CREATE TABLE flat (x double) USING parquet LOCATION '{root}/nested'")
    yield root
    for table in ("some_partitions", "flat"):
        spark.sql(f"DROP TABLE {table}")


def read_by_arrow(scan):
    splits = [split for share in scan.splits(3) for split in share]
    batches = [batch for split in splits for batch in parquet_scan.read_batches(split, scan.schema)]
    return sorted(value for batch in batches for value in batch.column(0).to_pylist())


@pytest.mark.parametrize(
    ("paths", "options"),
    [
        (["mixed"], {}),
        (["mixed"], {"recursiveFileLookup": True}),
        (["mixed/g=2"], {}),
        (["mixed/g=*"], {}),
        (["nested"], {}),
        (["nested", "nested/deep"], {"recursiveFileLookup": True}),
        (["nested/a.parquet", "nested/a.parquet"], {}),
        (["nested"], {"pathGlobFilter": "*.other"}),
        (["nested"], {"modifiedAfter": "2001-01-01T00:00:00"}),
        (["nested/{a,b}.*"], {}),
        (["odd"], {}),
        ("some_partitions", None),
        ("flat", None),
    ],
)
def test_arrow_reads_the_rows_that_spark_does(spark, root, paths, options):
    reader = spark.read.schema("x double")
    frame = (
        spark.table(paths) if options is None else reader.options(**options).parquet(*(f"{root}/{p}" for p in paths))
    )
    frame = frame.selectExpr("x AS renamed")
    assert read_by_arrow(plain_parquet_scan(frame)) == sorted(row[0] for row in frame.collect()) != []


def test_a_choice_of_partitions_is_left_to_spark(spark, root):
    frame = spark.read.parquet(f"{root}/mixed")
    assert plain_parquet_scan(frame.where("g = 1").select("x")) is None
    assert plain_parquet_scan(frame.select("g")) is None


@pytest.mark.parametrize("declared", ["x long", "x float", "x string", "y double"])
def test_a_column_that_is_not_stored_as_declared_is_left_to_spark(spark, root, declared):
    scan = plain_parquet_scan(spark.read.schema(declared).parquet(f"{root}/nested/a.parquet"))
    with pytest.raises((pa.ArrowException, KeyError)):
        read_by_arrow(scan)


def test_a_file_that_was_rewritten_since_spark_listed_it_is_left_to_spark(spark, tmp_path):
    pq.write_table(pa.table({"x": [1.0]}), tmp_path / "a.parquet")
    frame = spark.read.parquet(str(tmp_path))
    pq.write_table(pa.table({"x": [1.0, 2.0, 3.0]}), tmp_path / "a.parquet")
    assert plain_parquet_scan(frame) is None
