"""The search for prices: a trust region around what a sample of rows, each with a few choices, can predict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Mask
from kmeans_spark.kmeans.assign.boundary import Boundary
from kmeans_spark.kmeans.assign.flow import TOLERANCE, Bounds, Flow

_CHOICES = 8
_MAX_K_TO_LIST = 128  # up to this, rows list every cluster as soon as prices have to move far
MAX_CHOICES, MIN_ROWS_PER_CLUSTER = 1 << 22, 32  # in a sample; as its rows list more, it has fewer
_GROWTH = 4  # of the radius
_STUCK = 0.02  # of the weight that has yet to move; where less does, the choices do not reach far enough
_SMALL_STEP = 0.2  # of the weight

# From prices, (k + 1,), the step that led to them, (k,), and a number of choices, to the rows under those prices.
Survey: TypeAlias = Callable[[Floats, Floats, int], Boundary]


@dataclass(frozen=True)
class Pricing:
    """New prices, and what the sample says that they will do."""

    prices: Floats  # (k + 1,), as in `Flow.solve`
    step: Floats  # (k,), from the prices before
    flow: Flow
    loads: Floats  # with every row whole
    moved: float  # the weight that changes cluster
    largest_split: float  # the weight of the heaviest row that was split before it was made whole
    is_close: bool  # the loads will be about as predicted, and those meet the bounds as well as whole rows can
    is_exact: bool  # they will be just as predicted


def find_prices(survey: Survey, prices: Floats, step: Floats, bounds: Bounds, tries: int = 1) -> Iterator[Pricing]:
    """Ever better prices, at one survey each. `tries` is as in `_best_pricing`."""
    k = len(step)
    listed = first_choice_count(k)
    most_listed = max(min(k, MAX_CHOICES // (MIN_ROWS_PER_CLUSTER * k)), listed)
    boundary = survey(prices, step, listed)
    radius = boundary.depth
    while True:
        yield (pricing := _best_pricing(boundary, prices, bounds, radius, tries))
        is_stuck = not pricing.flow.is_complete and pricing.moved < _STUCK * np.abs(bounds.misses(pricing.loads)).sum()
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


def _best_pricing(boundary: Boundary, prices: Floats, bounds: Bounds, radius: float, tries: int) -> Pricing:
    """The best of up to `tries`. A cluster that whole rows take past a bound gets a tighter one in the next."""
    inner, found = bounds, list[Pricing]()
    for _ in range(tries):
        found.append(_reprice(boundary, prices, inner, bounds, radius))
        misses, total = bounds.misses(found[-1].loads), boundary.loads.sum()
        inward = np.sign(misses) * np.maximum(np.abs(misses), found[-1].largest_split / 2)
        inner = Bounds(inner.minimum - np.minimum(inward, 0), inner.maximum - np.maximum(inward, 0))
        has_room = (inner.minimum <= inner.maximum).all() and inner.minimum.sum() <= total <= inner.maximum.sum()
        if not (misses.any() and has_room and found[-1].flow.is_complete):
            break
    complete = [pricing for pricing in found if pricing.flow.is_complete]
    return min(complete or found, key=lambda pricing: np.abs(bounds.misses(pricing.loads)).sum())


def _reprice(boundary: Boundary, prices: Floats, inner: Bounds, bounds: Bounds, radius: float) -> Pricing:
    (clusters, priced), k = boundary.choices, len(boundary.loads)
    # Identical rows that weigh more than the maximum fill one cluster, and the others share what is left.
    weights = np.minimum(boundary.weights, np.where(boundary.is_certain, bounds.maximum.max(), np.inf))
    loads = boundary.loads - np.bincount(clusters[:, 0], boundary.weights - weights, k)
    flow = Flow.solve(
        boundary.choices, weights, loads, prices, _reachable(inner, loads, weights < boundary.weights), radius
    )

    slots = flow.whole_rows(bounds)
    new = flow.prices_for(slots) if slots.any() or prices.any() else prices
    slots = (priced + (new - prices)[clusters]).argmin(axis=1) if slots.any() else slots
    moved = np.flatnonzero(slots)
    arrivals, departures = (np.bincount(clusters[moved, at], boundary.weights[moved], k) for at in (slots[moved], 0))
    is_split = np.count_nonzero(flow.network.flows.reshape(clusters.shape), axis=1) > 1
    step = (new - prices)[:-1]
    is_small = boundary.is_complete or arrivals.sum() <= _SMALL_STEP * loads.sum()
    return Pricing(
        prices=new,
        step=step,
        flow=flow,
        loads=boundary.loads + arrivals - departures,
        moved=float(arrivals.sum()),
        largest_split=float(boundary.weights[is_split | (weights < boundary.weights)].max(initial=0)),
        is_close=bool(flow.is_complete and is_small and np.ptp(step) <= 2 * boundary.depth),
        is_exact=flow.is_complete and boundary.is_complete and boundary.depth == np.inf,
    )


def _reachable(bounds: Bounds, loads: Floats, is_oversized: Mask) -> Bounds:
    """The bounds, widened to the mean load if need be, as where there are fewer distinct rows than clusters."""
    k, filled = len(loads), np.count_nonzero(is_oversized)
    mean = (loads.sum() - filled * bounds.maximum.max()) / (k - filled) if filled < k else 0.0
    minimum = bounds.minimum if bounds.minimum.mean() <= mean else np.full(k, mean)
    return Bounds(
        minimum, np.maximum(bounds.maximum, loads.mean()) if bounds.maximum.sum() < loads.sum() else bounds.maximum
    )
