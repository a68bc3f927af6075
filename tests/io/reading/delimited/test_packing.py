"""Small files that are read as one text give what they give one by one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kmeans_spark.errors import InputError
from kmeans_spark.io.reading import ReadOptions
from kmeans_spark.io.reading.column_types import infer_types
from kmeans_spark.io.reading.delimited.delimited_table import _with_rows
from kmeans_spark.io.reading.delimited.packing import packs
from kmeans_spark.io.reading.delimited.parsing import Layout
from kmeans_spark.io.reading.delimited.records import Dialect
from kmeans_spark.io.reading.delimited.row_scan import combine, scan_split, scan_splits
from kmeans_spark.io.reading.delimited.sections import between_sections

LAYOUT = Layout(Dialect(",", "utf-8"), 1, ("name", "x"), ("name", "x"))
USUAL = ["a,1", "b,2.5", "c,NA", "d,oops", '"e\nf",007', ""]
ODD = ["Total,3", "name,x", "short", 'g,"open', "h,1\ri,2"]
FILES = st.tuples(st.lists(st.sampled_from(USUAL * 8 + ODD), max_size=4), st.sampled_from(["\n", ""]))


def outcome(scans, count):
    """All that the reader takes from the scans. They also hold candidates for odd rows, which it weighs."""
    paths = [f"{file}.csv" for file in range(count)]
    try:
        total = combine(dict(sorted(scans)), paths)
        last_rows = [*(total.rows_before[file, 0] for file in range(1, count)), total.rows]
        between = between_sections(total.odd_rows, paths, last_rows, True)
    except InputError as error:
        return str(error)
    counts = _with_rows(total.counts, [row for row in total.odd_rows if row.cells], ())
    return total.rows, total.rows_before, between, infer_types(counts, paths, ReadOptions(), ",")


@settings(max_examples=100)
@given(st.lists(FILES, min_size=2, max_size=5), st.randoms())
def test_the_scan_finds_the_same_rows_cells_and_errors(files, random):
    text = [((file, 0), [("\n".join(["name,x", *rows]) + end).encode()]) for file, (rows, end) in enumerate(files)]
    random.shuffle(text)
    apart = [(split, scan_split(chunks, LAYOUT, True, ())) for split, chunks in text]
    assert outcome(scan_splits(text, [LAYOUT] * len(files), ()), len(files)) == outcome(apart, len(files))


def test_only_small_files_with_one_header_are_packed():
    contents = [b"name,x\na,1", b"name,x\nb,2\n", b"NAME,x\nc,3\n", b"name,x\n" + b"d,4\n" * 100_000]
    found = list(packs([((file, 0), [content]) for file, content in enumerate(contents)], [LAYOUT] * 4))
    assert [len(pack.splits) for pack in found] == [2, 1, 1]
    assert found[0].without_later_headers() == [b"name,x\na,1\nb,2\n"]


@pytest.mark.parametrize("through_spark", [False, True])
def test_rows_keep_their_order_and_their_folders(through_spark, load, write, tmp_path, monkeypatch):
    if through_spark:  # which takes the largest files first
        monkeypatch.setattr("kmeans_spark.io.reading.local_text.LocalText.of", lambda *_: None)
    expected = []
    for file, size in enumerate([2, 0, 5, 1, 3, 0, 4]):
        rows = [(10 * file + row, str(file // 2)) for row in range(size)]
        write("x\n" + "\n".join(str(x) for x, _ in rows), f"in/day={file // 2}/{file}.csv")
        expected += rows
    assert load(tmp_path / "in") == (["x", "day"], expected)
