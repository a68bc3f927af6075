"""One step of the prices: what a sample of the rows says that they should be, and what they will then do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Hashes
from kmeans_spark.kmeans.assign.boundary import Boundary
from kmeans_spark.kmeans.assign.flow import TOLERANCE, Bounds, Choices, Flow

_LOTS_PER_CLUSTER = 12  # of the weight that has to move
_SMALL_STEP = 0.2  # of the weight


@dataclass(frozen=True)
class Pricing:
    """New prices, and what the sample says that they will do."""

    boundary: Boundary
    prices: Floats  # (k + 1,), as in `Flow.solve`
    step: Floats  # (k,), from the prices before
    flow: Flow
    loads: Floats
    moved: float  # the weight that changes cluster
    largest_split: float  # the weight of the heaviest row that the flow splits, or that puts a bound out of reach
    split_rows: Hashes | None  # the hashes of all that it splits
    is_close: bool  # the loads will be about as predicted, and those meet the bounds as well as whole rows can
    is_exact: bool  # they will be just as predicted


# From the rows under some prices, those prices, the bounds, and how far a price may move, to the next prices.
Predictor: TypeAlias = Callable[[Boundary, Floats, Bounds, float], Pricing]


def with_split_rows(boundary: Boundary, prices: Floats, bounds: Bounds, radius: float) -> Pricing:
    """The prices of the cheapest flow. A row that it splits ties between its clusters."""
    flow = Flow.solve(boundary.choices, boundary.weights, boundary.loads, prices, bounds, radius)
    moved = flow.flows[:, 1:].sum()
    return _pricing(boundary, prices, flow, flow.network.prices, flow.loads, moved)


def in_lots(boundary: Boundary, prices: Floats, bounds: Bounds, radius: float) -> Pricing:
    """Rough prices, where much weight has to move. In lots of one size, that takes the solver a tenth of the steps."""
    miss, k = bounds.total_miss(boundary.loads), len(boundary.loads)
    lot = miss / (k * _LOTS_PER_CLUSTER)
    has_heavy_rows = boundary.weights[boundary.is_certain].max(initial=0) > boundary.loads.mean()
    if lot < boundary.weights.min() / 2 or has_heavy_rows:
        return with_whole_rows(boundary, prices, bounds, radius)
    lot = max(lot, boundary.weights.min())
    lots = np.floor(boundary.weights / lot + np.random.default_rng(k).random(len(boundary.weights)))
    choices = Choices(boundary.choices.clusters[lots > 0], boundary.choices.priced[lots > 0])
    loads: Any = np.diff(np.round(np.cumsum(boundary.loads) / lot), prepend=0)
    limits = Bounds(np.floor(bounds.minimum / lot), np.ceil(bounds.maximum / lot))
    flow = Flow.solve(choices, lots[lots > 0], loads, prices, limits, radius)
    step, after = (flow.network.prices - prices)[:-1], boundary.loads + lot * (flow.loads - loads)
    is_close = limits.total_miss(flow.loads) * lot <= miss / 4 and np.ptp(step) <= 2 * boundary.depth
    moved = lot * flow.flows[:, 1:].sum()
    return Pricing(boundary, flow.network.prices, step, flow, after, moved, lot, None, bool(is_close), is_exact=False)


def with_whole_rows(boundary: Boundary, prices: Floats, bounds: Bounds, radius: float, tries: int = 1) -> Pricing:
    """The best of up to `tries`. A cluster that whole rows take past a bound gets a tighter one in the next."""
    inner, found = bounds, list[Pricing]()
    for _ in range(tries):
        found.append(_whole_pricing(boundary, prices, inner, bounds, radius))
        misses, total = bounds.misses(found[-1].loads), boundary.loads.sum()
        inward = np.sign(misses) * np.maximum(np.abs(misses), found[-1].largest_split / 2)
        inner = Bounds(inner.minimum - np.minimum(inward, 0), inner.maximum - np.maximum(inward, 0))
        has_room = (inner.minimum <= inner.maximum).all() and inner.minimum.sum() <= total <= inner.maximum.sum()
        if not (misses.any() and has_room and found[-1].flow.is_complete):
            break
    complete = [pricing for pricing in found if pricing.flow.is_complete]
    return min(complete or found, key=lambda pricing: bounds.total_miss(pricing.loads))


def _whole_pricing(boundary: Boundary, prices: Floats, inner: Bounds, bounds: Bounds, radius: float) -> Pricing:
    (clusters, priced), k = boundary.choices, len(boundary.loads)
    # Identical rows that weigh more than the maximum fill one cluster, and the others share what is left.
    weights = np.minimum(boundary.weights, np.where(boundary.is_certain, bounds.maximum.max(), np.inf))
    loads = boundary.loads - np.bincount(clusters[:, 0], boundary.weights - weights, k)
    reachable = _reachable(inner, loads.sum(), weights[boundary.is_certain])
    flow = Flow.solve(boundary.choices, weights, loads, prices, reachable, radius)

    slots = flow.whole_rows(bounds)
    new = flow.prices_for(slots) if slots.any() or prices.any() else prices
    slots = (priced + (new - prices)[clusters]).argmin(axis=1) if slots.any() else slots
    moved = np.flatnonzero(slots)
    arrivals, departures = (np.bincount(clusters[moved, at], boundary.weights[moved], k) for at in (slots[moved], 0))
    pricing = _pricing(boundary, prices, flow, new, boundary.loads + arrivals - departures, arrivals.sum())
    if reachable.minimum is not inner.minimum or reachable.maximum is not inner.maximum:
        return replace(pricing, largest_split=max(pricing.largest_split, boundary.weights.max()))
    return pricing


def _pricing(boundary: Boundary, before: Floats, flow: Flow, after: Floats, loads: Floats, moved: float) -> Pricing:
    step, is_small = (after - before)[:-1], boundary.is_complete or moved <= _SMALL_STEP * loads.sum()
    is_split = flow.flows.max(axis=1) < boundary.weights - TOLERANCE * loads.sum()
    return Pricing(
        boundary=boundary,
        prices=after,
        step=step,
        flow=flow,
        loads=loads,
        moved=moved,
        largest_split=float(boundary.weights[is_split].max(initial=0)),
        split_rows=None if boundary.hashes is None else boundary.hashes[is_split],
        is_close=bool(flow.is_complete and is_small and np.ptp(step) <= 2 * boundary.depth),
        is_exact=flow.is_complete and boundary.is_complete and boundary.depth == np.inf,
    )


def _reachable(bounds: Bounds, total: float, whole_weights: Floats) -> Bounds:
    """The bounds, widened as far as rows that cannot be split require. Heavy ones leave less for other clusters."""
    k = len(bounds.minimum)
    heaviest = np.sort(whole_weights[whole_weights > total / k / k])[::-1][: k - 1]
    left = float(((total - np.append(0, np.cumsum(heaviest))) / (k - np.arange(len(heaviest) + 1))).min())
    minimum = bounds.minimum if bounds.minimum.mean() <= left else np.minimum(bounds.minimum, left)
    return Bounds(minimum, bounds.maximum if bounds.maximum.sum() >= total else np.maximum(bounds.maximum, total / k))
