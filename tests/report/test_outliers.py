"""What a fit that trims outliers, or has weights and limits, tells of them."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kmeans_spark import KMeans
from tests.report.fits import figures_in

ROWS = 6000  # more than the page shows


@pytest.fixture(scope="module")
def fitted(spark):
    """Two groups that differ in x. Rows 0 to 29 are wild in y, and rows 30 to 59 in z."""
    points = np.random.default_rng(0).normal(size=(ROWS, 3))
    points[::3, 0] += 20
    points[:30, 1] = 1000 * np.arange(1, 31)
    points[30:60, 2] = -1000 * np.arange(1.5, 31)
    table = pd.DataFrame(points, columns=list("xyz")).assign(id=range(ROWS), copy_of_y=points[:, 1], w=2.0)
    frame = spark.createDataFrame(table)
    model = KMeans(k=2, inputCols=list("xyz"), outliers=0.01, weightCol="w", minSize=0.1).fit(frame)
    return table, model, model.report(nameCol="id")


def test_the_page_counts_the_outliers_and_lists_the_farthest_with_their_features(fitted):
    _, model, report = fitted
    section = report.html().partition('<h2 id="outliers">')[2].partition("</section>")[0]
    assert model.summary.outlier_rows == 60 and "60 rows of 6,000 farther than" in section
    listed = re.findall(r"<bdi>(\d+)</bdi></th>.*?<bdi>(\w)</bdi>: <b>(.*?)</b>", section)
    assert listed[:3] == [("59", "z", "-30,500"), ("29", "y", "30,000"), ("58", "z", "-29,500")]
    assert sorted(int(name) for name, *_ in listed) == [*range(20, 30), *range(50, 60)]


def test_the_marks_on_the_map_are_the_flagged_rows_which_do_not_squeeze_the_view(fitted):
    figure = figures_in(fitted[2].html())["map"]
    rows, marks = figure["data"][0], figure["data"][3]
    flagged = [int(re.search(r"\d+", text)[0]) < 60 for text in rows["text"]]
    assert ["outlier" in text for text in rows["hovertext"]] == flagged
    assert marks["x"] == np.array(rows["x"])[flagged].tolist() != []
    assert np.ptp(figure["layout"]["xaxis"]["range"]) < 100


def test_descriptions_profiles_and_scores_leave_the_outliers_out(fitted):
    table, model, report = fitted
    assert report.descriptions == ("low x", "high x")
    means = table[60:].groupby(table.x > 10).y.mean()
    profiles = pd.DataFrame(report.profiles.rows, columns=report.profiles.header)
    assert_allclose(profiles[["y", "copy_of_y"]].T, [means, means])
    assert model.summary.scores.silhouette == pytest.approx(0.89, abs=0.01)  # 1 − 2.26 / 20.1
    assert model.summary.stability == (1, 1)


def test_the_page_gives_the_weights_and_the_limits(fitted):
    _, model, report = fitted
    page, first = report.html(), model.summary.predictions.toPandas().query("prediction == 0")
    assert f"weight {first.w.sum():,.0f}, 67% · stability 1.00 · {first.prediction_outlier.sum()} outliers" in page
    assert "size limits: a weight of at least 1,200 in each cluster" in page
