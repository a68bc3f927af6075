import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from kmeans_spark.kmeans.distance_bins import DistanceBins, exact_cutoff
from kmeans_spark.kmeans.geometry import COSINE
from tests import reference
from tests.kmeans.fits import cluster, fingerprint


def with_wild_rows(points, count, reach=300, seed=0):
    return np.vstack([points, np.random.default_rng(seed).uniform(-reach, reach, (count, points.shape[1]))])


def flags(points, found):
    return reference.squared_distances(points, found.centroids).min(axis=1) > found.assigner.cutoff


def test_a_case_solved_by_hand():
    found = cluster([[0], [1], [2], [3], [4], [10], [12], [14], [16], [1000]], 2, outliers=0.1)
    assert found.centroids.ravel().tolist() == [2, 13]
    assert (found.sizes.tolist(), found.outlier_sizes.tolist(), found.cost) == ([5, 5], [0, 1], 10 + 20)
    assert found.assigner.cutoff == pytest.approx(9)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1e200) | st.integers(0, 3), min_size=1, max_size=60), st.floats(0, 0.5))
def test_the_cutoff_is_that_of_a_sort(values, share):
    values = np.array(values, float)
    cutoff = exact_cutoff(lambda guess: DistanceBins.of(values, None, guess), share, None)
    assert cutoff == pytest.approx(np.sort(values)[-1 - int(share * len(values) + 1e-10)], rel=1e-11, abs=0)


@pytest.mark.parametrize("width", [2, 70])
def test_the_centroids_are_the_means_of_the_rows_that_are_kept(width):
    points = with_wild_rows(reference.blobs(1000, width, 5, spread=3), 20)
    found = cluster(points, 8, outliers=0.05, threshold=0)
    kept = points[~flags(points, found)]
    assert found.outlier_rows == len(points) - len(kept) == 51
    means, costs = reference.lloyd(kept, found.centroids, iterations=1)
    assert (means, costs[0]) == (pytest.approx(found.centroids), pytest.approx(found.cost))
    assert fingerprint(cluster(points[::-1], 8, outliers=0.05, threshold=0, blocks=5)) == fingerprint(found)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random"])
@pytest.mark.parametrize("count", [990, 148_500])
def test_wild_rows_capture_no_centroid(init, count):
    points = with_wild_rows(reference.blobs(count, 3, 4), count // 99, reach=1e5)
    found = cluster(points, 4, outliers=0.01, init=init, max_iterations=5)
    assert np.flatnonzero(flags(points, found)).tolist() == list(range(count, len(points)))


def test_a_cutoff_that_lags_does_not_keep_the_loop_going():
    sets = (np.random.default_rng(seed).normal(size=(200, 3)) for seed in range(40))
    assert max(len(cluster(points, 4, outliers=0.05).history) for points in sets) < 30


def test_a_tight_group_of_wild_rows_captures_no_centroid():
    points = np.vstack([reference.blobs(3811, 4, 3), reference.blobs(14, 4, 1) + 500])
    assert flags(points, cluster(points, 6, outliers=0.01))[-14:].all()


def test_wild_rows_capture_no_centroid_among_many_wide_rows():
    points = with_wild_rows(reference.blobs(39_600, 80, 30).astype(np.float32), 400, reach=1e3).astype(np.float32)
    found = cluster(points, 100, outliers=0.01)
    assert np.abs(found.centroids).max() < 30
    assert found.outlier_rows == 400


def test_a_weight_of_two_is_a_repeated_row():
    points = with_wild_rows(reference.blobs(200, 2, 3), 4)
    weights = np.random.default_rng(0).integers(1, 4, len(points))
    options = {"start": points[:3], "outliers": 0.04, "threshold": 0}
    weighted, repeated = (
        cluster(points, weights=weights * 1.0, **options),
        cluster(points.repeat(weights, 0), **options),
    )
    assert weighted.centroids.tolist() == repeated.centroids.tolist()
    assert weighted.assigner.cutoff == repeated.assigner.cutoff


def test_sparse_rows_under_cosine_and_a_range_of_k():
    rows = np.abs(reference.blobs(300, 40, 3)) * (np.arange(40) < 20)
    odd = np.eye(40)[-3:]
    points = COSINE.normalize(sparse.csr_array(np.vstack([rows, odd])))[0]
    found = cluster(points, range(2, 7), outliers=0.01, geometry=COSINE)
    assert len(found.sizes) == 3
    assert np.flatnonzero(flags(points.toarray(), found)).tolist() == [300, 301, 302]
