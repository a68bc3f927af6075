import os

import pytest

from kmeans_spark.cli.parser import parse
from kmeans_spark.cli.tuning import local_settings


@pytest.mark.parametrize(
    ("name", "mib", "options", "compilers", "is_small"),
    [
        ("a.csv", 1, [], 1, True),
        ("a.csv.gz", 1, [], 1, False),
        ("a.parquet", 500, [], 1, False),
        ("a.parquet", 500, ["--partition-by-cluster"], 2, False),
        ("a.json", 500, [], 2, False),
        ("a.parquet", 2000, [], 2, False),
    ],
)
def test_the_jvm_compiles_twice_only_where_it_has_much_to_do(name, mib, options, compilers, is_small, tmp_path):
    (tmp_path / name).touch()
    os.truncate(tmp_path / name, mib << 20)
    (tmp_path / "_SUCCESS").touch()
    for source in (tmp_path, tmp_path / name):
        settings = local_settings(parse(["fit", str(source), "-k", "2", "--output", "out", *options]))
        assert ("TieredStopAtLevel=1" in settings["spark.driver.defaultJavaOptions"]) == (compilers == 1)
        assert ("spark.sql.codegen.wholeStage" in settings) == is_small


@pytest.mark.parametrize("source", ["s3a://bucket/rows", "table:rows", "rows-*.csv"])
def test_an_input_of_unknown_size_is_taken_as_large(source):
    assert "TieredStop" not in str(local_settings(parse(["fit", source, "-k", "2"])))
