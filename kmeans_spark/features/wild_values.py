"""Statistics that a few wild values cannot rule, for a fit that trims outliers."""

import math
from dataclasses import replace

import numpy as np

from kmeans_spark.features.encoding import Encoding
from kmeans_spark.features.statistics import FeatureStatistics, power_of_two
from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.sampling.dataset_stats import dataset_stats
from kmeans_spark.kmeans.sampling.priority import draw

_MIN_ROWS, _MAX_ROWS, _SAMPLE_VALUES = 2000, 50_000, 1 << 20
_FEATURES_AT_ONCE = 256
_MAX_TAIL = 0.25


def without_wild_values(raw: Dataset, encoding: Encoding, whole: FeatureStatistics, share: float) -> FeatureStatistics:
    """`whole`, but each feature that has wild values is estimated again from a sample, without them.

    A feature's *bulk* is what is left without a tail of about `share` at each end. A value is wild if it lies
    further from the bulk than that is wide.
    """
    if (stats := dataset_stats(raw)) is None or not stats.weight:
        return whole
    sample = draw(raw, stats, int(np.clip(_SAMPLE_VALUES / max(stats.values_per_row, 1), _MIN_ROWS, _MAX_ROWS)), 0)
    tail = min(1.5 * share + (0 if sample.complete else 3 * math.sqrt(share / len(sample.weights))), _MAX_TAIL)
    is_mostly_zero = (sample.rows != 0).T @ sample.weights < tail * sample.weights.sum()
    features = np.flatnonzero(np.isin(encoding.kinds, ["number", "array"]) & ~is_mostly_zero)

    names = ("mean", "spread", "minimum", "maximum", "two_valued")
    found = {name: getattr(whole, name).copy() for name in names}
    for first in range(0, len(features), _FEATURES_AT_ONCE):
        some = features[first : first + _FEATURES_AT_ONCE]
        for feature, column in zip(some, to_dense(sample.rows[:, some]).T, strict=True):
            values, weights = column[~np.isnan(column)], sample.weights[~np.isnan(column)]
            low, high = _bulk(values, weights, tail)
            low, high = low - (high - low), high + (high - low)
            if low < high and (whole.minimum[feature] < low or whole.maximum[feature] > high):
                tame = (low <= values) & (values <= high)
                for name, value in zip(names, _describe(values[tame], weights[tame]), strict=True):
                    found[name][feature] = value
    return replace(whole, **found)


def _bulk(values: Floats, weights: Floats, tail: float) -> tuple[float, float]:
    if not len(values):
        return 0.0, 0.0
    order = np.argsort(values, kind="stable")
    below = np.cumsum(weights[order])
    low, high = values[order[np.searchsorted(below, np.array([tail, 1 - tail]) * below[-1])]]
    return low, high


def _describe(values: Floats, weights: Floats) -> tuple[float, float, float, float, bool]:
    mean, unit = float(np.average(values, weights=weights)), power_of_two(np.ptp(values))
    spread = unit * math.sqrt(np.average(((values - mean) / unit) ** 2, weights=weights))
    return mean, spread, values.min(), values.max(), len(np.unique(values)) == 2
