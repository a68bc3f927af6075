"""Limits on the clusters' sizes: as users give them, and as weights for a given k."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from kmeans_spark.errors import InputError
from kmeans_spark.option_names import option

_DIGITS = 12  # of a share of the whole; 7% of 100 must not come out as more than 7


class Totals(NamedTuple):
    """What the clusters share among them."""

    weight: float
    is_weighted: bool  # if not, sizes are whole numbers


@dataclass(frozen=True)
class SizeLimits:
    """Each limit is a number of rows, or a weight where there are weights. One below 1 is a share of the whole."""

    minimum: float | None = None
    maximum: float | None = None
    balanced: bool = False

    def bounds(self, k: int, totals: Totals) -> tuple[float, float]:
        """The minimum and the maximum weight of each of k clusters."""
        if self.balanced:
            mean = totals.weight / k
            return (mean, mean) if totals.is_weighted else (math.floor(mean), math.ceil(mean))
        minimum, maximum = _amount(self.minimum, 0.0, totals), _amount(self.maximum, totals.weight, totals)
        maximum = min(maximum, totals.weight)
        return (minimum, maximum) if totals.is_weighted else (math.ceil(minimum), math.floor(maximum))

    def shares(self, k: int, totals: Totals) -> tuple[float, float]:
        """Those bounds as shares of the whole, for a sample."""
        minimum, maximum = self.bounds(k, totals)
        return minimum / totals.weight, maximum / totals.weight

    def possible(self, ks: range, totals: Totals) -> range:
        """The values of k for which the limits can be met. If there is none, an InputError gives the numbers."""
        if self.balanced:
            return ks
        (minimum, maximum), total = self.bounds(1, totals), totals.weight
        fewest = math.ceil(_rounded(total / maximum)) if maximum else math.inf
        most = math.floor(_rounded(total / minimum)) if minimum else math.inf
        if possible := [k for k in ks if fewest <= k <= most]:
            return range(possible[0], possible[-1] + 1)

        def amount(weight: float) -> str:
            return f"a weight of {weight:,.10g}" if totals.is_weighted else f"{weight:,.0f} row{'s' * (weight != 1)}"

        low, high, rule = option("--min-size"), option("--max-size"), "The size limits cannot be met:"
        if ks[-1] < fewest:
            raise InputError(
                f"{rule} {ks[-1]:,} clusters of at most {amount(maximum)} hold {amount(ks[-1] * maximum)}, but the "
                f"data has {amount(total)}. Raise k or {high}, or ask for equal sizes with {option('--balanced')}."
            )
        if ks[0] > most:
            raise InputError(
                f"{rule} {ks[0]:,} clusters of at least {amount(minimum)} need {amount(ks[0] * minimum)}, but the "
                f"data has {amount(total)}. Lower k or {low}."
            )
        raise InputError(
            f"{rule} no number of clusters with at least {amount(minimum)} and at most {amount(maximum)} each makes "
            f"up {amount(total)}. Lower {low} or raise {high}."
        )


def _amount(limit: float | None, default: float, totals: Totals) -> float:
    return default if limit is None else _rounded(limit * totals.weight) if limit < 1 else limit


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")
