"""Which rows of large data reach the page."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kmeans_spark import KMeans
from kmeans_spark.kmeans.result import Sample
from kmeans_spark.report.queries import row_query
from kmeans_spark.report.queries.row_source import RowSource
from tests.report.fits import data_in, figures_in, names_on_the_map


@pytest.fixture(scope="module")
def crowd(spark):
    """Two large clusters and one of six rows."""
    points = np.random.default_rng(0).normal(size=(12_006, 3))
    points[:4000, 0] += 20
    points[-6:, 1] += 500
    frame = spark.createDataFrame(pd.DataFrame(points, columns=list("xyz")).assign(id=range(len(points))))
    return points, frame, KMeans(k=3, inputCols=list("xyz")).fit(frame)


def test_large_data_shows_a_sample_with_small_clusters_and_the_true_extremes_in_any_order(crowd):
    points, frame, model = crowd
    report = model.report(nameCol="id")
    shown = [int(name) for name in names_on_the_map(report)]
    assert 2900 < len(shown) == len(set(shown)) <= 4000
    assert set(range(12_000, 12_006)) <= set(shown)
    assert np.mean(np.array(shown) < 4000) == pytest.approx(1 / 3, abs=0.02)

    order = 4000 + np.argsort(np.linalg.norm(points[4000:12_000] - model.centroids[0], axis=1))
    card = re.search(r'<article id="c0">.*?</article>', report.html(), re.S)[0]
    assert list(map(int, re.findall(r"<span><bdi>(\d+)</bdi>", card))) == [*order[:5], *order[:-6:-1]]
    assert_allclose(report.profiles.rows[1][3:], points[:4000].mean(axis=0))
    off_map = dict(data_in(report.html())["offMap"])
    assert sorted([*map(int, off_map), *shown]) == list(range(len(points)))
    assert all(cluster == (int(name) < 4000) for name, cluster in off_map.items())
    assert model.report(frame.repartition(5), nameCol="id").html() == report.html()


def test_large_data_without_names_still_shows_every_row_of_a_small_cluster_once(crowd):
    _, frame, model = crowd
    texts = figures_in(model.report(frame.drop("id")).html())["map"]["data"][0]["hovertext"]
    assert texts.count("2") == 6
    assert 2900 < len(texts) <= 4010


@pytest.mark.parametrize("sample_misses_it", [False, True])
def test_huge_data_without_names_is_read_again_only_for_clusters_that_the_sample_missed(
    crowd, monkeypatch, sample_misses_it
):
    points, frame, model = crowd
    monkeypatch.setattr(row_query, "_MAX_VALUES_READ_UNNAMED", 0)
    sampled = np.ascontiguousarray(points[:-6:10] if sample_misses_it else points[::10])
    ones = np.ones(len(sampled))
    clustering = replace(model.summary.clustering, sample=Sample(sampled, ones, ones, complete=False))
    assigned = model.copy().update(distanceCol="d").transform(frame)
    assigned = assigned if sample_misses_it else assigned.where("raise_error('read') IS NULL")
    source = RowSource(assigned, "prediction", "d")
    shown = row_query.fetch_displayed_rows(source, len(points), model.preparation, clustering, None)
    assert np.bincount(shown.labels).tolist() == [800, 400, 6 if sample_misses_it else 1]
    assert not shown.has_extremes


def test_thousands_of_tied_rows_fill_the_map_without_flooding_it(spark):
    frame = spark.range(20_000).selectExpr("id", "double(id % 2) AS x")
    report = KMeans(k=2, inputCols=["x"]).fit(frame).report(nameCol="id")
    assert np.bincount([int(name) % 2 for name in names_on_the_map(report)]).tolist() == [1500, 1500]
