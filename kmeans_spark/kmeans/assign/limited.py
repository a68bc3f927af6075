"""The assigner that keeps the clusters' sizes within limits, by giving each cluster a price."""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from typing import Any, Self

import numpy as np

from kmeans_spark.errors import InputError
from kmeans_spark.kernels.arrays import Floats, Ints, Labels
from kmeans_spark.kmeans.assign.boundary import Boundary, draw_boundary
from kmeans_spark.kmeans.assign.flow import TOLERANCE, Bounds
from kmeans_spark.kmeans.assign.nudging import nudged
from kmeans_spark.kmeans.assign.pricing import Predictor, Pricing, in_lots, with_whole_rows
from kmeans_spark.kmeans.assign.trust_region import MAX_CHOICES, MIN_ROWS_PER_CLUSTER, after_move, find_prices
from kmeans_spark.kmeans.assigner import Assigner, squared_gaps
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.lloyd import partial_sums
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.size_limits import SizeLimits
from kmeans_spark.kmeans.sums import ClusterSums, add_up
from kmeans_spark.option_names import option

_SAMPLE_CHOICES = 1 << 18
_MAX_ROUGH_PASSES, _MAX_EXACT_PASSES = 32, 200
_PASSES_PER_DOUBLING, _MAX_DOUBLINGS = 5, 5  # of the sample, where prices are slow to find
_TIGHTER_TRIES = 8
_NUDGES = 16  # in a row that do not help, before the limits count as out of reach
_MAX_GROUP_TO_AVOID = 16  # rows; where larger groups are common, every boundary has one


class LimitedAssigner(Assigner):
    """Its prices are the dual of the transportation problem, so its labels cost least among all within the limits."""

    sends_changes = False
    limits: SizeLimits  # `assigner_for` sets these two
    stats: DatasetStats
    level: float = 0.0  # the price of a cluster that no limit holds
    step: Floats | None = None  # the last change of prices

    def update(self, sums: ClusterSums) -> Self:
        moved = super().update(sums)
        return moved.replaced(prices=after_move(self._all_prices, squared_gaps(moved.centroids, self.centroids))[:-1])

    def adapted(self, data: Dataset) -> Self:
        assigner = self
        for pricing in islice(self._pricings(data, in_lots), _MAX_ROUGH_PASSES if self.shape[0] > 1 else 0):
            assigner = self._priced(pricing)
            if pricing.is_close:
                break
        return super(LimitedAssigner, assigner).adapted(data)  # then any cutoff; see `choosing.py`

    def settled(self, data: Dataset) -> Self:
        best = self._within_limits(data) if self.shape[0] > 1 else self
        return super(LimitedAssigner, best).settled(data)

    def picked(self, clusters: Ints | Labels) -> Self:
        return super().picked(clusters).replaced(step=None)

    def state(self) -> dict[str, Any]:
        return super().state() | {"level": self.level, "step": self.step}

    @property
    def _all_prices(self) -> Floats:
        return np.zeros(self.shape[0] + 1) if self.prices is None else np.append(self.prices, self.level)

    @property
    def _bounds(self) -> Bounds:
        k = self.shape[0]
        return Bounds(*(np.full(k, bound, np.float64) for bound in self.limits.bounds(k, self.stats.totals)))

    def _pricings(self, data: Dataset, predict: Predictor) -> Iterator[Pricing]:
        k, passes = self.shape[0], count()

        def survey(prices: Floats, step: Floats, listed: int) -> Boundary:
            doublings = min(next(passes) // _PASSES_PER_DOUBLING, _MAX_DOUBLINGS)
            size = _SAMPLE_CHOICES // listed + MIN_ROWS_PER_CLUSTER * k
            size = max(min(size << doublings, MAX_CHOICES // listed), size)
            return draw_boundary(data, Assigner(self.centroids, prices=prices[:-1]), self.stats, size, listed, step)

        step = np.zeros(k) if self.prices is None or self.step is None else self.step
        return find_prices(survey, self._all_prices, step, self._bounds, predict)

    def _priced(self, pricing: Pricing) -> Self:
        return self.replaced(prices=pricing.prices[:-1], level=float(pricing.prices[-1]), step=pricing.step)

    def _exactly_priced(self, data: Dataset) -> tuple[Self, Pricing]:
        predict = partial(with_whole_rows, tries=_TIGHTER_TRIES)
        for pricing in islice(self._pricings(data, predict), _MAX_EXACT_PASSES):
            if pricing.is_exact or (pricing.is_close and self._comes_true(pricing, data)):
                return self._priced(pricing), pricing
        raise InputError(
            f"No prices met the size limits in {_MAX_EXACT_PASSES} passes. That can happen where a few rows lie far "
            f"beyond all others: check for codes such as 99999999, or set them aside with {option('--outliers')}."
        )

    def _comes_true(self, pricing: Pricing, data: Dataset) -> bool:
        """By a pass that is cheaper than a survey, and whose sums the fit needs anyway if it does."""
        loads = add_up(data.map_reduce(partial_sums, self._priced(pricing)).values()).whole_weights
        return bool(np.abs(loads - pricing.loads).max() <= TOLERANCE * loads.sum())

    def _within_limits(self, data: Dataset) -> Self:
        """Exact prices, for centroids that are nudged if the limits need that."""
        assigner, pricing = self._exactly_priced(data)
        best, best_miss, failures = assigner, self._bounds.total_miss(pricing.loads), 0
        for attempt in count():
            if failures == _NUDGES or not self._needs_nudge(pricing):
                break
            centroids = nudged(data, assigner, pricing, self._bounds.misses(pricing.loads), attempt)
            assigner, pricing = assigner.moved_to(centroids)._exactly_priced(data)
            failures += 1
            if (miss := self._bounds.total_miss(pricing.loads)) < best_miss:
                best, best_miss, failures = assigner, miss, 0
        return best

    def _needs_nudge(self, pricing: Pricing) -> bool:
        """Whole rows explain a miss up to the weight of one that was split. A larger miss comes from ties."""
        miss = np.abs(self._bounds.misses(pricing.loads)).max()
        is_small_group = not self.stats.is_weighted and pricing.largest_split <= _MAX_GROUP_TO_AVOID
        return bool(miss > (0 if is_small_group else pricing.largest_split))
