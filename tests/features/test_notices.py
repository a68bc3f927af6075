import numpy as np
import pandas as pd
import pytest

from kmeans_spark import KMeans
from kmeans_spark.features.notices import Measurements, find_notices, imputation_notices, measurement_notices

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
    return measurement_notices(
        Measurements(list(frame), frame.to_numpy(float), np.ones(len(frame)), shares, np.full(width, logged), True)
    )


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
    assert notice.startswith("90% of the rows in cluster 2") and "--missing drop" in notice


def test_a_fit_is_read_in_the_inputs_units_and_its_outliers_are_named(spark, clean):
    clean.loc[:20, "height"] = -200
    clean.loc[30:40, "score"] = np.nan
    clean.loc[50, ["change", "visits", "score"]] = 1e4
    model = KMeans(k=3, inputCols=list(clean), scale="standard").fit(spark.createDataFrame(clean))
    found = " ".join(find_notices(model.preparation, model.summary.clustering))
    assert "--na=-200" in found
    assert "Cluster 2 holds only 1 of 400 rows" in found
