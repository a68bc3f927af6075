import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from kmeans_spark.kmeans.assigner import nearest
from kmeans_spark.kmeans.evaluate.overlap import memberships, other_clusters
from kmeans_spark.kmeans.evaluate.scores import score
from kmeans_spark.kmeans.geometry import COSINE, EUCLIDEAN
from tests import reference
from tests.kmeans.fits import cluster


def test_scores_are_scikit_learns_with_repeated_rows_and_a_lone_one():
    points = np.vstack([reference.blobs(900, 3, 4, spread=2).round(), [[500, 0, 0]]])
    found = cluster(points, 5, threshold=0)
    labels, (scores,) = nearest(points, found.centroids), score([found], EUCLIDEAN)
    values = metrics.silhouette_samples(points, labels)
    assert scores.silhouette == pytest.approx(values.mean())
    assert_allclose(scores.cluster_silhouettes, [values[labels == c].mean() for c in range(5)], atol=1e-9)
    assert scores.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(points, labels))
    assert scores.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(points, labels))


def test_a_cosine_silhouette_uses_cosine_distance():
    points = COSINE.normalize(reference.blobs(300, 4, 3, spread=3))[0]
    found = cluster(points, 3, geometry=COSINE)
    expected = metrics.silhouette_score(points, nearest(points, found.centroids), metric="cosine")
    assert score([found], COSINE)[0].silhouette == pytest.approx(expected)


def test_one_cluster_has_no_scores_but_its_cost():
    (scores,) = score([cluster([[0], [2]], 1)], EUCLIDEAN)
    assert (scores.cost, scores.silhouette, scores.calinski_harabasz, scores.davies_bouldin) == (2, None, None, None)


@pytest.mark.parametrize(("width", "clusters"), [(2, 3), (5, 6), (20, 9)])
def test_the_true_k_is_chosen(width, clusters):
    found = cluster(reference.blobs(600, width, clusters, seed=3, spread=0.5), range(2, 2 * clusters + 1))
    assert (len(found.sizes), found.choice.has_structure) == (clusters, True)
    assert [scores.k for scores in found.choice.k_scores] == list(range(2, 2 * clusters + 1))
    assert f"k = {clusters} " in found.choice.reason


@pytest.mark.parametrize("width", [1, 2, 8])
@pytest.mark.parametrize("shape", ["normal", "uniform"])
def test_data_without_clusters_is_called_that(shape, width):
    found = cluster(getattr(np.random.default_rng(1), shape)(size=(500, width)), range(2, 7), init="k-means++")
    assert not found.choice.has_structure


def test_cost_never_rises_with_k_even_from_random_starts():
    points = np.vstack([reference.blobs(400, 2, 6, spread=0.1), reference.blobs(8, 2, 4, seed=1) * 30])
    for seed in range(4):
        costs = [scores.cost for scores in cluster(points, range(1, 13), init="random", seed=seed).choice.k_scores]
        assert costs == sorted(costs, reverse=True)


def test_a_range_past_the_distinct_rows_stops_there():
    found = cluster(np.repeat([[0.0], [1], [5]], 4, axis=0), range(2, 9))
    assert ([scores.k for scores in found.choice.k_scores], len(found.sizes)) == ([2, 3], 3)


def test_memberships_are_fuzzy_c_means_shares():
    shares = memberships(np.array([[1.0, 4, 4], [0, 9, 1], [0, 0, 1]]))
    assert_allclose(shares, [[2 / 3, 1 / 6, 1 / 6], [1, 0, 0], [0.5, 0.5, 0]])


def test_a_row_also_belongs_to_clusters_within_reach_nearest_first():
    counts, clusters = other_clusters(np.array([[1.25, 1.1, 1, 1.3], [0, 1, 1, 1]]), np.array([2, 0]), 0.25)
    assert (counts.tolist(), clusters.tolist()) == ([2, 0], [1, 0])


@pytest.mark.parametrize("seed", range(5))
def test_a_few_rows_are_not_given_a_cluster_each(seed):
    points = np.repeat([[0, 0], [20, 0], [0, 20]], 5, axis=0) + np.random.default_rng(seed).normal(size=(15, 2))
    assert len(cluster(np.vstack([points, points[:1]]), range(2, 21)).sizes) == 3


def three_groups(size):
    centres = np.array([[0, 0, 0], [12, 0, 0], [0, 12, 5]])
    return np.repeat(centres, size, axis=0) + np.random.default_rng(size).normal(size=(3 * size, 3))


@pytest.mark.parametrize(
    ("size", "far", "sizes"),
    [
        (80, [[5000, 0, 0]], [80, 80, 80, 1]),
        (12, [[5000, 0, 0]], [12, 12, 12, 1]),
        (80, [[5000, 0, 0], [0, -900, 0], [0, 0, 1e6]], [80, 80, 80, 1, 1, 1]),
        (3000, [[9999, 0, 0]] * 40, [3000, 3000, 3000, 40]),
    ],
)
def test_a_few_far_rows_do_not_decide_k(size, far, sizes):
    found = cluster(np.vstack([three_groups(size), far]), range(2, 9))
    assert (found.sizes.tolist(), found.choice.has_structure) == (sizes, True)
    assert f"leaving aside {len(far)} far row" in found.choice.reason


def test_of_near_equals_the_smallest_k_is_chosen_and_the_others_are_named():
    # Two pairs of groups. As the pairs part, first 2 clusters win, then neither, then 4.
    def choice_at(gap):
        centres = np.array([[0, 0], [0, gap], [12, 0], [12, gap]])
        points = np.repeat(centres, 40, axis=0) + np.random.default_rng(0).normal(size=(160, 2))
        found = cluster(points, range(2, 6))
        return len(found.sizes), found.choice

    (k_near, near), (k_between, between), (k_far, far) = map(choice_at, (2, 4.4, 8))
    assert (k_near, near.close_ks, k_far, far.close_ks) == (2, (), 4, ())
    products = {scores.k: scores.calinski_harabasz * scores.silhouette for scores in between.k_scores}
    assert (max(products, key=products.get), k_between, between.close_ks) == (4, 2, (2, 4))
    assert "no clear winner" in between.reason and "2 and 4 clusters" in between.reason


def test_stray_rows_that_need_no_centroid_do_not_raise_k():
    assert len(cluster(np.vstack([three_groups(80), [[-9, 0, 0], [12, -9, 0]]]), range(2, 9)).sizes) == 3


def test_one_far_row_is_no_structure_but_a_small_far_cluster_is():
    cloud = np.random.default_rng(0).normal(size=(2000, 2))
    assert not cluster(np.vstack([cloud, [[900, 0]]]), range(2, 6)).choice.has_structure
    found = cluster(np.vstack([cloud, cloud[:50] + 900]), range(2, 6))
    assert (found.sizes.tolist(), found.choice.has_structure) == ([2000, 50], True)


@pytest.mark.parametrize("direction", [[1], [1, 2]])
@pytest.mark.parametrize("size", [8, 100])
def test_the_true_k_is_chosen_on_a_line(direction, size):
    values = np.repeat([0, 8, 16], size) + np.random.default_rng(size).normal(size=3 * size)
    assert len(cluster(np.outer(values, direction), range(2, 13)).sizes) == 3


def test_at_a_large_k_davies_bouldin_looks_at_neighbours_and_a_thin_sample_has_no_silhouette():
    points = reference.blobs(12_000, 4, 3)
    found = cluster(points, 2000, init="random")
    (scores,) = score([found], EUCLIDEAN)
    expected = metrics.davies_bouldin_score(points, nearest(points, found.centroids))
    assert (scores.davies_bouldin, scores.silhouette) == (pytest.approx(expected, rel=1e-3), None)


def test_past_2048_clusters_davies_bouldin_is_estimated_from_some_of_them():
    points = reference.blobs(12_000, 4, 3)
    found = cluster(points, 3000, init="random")
    (scores,) = score([found], EUCLIDEAN)
    assert sum(value is not None for value in scores.cluster_davies_bouldin) == 1500
    expected = metrics.davies_bouldin_score(points, nearest(points, found.centroids))
    assert scores.davies_bouldin == pytest.approx(expected, rel=0.02)


def test_trimmed_rows_decide_neither_the_scores_nor_k():
    groups = three_groups(330)
    found = cluster(np.vstack([groups, np.random.default_rng(0).normal(0, 3000, (10, 3))]), range(2, 7), outliers=0.01)
    scores, labels = found.choice.k_scores[1], found.assigner.labels(groups)
    assert (len(found.sizes), found.outlier_rows) == (3, 10)
    assert scores.silhouette == pytest.approx(metrics.silhouette_score(groups, labels))
    assert scores.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(groups, labels))
