import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from kmeans_spark import InputError
from kmeans_spark.kmeans.assign import limited
from kmeans_spark.kmeans.geometry import COSINE
from kmeans_spark.kmeans.size_limits import SizeLimits, Totals
from tests import reference
from tests.kmeans.fits import cluster, fingerprint

BALANCED = SizeLimits(balanced=True)


def lopsided(count, width, seed=0, clusters=6, apart=5):
    rng = np.random.default_rng(seed)
    members = rng.choice(clusters, count, p=rng.dirichlet(np.ones(clusters)))
    return rng.normal(size=(clusters, width))[members] * apart + rng.normal(size=(count, width))


def labels_by_hand(points, found):
    prices = 0 if found.assigner.prices is None else found.assigner.prices
    return (reference.squared_distances(points, found.centroids) + prices).argmin(axis=1)


def least_cost(points, centroids, minimum, maximum):
    """By SciPy's LP solver, over every row and cluster."""
    n, k = len(points), len(centroids)
    rows, sizes = sparse.kron(sparse.eye(n), np.ones((1, k))), sparse.kron(np.ones((1, n)), sparse.eye(k))
    limits = np.append(np.full(k, maximum), np.full(k, -minimum))
    costs = reference.squared_distances(points, centroids).ravel()
    return linprog(costs, sparse.vstack([sizes, -sizes]), limits, rows, np.ones(n)).fun


@pytest.fixture
def small_sample(monkeypatch):
    """So that a few thousand rows take the path of billions."""
    monkeypatch.setattr(limited, "_SAMPLE_CHOICES", 512)


def test_a_case_solved_by_hand():
    found = cluster([[0], [1], [2], [3], [4], [20]], 2, limits=BALANCED)
    assert found.centroids.ravel().tolist() == [1, 9]
    assert found.cost == 2 + 36 + 25 + 121


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 14), st.floats(0, 1), st.floats(1, 2), st.sampled_from([1, 2, 7, 70]))
def test_the_assignment_costs_what_an_lp_solver_finds(seed, k, low, high, width):
    points = lopsided(150, width, seed)
    minimum, maximum = int(low * 150 / k), int(np.ceil(high * 150 / k))
    found = cluster(points, k, limits=SizeLimits(minimum or None, maximum), init="random", max_iterations=seed % 4)
    assert np.bincount(labels_by_hand(points, found), minlength=k).tolist() == found.sizes.tolist()
    assert minimum <= found.sizes.min() <= found.sizes.max() <= maximum
    assert found.cost == pytest.approx(least_cost(points, found.centroids, minimum, maximum), rel=1e-7)


@pytest.mark.parametrize(("k", "width", "apart"), [(3, 2, 5), (12, 1, 5), (25, 2, 1000), (64, 66, 1), (130, 2, 5)])
def test_sizes_are_exact_where_the_driver_sees_few_of_the_rows(small_sample, k, width, apart):
    points = lopsided(9000, width, k, apart=apart)
    options = {"limits": BALANCED, "init": "random", "max_iterations": 1}
    found = cluster(points, k, **options)
    assert np.ptp(np.bincount(found.assigner.labels(points), minlength=k)) == (9000 % k > 0)
    assert fingerprint(cluster(points[points[:, 0].argsort()], k, blocks=7, **options)) == fingerprint(found)


@pytest.mark.parametrize("limits", [BALANCED, SizeLimits(200, 400)])
def test_many_wide_rows_are_brought_close_to_the_limits_before_the_loop(limits):
    points = lopsided(30_000, 96, clusters=40, apart=0.5).astype(np.float32)
    found = cluster(points, 100, limits=limits)
    minimum, maximum = limits.bounds(100, Totals(30_000, False))
    sizes = np.bincount(found.assigner.labels(points))
    assert minimum <= sizes.min() <= sizes.max() <= maximum
    assert found.history[0].cost < 1.002 * found.cost


def test_the_optimum_is_found_from_a_sample_too(small_sample):
    points = lopsided(1500, 2)
    found = cluster(points, 4, limits=SizeLimits(300, 420), init="random", max_iterations=1)
    assert found.cost == pytest.approx(least_cost(points, found.centroids, 300, 420), rel=1e-7)


def test_limits_that_the_clusters_meet_anyway_change_nothing():
    points = reference.blobs(600, 3, 4)
    found = cluster(points, 4, limits=SizeLimits(0.05, 0.9))
    assert found.assigner.prices is None
    assert fingerprint(found) == fingerprint(cluster(points, 4))


@pytest.mark.parametrize("count", [400, 5000])
def test_weights_are_balanced_to_within_one_rows(small_sample, count):
    points, weights = lopsided(count, 2), np.random.default_rng(1).lognormal(size=count)
    found = cluster(points, 12, weights=weights, limits=BALANCED, init="k-means++")
    loads = np.bincount(labels_by_hand(points, found), weights)
    assert np.abs(loads - weights.sum() / 12).max() < weights.max()
    assert found.weights == pytest.approx(loads)
    assert found.converged


def test_weights_meet_limits_that_leave_room():
    points, weights = lopsided(400, 2), np.random.default_rng(1).uniform(1, 3, 400)
    found = cluster(points, 6, weights=weights, limits=SizeLimits(0.14, 0.19), init="k-means++")
    shares = np.bincount(labels_by_hand(points, found), weights) / weights.sum()
    assert 0.14 <= shares.min() <= shares.max() <= 0.19


@pytest.mark.parametrize("seed", range(4))
def test_a_few_identical_rows_do_not_spoil_the_sizes(seed):
    points = lopsided(500, 3, seed)
    points = np.vstack([points, points[:100]])
    assert cluster(points, 6, limits=BALANCED, init="k-means++").sizes.tolist() == [100] * 6


@pytest.mark.parametrize("k", [2, 3, 4, 6])
def test_rows_of_a_grid_tie_and_are_still_parted(k):
    points = np.mgrid[:9, :9].reshape(2, -1).T.astype(float)
    found = cluster(points, k, limits=BALANCED)
    assert np.ptp(np.bincount(labels_by_hand(points, found))) == (81 % k > 0)


def test_identical_rows_over_the_maximum_stay_together_and_the_others_share_the_rest():
    points = np.vstack([np.zeros((110, 2)), lopsided(90, 2) + 30])
    assert cluster(points, 4, limits=BALANCED).sizes.tolist() == [110, 30, 30, 30]


def test_a_large_group_of_identical_rows_leaves_the_others_to_share_what_the_minimum_cannot_have():
    points = np.vstack([np.zeros((700, 2)), lopsided(300, 2) + 30])
    found = cluster(points, 6, limits=SizeLimits(0.1), init="k-means++")
    assert (found.sizes.tolist(), found.converged) == ([700] + [60] * 5, True)
    assert cluster(np.repeat([[0.0], [1], [5]], [50, 5, 5], 0), 3, limits=SizeLimits(10)).sizes.tolist() == [50, 5, 5]


@pytest.mark.parametrize(("far", "width"), [(1e8, 3), (1e10, 3), (1e8, 70)])
def test_one_very_far_row_costs_the_others_no_digits(far, width):
    points = np.random.default_rng(0).normal(size=(120, width))
    points[0, 0] = far
    assert cluster(points, 4, limits=BALANCED, init="k-means++").sizes.tolist() == [30] * 4


def test_a_run_that_meets_the_limits_beats_a_cheaper_one_that_does_not():
    points = np.random.default_rng(3).integers(1, 6, size=(100, 2)) * 1.0
    found = cluster(points, 6, limits=SizeLimits(16), init="k-means++", runs=4)
    assert found.sizes.min() == 16
    assert found.cost > min(run.cost for run in found.runs)


def test_starting_centroids_that_coincide_are_parted():
    found = cluster(lopsided(120, 3), start=np.zeros((4, 3)), limits=BALANCED, max_iterations=0)
    assert found.sizes.tolist() == [30] * 4


def test_fewer_distinct_rows_than_clusters():
    assert cluster([[0]] * 6 + [[1]] * 3, 3, limits=SizeLimits(maximum=3)).sizes.tolist() == [6, 3]


def test_sparse_rows_under_cosine():
    points = sparse.csr_array(np.maximum(lopsided(100, 30, apart=0.5) - 0.8, 0))
    found = cluster(COSINE.normalize(points)[0], 5, limits=BALANCED, geometry=COSINE)
    assert np.bincount(labels_by_hand(COSINE.normalize(points)[0].toarray(), found)).tolist() == [20] * 5
    assert np.linalg.norm(found.centroids, axis=1) == pytest.approx(1)


def test_limits_and_outliers_together():
    points = np.vstack([lopsided(396, 2), [[900, 0], [0, 900], [-900, 0], [0, -900]]])
    found = cluster(points, 4, limits=BALANCED, outliers=0.01)
    assert (found.sizes.tolist(), found.outlier_rows) == ([100] * 4, 4)
    assert np.abs(found.centroids).max() < 20


def test_shares_become_whole_rows():
    assert SizeLimits(0.07, 0.295).bounds(5, Totals(100, False)) == (7, 29)
    assert SizeLimits(maximum=np.inf).bounds(3, Totals(100, False)) == (0, 100)
    assert BALANCED.bounds(3, Totals(100, False)) == (33, 34)
    assert SizeLimits(0.1, 40).bounds(3, Totals(55, True)) == (5.5, 40)


def test_a_range_of_k_keeps_the_values_that_can_meet_the_limits():
    assert SizeLimits(0.15, 300).possible(range(2, 21), Totals(1000, False)) == range(4, 7)


@pytest.mark.parametrize(
    ("limits", "ks", "message"),
    [
        (SizeLimits(maximum=100), range(8, 9), "8 clusters of at most 100 rows hold 800 rows, but the data has 1,000"),
        (SizeLimits(0.3), range(4, 9), "4 clusters of at least 300 rows need 1,200 rows, but the data has 1,000"),
        (SizeLimits(400, 450), range(2, 9), "at least 400 rows and at most 450 rows each makes up 1,000 rows"),
    ],
)
def test_limits_that_cannot_be_met_are_refused_with_the_numbers(limits, ks, message):
    with pytest.raises(InputError, match=message):
        limits.possible(ks, Totals(1000, False))
