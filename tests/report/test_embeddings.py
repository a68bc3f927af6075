"""Reports on embeddings: described by their rows, and quick at any k."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from kmeans_spark import KMeans
from kmeans_spark.features.encoding import EncodedColumn, Encoding
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.result import Snapshot
from kmeans_spark.report import cluster_report
from kmeans_spark.report.content.contrast import Contrast
from kmeans_spark.report.content.descriptions import describe
from kmeans_spark.report.content.feature_info import _in_embedding
from kmeans_spark.report.content.profiles import columns_with_room
from kmeans_spark.report.drawing.page import render
from kmeans_spark.report.queries import name_query
from tests.report.fits import blobs, data_in, findings_of

POINTS = blobs(60, 48, 3)


@pytest.fixture(scope="module")
def model(spark):
    rows = [(f"text {at}", point.tolist(), float(at % 10 > 0)) for at, point in enumerate(POINTS)]
    frame = spark.createDataFrame([*rows, ("no vector", None, 1.0)], "title string, features array<double>, w double")
    return KMeans(k=3, weightCol="w").fit(frame)


def test_clusters_are_described_by_the_names_of_their_nearest_rows(model):
    report = model.report(nameCol="title")
    for centroid, description, profile in zip(model.centroids, report.descriptions, report.profiles.rows, strict=True):
        nearest = [at for at in np.argsort(np.linalg.norm(POINTS - centroid, axis=1)) if at % 10][:3]
        assert description == profile[2] == "like " + ", ".join(f"“text {at}”" for at in nearest)
        assert f"<p>{description}</p>" in report.html()
    assert "features[" not in report.html().partition('id="heat_map"')[0]


def test_many_rows_are_ranked_by_spark_with_the_same_result(model, monkeypatch):
    few = model.report(nameCol="title").descriptions
    monkeypatch.setattr(name_query, "_MAX_ROWS_FETCHED_WHOLE", 0)
    assert model.report(nameCol="title").descriptions == few


def test_the_vectors_are_not_fetched_again_for_very_many_clusters_but_rows_can_still_be_looked_up(model, monkeypatch):
    monkeypatch.setattr(cluster_report, "MAX_LISTED_CLUSTERS", 2)
    monkeypatch.delattr(cluster_report, "fetch_displayed_rows")
    page = model.report(nameCol="title").html()
    assert len(data_in(page)["offMap"]) == len(data_in(page)["names"]) == 54
    assert '<div id="lookup" role="search">' in page and "With a column that names" not in page
    assert "unnamed row" not in page


def test_an_excluded_column_describes_nothing(model):
    descriptions = model.copy().update(excludedCols=["title"]).report(nameCol="title").descriptions
    assert descriptions == model.report().descriptions
    assert all("group, mean distance" in text for text in descriptions)


def test_a_costly_frame_is_cached_only_while_the_queries_run(model):
    source = replace(model.report().source, is_costly=True)
    with source.cached_if_costly():
        with source.cached_if_costly():
            pass
        assert source.frame.storageLevel.useMemory
    assert not source.frame.storageLevel.useMemory


@pytest.mark.parametrize(("k", "kept"), [(10_000, ["title", "features"]), (11_000, ["title"])])
def test_profiles_leave_out_an_array_that_would_fill_half_a_million_cells(model, k, kept):
    assert columns_with_room(["title", "features"], model.preparation, k) == kept


TERMS = np.eye(60, 48) * 3


@pytest.mark.parametrize(
    ("points", "expected"),
    [(POINTS, True), (POINTS[:, :8], False), (TERMS, False), (TERMS - 0.1, False), (sparse.csr_array(TERMS), False)],
    ids=["dense", "short", "terms", "centred terms", "sparse terms"],
)
def test_only_long_dense_arrays_are_embeddings(points, expected):
    encoding = Encoding((EncodedColumn("v", "array", points.shape[1]),), None)
    assert _in_embedding(encoding, points).tolist() == [expected] * points.shape[1]


def test_65536_clusters_fit_in_the_page_without_copies_of_their_centroids():
    k, small = 65_536, findings_of(blobs(200, 128, 2), 2)
    centroids, ones = blobs(k, 128, 100), np.ones(k)
    clustering = replace(
        small.clustering,
        assigner=Assigner(centroids),
        means=centroids,
        sizes=np.arange(k) + 1,
        weights=ones,
        outlier_sizes=0 * ones,
        mean_distances=ones,
        trail=(Snapshot("iteration", 1, centroids, 1.0),),
    )
    scores = replace(small.scores, cluster_silhouettes=tuple(np.linspace(0, 1, k).tolist()))
    tracemalloc.start()
    contrast = Contrast(centroids, ones, clustering.sample, small.features)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < centroids.nbytes / 4

    descriptions = describe(contrast, clustering, {})
    large = {"clustering": clustering, "contrast": contrast, "descriptions": descriptions, "scores": scores}
    page = render(replace(small, **large))
    assert len(set(descriptions)) > 100
    assert len(page.encode()) < 6_000_000
    assert len(data_in(page)["figures"]["map"]["data"][1]["x"]) == 1500
    assert f'<li><button data-cluster="{k - 1}">' in page  # the largest are listed, whatever their numbers
