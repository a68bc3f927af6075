import math
from decimal import Decimal

import numpy as np
import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from numpy.testing import assert_allclose
from pyspark.ml.linalg import Vectors
from sklearn.cluster import KMeans as SklearnKMeans

from kmeans_spark import InputError, KMeans
from tests import reference

POINTS = reference.blobs(300, 3, 3, spread=3)


@pytest.mark.parametrize("form", ["array", "float array", "vector", "columns"])
def test_every_form_of_features_agrees_with_scikit_learn(spark, form):
    points = POINTS.astype(np.float32).astype(float)
    frame, settings = reference.frame_of(spark, points), {}
    if form == "float array":
        frame = frame.selectExpr("CAST(features AS array<float>) AS features")
    elif form == "vector":
        frame = spark.createDataFrame([(Vectors.dense(point),) for point in points], ["features"])
    elif form == "columns":
        settings = {"inputCols": ["a.b", "c`d", "é f"]}
        frame = spark.createDataFrame(points.tolist(), settings["inputCols"])
    model = KMeans(initialCentroids=points[:4], tol=0, **settings).fit(frame)
    theirs = SklearnKMeans(4, init=points[:4], tol=0).fit(points)
    assert_allclose(model.clusterCenters(), theirs.cluster_centers_, atol=1e-9, rtol=0)
    assert [row.prediction for row in model.transform(frame).collect()] == theirs.labels_.tolist()
    assert model.summary.trainingCost == pytest.approx(theirs.inertia_)


def test_the_same_seed_gives_the_same_default_fit_in_any_order(spark):
    first = KMeans(k=7, seed=5).fit(reference.frame_of(spark, POINTS))
    second = KMeans(k=7, seed=5).fit(reference.frame_of(spark, POINTS[::-1]).repartition(5))
    assert first.centroids.tobytes() == second.centroids.tobytes()


def test_rows_of_weight_zero_are_labelled_and_change_nothing(spark):
    rows = [(0.0, 1.0), (1.0, 3.0), (10.0, 0.5), (900.0, 0.0)]
    estimator = KMeans(k=2, inputCols=["x"], weightCol="w", scale="standard")
    with_it, without = (estimator.fit(spark.createDataFrame(part, ["x", "w"])) for part in (rows, rows[:3]))
    assert with_it.centroids.tolist() == without.centroids.tolist()
    assert_allclose(with_it.clusterCenters(), [[0.75], [10]])
    assert [row.prediction for row in with_it.summary.predictions.collect()] == [0, 0, 1, 1]


def test_under_cosine_a_zero_row_is_counted_and_gets_nulls(spark):
    frame = reference.frame_of(spark, [[2.0, 0], [0, 0], [0, 3], [0, 9]])
    model = KMeans(k=2, distanceMeasure="cosine", distanceCol="d").fit(frame)
    expected = spark.createDataFrame([(1, 0.0), (None, None), (0, 0.0), (0, 0.0)], "prediction int, d double")
    assert_df_equality(model.transform(frame).drop("features"), expected, ignore_metadata=True)
    assert (model.summary.rows, model.summary.unplaced_rows) == (4, 1)
    assert "1 row has no cluster" in model.summary.notices[0]


def test_overlap_adds_shares_and_other_clusters(spark):
    model = KMeans(initialCentroids=[[0], [3], [90]], overlap=1.0).fit(reference.frame_of(spark, [[0.0], [3], [90]]))
    rows = model.transform(spark.createDataFrame([([1.0],), ([0.0],), (None,)], "features array<double>")).collect()
    assert [row.prediction_also for row in rows] == [[1], [], None]
    assert_allclose(rows[0].prediction_memberships, np.array([1, 1 / 4, 1 / 89**2]) / (1.25 + 1 / 89**2))
    assert (rows[1].prediction_memberships, rows[2].prediction_memberships) == ([1, 0, 0], None)


def test_preparation_is_fitted_once_and_applied_again(spark):
    schema = "income double, age decimal(9, 2), member boolean, town string"
    rows = [(0.0, Decimal("20.5"), True, "a"), (math.e**2 - 1, None, False, "b"), (None, None, None, None)]
    frame = spark.createDataFrame([*rows, (math.e - 1, Decimal("40.5"), True, "a")], schema)
    columns = {"inputCols": ["income", "age", "member"], "logCols": ["income"], "categoricalCols": ["town"]}
    model = KMeans(k=1, scale="minmax", distanceCol="d", imputedCol="filled", **columns).fit(frame)
    assert model.preparation.names == ("income", "age", "member", "town=a", "town=b")
    assert_allclose(model.centroids, [[0.5, 0.5, 2 / 3, 2 / 3, 1 / 3]])
    assert_allclose(model.clusterCenters(), [[math.e - 1, 30.5, 2 / 3, 2 / 3, 1 / 3]])

    later = spark.createDataFrame([*rows, (math.e - 1, Decimal("70.5"), None, "unseen")], schema)
    expected = [(math.sqrt(1 / 2 + 1 / 3), 0), (math.sqrt(1 / 4 + 4 / 3), 1), (None, None), (2.0, 2)]
    found = model.transform(later.select(*reversed(later.columns))).select("d", "filled")
    assert_approx_df_equality(found, spark.createDataFrame(expected, "d double, filled int"), 1e-12)


def test_dense_and_sparse_rows_mix_in_any_order(spark):
    rng = np.random.default_rng(0)
    points = rng.random((90, 600)) * (rng.random((90, 600)) < 0.02) + np.eye(600)[np.arange(90) % 3] * 3
    vectors = [
        (
            Vectors.dense(point)
            if at % 4 == 0
            else Vectors.sparse(600, {i: point[i] for i in np.flatnonzero(point).tolist()}),
        )
        for at, point in enumerate(points)
    ]
    frame = spark.createDataFrame(vectors, ["features"])
    model, again = (KMeans(k=3).fit(rows) for rows in (frame, frame.repartition(3)))
    labels = np.array([row.prediction for row in model.transform(frame).collect()])
    assert labels.tolist() == labels[:3].tolist() * 30
    assert_allclose(model.clusterCenters(), [points[labels == c].mean(axis=0) for c in range(3)])
    assert model.centroids.tobytes() == again.centroids.tobytes()


def test_a_match_keeps_the_earlier_numbers_and_preparation(spark):
    yesterday = spark.createDataFrame([(0.0,)] * 3 + [(10.0,)] * 2 + [(20.0,)], ["x"])
    today = spark.createDataFrame([(1.0,)] + [(10.0,)] * 2 + [(22.0,)] * 5, ["x"])
    earlier = KMeans(k=3, inputCols=["x"], scale="minmax").fit(yesterday)
    model = KMeans(k=3).fit_with(today, match=earlier)
    assert_allclose(model.clusterCenters(), [[1], [10], [22]])
    assert_allclose(model.summary.match.moved, [0.05, 0, 0.1])
    assert [row.prediction for row in model.summary.cluster.collect()] == [0, 1, 1, 2, 2, 2, 2, 2]


def test_a_range_of_k_is_scored(spark):
    model = KMeans(kRange=[2, 5]).fit(reference.frame_of(spark, reference.blobs(200, 4, 3, spread=0.3)))
    assert (model.getK(), model.summary.scores.k, [scores.k for scores in model.summary.k_scores]) == (
        3,
        3,
        [2, 3, 4, 5],
    )


ARRAYS, NUMBERS = "features array<double>", "x double, w double"
X = {"inputCols": ["x"]}


@pytest.mark.parametrize(
    ("rows", "schema", "settings", "message"),
    [
        ([([1.0],), ([math.inf],)], ARRAYS, {}, "'features' has the value Infinity"),
        ([([1.0, 2.0],), ([1.0],)], ARRAYS, {}, "'features' has a value of length 1 where 2"),
        ([([1.0, 2.0],), ([1.0, None],)], ARRAYS, {}, "'features' has a missing value"),
        ([([],)], ARRAYS, {}, "'features' has an array of length 0"),
        ([], ARRAYS, {}, "no rows"),
        ([], NUMBERS, X, "no rows"),
        ([(None, 1.0)], NUMBERS, X, "no rows to cluster: each of the 1"),
        ([(1.0, 1.0), (None, 1.0)], NUMBERS, X | {"missing": "error"}, "'x' has a missing value"),
        ([(1.0, -2.0)], NUMBERS, X | {"weightCol": "w"}, "'w' has the value -2"),
        ([(1.0, None)], NUMBERS, X | {"weightCol": "w"}, "'w' has a missing value"),
        ([(-3.0, 1.0)], NUMBERS, X | {"logCols": ["x"]}, "'x' has the value -3"),
        ([(1.0, 1.0)], NUMBERS, {"inputCols": []}, "no features"),
        ([(1.0, 1.0)], NUMBERS, {"inputCols": ["y"]}, "no column 'y'"),
        ([("a",)], "x string", X, "'x' is of type string"),
        ([(1.0, 1.0)], NUMBERS, X | {"k": 0}, "k must be at least 1, not 0"),
        ([(1.0, 1.0)], NUMBERS, X | {"k": 10**12}, "needs about 48,000.0 GB"),
        ([(1.0, 1.0)], NUMBERS, X | {"kRange": [5, 2]}, r"range of k .* \[5, 2\]"),
        ([(1.0, 1.0)], NUMBERS, X | {"distanceMeasure": "manhattan"}, "not 'manhattan'"),
        ([(1.0, 1.0)], NUMBERS, X | {"initialCentroids": [[1, 2]]}, "has 2 features, but 1"),
        ([(1.0, 1.0)], NUMBERS, X | {"initialCentroids": [[1]], "k": 3}, "k is 3, but there are 1"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(spark, rows, schema, settings, message):
    with pytest.raises(InputError, match=message) as caught:
        KMeans(**settings).fit(spark.createDataFrame(rows, schema))
    assert "\n" not in str(caught.value)


def test_a_model_reads_the_columns_that_it_is_given_and_keeps_its_preparation(spark):
    frame = spark.createDataFrame([(0.0, 9.0), (1.0, 9.0), (9.0, 0.0)], ["x", "new"])
    model = KMeans(k=2, inputCols=["x"]).fit(frame)
    assert [row.prediction for row in model.setInputCols(["new"]).transform(frame).collect()] == [1, 1, 0]
    with pytest.raises(InputError, match="fitted on 1 columns"):
        model.setInputCols(["x", "new"]).transform(frame)
    with pytest.raises(InputError, match="fit again"):
        model.setScale("standard")


def test_predict_breaks_the_ties_of_sparse_vectors_as_transform_does(spark):
    rng = np.random.default_rng(0)
    vectors = [Vectors.sparse(1000, range(10 * at, 10 * at + 10), rng.random(10)) for at in range(40)]
    model = KMeans(k=8, distanceMeasure="cosine").fit(spark.createDataFrame([(v,) for v in vectors[:20]], ["features"]))
    placed = model.transform(spark.createDataFrame([(v,) for v in vectors], ["features"])).collect()
    assert [row.prediction for row in placed] == [model.predict(vector) for vector in vectors]


@pytest.mark.parametrize("settings", [{}, X, X | {"scale": "standard"}])
def test_tiny_values_cluster_as_plain_ones_do(spark, settings):
    values = [1e-170 * value for value in (0, 1, 2, 6, 7)]
    frame = spark.createDataFrame([(value, [value, 1.0]) for value in values], ["x", "features"])
    model = KMeans(k=2, distanceCol="d", **settings).fit(frame)
    assert_allclose(np.array(model.clusterCenters())[:, 0], [1e-170, 6.5e-170])
    labels, distances = zip(*model.transform(frame).select("prediction", "d").collect(), strict=True)
    assert labels == (0, 0, 0, 1, 1)
    unit = np.std([0, 1, 2, 6, 7]) ** -1 if "scale" in settings else 1e-170
    assert_allclose(np.array(distances) / unit, [1, 0, 1, 0.5, 0.5], atol=1e-12)


def test_tol_keeps_its_meaning_for_tiny_values(spark):
    frame = spark.createDataFrame([(1e-170 * value,) for value in (0, 1, 2, 6, 7)], ["x"])
    # The second centroid moves from 1 to 4, and then to 6.5.
    fits = (KMeans(initialCentroids=[[0], [1e-170]], tol=tol, **X).fit(frame) for tol in (3.1e-170, 2.9e-170))
    assert [model.summary.numIter for model in fits] == [1, 2]


def test_a_row_of_weight_zero_may_have_a_category_of_its_own_under_missing_error(spark):
    frame = spark.createDataFrame([(0.0, "a", 2.0), (1.0, "a", 1.0), (9.0, "b", 1.0), (8.0, "c", 0.0)], ["x", "g", "w"])
    model = KMeans(k=2, categoricalCols=["g"], weightCol="w", missing="error", **X).fit(frame)
    assert [row.prediction for row in model.summary.cluster.collect()] == [0, 0, 1, 1]
    assert model.summary.clusterSizes == [2, 1]
