"""Centroids as they travel to the blocks."""

from functools import cached_property
from typing import Any

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, for_kernel
from kmeans_spark.kernels.int8.byte_products import IS_FAST, MAX_WIDTH
from kmeans_spark.kernels.int8.exact_labels import Target, close_call_share
from kmeans_spark.kernels.int8.quantize import CENTROID_LIMITS, make_panels, quantize, with_prices
from kmeans_spark.kernels.sparse_distances import Transposed, transposed
from kmeans_spark.kernels.tiles import Normalization, normalization_for

_MIN_K = 64  # with fewer centroids, float32 tiles are as fast
_MAX_CLOSE_CALLS = 1 / 16  # of the centroids; deciding more in float64 would take longer than a float32 scan


def is_wide(k: int, width: int) -> bool:
    """Whether rows have so many features that 8 bits of each tell centroids apart, and bounds by tile do little."""
    return width > 64 or (width >= 32 and k >= 1024)


def base_price(prices: Floats) -> float:
    """Only differences matter, so prices are kept relative to the median. One huge discount then costs no digits."""
    return float(np.partition(prices, len(prices) // 2)[len(prices) // 2])


class Centroids:
    """(k, d) centroids and any prices, with the layouts that kernels need, each made once in a process."""

    _stored: tuple[Ints, Floats]
    _quantized: tuple[tuple[bytes, float], Target] | None = None

    def __init__(self, values: Floats, prices: Floats | None = None) -> None:
        self.prices = np.empty(0) if prices is None else prices - base_price(prices)
        self.values = for_kernel(values, np.float64)
        self.shape: tuple[int, int] = values.shape[:2]

    def __getstate__(self) -> dict[str, Any]:
        """Centroids of sparse points are mostly zeros, which do not travel."""
        stored = self.values != 0
        if 2 * np.count_nonzero(stored) >= stored.size:
            return {"shape": self.shape, "prices": self.prices, "values": self.values}
        cells = np.flatnonzero(stored)
        return {
            "shape": self.shape,
            "prices": self.prices,
            "_stored": (cells.astype(np.min_scalar_type(stored.size)), self.values.ravel()[cells]),
        }

    @cached_property
    def values(self) -> Floats:
        """(k, d)"""
        values = np.zeros(self.shape)
        values.ravel()[self._stored[0]] = self._stored[1]
        return values

    @cached_property
    def transposed(self) -> Transposed:
        """For sparse points."""
        return transposed(self.values)

    @cached_property
    def normalization(self) -> Normalization:
        """For quantizing points that have no normalization yet."""
        return normalization_for(self.values)

    def quantized(self, normalization: Normalization) -> Target:
        """For points that were quantized under this normalization."""
        key, known, unit = (normalization.centre.tobytes(), normalization.scale), self._quantized, normalization.scale
        if known is None or known[0] != key:
            copies = with_prices(quantize(self.values, normalization, CENTROID_LIMITS), self.prices, unit)
            panels = make_panels(copies, np.arange(self.shape[0]))
            known = self._quantized = (
                key,
                Target(self.values, self.prices, -self.prices.min(initial=0), unit, copies, panels),
            )
        return known[1]

    @cached_property
    def suit_8_bits(self) -> bool:
        """Whether quantized copies label dense points faster than float32 does. The labels are the same."""
        k, width = self.shape
        if not (IS_FAST and k >= _MIN_K and is_wide(k, width) and width <= MAX_WIDTH):
            return False
        return close_call_share(self.quantized(self.normalization)) <= _MAX_CLOSE_CALLS
