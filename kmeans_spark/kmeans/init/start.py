"""What an initializer takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.result import Sample
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.trail import Trail


@dataclass(frozen=True)
class Start:
    """Starting centroids, (k, d), and the steps that led to them."""

    centroids: Floats
    trail: Trail = field(default_factory=Trail)
    min_saving: float = 0.0  # with no threshold given, an iteration that saves under this share of the cost is the last
    prices: Floats | None = None  # (k + 1,), where size limits were met on a sample


# From the data, its counts and its first sample to a start for each run, for each k that the distinct points allow.
Initializer: TypeAlias = Callable[[Dataset, DatasetStats, Sample, FitOptions], list[list[Start]]]


def random_stream(options: FitOptions, *stream: int) -> np.random.Generator:
    """Random numbers that depend on the seed and on `stream` alone."""
    return np.random.default_rng([options.seed % 2**64, *stream])


def possible_ks(sample: Sample, options: FitOptions) -> list[int]:
    """The values of k, cut down to the number of distinct points where that is known."""
    return sorted({min(k, len(sample.weights)) for k in options.ks}) if sample.complete else list(options.ks)


def trail_share(options: FitOptions) -> float:
    """Each run's share of the memory for trails."""
    return 1 / (options.runs * len(options.ks))


def padded(centroids: Floats, k: int) -> Floats:
    """Copies stand in for points that the sample lacks. Their clusters come out empty and are refilled."""
    return centroids[np.minimum(np.arange(k), len(centroids) - 1)]
