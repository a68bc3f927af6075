import json

import numpy as np
import pytest

from kmeans_spark import InputError, KMeans, KMeansModel
from tests import reference

COUNT, WILD = 594, 6


@pytest.fixture(scope="module")
def frame(spark):
    """Three groups that differ in age alone, incomes in the thousands, and a few ages typed as birth dates."""
    rng = np.random.default_rng(0)
    ages = np.append(rng.choice([25, 45, 65], COUNT, p=[0.6, 0.3, 0.1]) + rng.normal(size=COUNT), [19800101.0] * WILD)
    ages[COUNT:] += np.arange(WILD)
    incomes = ages.clip(max=70) * 100 + rng.normal(size=len(ages)) * 300
    return spark.createDataFrame(list(zip(ages.tolist(), incomes.tolist(), strict=True)), ["age", "income"])


@pytest.fixture(scope="module")
def model(frame):
    return KMeans(k=3, inputCols=frame.columns, scale="standard", maxSize=0.45, outliers=0.01).fit(frame)


def test_transform_of_the_training_rows_meets_the_limits_and_flags_the_share(model, frame):
    rows = model.transform(frame).toPandas()
    assert rows.prediction.value_counts().sort_index().tolist() == model.summary.clusterSizes
    assert max(model.summary.clusterSizes) == 270
    assert rows.index[rows.prediction_outlier].tolist() == list(range(COUNT, COUNT + WILD))


def test_wild_values_do_not_rule_the_scaling(model, frame):
    ages = frame.toPandas().age[:COUNT]
    assert model.preparation.scaling.unit[0] == pytest.approx(ages.std(ddof=0))
    assert model.preparation.scaling.offset[0] == pytest.approx(ages.mean())


def test_the_partitioning_changes_no_bit(model, frame):
    other = KMeans(**model.given()).fit(frame.repartition(5)).contents
    assert other.centroids.tolist() == model.centroids.tolist()
    assert (other.prices.tolist(), other.cutoff) == (model.contents.prices.tolist(), model.contents.cutoff)


def test_a_saved_model_keeps_its_prices_and_cutoff_and_says_that_it_is_newer(model, frame, tmp_path):
    model.save(str(tmp_path / "model"))
    loaded = KMeansModel.load(str(tmp_path / "model"))
    assert loaded.transform(frame).collect() == model.transform(frame).collect()
    assert loaded.training == model.training
    assert json.loads(next((tmp_path / "model/metadata").glob("part-*")).read_text())["formatVersion"] == 2


def test_new_rows_are_flagged_by_the_saved_cutoff(model, spark):
    rows = spark.createDataFrame([(25.0, 2500.0), (25.0, 90000.0)], ["age", "income"])
    assert [row.prediction_outlier for row in model.transform(rows).collect()] == [False, True]


def test_the_nearest_clusters_are_by_distance_even_where_the_label_is_not(model, frame):
    rows = model.copy().setNearest(3).transform(frame).collect()
    assert all(row.prediction_nearest_distances == sorted(row.prediction_nearest_distances) for row in rows)
    assert np.bincount([row.prediction for row in rows]).tolist() == model.summary.clusterSizes
    assert any(row.prediction != row.prediction_nearest[0] for row in rows)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (
            {"balanced": True, "minSize": 3},
            "`balanced` fixes every cluster's size, so it cannot be used with `minSize`",
        ),
        ({"maxSize": 2}, "2 clusters of at most 2 rows hold 4 rows, but the data has 9 rows"),
        ({"outliers": 5}, "outliers must be a share from 0 to 50%"),
        ({"maxSize": 0}, "maxSize must be a size above 0"),
    ],
)
def test_what_has_no_meaning_is_refused(spark, params, message):
    with pytest.raises(InputError, match=message):
        KMeans(k=2, **params).fit(reference.frame_of(spark, reference.blobs(9, 2, 2)))
