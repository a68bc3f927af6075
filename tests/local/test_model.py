import subprocess
import sys
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from kmeans_spark import InputError
from kmeans_spark.local import KMeans, load

VERSION_1 = Path(__file__).parents[1] / "api/model-version-1"
ROWS = [
    {"price": 0.0, "sizes": [1.0, 3.0], "colour": "red"},
    {"price": 99.0, "sizes": [5.0, 11.0], "colour": "blue"},
    {"price": None, "sizes": [5.0, 7.0], "colour": "blue"},
]


@pytest.mark.parametrize("form", [list, pd.DataFrame, pa.Table.from_pylist, pa.RecordBatch.from_pylist])
def test_a_model_of_the_first_release_scores_raw_rows(form):
    model = load(VERSION_1)
    assert model.predict(form(ROWS)).tolist() == [0, 1, 1]
    assert_allclose(model.assign(form(ROWS))["distance"], [0, 0.8, 2 / 3], atol=1e-12)
    assert model.predict(pa.Table.from_pylist(ROWS)[:0]).tolist() == []


def test_records_of_other_kinds_are_read_by_name():
    frame = pd.DataFrame(ROWS)
    assert load(VERSION_1).predict(frame.to_records()).tolist() == [0, 1, 1]
    assert [load(VERSION_1).predict(row) for row in frame.itertuples()] == [0, 1, 1]
    assert load(VERSION_1).predict([]).tolist() == []


def test_a_saved_model_of_an_array_takes_a_frame_by_position(tmp_path):
    KMeans(2).fit([[0, 0], [0, 1], [9, 0]]).save(tmp_path)
    assert load(tmp_path).predict(pd.DataFrame({"b": [8, 0], "a": [0, 8]})).tolist() == [1, 0]


def test_one_row_gives_one_number_and_rows_without_names_go_by_position():
    model = load(VERSION_1)
    assert [model.predict(row) for row in ROWS] == [0, 1, 1]
    assert model.predict(pd.Series(ROWS[1])) == model.predict([99, 5, 11, "blue"]) == 1
    assert model.predict([[0, 1, 3, "red"], [None, 5, 7, "blue"]]).tolist() == [0, 1]
    assert model.predict(model.cluster_centers_).tolist() == [0, 1]
    assert model.predict({"price": None, "sizes": None, "colour": "green"}) == -1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"price": 1, "sizes": [1, 2]}, "no column 'colour'"),
        (ROWS[0] | {"price": "cheap"}, "'price' holds 'cheap', which is not a number"),
        (ROWS[0] | {"price": [1.0]}, "'price' is of type list.*not a plain number"),
        (ROWS[0] | {"price": float("inf")}, "must be finite"),
        (ROWS[0] | {"sizes": [1.0]}, "length 1 where 2"),
        (ROWS[0] | {"colour": ["red"]}, "cannot be a category"),
        (np.zeros((2, 3)), "3 features, but 4 are expected: price, sizes, colour"),
        ([[1, 2], [1]], "same number of values"),
        ("rows.csv", "must be a pandas frame"),
    ],
)
def test_bad_rows_are_refused_with_the_cause(rows, message):
    with pytest.raises(InputError, match=message):
        load(VERSION_1).predict(rows)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ([7, 12], [7.0, 12.0]),  # as pandas has them once the column has a gap
        ([7.0, 1e10], [7, 10**10]),
        (["007", "012"], [7, 12]),
        (["FALSE", "TRUE"], [False, True]),
        (["é", "z"], [" e\u0301 ", "z"]),
        ([date(2024, 1, 1), date(2024, 1, 2)], pd.to_datetime(["2024-01-01", "2024-01-02"])),
        (np.float32([0.1, 0.2]), [0.1, 0.2]),
    ],
)
def test_a_category_is_found_whatever_type_it_comes_in(fitted, given):
    model = KMeans(2, categorical_cols=["c"]).fit(pd.DataFrame({"c": fitted}))
    assert model.predict(pd.DataFrame({"c": given})).tolist() == model.labels_.tolist()


def test_a_cell_that_could_be_two_categories_is_neither():
    model = KMeans(3, categorical_cols=["c"]).fit(pd.DataFrame({"c": ["07", "007", "8"]}))
    assert [model.predict({"c": cell}) for cell in (7, "7", "08")] == [-1, -1, -1]


def test_numbers_may_be_text_and_the_fits_markers_mean_missing():
    rows = pd.DataFrame({"a": [0, 2, -200, 10], "b": ["0", "0", "9", "gone"]})
    model = KMeans(1, na_values=["-200", "gone"]).fit(rows)
    assert model.cluster_centers_.tolist() == [[4, 3]]
    cells = [-200, "-200.0", "gone", "NA", "", " 4 ", "1,000", "true"]
    found = model.assign([{"a": cell, "b": 3} for cell in cells], distance_col="d")
    assert found["d"].tolist() == [0, 0, 0, 0, 0, 0, 996, 3]


def test_a_model_comes_back_whole_and_replaces_only_a_model_when_asked(tmp_path):
    model = KMeans(2, categorical_cols=["colour"], scale="standard").fit(pd.DataFrame(ROWS))
    load(VERSION_1).save(tmp_path / "deep/model")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        model.save(tmp_path / "deep/model")
    with pytest.raises(FileExistsError, match="other than a model"):
        model.save(tmp_path / "deep", overwrite=True)
    model.save(tmp_path / "deep/model", overwrite=True)
    loaded = load(tmp_path / "deep/model")
    assert (loaded.cluster_centers_.tobytes(), loaded.inertia_) == (model.cluster_centers_.tobytes(), model.inertia_)
    assert [entry.name for entry in (tmp_path / "deep").iterdir()] == ["model"]


def test_scoring_needs_neither_spark_nor_scikit_learn_and_fitting_needs_no_spark():
    program = f"""
import sys
sys.modules.update(pyspark=None, py4j=None)
from kmeans_spark.local import load
print(load({str(VERSION_1)!r}).predict({ROWS[1]!r}), "sklearn" in sys.modules)
from kmeans_spark.local import KMeans
model = KMeans(2).fit([[0], [1], [9]])
print(model.labels_, type(model.notices_).__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 False\n[0 0 1] list\n"


def test_its_sql_and_onnx_give_its_labels():
    rows = pd.DataFrame({"x": [0.0, 1.0, 1.0, 0.0], "town": ["Rome", "Rome", "Oslo", "Oslo"]})
    model = KMeans(2, categorical_cols=["town"]).fit(rows)
    new = rows.assign(town=" " + rows.town)
    assert duckdb.from_df(new).query("t", model.to_sql("t")).df().cluster.tolist() == model.predict(new).tolist()
    assert model.predict(new).tolist() == model.labels_.tolist()
    assert [each.name for each in model.to_onnx().graph.input] == ["x", "town"]
