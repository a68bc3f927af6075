import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics.cluster import contingency_matrix

from kmeans_spark.kmeans.evaluate.stability import best_jaccard, stability
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.geometry import COSINE
from kmeans_spark.kmeans.size_limits import SizeLimits
from tests import reference
from tests.kmeans.fits import cluster

RANDOM = np.random.default_rng(0)
# A round cloud, which k = 4 can cut in three in many ways, and a real cluster.
CLOUD_AND_CLUSTER = np.vstack([RANDOM.normal(size=(450, 6)), RANDOM.normal(30, 0.3, (50, 6))])


def stability_of(rows, k, weights=None, blocks=1, **options):
    found = cluster(rows, k, weights=weights, blocks=blocks, **options)
    return stability(found, FitOptions(range(k, k + 1), **options))


def by_scikit_learn(rows, labels, k):
    rng, found = np.random.default_rng(1), []
    for seed in range(30):
        refit = KMeans(k, n_init=5, random_state=seed).fit(rows[rng.integers(len(rows), size=len(rows))])
        shared = contingency_matrix(labels, refit.predict(rows))
        found.append((shared / (shared.sum(axis=1)[:, None] + shared.sum(axis=0) - shared)).max(axis=1))
    return np.mean(found, axis=0)


def test_the_jaccard_index_by_hand():
    labels, others = np.array([0, 0, 0, 1, 1]), np.array([1, 1, 0, 0, 0])
    assert_allclose(best_jaccard(labels, others, np.array([1.0, 1, 1, 1, 6]), 2), [2 / 3, 7 / 8])


def test_arbitrary_cuts_are_as_unstable_as_scikit_learns_refits_find():
    found = cluster(CLOUD_AND_CLUSTER, 4)
    values = stability(found, FitOptions(range(4, 5)))
    assert_allclose(values, by_scikit_learn(CLOUD_AND_CLUSTER, found.assigner.labels(CLOUD_AND_CLUSTER), 4), atol=0.12)
    assert max(values[:3]) < 0.6 and values[3] == 1


def test_the_order_and_partitioning_of_the_rows_change_nothing():
    assert stability_of(CLOUD_AND_CLUSTER, 4) == stability_of(CLOUD_AND_CLUSTER[::-1].copy(), 4, blocks=7)


def test_many_real_clusters_are_not_marked_down_for_a_refit_that_misses_one():
    grid = 10.0 * np.indices((7, 7)).reshape(2, -1).T
    assert min(stability_of(np.repeat(grid, 120, axis=0) + np.random.default_rng(2).normal(size=(5880, 2)), 49)) > 0.95


def test_wide_rows_are_stable_only_if_they_hold_clusters():
    assert min(stability_of(reference.blobs(600, 200, 5), 5)) > 0.95
    assert max(stability_of(np.random.default_rng(3).normal(size=(600, 200)), 5)) < 0.4


def test_topics_of_sparse_documents_are_stable():
    rng = np.random.default_rng(4)
    own, common = (
        rng.integers(100, size=(600, 8)) + np.arange(600)[:, None] % 4 * 100,
        rng.integers(3000, size=(600, 8)),
    )
    counts = sparse.csr_array((np.ones(9600), (np.repeat(np.arange(600), 16), np.hstack([own, common]).ravel())))
    assert min(stability_of(COSINE.normalize(counts)[0], 4, geometry=COSINE)) > 0.9


def test_a_cluster_that_the_sample_misses_is_not_judged_and_does_not_unsettle_the_others():
    points = np.vstack([reference.blobs(60_000, 2, 2, spread=0.1), np.random.default_rng(5).normal(1e4, 1, (5, 2))])
    assert stability_of(points, 3) == (1, 1, None)


def test_a_cluster_that_rests_on_one_heavy_row_is_unstable():
    points = np.append(np.linspace(0, 1, 100), 50)[:, None]
    assert stability_of(points, 2, weights=np.append(np.ones(100), 30))[1] < 0.9


def test_refits_keep_the_size_limits():
    # Equal halves cut the large group at a place that is steady, but that no refit without limits would choose.
    points = np.append(np.linspace(0, 1, 300), np.linspace(9, 10, 100))[:, None]
    options = FitOptions(range(2, 3), limits=SizeLimits(balanced=True))
    found = cluster(points, 2, limits=options.limits)
    assert min(stability(found, options, size_bounds=(200, 200))) > 0.9 > 0.7 > max(stability(found, options))


@pytest.mark.parametrize("k", [1, 51])
def test_it_is_left_out_for_one_cluster_and_for_too_many(k):
    assert stability_of(CLOUD_AND_CLUSTER, k, init="random") is None


def test_a_resample_may_hold_fewer_rows_than_there_are_clusters():
    values = stability_of(np.array([[0.0], [1], [5], [9]]), 4)
    assert all(0.3 < value < 1 for value in values)
