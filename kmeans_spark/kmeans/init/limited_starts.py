"""Starts under size limits: those of any initializer, improved on a sample where that is worth its work."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Labels
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.init.limited_search import LimitedSearch, Solution, iteration_work
from kmeans_spark.kmeans.init.search_sample import SearchSample
from kmeans_spark.kmeans.init.start import Start, random_stream
from kmeans_spark.kmeans.result import Sample
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.sampling.priority import draw, thinned

_LINES = 2  # fixed, so that the number of cores cannot change the result
_SEARCH_POINTS, _SEARCH_POINTS_PER_CLUSTER = 1 << 12, 64
_POLISH_FACTOR = 8  # the best line ends on so many times the points
_MAX_VALUES = 1 << 24
_BASE_WORK = 10**9  # cycles, under a second
_PASSES = 1  # a better start saves more passes than this over the data
_MAX_DATA_PER_SAMPLE = 100
_MIN_ITERATIONS = 16  # that the budget must pay for
_FULL_BUDGETS = 3  # that a range of k shares
# Under limits, a centroid's move pushes rows along whole chains of clusters, and the last small gains come slowly.
_MIN_SAVING = 1e-4


def limited_starts(
    data: Dataset, stats: DatasetStats, first: Sample, starts: list[list[Start]], options: FitOptions
) -> list[list[Start]]:
    """The starts, each replaced by the best that a search finds within the limits, unless it meets them as it is."""
    k, width = options.ks[-1], stats.width
    size = max(_SEARCH_POINTS, _SEARCH_POINTS_PER_CLUSTER * k)
    work = _BASE_WORK + _PASSES * iteration_work(min(stats.count, _MAX_DATA_PER_SAMPLE * size), k, width)
    large = min(_POLISH_FACTOR * size, int(_MAX_VALUES / max(stats.values_per_row, 1)))
    if (
        options.init != "auto"
        or k == 1
        or min(size, stats.count) > large
        or _MIN_ITERATIONS * iteration_work(min(size, stats.count), k, width) > work
    ):
        return [[replace(start, min_saving=max(start.min_saving, _MIN_SAVING)) for start in runs] for runs in starts]
    points = SearchSample.of(first if first.complete else draw(data, stats, large, options.seed), options)
    work = int(work * min(1, _FULL_BUDGETS / len(options.ks)))
    improved = partial(_improved, points, size, work, stats, options)
    return [[improved(start, run) for run, start in enumerate(runs)] for runs in starts]


def _improved(
    points: SearchSample, size: int, work: int, stats: DatasetStats, options: FitOptions, start: Start, run: int
) -> Start:
    assert options.limits is not None
    k, whole = len(start.centroids), replace(points.sample, rows=points.rows)
    shares = np.array(options.limits.shares(k, stats.totals))

    def search_on(sample: Sample, line: int) -> LimitedSearch:
        minimum, maximum = shares * sample.weights.sum()
        rng = random_stream(options, run, line, k, 3)
        search = LimitedSearch(sample.rows, sample.weights, (minimum, maximum), options.geometry, rng)
        search.budget = work
        return search

    labels = Assigner(start.centroids).labels(points.sample.rows)
    loads = np.bincount(labels, whole.weights, k) / whole.weights.sum()
    if k == 1 or k > len(labels) or (shares[0] <= loads.min() and loads.max() <= shares[1]):
        return start
    few = thinned(whole, size)
    centroids = _means(whole, labels, whole.rows[:k]) if points.is_sketch else start.centroids

    def follow(line: int) -> Solution:
        search = search_on(few, line)
        return search.improve(search.converge(centroids))

    with ThreadPoolExecutor(_LINES) as pool:
        best = min(pool.map(follow, range(_LINES)), key=lambda solution: solution.cost)
    if few is not whole:
        best = search_on(whole, _LINES).converge(best.centroids, best.prices)
    if points.is_sketch:
        means = _means(points.sample, best.assigner.labels(points.rows), start.centroids)
        return Start(options.geometry.normalize(means)[0], start.trail, _MIN_SAVING)
    start.trail.add("search", len(start.trail.snapshots), best.centroids, best.cost * options.geometry.cost_factor)
    return Start(best.centroids, start.trail, _MIN_SAVING, best.prices)


def _means(sample: Sample, labels: Labels, fallback: Floats) -> Floats:
    """The mean of each cluster's rows, which carries a clustering between sparse rows and their sketches."""
    assigner = Assigner(fallback)
    return assigner.update(assigner.sums(as_block(sample.rows, sample.weights), labels)).centroids
