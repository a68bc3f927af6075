"""Lloyd's algorithm on every point: label, sum, divide, until the centroids stay put."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kmeans_spark.core.arrays import Floats, to_dense
from kmeans_spark.core.geometry import Geometry
from kmeans_spark.core.labelling import Step
from kmeans_spark.core.nearest import Centroids, squared_gaps
from kmeans_spark.core.options import THRESHOLD_FRACTION, Options
from kmeans_spark.core.points import Points
from kmeans_spark.core.result import Iteration
from kmeans_spark.core.sampling import farthest
from kmeans_spark.core.tally import Request, Tally, means, per_cluster, tally
from kmeans_spark.core.trail import Trail

# A cost that has fallen to this share of its peak is mostly rounding, and is measured afresh.
_CANCELLED = 1e-10


@dataclass
class Descent:
    """One run, between two passes."""

    centroids: Floats
    trail: Trail
    history: list[Iteration] = field(default_factory=list)
    converged: bool = False
    # What the last pass left, and the next adds its changes to. Without totals, it asks for whole sums.
    step: Step | None = None
    totals: Tally = field(default_factory=dict)
    costs: Floats = field(default_factory=lambda: np.zeros(0))  # of the last labels, to `centroids`
    peak_costs: Floats = field(default_factory=lambda: np.zeros(0))

    def request(self) -> Request:
        step = self.step.then(self.centroids) if self.step else Step(Centroids(self.centroids))
        return Request(step, "change" if self.totals else "whole")

    def is_counted(self) -> bool:
        """Whether the totals are those of the present centroids."""
        return bool(self.step and self.totals and np.array_equal(self.step.centroids.values, self.centroids))

    def absorb(self, request: Request, found: Tally) -> bool:
        """Add a pass's results to the totals, and tell whether the costs can still be trusted."""
        self.step, k = request.step, len(self.centroids)
        costs = per_cluster(found, "costs", k)
        found.pop("costs", None)
        if not self.totals:
            self.totals, self.costs, self.peak_costs = found, costs, costs
            return True
        for quantity, change in found.items():
            self.totals[quantity] = self.totals[quantity] + change if quantity in self.totals else change
        self.peak_costs = np.maximum(self.peak_costs, np.maximum(self.costs, np.abs(costs)))
        self.costs = np.maximum(self.costs + costs, 0)
        return bool((self.peak_costs * _CANCELLED <= np.maximum(self.costs, np.median(self.costs))).all())


def descend(points: Points, runs: Sequence[Descent], options: Options, after_pass: Callable[[Descent], None]) -> None:
    """Iterate until every run has converged or used up its iterations, and leave their totals up to date."""
    while True:
        _iterate_all(points, runs, options, after_pass)
        if uncounted := [run for run in runs if not run.is_counted()]:
            requests = [run.request() for run in uncounted]
            for run, request, found in zip(uncounted, requests, tally(points, requests, options.geometry), strict=True):
                run.absorb(request, found)
        # Even a move under the threshold can take a cluster's last points.
        emptied = [
            run for run in runs if run.converged and not per_cluster(run.totals, "sizes", len(run.centroids)).all()
        ]
        if not emptied:
            return
        for run in emptied:
            run.converged = False


def _iterate_all(
    points: Points, runs: Sequence[Descent], options: Options, after_pass: Callable[[Descent], None]
) -> None:
    """The runs share passes."""
    while active := [run for run in runs if not run.converged and len(run.history) < options.max_iterations]:
        started = time.perf_counter()
        requests = [run.request() for run in active]
        for run, request, found in zip(active, requests, tally(points, requests, options.geometry), strict=True):
            if run.absorb(request, found):
                _iterate(points, run, options, started)
            else:
                run.totals = {}
        after_pass(min(active, key=lambda run: run.costs.sum()))


def resume(points: Points, runs: Sequence[Descent], geometry: Geometry) -> None:
    """Give runs from a checkpoint the totals that they had. Sums are exact, so one pass restores them."""
    if started := [(run, Request(run.step, "whole")) for run in runs if run.step]:
        found = tally(points, [request for _, request in started], geometry)
        for (run, _), totals in zip(started, found, strict=True):
            run.totals = {quantity: sums for quantity, sums in totals.items() if quantity != "costs"}


def _iterate(points: Points, run: Descent, options: Options, started: float) -> None:
    before, geometry = run.centroids, options.geometry
    weights = per_cluster(run.totals, "weights", len(before))
    cost = float(run.costs.sum()) * geometry.cost_factor
    threshold = _default_threshold(run.costs, weights) if options.threshold is None else options.threshold

    mean = means(run.totals, *before.shape)
    after, placed = geometry.place(mean)
    stay = (weights == 0) | ~placed
    after = np.where(stay[:, None], before, after) if stay.any() else after
    # About any centroid c, a cluster costs what it does about its mean, plus weight · |c − mean|².
    run.costs = np.maximum(run.costs - weights * (squared_gaps(before, mean) - squared_gaps(after, mean)), 0)

    empty = np.flatnonzero(weights == 0)
    fillers = _fillers(points, after[weights > 0], len(empty), geometry)
    after[empty[: len(fillers)]] = fillers
    shift = float(np.sqrt(squared_gaps(after, before).max()))
    run.trail.add("iteration" if run.history else "start", max(len(run.history), 1), before, cost)
    run.history.append(Iteration(cost, shift, threshold, time.perf_counter() - started))
    run.converged = not len(fillers) and (shift < threshold or shift == 0)
    run.centroids = after
    if len(unfilled := empty[len(fillers) :]):  # every point sits on a centroid
        run.centroids = np.delete(after, unfilled, axis=0)
        run.trail.keep_clusters(np.delete(np.arange(len(after)), unfilled))
        run.step, run.totals = None, {}


def _fillers(points: Points, centroids: Floats, count: int, geometry: Geometry) -> Floats:
    """New places for empty clusters: the points that are served worst."""
    rows = farthest(points, centroids, count, geometry.resolution) if count else None
    return centroids[:0] if rows is None else to_dense(rows)


def _default_threshold(costs: Floats, weights: Floats) -> float:
    """A fraction of the RMS distance within clusters; of the median point's cluster if outliers inflate it."""
    spread = (costs > 0) & (weights > 0)
    if not spread.any():
        return 0.0
    mean_squares, weights = costs[spread] / weights[spread], weights[spread]
    order = np.argsort(mean_squares, kind="stable")
    median = mean_squares[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]
    return THRESHOLD_FRACTION * float(np.sqrt(min(median, costs.sum() / weights.sum())))
