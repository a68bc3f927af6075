import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from kmeans_spark.kmeans.assigner import Assigner, nearest, squared_gaps
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.data.cache import MemoryCache
from kmeans_spark.kmeans.data.hints import Move
from tests import reference


@given(st.integers(1, 200), st.integers(1, 70), st.integers(1, 40), st.sampled_from([np.float32, np.float64]))
def test_labels_are_those_of_a_plain_search(count, width, k, dtype):
    points, centroids = reference.blobs(count, width, 5).astype(dtype), reference.blobs(k, width, 5, seed=1)
    assert nearest(points, centroids).tolist() == reference.labels(points, centroids).tolist()


@pytest.mark.parametrize("layout", [np.array, csr_array])
def test_exact_ties_go_to_the_lower_number(layout):
    grid = np.array([(x, y) for x in range(-9, 10) for y in range(-9, 10)], float)
    centroids = np.array([[2, 0], [0, 2], [-2, 0], [0, -2], [2, 0]], float)
    assert nearest(layout(grid), centroids).tolist() == reference.labels(grid, centroids).tolist()


@pytest.mark.parametrize("layout", [np.array, csr_array])
def test_values_near_a_billion_that_differ_by_one_are_told_apart(layout):
    points = np.array([[1e9], [1e9 + 1], [1e9 + 2], [1e9 + 3], [-1e9], [-1e9 + 1]])
    centroids = points[[3, 2, 1, 0, 5, 4]]
    assert nearest(layout(points), centroids).tolist() == [3, 2, 1, 0, 5, 4]


@pytest.mark.parametrize("scale", [1e-9, 1e-100, 1e60])
def test_the_units_do_not_matter(scale):
    points, centroids = reference.blobs(300, 3, 6) * scale, reference.blobs(9, 3, 6, seed=1) * scale
    assert nearest(points, centroids).tolist() == reference.labels(points, centroids).tolist()


def test_a_lead_too_small_for_float32_is_decided_in_float64():
    points = np.column_stack([np.linspace(-1e-11, 1e-11, 100), np.linspace(-1, 1, 100)])
    assert nearest(points, np.array([[1.0, 0], [-1, 0]])).tolist() == [1] * 50 + [0] * 50


def test_points_and_centroids_too_far_out_for_float32_are_still_right():
    points = np.vstack([reference.blobs(100, 2, 3), [[1e15, 0], [3e17, 1], [1e40, 0], [-1e80, 1e80]]])
    centroids = np.vstack([points[:3], [[2e17, 0], [9e39, 0], [-1e80, 9e79]]])
    assert nearest(points, centroids).tolist() == reference.labels(points, centroids).tolist()
    assert nearest(points[:100], centroids[3:]).tolist() == [0] * 100


@given(st.integers(0, 1000), st.sampled_from([(2, 8), (2, 700), (9, 30), (40, 12)]))
def test_bounds_never_hide_a_change_of_label(seed, shape):
    (width, k), rng = shape, np.random.default_rng(seed)
    points = reference.blobs(1500, width, 10, seed).round(1)
    block, assigner, move = as_block(points, cache=MemoryCache()), Assigner(points[:k] + 0.05), Move()
    labels = assigner.relabel(block, move).by_row().copy()
    for size in (0.0, 0.3, 0.01, 5, 0.05, 1e-6, 0.1):
        steps = rng.normal(size=(k, width)) * size * (rng.random((k, 1)) < 0.4)
        before, assigner = assigner.centroids, assigner.moved_to(assigner.centroids + steps)
        move = move.then(squared_gaps(assigner.centroids, before), steps.any(axis=1))
        changes = assigner.relabel(block, move).changes
        assert changes.sources.tolist() == labels[changes.rows].tolist()
        labels[changes.rows] = changes.targets
        assert labels.tolist() == nearest(points, assigner.centroids).tolist()


def test_sparse_distances_are_the_dense_ones():
    points = reference.blobs(50, 30, 3) * (np.random.default_rng(0).random((50, 30)) < 0.2)
    squared = Assigner(points[:4]).all_squared_distances(csr_array(points))
    np.testing.assert_allclose(squared, reference.squared_distances(points, points[:4]), rtol=1e-12)


@pytest.mark.slow
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the kernel is built for an older x86 CPU")
def test_the_kernel_is_right_on_a_cpu_with_avx2_only():
    program = (
        "from kmeans_spark.kmeans.assigner import nearest; from kmeans_spark.kernels import products\n"
        "from tests import reference as r\n"
        "points, centroids = r.blobs(999, 7, 9), r.blobs(23, 7, 9, seed=1)\n"
        "assert products.GROUP == 3 and (nearest(points, centroids) == r.labels(points, centroids)).all()"
    )
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    subprocess.run([sys.executable, "-c", program], env=os.environ | older, check=True)


@pytest.mark.parametrize(("k", "width", "layout"), [(9, 3, np.asarray), (70, 80, np.asarray), (9, 20, csr_array)])
@pytest.mark.parametrize("discount", [0, 1e3, 1e40])
def test_a_label_is_the_least_of_squared_distance_plus_price_with_hints_or_without(k, width, layout, discount):
    rng, points = np.random.default_rng(0), reference.blobs(1500, width, 5)
    block, move, earlier = as_block(layout(points), None, MemoryCache()), Move(), None
    centroids, prices = points[:k].copy(), rng.normal(size=k) * 3
    centroids[0, 0] += np.sqrt(discount)
    prices[0] -= discount * 0.9
    for _ in range(4):
        assigner = Assigner(centroids, prices=prices)
        move = assigner.move_from(earlier, move) if earlier else move
        expected = (reference.squared_distances(points, centroids) + prices).argmin(axis=1).tolist()
        assert assigner.labels(block.rows).tolist() == assigner.relabel(block, move).by_row().tolist() == expected
        earlier, centroids, prices = (
            assigner,
            centroids + rng.normal(size=(k, width)) / 100,
            prices + rng.normal(size=k),
        )
