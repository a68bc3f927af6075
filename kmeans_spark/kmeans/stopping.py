"""When the loop ends."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.result import Iteration
from kmeans_spark.kmeans.sums import ClusterSums

THRESHOLD_FRACTION = 0.003  # of the RMS distance within clusters
_PATIENCE = 3  # iterations with no lower cost

# From an iteration's sums and the shift of each centroid to the threshold for the largest shift.
Threshold: TypeAlias = Callable[[ClusterSums, Floats], float]


def has_converged(shift: float, threshold: float) -> bool:
    """A threshold of 0 is met when nothing moves."""
    return shift < threshold or shift == 0


def threshold_rule(given: float | None, min_saving: float, history: Sequence[Iteration]) -> Threshold:
    """The given threshold, or else one that follows the spread of the clusters.

    That one is also met by an iteration that saves under `min_saving` of the cost, and once the run's `history` has
    stalled, as it can under size limits or trimming.
    """

    def threshold(sums: ClusterSums, shifts: Floats) -> float:
        if given is not None:
            return given
        if has_stalled(history):
            return float(np.nextafter(shifts.max(), np.inf))
        return max(_spread_threshold(sums), _saving_threshold(sums, shifts, min_saving))

    return threshold


def has_stalled(history: Sequence[Iteration]) -> bool:
    """Whether the last few iterations saved nothing. The first are left out: prices and cutoffs start far off."""
    costs = [iteration.cost for iteration in history[_PATIENCE:]]
    return len(costs) > _PATIENCE and min(costs[-_PATIENCE:]) >= min(costs[:-_PATIENCE])


def _saving_threshold(sums: ClusterSums, shifts: Floats, min_saving: float) -> float:
    """The largest shift, had all the moves been scaled so as to save just `min_saving` of the cost."""
    saving = float((sums.weights * shifts**2).sum())
    return float(shifts.max() * np.sqrt(min_saving * sums.costs.sum() / saving)) if saving else 0.0


def _spread_threshold(sums: ClusterSums) -> float:
    """A fraction of the RMS distance within clusters; of the median point's cluster if outliers inflate it."""
    spread = (sums.costs > 0) & (sums.weights > 0)
    if not spread.any():
        return 0.0
    weights = sums.weights[spread]
    mean_squares = sums.costs[spread] / weights
    order = np.argsort(mean_squares, kind="stable")
    median = mean_squares[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]
    return THRESHOLD_FRACTION * float(np.sqrt(min(median, sums.costs.sum() / weights.sum())))
