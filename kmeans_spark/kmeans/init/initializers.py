"""The initializers, by the name that users choose them with."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kmeans_spark.kernels.arrays import Ints
from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.init.limited_starts import limited_starts
from kmeans_spark.kmeans.init.search_sample import SearchSample, first_sample
from kmeans_spark.kmeans.init.search_starts import searched_starts
from kmeans_spark.kmeans.init.seeding import random_rows
from kmeans_spark.kmeans.init.start import Initializer, Start, padded, possible_ks, random_stream, trail_share
from kmeans_spark.kmeans.init.trimmed_data import TrimmedData, find_landmarks
from kmeans_spark.kmeans.init.wide_starts import has_wide_start, wide_starts
from kmeans_spark.kmeans.result import Sample
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.trail import Trail


def find_starts(data: Dataset, stats: DatasetStats, sample: Sample, options: FitOptions) -> list[list[Start]]:
    """The starts of the initializer that `options` names. It sees no outliers, and its starts then meet any limits."""
    if options.outliers:
        data = TrimmedData.around(data, find_landmarks(sample, options), sample, options.outliers)
        sample = data.trimmed(sample)
    starts = INITIALIZERS[options.init](data, stats, sample, options)
    return limited_starts(data, stats, sample, starts, options) if options.limits else starts


def default_starts(data: Dataset, stats: DatasetStats, sample: Sample, options: FitOptions) -> list[list[Start]]:
    """Annealing for many wide rows, and the search for all others."""
    if has_wide_start(stats, options):
        if starts := wide_starts(data, stats, sample, options):
            return starts
        sample = first_sample(data, stats, options, seeding=True)
    return searched_starts(data, stats, sample, options)


def random_starts(data: Dataset, stats: DatasetStats, sample: Sample, options: FitOptions) -> list[list[Start]]:
    """Rows drawn by weight."""
    return _rows_as_starts(sample, partial(random_rows, sample.weights), options)


def greedy_starts(data: Dataset, stats: DatasetStats, sample: Sample, options: FitOptions) -> list[list[Start]]:
    """Rows chosen by greedy k-means++."""
    points = SearchSample.drawn(data, stats, sample, options)
    return _rows_as_starts(points.sample, points.greedy, options)


def _rows_as_starts(
    sample: Sample, pick: Callable[[int, np.random.Generator], Ints], options: FitOptions
) -> list[list[Start]]:
    def start(k: int, run: int) -> Start:
        rows = sample.rows[pick(k, random_stream(options, run))]
        return Start(padded(to_dense(rows), k), Trail(trail_share(options)))

    return [[start(k, run) for run in range(options.runs)] for k in possible_ks(sample, options)]


INITIALIZERS: dict[str, Initializer] = {"auto": default_starts, "random": random_starts, "k-means++": greedy_starts}
