"""The search for prices: a trust region around what a sample of rows, each with a few choices, can predict."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.assign.boundary import Boundary
from kmeans_spark.kmeans.assign.flow import TOLERANCE, Bounds
from kmeans_spark.kmeans.assign.pricing import Predictor, Pricing

_CHOICES = 8
_MAX_K_TO_LIST = 128  # up to this, rows list every cluster as soon as prices have to move far
MAX_CHOICES, MIN_ROWS_PER_CLUSTER = 1 << 22, 32  # in a sample; as its rows list more, it has fewer
_GROWTH = 4  # of the radius
_STUCK = 0.02  # of the weight that has yet to move; where less does, the choices do not reach far enough


# From prices, (k + 1,), the step that led to them, (k,), and a number of choices, to the rows under those prices.
Survey: TypeAlias = Callable[[Floats, Floats, int], Boundary]


def find_prices(survey: Survey, prices: Floats, step: Floats, bounds: Bounds, predict: Predictor) -> Iterator[Pricing]:
    """Ever better prices, at one survey each."""
    k = len(step)
    listed = first_choice_count(k)
    most_listed = max(min(k, MAX_CHOICES // (MIN_ROWS_PER_CLUSTER * k)), listed)
    boundary = survey(prices, step, listed)
    radius = boundary.depth / 2
    while True:
        yield (pricing := predict(boundary, prices, bounds, radius))
        is_stuck = not pricing.flow.is_complete and pricing.moved < _STUCK * bounds.total_miss(pricing.loads)
        if (k <= _MAX_K_TO_LIST or is_stuck) and not pricing.is_close and np.ptp(pricing.step) > boundary.depth:
            listed = most_listed
        found = survey(pricing.prices, pricing.step, listed)
        is_as_predicted = np.abs(found.loads - pricing.loads).max() <= TOLERANCE * found.loads.sum()
        if is_as_predicted and pricing.flow.is_complete:
            yield replace(pricing, is_close=True, is_exact=True)

        # The prices maximise a concave function. Its slope along the step tells whether that went too far.
        middle, change = (prices + pricing.prices) / 2, pricing.step - (pricing.prices[-1] - prices[-1])
        before, after = (
            ((each.loads - bounds.quotas(each.loads, middle)) * change).sum() for each in (boundary, found)
        )
        if found.depth == np.inf > boundary.depth:
            boundary, prices, radius = found, pricing.prices, np.inf
        elif is_as_predicted or after >= -before / 2:
            boundary, prices = found, pricing.prices
            radius *= _GROWTH if not pricing.flow.is_complete and (is_as_predicted or after > 0) else 1
        else:
            radius = min(radius, np.ptp(pricing.step) / 2) / _GROWTH
            if np.ptp(pricing.step) > boundary.depth:
                listed = min(2 * listed, most_listed)


def first_choice_count(k: int) -> int:
    """How many clusters a row lists, until prices have to move far."""
    return k if k < 2 * _CHOICES else _CHOICES


def after_move(prices: Floats, squared_shifts: Floats) -> Floats:
    """Prices, (k + 1,), that keep sizes about as they were once the centroids have moved to their means."""
    return prices + np.append(squared_shifts, 0) if prices.any() else prices
