"""The Spark model among other Python tools."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from sklearn.metrics import silhouette_score

from kmeans_spark import InputError, KMeans

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)) + 20 * (np.arange(60)[:, None] % 3)) * [1, 100]
ROWS.columns = ["a", "b"]


@pytest.fixture(scope="module")
def frame(spark):
    return spark.createDataFrame(ROWS)


@pytest.fixture(scope="module")
def model(frame):
    return KMeans(k=3, inputCols=ROWS.columns, scale="standard", preparedCol="features").fit(frame)


def test_a_fitted_model_pickles_without_its_summary_and_copies_with_it(model, frame):
    labels = [row.prediction for row in model.transform(frame).collect()]
    unpickled = pickle.loads(pickle.dumps(model))
    assert [row.prediction for row in unpickled.transform(frame).collect()] == labels
    assert not unpickled.hasSummary
    for twin in (model.copy(), copy.copy(model), copy.deepcopy(model)):
        assert (twin.predict(ROWS).tolist(), twin.summary) == (labels, model.summary)
    assert copy.deepcopy(model).setPredictionCol("other") and model.getPredictionCol() == "prediction"


def test_predict_follows_a_change_of_column_names(model):
    twin, row = model.copy(), ROWS.iloc[0]
    label = twin.predict(row.to_dict())
    assert twin.setInputCols(["x", "y"]).predict({"y": row.b, "x": row.a}) == label


def test_the_prepared_vector_serves_the_evaluator(model, frame):
    labelled = model.transform(frame)
    scaled = ((ROWS - ROWS.mean()) / ROWS.std(ddof=0)).to_numpy()
    assert_allclose([row.features.toArray() for row in labelled.collect()], scaled)
    expected = silhouette_score(scaled, model.predict(ROWS), metric="sqeuclidean")
    assert ClusteringEvaluator().evaluate(labelled) == pytest.approx(expected)


def test_a_row_that_is_not_usable_has_no_prepared_vector(model, spark):
    assert model.transform(spark.createDataFrame([(None, None)], "a double, b double")).first().features is None


def test_cross_validation_works_on_plain_columns(frame):
    estimator = KMeans(inputCols=["a", "b"], preparedCol="features")
    grid = ParamGridBuilder().addGrid(estimator.k, [2, 3]).build()
    validator = CrossValidator(estimator=estimator, estimatorParamMaps=grid, evaluator=ClusteringEvaluator())
    assert validator.setNumFolds(2).fit(frame).bestModel.getK() == 3


@pytest.mark.parametrize(("rows", "kind"), [(ROWS, "pandas DataFrame"), (np.eye(2), "numpy ndarray"), ([[1]], "list")])
def test_rows_in_memory_are_pointed_to_the_local_package(model, rows, kind):
    for call in (KMeans().fit, model.transform):
        with pytest.raises(InputError, match=rf"not a {kind}\..*kmeans_spark\.local"):
            call(rows)


def test_parameters_take_the_values_that_python_programs_have_at_hand():
    for ks in (range(2, 8), np.arange(2, 8), (2, 7)):
        assert KMeans(kRange=ks).getKRange() == [2, 7]
    assert KMeans(kRange=range(3, 4)).getKRange() == [3, 3]
    assert KMeans(k=np.int32(3), inputCols={"a": 1}.keys()).given() == {"k": 3, "inputCols": ["a"]}
    assert KMeans().getOrDefault("tol") is None
    for bad in ({"kRange": range(2, 8, 2)}, {"inputCols": "a"}, {"k": 2.5}, {"k": True}, {"tol": "0"}):
        with pytest.raises(TypeError, match=next(iter(bad))):
            KMeans(**bad)


def test_its_sql_gives_its_labels(model, frame, spark):
    frame.createOrReplaceTempView("surroundings")
    scored = spark.sql(model.to_sql("surroundings")).toPandas()  # in any order
    assert (len(scored), scored["cluster"].tolist()) == (len(ROWS), model.predict(scored[["a", "b"]]).tolist())
    assert [each.name for each in model.to_onnx().graph.input] == ["a", "b"]
