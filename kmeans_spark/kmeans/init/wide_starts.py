"""The default initializer for many wide rows, such as embeddings."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from kmeans_spark.kernels.int8.byte_products import MAX_WIDTH
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.centroids import is_wide
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.init.annealing import Annealing
from kmeans_spark.kmeans.init.limited_annealing import iterate_within_limits
from kmeans_spark.kmeans.init.mini_batches import refine_by_batches
from kmeans_spark.kmeans.init.quantized_sample import QuantizedSample, draw_quantized
from kmeans_spark.kmeans.init.start import Start, random_stream, trail_share
from kmeans_spark.kmeans.result import Sample
from kmeans_spark.kmeans.runs.shared_passes import share_passes
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.trail import Trail

_MIN_WORK = 1 << 28  # products in a pass; below this, the float search can afford many restarts
_MIN_POINTS = 1 << 18
_POINTS_PER_CLUSTER = 1024  # more change the centroids less than one iteration on all the data does
# The sample may take this many bytes, or this many for each value of the centroids if that is more.
_SAMPLE_BYTES, _SAMPLE_BYTES_PER_VALUE = 1 << 28, 16
_THIN = 128  # points per cluster; with fewer, the rows that the sample lacks are worth their passes
_MIN_DISTINCT_PER_CLUSTER = 2

# Small clusters settle at once, as one point moves their centroids far. Larger ones get a stage for each doubling.
_POINTS_FOR_ONE_STAGE = 64
_SPARE_WORK = 15 * 10**10  # products, about half a second: where a scan is cheaper than this, there are more stages
_MAX_STAGES = 5
# Among thousands of small clusters, some centroid always moves far. After annealing, little is gained by waiting.
_MIN_SAVING = 3e-4


def has_wide_start(stats: DatasetStats, options: FitOptions) -> bool:
    """Whether the default initializer is this one, and not the search."""
    k, width = options.ks[-1], stats.width
    is_large = stats.count * k * width > _MIN_WORK and stats.count >= _MIN_DISTINCT_PER_CLUSTER * k
    return (
        options.init == "auto" and not stats.sparse and is_wide(k, width) and width <= MAX_WIDTH and is_large and k > 1
    )


def wide_starts(data: Dataset, stats: DatasetStats, small: Sample, options: FitOptions) -> list[list[Start]] | None:
    """Anneal a quantized sample on the driver; if it is thin, go on with the cluster. None if 8 bits are too few."""
    largest_k = options.ks[-1]
    affordable = max(_SAMPLE_BYTES // stats.width, _SAMPLE_BYTES_PER_VALUE * largest_k)
    size = min(max(_MIN_POINTS, _POINTS_PER_CLUSTER * largest_k), affordable)
    starts = _annealed_starts(draw_quantized(data, stats, small, size, options.seed), stats, options)
    if starts is None or stats.count <= size:
        return starts

    def refined(start: Start, data: Dataset) -> Start:
        if size >= _THIN * len(start.centroids) or start.prices is not None:
            return start
        assigner = refine_by_batches(data, stats, Assigner(start.centroids, options.geometry), options.seed)
        return replace(start, centroids=assigner.centroids)

    results = iter(share_passes(data, [partial(refined, start) for runs in starts for start in runs]))
    return [[next(results) for _ in runs] for runs in starts]


def _annealed_starts(sample: QuantizedSample, stats: DatasetStats, options: FitOptions) -> list[list[Start]] | None:
    (count, width), geometry, threads = sample.points.codes.shape, options.geometry, os.cpu_count() or 1
    if count < _MIN_DISTINCT_PER_CLUSTER * options.ks[-1] or not np.isfinite(sample.points.errors).all():
        return None
    starts: list[list[Start]] = [[] for _ in options.ks]
    with ThreadPoolExecutor(threads) as pool:
        for (runs, k), run in product(zip(starts, options.ks, strict=True), range(options.runs)):
            shares = options.limits.shares(k, stats.totals) if options.limits else (0.0, 1.0)
            annealing = Annealing(sample, k, geometry.on_sphere, random_stream(options, run, k), pool, threads, shares)
            trail = Trail(trail_share(options))
            if trail.room(k * width):
                trail.add("start", 1, annealing.means(), None)
            annealing.run(_stages(count, k, width, len(options.ks)))
            if not annealing.is_precise():
                return None
            prices = (
                iterate_within_limits(annealing, sample.weights * sample.weight_unit, shares)
                if options.limits
                else None
            )
            centroids = geometry.normalize(annealing.means())[0]
            trail.add("search", 1, centroids, annealing.cost() * geometry.cost_factor)
            runs.append(Start(centroids, trail, _MIN_SAVING, prices))
    return starts


def _stages(count: int, k: int, width: int, values_of_k: int) -> int:
    needed = (count // (k * _POINTS_FOR_ONE_STAGE)).bit_length()
    spare = _SPARE_WORK // (values_of_k * count * k * width)
    return min(max(needed, 1 + spare), _MAX_STAGES)
