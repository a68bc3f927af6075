from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from kmeans_spark import KMeans
from kmeans_spark.api.fit_notices import run_notices, size_notices
from kmeans_spark.features.notices import Measurements, imputation_notices, measurement_notices, outlier_notices
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.result import Choice
from kmeans_spark.option_names import for_command_line
from tests.kmeans.fits import cluster

ROWS = 400


@pytest.fixture
def clean():
    random = np.random.default_rng(0)
    group = random.integers(0, 3, ROWS)
    return pd.DataFrame(
        {
            "height": (random.normal(50, 5, ROWS) + 20 * group).round(1),
            "change": random.normal(0, 4, ROWS).round(),
            "visits": random.poisson(3, ROWS),
            "wait": random.exponential(10, ROWS),
            "score": random.integers(-1, 100, ROWS),
        }
    ).astype(float)


def notices(frame, logged=False):
    width = frame.shape[1]
    shares = np.full(width, 1 / width)
    found = measurement_notices(
        Measurements(list(frame), frame.to_numpy(float), np.ones(len(frame)), shares, np.full(width, logged), True)
    )
    return list(map(for_command_line, found))


def test_clean_data_draws_no_notice(clean):
    assert notices(clean) == []


@pytest.mark.parametrize(("column", "code"), [("height", -200), ("height", -1), ("change", -99), ("wait", 9999)])
def test_a_code_for_missing_values_is_named(clean, column, code):
    clean.loc[:20, column] = code
    (notice,) = notices(clean)
    assert column in notice and f"--na={code}." in notice


@pytest.mark.parametrize(
    ("derive", "words"),
    [
        (lambda frame: (frame.height + frame.wait + frame.score).round(1), "total of height, wait and score"),
        (lambda frame: (frame.height + frame.score) / 2, "mean of height and score"),
        (lambda frame: frame.height.rank(method="min", ascending=False), "rank"),
    ],
)
def test_a_derived_column_is_named(clean, derive, words):
    (notice,) = notices(clean.assign(**{"my extra": derive(clean)}))
    assert words in notice and "--exclude 'my extra'" in notice


def test_heavy_skew_is_named_until_it_is_logged(clean):
    clean["spend"] = np.random.default_rng(1).lognormal(3, 2, ROWS)
    (notice,) = notices(clean)
    assert "--log spend" in notice
    assert notices(clean, logged=True) == []


def test_imputed_rows_are_named_only_where_they_pile_up():
    sizes = np.array([100, 50, 20])
    assert imputation_notices(sizes, np.array([30, 16, 7])) == []
    (notice,) = imputation_notices(sizes, np.array([2, 1, 18]))
    assert notice.startswith("90% of the rows in cluster 2") and "missing='drop'" in notice


def test_a_fit_is_read_in_the_inputs_units_and_its_outliers_are_named(spark, clean):
    clean.loc[:20, "height"] = -200
    clean.loc[30:40, "score"] = np.nan
    clean.loc[50, ["change", "visits", "score"]] = 1e4
    model = KMeans(k=3, inputCols=list(clean), scale="standard").fit(spark.createDataFrame(clean))
    found = " ".join(model.summary.notices)
    assert "df.replace(-200, None)" in found and "--" not in found
    assert "Cluster 2 holds only 1 of 400 rows" in found
    assert "pass --outliers 0.005." in for_command_line(found)


def test_the_library_says_when_filled_rows_pile_up_and_when_one_column_decides(spark):
    rows = [(20.0 + at % 9, 1000.0 * (at % 2) + at) for at in range(40)] + [(20.0 + at, None) for at in range(8)]
    model = KMeans(k=3, inputCols=["age", "income"]).fit(spark.createDataFrame(rows, ["age", "income"]))
    units, filled = model.summary.notices
    assert "100% of the variance is in income" in units and "scale='auto'" in units
    assert filled.startswith("100% of the rows in cluster 2 had missing cells filled with the mean, against 0%")
    assert model.report().notices == (units, filled)


def test_a_run_that_did_not_go_as_asked_says_so():
    found = cluster([[2], [3], [7], [8]], start=[[0], [5], [10]], threshold=3, max_iterations=1)
    found = replace(found, resumed_after=6, choice=Choice((), "", has_structure=False))
    resumed, few, stopped, empty, shapeless = run_notices(found, FitOptions(range(5, 6), max_iterations=1))
    assert resumed == "Resumed from the checkpoint of an earlier run, after iteration 6."
    assert few == "The data has only 3 distinct rows, so there are 3 clusters and not 5."
    assert "limit of 1 iteration without" in stopped and "Raise `maxIter`" in stopped
    assert "no rows in 1 of the clusters" in empty and "no cluster structure" in shapeless
    assert list(run_notices(cluster([[2], [3], [7]], 2), FitOptions(range(2, 3)))) == []


def test_a_missed_size_limit_is_told_but_not_a_weight_that_is_within_one_rows():
    def notices_of(weights, sizes=(60, 40)):
        sample = SimpleNamespace(weights=np.array([0.8, 4.0]), copies=np.array([1, 8]))
        found = SimpleNamespace(weights=np.array(weights), sizes=np.array(sizes), sample=sample)
        return list(size_notices(found, 45, 60))

    assert notices_of([55, 45], sizes=[55, 45]) == notices_of([60.5, 44.6]) == []
    assert notices_of([60, 40]) == [
        "The size limits are missed by 1 cluster, as identical rows stay together. "
        "Cluster 1 is the farthest off, with 40 rows."
    ]
    assert "by 2 clusters" in notices_of([70.5, 44])[0] and "a weight of 70.5" in notices_of([70.5, 44])[0]


def test_many_clusters_of_filled_rows_share_one_notice():
    notices = imputation_notices(np.full(900, 10), np.repeat([9, 0], [100, 800]))
    assert (len(notices), notices[-1]) == (6, "Filled rows also pile up in clusters 5, 6, 7 and 92 others.")


def test_a_small_cluster_is_an_outlier_only_if_it_is_far_from_every_one_of_thousands():
    centroids = np.append(10.0 * np.arange(2000), [19_993.9, 19_994.1, 3.9])[:, None]
    sizes = np.append(np.full(2000, 100), [1, 1, 1])
    found = SimpleNamespace(
        centroids=centroids, sizes=sizes, weights=sizes, outlier_weights=0 * sizes, cost=sizes.sum()
    )
    (notice,) = outlier_notices(found)
    assert notice.startswith("Cluster 2001 holds only 1 of")
