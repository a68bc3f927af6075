"""Which rows of large data to fetch, decided from the fit's own sample so that one pass is enough."""

from dataclasses import dataclass

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints
from kmeans_spark.report.contrast import largest
from kmeans_spark.report.shown import Shown, examples_a_cluster, least_rows_a_cluster

MOST_CLUSTERS = 1500  # those with rows of their own; the largest come first
# Where each sampled point stands for this many rows, its cluster has plenty beyond the sample's extremes.
_SPARSE_SAMPLING = 200
_SLACK = 1e-9


@dataclass(frozen=True)
class Quotas:
    """One entry a cluster."""

    rows: Ints  # how many to draw at random
    rates: Floats  # a share of its rows that is all but sure to fill that quota
    near: Floats  # the typical rows are at this distance or less
    far: Floats  # and the farthest at this distance or more


def quotas_for(sizes: Ints, sample: Shown, budget: int, *, named: bool, thorough: bool) -> Quotas:
    """Rows without names are no better than the sample's points, and are drawn only where those are few.

    Unless `thorough`, rows are wanted only of the clusters that the sample missed.
    """
    k = len(sizes)
    wanted = np.zeros(k, bool)
    wanted[largest(sizes.astype(float), MOST_CLUSTERS)] = True
    least = least_rows_a_cluster(budget, k)
    sampled = np.bincount(sample.labels, minlength=k)
    wanted &= (sizes > 0) & (thorough | (sampled == 0))
    rows = np.maximum(budget * sizes // sizes.sum(), least) if named else (sampled < least) * least
    rows = np.minimum(rows, sizes) * wanted
    rates = np.where(rows > 0, np.minimum((rows + 5 * np.sqrt(rows) + 10) / np.maximum(sizes, 1), 1), 0)

    near, far = np.where(wanted, np.inf, -np.inf), np.where(wanted, -np.inf, np.inf)
    for cluster in np.flatnonzero(wanted).tolist():
        rank = 1 if sizes[cluster] >= _SPARSE_SAMPLING * sampled[cluster] else examples_a_cluster(k)
        if sampled[cluster] >= rank:
            distances = sample.distances[sample.members(cluster)]
            near[cluster], far[cluster] = distances[rank - 1] * (1 + _SLACK), distances[-rank] * (1 - _SLACK)
    return Quotas(rows, rates, near, far)
