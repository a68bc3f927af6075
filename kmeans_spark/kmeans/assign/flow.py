"""Prices under which rows choose clusters of the right sizes. The solver is `kernels/transport.py`."""

from collections import defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Labels
from kmeans_spark.kernels.transport import Network, balance, separate
from kmeans_spark.kmeans.data.centroids import base_price

_COARSE, _MIN_COARSE_ROWS = 4, 8  # one row in four stands for the rest, where clusters have more than eight
TOLERANCE = 1e-12  # of the whole weight
# By how much of its distance a row's cluster leads the next, if it can. A wider lead survives more rounding.
_LEADS = (1e-7, 1e-10, 1e-13, 1e-15)


class Choices(NamedTuple):
    """A few clusters that each of n rows could be in, its own first."""

    clusters: Labels  # (n, m)
    priced: Floats  # (n, m): squared distances plus prices


class Bounds(NamedTuple):
    """The minimum and the maximum weight of each cluster, (k,) each."""

    minimum: Floats
    maximum: Floats

    def misses(self, loads: Floats) -> Floats:
        """How far each load is above its maximum, or, as a negative number, below its minimum."""
        misses: Floats = loads - np.clip(loads, self.minimum, self.maximum)
        return np.where(np.abs(misses) > TOLERANCE * loads.sum(), misses, 0.0)

    def total_miss(self, loads: Floats) -> float:
        """The weight by which all the loads miss their bounds, above or below."""
        return float(np.abs(self.misses(loads)).sum())

    def quotas(self, loads: Floats, prices: Floats) -> Floats:
        """What each cluster must weigh for these prices, (k + 1,), to be the optimum."""
        signs = np.sign(prices[:-1] - prices[-1])
        return np.select([signs > 0, signs < 0], [self.maximum, self.minimum], np.clip(loads, *self))


@dataclass(frozen=True)
class Flow:
    """The cheapest assignment within the bounds, where a row may be split between clusters."""

    network: Network
    work: int

    @classmethod
    def solve(
        cls, choices: Choices, weights: Floats, loads: Floats, prices: Floats, bounds: Bounds, radius: float
    ) -> "Flow":
        """Start from `prices`, (k + 1,), under which each row is in its first choice and the clusters weigh `loads`.

        The last price is that of a cluster which no limit holds. No other moves more than `radius` against it, even
        if the bounds are then missed. Rows that are not listed stay where they are.
        """
        surcharges, no_limit = prices[:-1] - prices[-1], np.full(len(loads), np.inf)
        lowest, highest = surcharges - radius, surcharges + radius
        breaks = np.column_stack([-no_limit, *bounds, no_limit])
        tolls = np.column_stack([lowest, np.clip(0, lowest, highest), highest])
        costs = choices.priced - (prices - base_price(prices[:-1]))[choices.clusters]
        flow = _solve(choices.clusters, costs, weights, loads, prices.copy(), breaks, tolls)
        flow.network.prices[:] -= base_price(flow.network.prices[:-1])
        return flow

    @property
    def flows(self) -> Floats:
        """(n, m): the weight of each row that is in each of its choices."""
        return self.network.flows.reshape(-1, self.network.width)

    @property
    def loads(self) -> Floats:
        """(k,): the weight in each cluster."""
        loads: Floats = self.network.quotas + self.network.excess[:-1]
        return loads

    @property
    def is_complete(self) -> bool:
        """Whether the rows' choices offered a way to the bounds, within the radius."""
        loads, (_, minimum, maximum, _) = self.loads, self.network.breaks.T
        return bool(np.abs(loads - np.clip(loads, minimum, maximum)).max() <= len(loads) * TOLERANCE * loads.sum())

    def whole_rows(self, bounds: Bounds) -> Ints:
        """Each row's slot, once split rows are made whole. No cluster then misses its bounds by a row's weight.

        Split rows join clusters in a forest. From a root outwards, each cluster takes or gives up those that are
        left, and so makes up for the one row that was decided for it.
        """
        flows, clusters = self.flows, self.network.clusters.reshape(self.flows.shape)
        slots: Ints = flows.argmax(axis=1)
        loads, shared = self.loads, defaultdict(list)
        undecided = set(np.flatnonzero(np.count_nonzero(flows, axis=1) > 1).tolist())
        for row in sorted(undecided):
            for cluster in clusters[row, flows[row] > 0].tolist():
                shared[cluster].append(row)
        queue = deque(sorted(shared))
        while queue:
            cluster = queue.popleft()
            for row in filter(undecided.__contains__, shared[cluster]):
                used = np.flatnonzero(flows[row])
                sharers, parts = clusters[row, used], flows[row, used]
                outcomes = loads[sharers] - parts + np.eye(len(used)) * parts.sum()  # one for each taker
                misses = np.abs(outcomes - np.clip(outcomes, bounds.minimum[sharers], bounds.maximum[sharers]))
                best = np.lexsort((-parts, misses.sum(axis=1), misses[:, sharers == cluster][:, 0]))[0]
                slots[row], loads[sharers] = used[best], outcomes[best]
                undecided.remove(row)
                queue.extendleft(sharers.tolist())
        return slots

    def prices_for(self, slots: Ints) -> Floats:
        """(k + 1,): prices under which each row prefers its slot outright, as far as there are such."""
        own = np.arange(len(slots)) * self.network.width + slots
        for lead in _LEADS:
            prices = self.network.prices.copy()
            if not separate(self.network._replace(prices=prices), own, lead).any():
                break
        prices -= base_price(prices[:-1])
        return prices


def _solve(
    clusters: Labels, costs: Floats, weights: Floats, loads: Floats, prices: Floats, breaks: Floats, tolls: Floats
) -> Flow:
    """The solver moves one row at a time. Where many must move, a few that stand for the rest go first."""
    (count, width), k, work = costs.shape, len(loads), 0
    bounds, slots, own = Bounds(breaks[:, 1], breaks[:, 2]), np.zeros(count, np.int64), clusters[:, 0]
    # Rows that are taken at random miss by about the root of their number in each cluster.
    noise = np.sqrt(count * k * _COARSE) * np.median(weights)
    if count > _MIN_COARSE_ROWS * k and bounds.total_miss(loads) > 2 * noise:
        few = slice(None, None, _COARSE)
        scale = np.bincount(own, weights, k)[own[few]] / np.bincount(own[few], weights[few], k)[own[few]]
        coarse = _solve(clusters[few], costs[few], weights[few] * scale, loads, prices, breaks, tolls)
        prices, work = coarse.network.prices, coarse.work
        slots = (costs + prices[clusters]).argmin(axis=1)
        loads = loads - np.bincount(own, weights, k) + np.bincount(clusters[np.arange(count), slots], weights, k)

    flows = np.zeros(costs.shape)
    flows[np.arange(count), slots] = weights
    quotas = bounds.quotas(loads, prices - np.append(tolls[:, 1], 0))
    excess = np.append(loads - quotas, quotas.sum() - loads.sum())
    network, result = (
        Network(width, clusters.ravel(), costs.ravel(), flows.ravel(), prices, excess, quotas, breaks, tolls),
        -1,
    )
    while result < 0:
        used = np.flatnonzero(network.flows)
        result = balance(network, used[np.argsort(network.clusters[used], kind="stable")], TOLERANCE * loads.sum())
        work += abs(result)
    return Flow(network, work)
