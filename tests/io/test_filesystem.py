import bz2
import gzip

import pyarrow.parquet
import pytest
from py4j.protocol import Py4JJavaError

from kmeans_spark.io.filesystem import Files, _as_os_error
from kmeans_spark.spark import internals


@pytest.fixture
def files(spark):
    return Files(spark)


def test_bytes_come_back_as_written_and_leave_no_hidden_twin(files, tmp_path):
    content = bytes(range(256)) * 40
    files.write(f"{tmp_path}/new folder/a é.bin", content)
    assert files.read(f"{tmp_path}/new folder/a é.bin") == content
    assert [path.name for path in (tmp_path / "new folder").iterdir()] == ["a é.bin"]


def test_another_file_system_is_written_read_and_fetched_through_hadoop(files, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "local_path", lambda path: None)
    files.write(f"{tmp_path}/new/a", b"\0\xff")
    assert files.read(f"{tmp_path}/new/a") == b"\0\xff"
    assert files.fetch(f"{tmp_path}/new/a", tmp_path / "copy") == tmp_path / "copy"
    assert (tmp_path / "copy").read_bytes() == b"\0\xff"


@pytest.mark.parametrize(("name", "compress"), [("a", bytes), ("a.gz", gzip.compress), ("a.bz2", bz2.compress)])
def test_a_head_is_decompressed_and_cut_to_the_limit(files, tmp_path, name, compress):
    (tmp_path / name).write_bytes(compress(b"0123456789"))
    assert files.head(f"{tmp_path}/{name}", 4) == b"0123"
    assert files.head(f"{tmp_path}/{name}", 99) == b"0123456789"


def test_listings_are_sorted_by_name(files, tmp_path):
    for name in ("b.csv", "a.csv", "deep/c,d.txt"):
        files.write(f"{tmp_path}/{name}", b"xy")
    found = [(entry.path, entry.size, entry.is_folder) for entry in files.glob(f"{tmp_path}/*.csv")]
    assert found == [(f"file:{tmp_path}/{name}.csv", 2, False) for name in "ab"]
    assert files.glob(f"{tmp_path}/absent") == []
    (tmp_path / "empty").mkdir()
    assert files.walk(str(tmp_path)) == [f"file:{tmp_path}/{name}" for name in ("a.csv", "b.csv", "deep/c,d.txt")]
    assert files.walk(f"{tmp_path}/empty") == []
    assert files.entry(f"{tmp_path}/deep").is_folder
    assert files.entry(f"{tmp_path}/*.csv") is None


def test_files_are_moved_and_deleted(files, tmp_path):
    files.write(f"{tmp_path}/parts/1", b"one")
    files.write(f"{tmp_path}/parts/2", b"two")
    files.rename(f"{tmp_path}/parts/2", f"{tmp_path}/moved")
    files.delete(f"{tmp_path}/parts")
    files.delete(f"{tmp_path}/never there")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"moved": b"two"}


def test_hadoops_refusals_are_os_errors_of_one_line(files, tmp_path):
    with pytest.raises(OSError, match=r"^File \S+/absent does not exist$"):
        files.head(f"{tmp_path}/absent", 1)
    with pytest.raises(OSError, match='No FileSystem for scheme "nosuch"'):
        files.exists("nosuch:///a")


def test_a_refusal_that_gives_only_the_path_is_followed_by_its_cause(spark):
    refusal = internals.jvm_of(spark).java.io.IOException
    with pytest.raises(OSError, match=r"^s3a://absent/in: The bucket does not exist$"), _as_os_error():
        raise Py4JJavaError("", refusal("s3a://absent/in", refusal("The bucket does not exist\nDetails")))


def test_a_parquet_file_that_was_cut_short_has_no_row_count(files, tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"x": range(7)}), tmp_path / "whole.parquet")
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "whole.parquet").read_bytes()[:-9])
    assert files.parquet_rows(f"{tmp_path}/whole.parquet") == 7
    with pytest.raises(OSError, match="not a Parquet file"):
        files.parquet_rows(f"{tmp_path}/cut.parquet")
