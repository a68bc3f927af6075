"""Bringing an annealed start within size limits on the driver, where a scan needs no exact distances."""

from itertools import islice

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.assign.boundary import Boundary
from kmeans_spark.kmeans.assign.flow import Bounds
from kmeans_spark.kmeans.assign.pricing import in_lots
from kmeans_spark.kmeans.assign.trust_region import after_move, find_prices
from kmeans_spark.kmeans.assigner import squared_gaps
from kmeans_spark.kmeans.init.annealing import Annealing

_MAX_ITERATIONS, _MAX_SURVEYS = 30, 16
_NEGLIGIBLE = 0.05  # of the weight; a doubtful step that moves less is left to the exact passes
_MIN_SAVING = 3e-4  # of the cost


def iterate_within_limits(annealing: Annealing, weights: Floats, shares: tuple[float, float]) -> Floats | None:
    """Lloyd's iterations with rough prices. Returns those, (k + 1,), or None if the limits are met as it is."""
    centroids, everyone = annealing.means(), np.arange(len(weights))
    k = len(centroids)
    prices, bounds = np.zeros(k + 1), Bounds(*(np.full(k, share * weights.sum()) for share in shares))

    def survey(prices: Floats, _: Floats, listed: int) -> Boundary:
        return Boundary.of(annealing.choices(prices[:-1], listed), weights, k)

    for _ in range(_MAX_ITERATIONS):
        for pricing in islice(find_prices(survey, prices, np.zeros(k), bounds, in_lots), _MAX_SURVEYS):
            if pricing.is_close or pricing.moved < _NEGLIGIBLE * weights.sum():
                break
        if not (pricing.is_close and pricing.prices.any()):
            break
        clusters, priced = pricing.boundary.choices
        annealing.assign(everyone, clusters[everyone, (priced + pricing.step[clusters]).argmin(axis=1)])
        before, centroids = centroids, annealing.means()
        shifts = squared_gaps(centroids, before)
        prices = after_move(pricing.prices, shifts)
        if (pricing.loads * shifts).sum() < _MIN_SAVING * annealing.cost():
            break
    return prices if prices.any() else None
