from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from kmeans_spark.api.drift import Drift, Population, training_population
from kmeans_spark.api.drift_causes import Evidence, NewRows
from kmeans_spark.api.drift_notices import drift_notices
from kmeans_spark.api.model_format import ModelContents, TrainingTotals
from kmeans_spark.features.encoding import EncodedColumn, Encoding
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.features.scaling import Scaling
from kmeans_spark.features.statistics import FeatureStatistics
from kmeans_spark.kmeans.geometry import EUCLIDEAN

TRAINING = Population(rows=200, sizes=(150, 50), cost=400.0, weight=200.0, missing={"x": 10})


def notices_of_totals(current):
    return list(drift_notices(Drift(TRAINING, current), None, lambda: pytest.fail("nothing needs explaining")))


def test_the_training_data_shows_no_drift():
    drift = Drift(TRAINING, TRAINING)
    assert (drift.cost_ratio, drift.moved_share, notices_of_totals(TRAINING)) == (1, 0, [])


def test_drift_is_measured_by_the_row():
    summary = Drift(
        TRAINING, Population(rows=100, sizes=(20, 60), cost=480.0, weight=80.0, missing={"x": 30})
    ).summary()
    assert (summary["cost_ratio"], summary["moved_share"]) == (3, 0.5)
    assert summary["current"]["missing_rates"] == pytest.approx({"x": 0.3})


def test_more_missing_cells_and_new_categories_are_named():
    unseen, missing = notices_of_totals(replace(TRAINING, missing={"x": 60}, unseen={"city": 4, "team": 0}))
    assert "'city' has a category that the fit did not see in 4" in unseen and "30% of the rows, against 5%" in missing


def test_a_few_rows_draw_no_notice_and_no_labelled_rows_have_no_cost():
    current = replace(TRAINING, rows=3, sizes=(0, 0), cost=0.0, weight=0.0)
    drift = Drift(TRAINING, current)
    assert (drift.cost_ratio, drift.moved_share, notices_of_totals(current)) == (None, None, [])


def test_rows_of_weight_0_move_no_share_since_the_fit_did_not_count_them():
    current = replace(TRAINING, rows=500, sizes=(150, 350), weightless=(0, 300))
    assert (Drift(TRAINING, current).moved_share, notices_of_totals(current)) == (0, [])


def rows_like_the_training_rows():
    """Half are round (20, 100, 0) and half round (30, 100, 0), with a spread of 1."""
    return np.random.default_rng(0).normal(size=(400, 3)) + np.tile([[20, 100, 0], [30, 100, 0]], (200, 1))


def notices_of(rows, cutoff=None):
    names, mean, spread, zeros = ("age", "income", "visits"), np.array([25.0, 100, 0]), np.sqrt([26, 1, 1]), np.zeros(3)
    statistics = FeatureStatistics(400, zeros.astype(int), mean, spread, mean - 9, mean + 9, zeros.astype(bool))
    encoding = Encoding(tuple(EncodedColumn(name, "number", 1) for name in names), None)
    preparation = Preparation(encoding, Scaling("none", mean, zeros, zeros + 1), EUCLIDEAN, statistics)
    totals = TrainingTotals(400, (200, 200), 1200.0, 400.0, outlier_rows=4 if cutoff else 0)
    contents = ModelContents(np.array([[20.0, 100, 0], [30, 100, 0]]), preparation, totals, cutoff=cutoff)

    labels = contents.assigner.labels(rows)
    costs = contents.assigner.squared_distances(rows, labels)
    far = contents.assigner.outliers(costs)
    current = Population(len(rows), np.bincount(labels, minlength=2), costs[~far].sum(), (~far).sum(), {}, 0, far.sum())
    every = NewRows(pa.table(list(rows.T), names), np.ones(len(rows)), costs, far)
    return list(drift_notices(Drift(training_population(contents), current), contents, lambda: Evidence(every, every)))


def test_a_change_of_units_names_the_feature():
    (notice,) = notices_of(rows_like_the_training_rows() * [1, 10, 1])
    assert "Check the units" in notice and notice.endswith("What moved: income averages 1000 (was 100).")


def test_a_wider_spread_names_the_feature():
    (notice,) = notices_of(rows_like_the_training_rows() * [1, 1, 3])
    assert notice.endswith("What moved: visits varies more widely.")


@pytest.mark.parametrize("wild", [200, 1e6, 1e30])
def test_a_few_wild_rows_are_counted_and_not_called_a_change_of_the_whole(wild):
    rows = rows_like_the_training_rows()
    rows[:3, 1] = wild
    (notice,) = notices_of(rows)
    assert "only because of 3 rows, which lie far out in income." in notice and "What moved" not in notice


def test_a_wild_row_does_not_hide_a_change_of_the_whole():
    rows = rows_like_the_training_rows() + np.array([0, 0, 2])
    rows[0, 1] = 1e4
    (notice,) = notices_of(rows)
    assert "only because" not in notice and "visits averages 2" in notice


def test_moved_shares_name_the_feature():
    (notice,) = notices_of(rows_like_the_training_rows()[::2])
    assert "cluster 0 holds 100% of the rows, against 50%" in notice and "age averages 19.9 (was 25)" in notice


def test_under_a_cutoff_only_a_rise_in_the_share_of_outliers_draws_a_notice():
    rows = rows_like_the_training_rows()
    rows[:3, 1] = 1e6
    assert notices_of(rows, cutoff=20) == []
    rows[:40, 1] = 1e6
    assert notices_of(rows, cutoff=20) == [
        "10.0% of the rows are outliers, against 1.0% in the training data. They lie far out in income."
    ]
