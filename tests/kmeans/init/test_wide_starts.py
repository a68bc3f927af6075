"""The default start for many wide rows. Its limits are lowered here, so that small data takes it."""

import os
import pickle

import numpy as np
import pytest
from sklearn.cluster import KMeans as SklearnKMeans

from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.data.dataset import MemoryDataset
from kmeans_spark.kmeans.geometry import COSINE
from kmeans_spark.kmeans.init import annealing, wide_starts
from kmeans_spark.kmeans.init.quantized_sample import draw_quantized
from kmeans_spark.kmeans.sampling.dataset_stats import dataset_stats
from kmeans_spark.kmeans.sampling.priority import draw
from tests import reference
from tests.kmeans.fits import cluster, fingerprint, in_blocks

WIDTH = 72


@pytest.fixture(autouse=True)
def annealed(monkeypatch):
    """For each start that was annealed, whether it was precise enough to be used."""
    verdicts, is_precise = [], annealing.Annealing.is_precise
    monkeypatch.setattr(wide_starts, "_MIN_WORK", 0)
    monkeypatch.setattr(
        annealing.Annealing, "is_precise", lambda self: verdicts.append(is_precise(self)) or verdicts[-1]
    )
    return verdicts


@pytest.fixture
def thin_sample(monkeypatch):
    monkeypatch.setattr(wide_starts, "_SAMPLE_BYTES", 0)
    monkeypatch.setattr(wide_starts, "_SAMPLE_BYTES_PER_VALUE", 8)


def embeddings(count):
    """Loose, overlapping topics, and rows of very different lengths."""
    lengths = np.random.default_rng(0).lognormal(sigma=0.3, size=(count, 1))
    return (reference.blobs(count, WIDTH, 300, spread=8) * lengths).astype(np.float32)


def test_it_beats_scikit_learn_and_spends_fewer_centroids_on_single_rows(annealed):
    points = embeddings(4000)
    found, theirs = cluster(points, 100), SklearnKMeans(100, random_state=0).fit(points)
    assert (annealed, found.converged) == ([True], True)
    assert found.cost < 0.99 * theirs.inertia_
    assert (found.sizes == 1).sum() < (np.bincount(theirs.labels_) == 1).sum()
    assert found.cost == pytest.approx(reference.squared_distances(points, found.centroids).min(axis=1).sum())


def test_under_cosine_distance_it_beats_a_plain_start():
    points = COSINE.normalize(embeddings(3000) + 3)[0]
    found = cluster(points, 100, geometry=COSINE)
    assert found.cost < 0.99 * cluster(points, 100, geometry=COSINE, init="k-means++").cost
    assert np.linalg.norm(found.centroids, axis=1) == pytest.approx(1)


@pytest.mark.parametrize("k", [3, 150])
def test_every_cluster_of_a_mixture_is_found(k):
    points = reference.blobs(30 * k, WIDTH, k)
    assert cluster(points, k).cost < points.size  # each value has a variance of 1 about its cluster's centre


def test_a_whole_weight_counts_as_that_many_copies():
    points, weights = reference.blobs(600, WIDTH, 1), np.r_[[10_000.0] * 5, np.ones(595)]
    found = cluster(points, 5, weights=weights)
    assert reference.squared_distances(points[:5], found.centroids).min(axis=1).max() < 0.1


@pytest.mark.parametrize("sample", ["all", "thin"])
def test_order_blocks_and_threads_change_no_bit(sample, request, monkeypatch):
    if sample == "thin":
        request.getfixturevalue("thin_sample")
    points, rng = np.vstack([embeddings(2500), embeddings(2500)[:500]]), np.random.default_rng(1)
    weights, order = rng.integers(1, 4, 3000) / 3, rng.permutation(3000)
    first = cluster(points, 70, weights=weights)
    monkeypatch.setattr(os, "cpu_count", lambda: 5)
    assert fingerprint(cluster(points[order].astype(float), 70, weights=weights[order], blocks=7)) == fingerprint(first)


def test_a_thin_sample_is_made_up_for_on_all_the_rows(thin_sample, monkeypatch):
    points = embeddings(12_000)
    refined = cluster(points, 100)
    monkeypatch.setattr(wide_starts, "_THIN", 0)
    assert refined.cost < cluster(points, 100).cost


def test_a_sample_stands_for_the_whole_weight_and_holds_the_far_rows():
    data = in_blocks(np.vstack([reference.blobs(20_000, WIDTH, 4), 3000 + reference.blobs(3, WIDTH, 1)]), blocks=3)
    stats = dataset_stats(data)
    sample = draw_quantized(data, stats, draw(data, stats, 300, 1), 2000, seed=1)
    assert len(sample.weights) == pytest.approx(2000, rel=0.15)
    assert sample.weights.sum() * sample.weight_unit == pytest.approx(20_003, rel=0.1)
    assert (sample.points.norms > 1000 * np.median(sample.points.norms)).sum() == 3


def test_far_tight_groups_are_left_to_the_search_in_floats(annealed):
    points = reference.blobs(600, WIDTH, 6) + 1e6 * (np.arange(600) % 2)[:, None]
    assert (cluster(points, 12).cost < points.size, annealed) == (True, [False])


def test_too_few_distinct_rows_are_left_to_the_search(annealed):
    found = cluster(np.repeat(reference.blobs(7, WIDTH, 7), 50, axis=0), 10)
    assert (found.sizes.tolist(), found.cost, annealed) == ([50] * 7, 0, [])


def test_a_range_of_k_and_several_runs_each_get_a_start(annealed):
    found = cluster(reference.blobs(500, WIDTH, 4), range(2, 7), runs=2)
    assert (len(found.sizes), len(found.runs), len(annealed)) == (4, 2, 10)


def test_a_given_threshold_keeps_its_meaning():
    points = embeddings(3000)
    found = cluster(points, 100, threshold=0)
    assert found.history[-1].shift == 0
    np.testing.assert_allclose(reference.lloyd(points, found.centroids, iterations=1)[0], found.centroids, atol=1e-9)


def test_a_row_that_every_block_holds_comes_to_the_driver_about_once():
    class Weighed(MemoryDataset):
        def map_reduce(self, function, shared=None):
            found = super().map_reduce(function, shared)
            sizes.append(len(pickle.dumps(found)))
            return found

    points = reference.blobs(500, 96, 3)
    data, sizes = Weighed([as_block(points)] * 100), []
    stats = dataset_stats(data)
    small = draw(data, stats, 100, 1)
    sizes.clear()
    sample = draw_quantized(data, stats, small, 10**6, 1)
    assert (sample.weights * sample.weight_unit).tolist() == [100] * 500
    assert sum(sizes) < 3 * sample.points.codes.nbytes
