import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.cluster import KMeans as SklearnKMeans

from kmeans_spark.kmeans.assigner import nearest
from kmeans_spark.kmeans.data.cache import MemoryCache
from kmeans_spark.kmeans.geometry import COSINE
from tests import reference
from tests.kmeans.fits import cluster, fingerprint

seeds = st.integers(0, 10_000)


def test_a_case_solved_by_hand():
    found = cluster([[0], [1], [2], [10], [12]], start=[[0], [1]], threshold=0)
    assert found.centroids.tolist() == [[1], [11]]
    assert (found.sizes.tolist(), found.costs.tolist(), found.converged) == ([3, 2], [2, 2], True)
    assert [step.cost for step in found.history] == [203, 52.125, 4]
    assert [step.shift for step in found.history] == [5.25, 4.75, 0]
    assert found.nearest.tolist() == [[0, 1, 1, np.inf, np.inf], [1, 1, np.inf, np.inf, np.inf]]
    assert found.farthest.tolist() == [[1, 1, 0, -np.inf, -np.inf], [1, 1, -np.inf, -np.inf, -np.inf]]


@pytest.mark.parametrize("blocks", [1, 7])
def test_it_knows_the_least_and_greatest_distances_in_each_cluster(blocks):
    points = reference.blobs(2000, 3, 4, spread=3)
    found = cluster(points, 4, init="random", blocks=blocks)
    distances = np.linalg.norm(points[:, None] - found.centroids, axis=2)
    for at in range(4):
        ascending = np.sort(distances[distances.argmin(axis=1) == at, at])
        assert_allclose(found.nearest[at], ascending[:5])
        assert_allclose(found.farthest[at], ascending[:-6:-1])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_agrees_with_a_naive_loop_and_with_scikit_learn(dtype, weighted):
    points = reference.blobs(3000, 6, 5, spread=3).astype(dtype)
    weights = np.random.default_rng(1).uniform(0.1, 5, len(points)) if weighted else None
    start = points[:9].astype(float)
    found = cluster(points, start=start, weights=weights, threshold=0, blocks=3)

    centroids, costs = reference.lloyd(points, start, weights)
    assert_allclose(found.centroids, centroids, atol=1e-9, rtol=0)
    assert_allclose([step.cost for step in found.history], costs, rtol=1e-9)
    theirs = SklearnKMeans(9, init=start, tol=0).fit(points.astype(float), sample_weight=weights)
    assert_allclose(found.centroids, theirs.cluster_centers_, atol=1e-9, rtol=0)
    assert nearest(points, found.centroids).tolist() == theirs.labels_.tolist()
    assert found.cost == pytest.approx(theirs.inertia_, rel=1e-9)


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e-9)])
def test_extreme_values_cluster_as_plain_ones_do(offset, unit):
    found = cluster(offset + unit * np.array([[0.0], [1], [2], [6], [7]]), 2)
    assert_allclose(found.centroids - offset, unit * np.array([[1], [6.5]]), rtol=1e-14)
    assert found.cost == pytest.approx(2.5 * unit**2, rel=1e-14, abs=0)


def test_the_limit_on_iterations_ends_a_run():
    points = reference.blobs(2000, 2, 1)
    found = cluster(points, start=points[:7], max_iterations=3)
    assert (len(found.history), found.converged) == (3, False)
    squared = reference.squared_distances(points, found.centroids)
    assert found.cost == pytest.approx(squared.min(axis=1).sum(), rel=1e-12)
    assert found.sizes.tolist() == np.bincount(squared.argmin(axis=1)).tolist()
    assert_allclose(found.means, reference.lloyd(points, found.centroids, iterations=1)[0])


def test_it_stops_at_the_first_shift_under_the_threshold():
    points = reference.blobs(2000, 2, 1)
    shifts = [step.shift for step in cluster(points, start=points[:7], threshold=0.05).history]
    assert min(shifts[:-1]) >= 0.05 > shifts[-1] > 0


@pytest.mark.parametrize("outliers", [[[2e12, 0]], [[1.5e12, 0], [2.5e12, 0]]])
def test_far_outliers_do_not_stop_the_loop_early(outliers):
    points = reference.blobs(3000, 2, 1)
    plain = cluster(points, start=points[:7])
    found = cluster(np.vstack([points, outliers]), start=np.vstack([points[:7], [[2e12, 0]]]))
    assert found.costs[:7].sum() <= plain.cost * 1.001


def test_costs_stay_right_when_an_outlier_passes_through_a_cluster():
    points = np.vstack([reference.blobs(500, 2, 3), [[1e30, 0]]])
    found = cluster(points, start=points[:4], threshold=0)
    assert_allclose([step.cost for step in found.history], reference.lloyd(points, points[:4])[1], rtol=1e-6)


def test_an_empty_cluster_takes_the_worst_served_point():
    found = cluster([[0], [1], [2], [9]], start=[[1], [100], [200]], threshold=0)
    assert sorted(found.sizes.tolist()) == [1, 1, 2]
    assert found.centroids[1].tolist() == [9]


@pytest.mark.parametrize("init", ["auto", "random", "k-means++", "given"])
def test_fewer_distinct_rows_than_k_give_that_many_clusters(init):
    points = np.repeat([[0.1, 1], [0.7, 1], [5, 3]], [5, 3, 1], axis=0)
    found = cluster(points, start=reference.blobs(5, 2, 5)) if init == "given" else cluster(points, 5, init=init)
    assert sorted(found.centroids.tolist()) == [[0.1, 1], [0.7, 1], [5, 3]]
    assert (found.cost, found.converged) == (0, True)


def test_clusters_are_numbered_by_falling_size_and_then_by_centroid():
    found = cluster([[30], [30], [20], [20], [-5], [40], [40], [40]], 4)
    assert found.centroids.ravel().tolist() == [40, 20, 30, -5]


def test_cosine_centroids_have_unit_length_and_cost_one_less_the_cosine():
    points, placed = COSINE.normalize(np.array([[3.0, 0], [1, 1], [0, 0], [-2, 0]]))
    assert placed.tolist() == [True, True, False, True]
    found = cluster(points[placed], 2, geometry=COSINE)
    assert_allclose(found.centroids, [[np.cos(np.pi / 8), np.sin(np.pi / 8)], [-1, 0]])
    assert found.cost == pytest.approx(2 * (1 - np.cos(np.pi / 8)))


def test_opposite_directions_in_one_cluster_yield_no_nan():
    found = cluster([[1, 0], [-1, 0]], 1, geometry=COSINE)
    assert (np.linalg.norm(found.centroids), found.cost) == (1, 2)


def test_multiples_of_a_row_are_one_direction():
    points = COSINE.normalize(np.array([[0.1, 0.7]]) * np.arange(1, 40)[:, None])[0]
    found = cluster(points, start=[[1, 0], [0, 1], [-1, 0]], geometry=COSINE)
    assert found.converged
    assert found.cost < 1e-25


def test_sparse_points_give_the_centroids_that_dense_ones_do():
    points = reference.blobs(400, 40, 4) * (np.random.default_rng(0).random((400, 40)) < 0.3)
    sparse, dense = (cluster(rows, start=points[:5], threshold=0, blocks=2) for rows in (csr_array(points), points))
    assert sparse.centroids.tolist() == dense.centroids.tolist()
    assert sparse.cost == pytest.approx(dense.cost, rel=1e-12)


class ForgetfulCache(MemoryCache):
    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng(0)

    def get(self, name):
        return super().get(name) if self.rng.random() < 0.7 else None

    def take(self, name):
        return super().take(name) if self.rng.random() < 0.7 else None


@pytest.mark.parametrize("cache", [ForgetfulCache, lambda: None])
@pytest.mark.parametrize("layout", [np.array, csr_array])
def test_lost_hints_change_nothing(cache, layout):
    points, options = layout(reference.blobs(2000, 3, 2).round(1)), {"init": "random", "runs": 2, "blocks": 3}
    assert fingerprint(cluster(points, 8, cache=cache, **options)) == fingerprint(cluster(points, 8, **options))


@pytest.mark.parametrize("cache", [ForgetfulCache, lambda: None])
def test_lost_shortlists_change_nothing_where_the_earlier_centroids_are_not_sent(cache, monkeypatch):
    monkeypatch.setattr("kmeans_spark.kmeans.runs.delta_sums._ALWAYS_SENT_VALUES", 0)
    points, options = reference.blobs(1500, 70, 30, spread=4), {"init": "random", "blocks": 3}
    assert fingerprint(cluster(points, 80, cache=cache, **options)) == fingerprint(cluster(points, 80, **options))


@given(seeds, st.integers(2, 9), st.sampled_from(["random", "k-means++"]), st.booleans())
def test_row_order_and_partitioning_change_no_bit(seed, blocks, init, weighted):
    points, rng = reference.blobs(700, 3, 4, seed).round(1), np.random.default_rng(seed)
    weights, order = rng.integers(1, 9, 700) / 7, rng.permutation(700)
    first = cluster(points, 6, init=init, weights=weights if weighted else None)
    second = cluster(points[order], 6, init=init, weights=weights[order] if weighted else None, blocks=blocks)
    assert fingerprint(first) == fingerprint(second)


@given(seeds, st.sampled_from([1e-6, 3.7, 1e6]), st.sampled_from([0, -41.5, 1e5]))
def test_scale_and_shift_change_no_label(seed, scale, shift):
    points = reference.blobs(400, 3, 4, seed)
    moved = (points + shift) * scale
    first, second = cluster(points, start=points[:5]), cluster(moved, start=moved[:5])
    assert nearest(points, first.centroids).tolist() == nearest(moved, second.centroids).tolist()


@given(seeds)
def test_a_whole_weight_is_that_many_copies(seed):
    points, copies = reference.blobs(300, 3, 4, seed), np.random.default_rng(seed).integers(1, 5, 300)
    weighted = cluster(points, start=points[:5], weights=copies.astype(float), threshold=0)
    repeated = cluster(np.repeat(points, copies, axis=0), start=points[:5], threshold=0)
    assert weighted.centroids.tolist() == repeated.centroids.tolist()


def test_runs_share_passes_and_the_least_cost_wins():
    passes = []
    found = cluster(reference.blobs(900, 2, 12), 12, init="random", runs=6, extras={"progress": passes.append})
    assert len({run.cost for run in found.runs}) > 1
    assert found.cost == min(run.cost for run in found.runs)
    assert sum(step.phase == "iterating" for step in passes) == max(run.iterations for run in found.runs)


def test_a_cluster_that_the_last_move_empties_is_refilled():
    found = cluster([[2], [3], [7], [8]], start=[[0], [5], [10]], threshold=3)
    assert (sorted(found.sizes), found.cost, found.converged) == ([1, 1, 2], 0.5, True)
    cut_short = cluster([[2], [3], [7], [8]], start=[[0], [5], [10]], threshold=3, max_iterations=1)
    assert (cut_short.converged, cut_short.sizes.tolist().count(0)) == (False, 1)


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
@pytest.mark.parametrize("blocks", [1, 4])
def test_sums_that_are_divided_range_by_range_give_the_same_centroids(monkeypatch, layout, blocks):
    points, weights = layout(reference.blobs(500, 6, 3).clip(0)), np.linspace(1, 2, 500)
    options = {"k": 11, "weights": weights, "init": "random", "threshold": 0, "blocks": blocks}
    whole = cluster(points, **options)
    monkeypatch.setattr("kmeans_spark.kmeans.sums._VALUES_PER_KEY", 24)
    for module in ("rounded_sums", "assigner"):
        monkeypatch.setattr(f"kmeans_spark.kmeans.{module}.MAX_EXACT_VALUES", 0)
    assert cluster(points, **options).centroids.tolist() == whole.centroids.tolist()
