"""A fit in one process is the fit on Spark, and each library opens what the other saves."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors
from scipy import sparse

from kmeans_spark import KMeans, KMeansModel, local
from kmeans_spark.api.model_format import to_lines
from kmeans_spark.api.saved_model import open_model
from kmeans_spark.features.in_memory.categories import as_text
from kmeans_spark.features.in_memory.given_rows import to_arrow

RNG = np.random.default_rng(0)


def assert_same(spark_model, local_model, frame, tmp_path):
    local_model.save(tmp_path / "local")
    assert to_lines(open_model(tmp_path / "local")[0]) == to_lines(spark_model.contents)
    labelled = KMeansModel.load(str(tmp_path / "local")).transform(frame)
    assert [row.prediction for row in labelled.collect()] == local_model.labels_.tolist()
    assert spark_model.predict(frame.collect()).tolist() == local_model.labels_.tolist()


def test_a_frame_with_categories_gaps_weights_and_a_location(spark, tmp_path):
    columns = {name: RNG.uniform(0, 80, 400) for name in ("a", "b", "lat", "lon")}
    rows = pd.DataFrame(columns | {"w": RNG.integers(3, size=400), "c": RNG.choice([0.5, 2.0, 1e7], 400)})
    rows.loc[::7, "a"] = np.nan
    frame = spark.createDataFrame(rows)
    theirs = KMeans(k=5, seed=3, scale="standard", weightCol="w", inputCols=["a", "b"], logCols=["b"])
    ours = local.KMeans(5, random_state=3, scale="standard", weight_col="w", log_cols=["b"])
    theirs.setParams(categoricalCols=["c"], locationCols=["lat", "lon"])
    ours.set_params(categorical_cols=["c"], location_cols=["lat", "lon"])
    assert_same(theirs.fit(frame), ours.fit(rows), frame, tmp_path)


def test_an_array_of_float32(spark, tmp_path):
    points = RNG.normal(size=(1500, 5)).astype(np.float32)
    frame = spark.createDataFrame([(row,) for row in points.tolist()], "features array<float>")
    assert_same(KMeans(k=8).fit(frame), local.KMeans().fit(points), frame, tmp_path)


def test_a_wide_sparse_matrix_under_cosine_distance(spark, tmp_path):
    matrix = sparse.random(120, 600, 0.03, "csr", random_state=0)
    frame = spark.createDataFrame([(Vectors.sparse(600, row.indices, row.data),) for row in matrix], ["features"])
    ours = local.KMeans(4, distance_measure="cosine").fit(matrix)
    assert_same(KMeans(k=4, distanceMeasure="cosine").fit(frame), ours, frame, tmp_path)


@pytest.mark.parametrize("kind", ["double", "float"])
def test_categories_are_spelled_as_spark_spells_them(spark, kind):
    numbers = [0.0, -1.0, 0.001, 0.00099, 9999999.0, 1e7, -1.25e-12, 0.1, float("inf"), -float("inf")]
    others = "true, 7, date'2024-01-31', timestamp_ntz'2024-01-31 10:00:00', timestamp_ntz'2024-01-31 10:00:00.5', 1.50"
    values = spark.sql("SELECT " + ", ".join(f"{kind}('{number}')" for number in numbers) + f", {others}")
    values = values.toDF(*(f"c{at}" for at in range(len(values.columns))))
    expected = values.selectExpr(*(f"string({name})" for name in values.columns)).first()
    found = [as_text(name, to_arrow(cells))[0].as_py() for name, cells in values.toPandas().items()]
    assert found == list(expected)
