"""A local search for centroids under size limits, on rows in memory, within a budget of work."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kernels.transport import flow_sums
from kmeans_spark.kmeans.assign.boundary import Boundary
from kmeans_spark.kmeans.assign.flow import Bounds, Choices
from kmeans_spark.kmeans.assign.pricing import with_split_rows
from kmeans_spark.kmeans.assign.trust_region import MAX_CHOICES, after_move, find_prices, first_choice_count
from kmeans_spark.kmeans.assigner import Assigner, squared_gaps
from kmeans_spark.kmeans.geometry import Geometry
from kmeans_spark.kmeans.init.seeding import random_rows

_MAX_ITERATIONS, _MAX_SURVEYS = 200, 32
_TOLERANCE = 1e-5  # an iteration must save this share of the cost
_HOPELESS = 12  # a trial ends when so many more savings like its last would not make it the best
_TRIES, _TRIES_PER_CLUSTER = 24, 12  # with no gain, before the search ends
_PYTHON_WORK, _CHOICE_WORK, _EDGE_WORK = 10**6, 150, 6  # cycles for an iteration, a row's choice, and an edge


@dataclass(frozen=True)
class Solution:
    """Centroids, with the prices and the cost of their last assignment."""

    centroids: Floats
    prices: Floats  # (k + 1,), as in `Flow.solve`
    cost: float = np.inf

    @property
    def assigner(self) -> Assigner:
        """The rule that labels rows."""
        return Assigner(self.centroids, prices=self.prices[:-1])


def iteration_work(count: int, k: int, width: int, listed: int = 0) -> int:
    """About how many cycles an iteration takes: a scan in 8 bits, and then the few choices of each row."""
    listed = listed or first_choice_count(k)
    return _PYTHON_WORK + count * (k * (width + 32) // 32 + listed * (width // 2 + _CHOICE_WORK))


class LimitedSearch:
    """Lloyd's loop with the cheapest assignment within `bounds`, and jumps out of its optima. Rows may be split."""

    def __init__(
        self, rows: Floats, weights: Floats, bounds: tuple[float, float], geometry: Geometry, rng: np.random.Generator
    ) -> None:
        self._rows, self._weights, self._bounds, self._geometry, self._rng = rows, weights, bounds, geometry, rng
        self.budget = np.inf  # in cycles

    def converge(self, centroids: Floats, prices: Floats | None = None, to_beat: float = np.inf) -> Solution:
        """Iterate from (k, d) centroids until little is saved, the budget is spent, or `to_beat` is out of reach."""
        found = Solution(centroids, np.zeros(len(centroids) + 1) if prices is None else prices)
        for _ in range(_MAX_ITERATIONS):
            last, found = found, self._iterate(found)
            saving = last.cost - found.cost if found.cost < np.inf else np.inf
            if (
                saving <= _TOLERANCE * found.cost < np.inf
                or found.cost - _HOPELESS * saving > to_beat
                or self.budget < 0
            ):
                break
        return found

    def improve(self, best: Solution) -> Solution:
        """Try jumps until many in a row have failed, or the budget is spent."""
        failures, k = 0, len(best.centroids)
        while failures < _TRIES + _TRIES_PER_CLUSTER * k and self.budget > 0 and best.cost > 0:
            jump = (self._relocated, self._relocated, self._shaken)[failures % 3]
            start = jump(best)
            found = self.converge(start.centroids, start.prices, best.cost)
            failures = 0 if found.cost < best.cost * (1 - _TOLERANCE) else failures + 1
            best = min(best, found, key=lambda solution: solution.cost)
        return best

    def _iterate(self, start: Solution) -> Solution:
        rows, weights, k = self._rows, self._weights, len(start.centroids)
        mean = weights.sum() / k
        bounds = Bounds(np.full(k, min(self._bounds[0], mean), float), np.full(k, max(self._bounds[1], mean), float))

        def survey(prices: Floats, _: Floats, listed: int) -> Boundary:
            listed = min(listed, max(MAX_CHOICES // len(rows), first_choice_count(k)))
            choices = Assigner(start.centroids, prices=prices[:-1]).nearest_several(rows, listed)
            return Boundary.of(Choices(*choices), weights, k)

        for pricing in islice(find_prices(survey, start.prices, np.zeros(k), bounds, with_split_rows), _MAX_SURVEYS):
            self.budget -= iteration_work(len(rows), k, rows.shape[1], pricing.flow.network.width)
            self.budget -= _EDGE_WORK * pricing.flow.work
            if pricing.is_close:
                break
        flow, sums = pricing.flow, np.zeros_like(start.centroids)
        cost = flow_sums(flow.network, rows, sums)
        means, usable = self._geometry.normalize(sums / np.maximum(flow.loads, 1e-300)[:, None])
        centroids = np.where((usable & (flow.loads > 1e-9 * mean))[:, None], means, start.centroids)
        prices = after_move(pricing.prices, squared_gaps(centroids, start.centroids))
        return Solution(centroids, prices, cost if flow.is_complete else np.inf)

    def _relocated(self, best: Solution) -> Solution:
        """Move a centroid that rows need a discount to choose, to a row of a cluster that turns rows away."""
        centroids, prices = best.centroids.copy(), best.prices.copy()
        rivals = self._rng.integers(len(centroids), size=2)
        rows = self._rows[random_rows(self._weights, 2, self._rng)]
        homes = prices[best.assigner.labels(rows)]
        moved = rivals[prices[rivals].argmin()]
        centroids[moved], prices[moved] = rows[homes.argmax()], homes.max()
        return Solution(centroids, prices)

    def _shaken(self, best: Solution) -> Solution:
        """Move each centroid to the mean of a few of its rows, which frees those that only their own pull holds."""
        k, labels = len(best.centroids), best.assigner.labels(self._rows)
        few = random_rows(self._weights, min(k << int(self._rng.integers(1, 6)), len(labels) // 2), self._rng)
        sums = best.centroids.copy()
        np.add.at(sums, labels[few], self._rows[few])
        return Solution(
            self._geometry.normalize(sums / (np.bincount(labels[few], minlength=k) + 1)[:, None])[0], best.prices
        )
