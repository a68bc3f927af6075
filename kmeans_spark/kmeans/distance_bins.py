"""The weight of the rows by their distance: enough to find the cutoff that trims a given share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kmeans_spark.kernels.arrays import Floats, for_kernel
from kmeans_spark.kernels.reductions import bin_around
from kmeans_spark.kmeans.data.exact_sums import ExactSums, of_counts, sum_by_group

_DIGITS = 7  # so each pass finds the cutoff 128 times as closely as the one before
_BINS = 2 * 64 << _DIGITS
_ABOVE = 1 + 1e-12  # a cutoff is just above a row's distance, so that rounding elsewhere cannot flag that row
_MAX_PASSES = 12  # enough for all the bits of a float


@dataclass(frozen=True)
class DistanceBins:
    """Bins of squared distances, which are narrower the closer they lie to the last cutoff."""

    weights: ExactSums
    maxima: Floats

    @classmethod
    def of(cls, squared: Floats, weights: Floats | None, cutoff: float | None) -> "DistanceBins":
        """Count some rows. With no cutoff yet, any centre will do."""
        maxima = np.zeros(_BINS)
        bins = bin_around(for_kernel(squared), cutoff or 1.0, _DIGITS, maxima)
        totals = of_counts(np.bincount(bins)) if weights is None else sum_by_group(weights[:, None], bins)
        return cls(totals, maxima)

    def __add__(self, other: "DistanceBins") -> "DistanceBins":
        return DistanceBins(self.weights + other.weights, np.maximum(self.maxima, other.maxima))

    def cutoff(self, share: float) -> float:
        """The lowest that these bins can tell has no more than this share of the weight above it."""
        above = np.cumsum(self.weights.rounded(_BINS)[::-1, 0])
        return float(self.maxima[::-1][np.searchsorted(above, share * above[-1] * _ABOVE, "right")]) * _ABOVE


def exact_cutoff(bins_around: Callable[[float | None], DistanceBins], share: float, guess: float | None) -> float:
    """The lowest cutoff with no more than this share of the weight above it. `bins_around` makes one pass."""
    for _ in range(_MAX_PASSES):
        cutoff = bins_around(guess).cutoff(share)
        if cutoff == guess:
            break
        guess = cutoff
    return cutoff
