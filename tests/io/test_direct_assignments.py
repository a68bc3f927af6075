"""Arrow's assignments are Spark's: the same types, cells and bytes of CSV."""

import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import Vectors

from kmeans_spark.cli import main
from kmeans_spark.io import assignments, direct_assignments

TEXT = (
    "id;amount;town;flag;code;note\r\n"
    '1;1,5;Rome;Y;007;"two\r\nlines"\r\n'
    "2;NA; Oslo ;no;10;=1+1\r\n"
    '3;-200;Rome;n/a;;"a ""b"", c"\r\n'
    "4;1.000,0;;Y;3;\r\n"
)


@pytest.fixture
def both_ways(spark, tmp_path, monkeypatch):
    """Fits, and predicts through Spark's writer. Returns whether Arrow wrote the fit's assignments."""

    def both_ways(source, *options, shared=()):
        fitted, predicted, calls = tmp_path / "arrow", tmp_path / "spark", []
        write = assignments.write_parquet
        monkeypatch.setattr(assignments, "write_parquet", lambda *given: calls.append(1) or write(*given))
        assert main(["fit", str(source), "-k", "2", "--no-report", "--output", str(fitted), *options, *shared]) == 0
        is_direct = not calls
        monkeypatch.setattr(direct_assignments, "write", lambda *_: None)
        assert main(["predict", str(source), "--model", str(fitted), "--output", str(predicted), *shared]) == 0
        first, second = (spark.read.parquet(str(folder / "assignments")) for folder in (fitted, predicted))
        assert first.schema == second.schema
        assert sorted(map(repr, first.collect())) == sorted(map(repr, second.collect()))
        texts = [[file.read_bytes() for file in folder.glob("assignments.csv")] for folder in (fitted, predicted)]
        assert texts[0] == texts[1]
        return is_direct

    return both_ways


def test_text(both_ways, tmp_path):
    (tmp_path / "in/year=2024").mkdir(parents=True)
    (tmp_path / "in/year=2024/a.csv").write_bytes(TEXT.encode())
    (tmp_path / "in/year=2024/b.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    options = "--features", "amount,flag,code", "--categorical", "town", "--na=-200"
    assert both_ways(tmp_path / "in", *options, shared=("--overlap", "0.5", "--nearest", "2"))


def test_every_type_that_arrow_is_trusted_with(both_ways, tmp_path):
    columns = {
        "x": pa.array([0.5, None, float("nan"), 9], pa.float32()),
        "price": pa.array([Decimal("1.10"), Decimal("2.25"), Decimal(7), None], pa.decimal128(9, 2)),
        "v": pa.array([[1, 2], [3, 4], [5, 6], [7, 8]], pa.list_(pa.int16(), 2)),
        "town": pa.array(["a", " b", None, "a"]).dictionary_encode(),
        "grade": pa.array([1, 2, None, 1], pa.int8()),
        "flag": [True, False, True, None],
        "note": pa.array(["", None, "é", "=1"], pa.large_string()),
        "raw": [b"\xff", None, b"", b"\0"],
        "day": [date(2024, 2, 29), None, date(1970, 1, 1), date(1969, 1, 1)],
        "local": [datetime(2024, 1, 1, microsecond=5)] * 4,
        "moment": [datetime(2024, 1, 1, tzinfo=UTC)] * 4,
        "tags": [["a", None], None, [], ["b"]],
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet", row_group_size=3)
    options = "--features", "x,price,v", "--categorical", "town,grade,flag", "--missing", "drop"
    assert both_ways(tmp_path / "in.parquet", *options)


def test_vectors_stay_vectors(both_ways, spark, tmp_path):
    rows = [(Vectors.dense(1, 2),), (Vectors.sparse(2, {1: 5}),), (Vectors.dense(9, 9),)]
    spark.createDataFrame(rows, ["v"]).write.parquet(str(tmp_path / "in"))
    assert both_ways(tmp_path / "in")


@pytest.mark.parametrize("fault", ["a column that one file lacks", "dates of the Julian calendar"])
def test_files_that_spark_reads_differently_are_left_to_it(fault, both_ways, tmp_path):
    (tmp_path / "in").mkdir()
    table = pa.table({"x": [1.0, 2.0], "day": [date(1500, 1, 1), None]})
    julian = {"org.apache.spark.version": "3.5.0", "org.apache.spark.legacyDateTime": ""}
    other = table.replace_schema_metadata(julian) if "Julian" in fault else table.select(["x"])
    pq.write_table(table.slice(1), tmp_path / "in/a.parquet")
    pq.write_table(other, tmp_path / "in/b.parquet")
    assert not both_ways(tmp_path / "in")


def test_rows_of_many_tasks_keep_their_order_and_numbers(spark, tmp_path, capsys):
    (tmp_path / "in.csv").write_text("x\n" + "".join(f"{100 * (row == 57) + row / 100}\n" for row in range(1, 100)))
    spark.conf.set("spark.sql.files.maxPartitionBytes", "100")
    try:
        assert main(["fit", str(tmp_path / "in.csv"), "-k", "2", "--output", str(tmp_path / "out")]) == 0
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert len(list((tmp_path / "out/assignments").glob("part-*"))) > 2
    assert pq.read_table(tmp_path / "out/assignments")["cluster"].to_pylist().index(1) == 56
    assert (tmp_path / "out/assignments.csv").read_text().splitlines()[57].startswith("100.57,1,")
    assert any(line.endswith("row 57") for line in capsys.readouterr().out.splitlines())
