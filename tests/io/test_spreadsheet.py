import csv
import io

import pyarrow as pa
import pytest

from kmeans_spark.errors import InputError
from kmeans_spark.io.spreadsheet import csv_lines, csv_rows, csv_text, parse_centroids

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "\rx", "-1\n=2", "'=1"]
HARMLESS = ["-1.5", "-1,5", "+3", "-2e-3", "-", "007", "a=b", " padded ", 'a,"b"\nc', "'tis", "back\\slash"]
WRITTEN = ["'" + text for text in FORMULAS] + HARMLESS


def rows_of(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_formulas_stay_text_and_numbers_stay_numbers():
    text = csv_text(["=head", "x"], [(cell, -0.1) for cell in FORMULAS + HARMLESS])
    assert rows_of(text) == [["'=head", "x"], *([cell, "-0.1"] for cell in WRITTEN)]


def test_a_large_table_is_written_by_the_same_rule():
    cells = FORMULAS + HARMLESS
    text = csv_rows([pa.array(cells), pa.array([-0.1] * len(cells))]).to_pybytes().decode()
    assert rows_of(text) == [[cell, "-0.1"] for cell in WRITTEN]


def test_values_are_written_in_full():
    columns = [[2.0, 0.1 + 0.2, -1e300, None], [2**60, -1, None, 0], [[1.0, None], [], None, [0.5]], [True] * 4]
    assert csv_lines(map(pa.array, columns)).to_pylist() == [
        '2.0,1152921504606846976,"[1.0,null]",true',
        "0.30000000000000004,-1,[],true",
        "-1e+300,,,true",
        ",0,[0.5],true",
    ]


def test_centroids_come_back_exactly_and_in_cluster_order():
    names = ["=a", "'=a", "size"]
    text = csv_text(["cluster", "size", *names], [(1, 5, 0.1 + 0.2, 2, 3), (0, 9, -1e-300, 5, 6)])
    assert parse_centroids(text, "c.csv") == (names, [[-1e-300, 5, 6], [0.1 + 0.2, 2, 3]])


def test_centroids_typed_by_hand_need_no_cluster_or_size():
    assert parse_centroids("\ufeffx, y\r\n1,2\r\n\r\n", "c.csv") == (["x", "y"], [[1, 2]])


@pytest.mark.parametrize(
    ("text", "message"), [("x\n", "no centroids"), ("x,y\n1\n", "1 cells"), ("x\nnan\n", "'x' holds 'nan'")]
)
def test_bad_centroids_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_centroids(text, "c.csv")
