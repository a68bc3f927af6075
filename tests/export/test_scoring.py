"""Every export gives the library's labels."""

from dataclasses import fields, replace
from typing import get_args

import numpy as np
import pyarrow as pa
import pytest

from kmeans_spark import InputError
from kmeans_spark.api.model_format import ModelContents
from kmeans_spark.export import formula, onnx_graph, sql_query, to_sql
from kmeans_spark.features.encoding import EncodedColumn, Encoding
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.features.scaling import Scaling
from kmeans_spark.kmeans.geometry import GEOMETRIES
from tests.export.cases import CASES, LOCATION, Case, array, category, model_of, number
from tests.export.engines import in_duckdb, in_onnxruntime, in_spark, in_sqlite

in_each_engine = pytest.mark.parametrize("run", [in_duckdb, in_sqlite, in_onnxruntime])
# Spark takes seconds over each query, so the quick suite has the cases in which it is likeliest to differ.
QUICK_IN_SPARK = ("an array", "hostile names", "hostile categories")


@in_each_engine
@pytest.mark.parametrize("name", CASES)
def test_an_export_gives_the_labels_of_the_library(name, run):
    case = CASES[name]()
    expected = case.expected()
    assert all(len(set(values)) > 1 for values in expected.values())
    assert run(case) == expected


@pytest.mark.parametrize(
    "name", [name if name in QUICK_IN_SPARK else pytest.param(name, marks=pytest.mark.slow) for name in CASES]
)
def test_spark_sql_gives_the_labels_of_the_library(spark, name):
    case = CASES[name]()
    assert in_spark(spark, case) == case.expected()


@in_each_engine
def test_prices_and_a_cutoff_by_hand(run):
    # x² + 20 = (x − 10)² at 4, which is a tie. The cutoff knows no price.
    model = model_of([number("x")], [[0], [10]], prices=np.array([20.0, 0.0]), cutoff=16.0)
    assert run(Case(model, pa.table({"x": [-5, 4, 4.5, 6, None]}), {"predictionCol": "segment"})) == {
        "segment": [0, 0, 1, 1, None],
        "segment_outlier": [True, False, True, False, None],
    }


@in_each_engine
def test_a_code_for_missing_values_is_filled(run):
    model = model_of([number("x"), number("y")], [[0, 0], [-200, 0], [999, 0]])
    rows = pa.table({"x": [-200, -199, 999, -200], "y": [0, 0, 0, 999]})
    assert run(Case(model, rows, {"naValues": ["-200", "n.a.", "999.0"]})) == {"cluster": [0, 1, 0, None]}


@in_each_engine
@pytest.mark.parametrize(
    ("columns", "missing", "good", "bad"),
    [
        ([number("x")], None, [1e90], [[np.inf], [-np.inf], [-1e91], [1e308]]),
        ([number("x", logged=True)], None, [-0.999], [[-1], [-2], [np.inf]]),
        ([number("x"), category("c", "a")], "error", [1.0, "a"], [[None, "a"], [1.0, "b"], [1.0, None]]),
        ([number("x"), array("v", 2)], None, [None, [1.0, 2.0]], [[1.0, [1.0, None]], [1.0, None]]),
        ([number("x"), *LOCATION], None, [1.0, -90, 360], [[1.0, 91, 0], [1.0, 0, -181], [1.0, np.inf, 0]]),
    ],
)
def test_a_row_that_the_library_refuses_gets_no_cluster(run, columns, missing, good, bad):
    model = model_of(columns, np.zeros((1, sum(column.width for column in columns))), missing)
    rows = pa.table(list(map(list, zip(good, *bad, strict=True))), [column.name for column in columns])
    for at in range(len(bad)):
        with pytest.raises(InputError):
            model.preparation.points(rows[at + 1 : at + 2])
    assert run(Case(model, rows)) == {"cluster": [0] + [None] * len(bad)}


def test_an_output_may_not_have_the_name_of_a_feature():
    with pytest.raises(InputError, match="'cluster', which is also the name of an output"):
        to_sql(model_of([number("Cluster")], [[0]]), {})


def test_a_transform_with_no_formula_stops_the_export():
    def whiten(rows):
        return rows, True

    class Whitened(Preparation):
        transforms = (whiten,)

    model = model_of([number("x")], [[0]])
    parts = (getattr(model.preparation, each.name) for each in fields(Preparation))
    with pytest.raises(NotImplementedError, match="'whiten' has no formula"):
        to_sql(replace(model, preparation=Whitened(*parts)), {})


def test_a_model_holds_nothing_that_the_export_has_not_heard_of():
    """If this fails, give the new thing its formula in export/scoring.py and a case in cases.py. Then list it."""
    parts = (ModelContents, Preparation, Encoding, EncodedColumn, Scaling)
    assert {part.__name__: " ".join(sorted(each.name for each in fields(part))) for part in parts} == {
        "ModelContents": "centroids cutoff preparation prices training",
        "Preparation": "encoding geometry scaling statistics",
        "Encoding": "columns missing",
        "EncodedColumn": "categories kind logged name width",
        "Scaling": "fill method offset unit",
    }
    assert set(GEOMETRIES) == {"euclidean", "cosine"}


def test_both_targets_have_every_elementwise_operation():
    assert set(sql_query.TEMPLATES) == set(onnx_graph.OPERATORS) == set(get_args(formula.Elementwise))
