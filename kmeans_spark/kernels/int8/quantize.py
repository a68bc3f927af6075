"""8-bit copies of points and centroids, each with a bound on how far it is from the original."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmeans_spark.kernels import simd
from kmeans_spark.kernels.arrays import Dense, Floats, Ints, Labels, Singles, aligned, for_kernel, index
from kmeans_spark.kernels.compiler import kernel
from kmeans_spark.kernels.int8.byte_products import OFFSET_TYPE, SPAN, ZERO_POINT
from kmeans_spark.kernels.simd import LANES
from kmeans_spark.kernels.tiles import Normalization

# The largest code, and the largest length of half a span of codes before rounding, which adds at most 4.
# Two products fit 16 bits, as 255 · 63 · 2 < 2¹⁵, and by Cauchy–Schwarz so does half a span: 200 · 163 < 2¹⁵.
POINT_LIMITS = (127.0, 195.0)
CENTROID_LIMITS = (63.0, 158.0)
_ROUNDER = np.float32(1.5 * 2**23)  # adding it rounds to a whole number
# Rounding a squared distance in float32 changes the distance by less than this share of the two lengths.
_ROUNDING = 1e-3
_TINY = 1e-15  # squares of smaller values may underflow
_FAR = 1e15  # and of larger ones overflow


class Quantized(NamedTuple):
    """Row i is about scales[i] · (codes[i] − ZERO_POINT), in the units of a `Normalization`."""

    codes: NDArray[np.uint8]  # (n, d rounded up to whole lanes)
    scales: Singles
    norms: Singles  # squared lengths of the copies
    errors: Singles  # at least the distance from each copy to its original; infinite for a row that is too far out

    def rows(self, picks: Ints | slice) -> "Quantized":
        """Those of some rows."""
        return Quantized(self.codes[picks], self.scales[picks], self.norms[picks], self.errors[picks])


class Panels(NamedTuple):
    """Quantized centroids, laid out for `panel_products`. The other arrays are as in `Quantized`, in whole lanes."""

    codes: NDArray[np.uint32]  # (panels, d / 4, 32), four signed codes in each
    offsets: NDArray[Any]  # (panels, spans, 32, 1 or 2)
    scales: Singles
    norms: Singles  # infinite past the last centroid
    errors: Singles
    clusters: Labels  # their numbers; −1 past the last
    factors: Singles  # by which `lane_minima` weighs their squared distances


def empty_quantized(count: int, width: int) -> Quantized:
    """Room for the copies of (count, width) rows."""
    return Quantized(aligned((count, -(-width // LANES) * LANES), np.uint8), *np.empty((3, count), np.float32))


def quantize(rows: Dense, normalization: Normalization, limits: tuple[float, float] = POINT_LIMITS) -> Quantized:
    """The copies of (n, d) points, or of centroids under `CENTROID_LIMITS`."""
    copies = empty_quantized(*rows.shape)
    quantize_into(for_kernel(rows), normalization, limits, copies, 0)
    return copies


def with_prices(centroids: Quantized, prices: Floats, unit: float) -> Quantized:
    """A price is the square of one more feature, which is 0 in every point, and so needs no code."""
    if not len(prices):
        return centroids
    feature = np.sqrt(prices - prices.min()) * unit
    near = feature < _FAR
    norms = centroids.norms + np.where(near, feature, 0) ** 2
    errors = np.where(near, centroids.errors + _ROUNDING * feature, np.inf)
    return centroids._replace(norms=norms.astype(np.float32), errors=errors.astype(np.float32))


def make_panels(centroids: Quantized, picks: Ints, factors: Floats | float = 1.0) -> Panels:
    """Lay out the picked centroids."""
    count, width = -(-len(picks) // LANES), centroids.codes.shape[1]
    codes = aligned((count, width // 4, LANES), np.uint32)
    offsets = np.zeros((count, -(-width // SPAN), LANES, 4 // np.dtype(OFFSET_TYPE).itemsize), OFFSET_TYPE)

    def padded(values: Any, fill: float, dtype: Any = np.float32) -> Any:
        array = np.full(count * LANES, fill, dtype)
        array[: len(picks)] = values
        return array

    clusters = padded(picks, -1, np.int32)
    _fill_panels(centroids.codes, clusters, codes, offsets)
    scales, norms, errors = (
        padded(values[picks], fill) for values, fill in zip(centroids[1:], (0, np.inf, 0), strict=True)
    )
    return Panels(codes, offsets, scales, norms, errors, clusters, padded(factors, 1))


@kernel
def quantize_into(
    rows: Dense, normalization: Normalization, limits: tuple[float, float], copies: Quantized, first: int
) -> None:
    """Write the copies of (n, d) rows from row `first` of `copies` on."""
    (centre, unit), (max_code, max_length), (codes, scales, norms, errors) = normalization, limits, copies
    runs = codes.shape[1] // LANES
    values, first_half = np.zeros(runs * LANES, np.float32), np.empty(LANES, np.float32)
    for lane in range(LANES):
        first_half[lane] = lane % 4 < 2
    for source in range(len(rows)):
        row = first + source
        for column in range(rows.shape[1]):
            values[column] = (rows[source, column] - centre[column]) * unit
        peak, longest = simd.lanes(0), np.float32(0)
        for span in range(0, runs, SPAN // LANES):
            squares = simd.lanes(0)
            for run in range(span, min(span + SPAN // LANES, runs)):
                square = simd.load(values, run) * simd.load(values, run)
                peak, squares = simd.maximum(peak, square), squares + square
            half = simd.load(first_half, 0)
            longest = max(longest, simd.sum_of(squares * half), simd.sum_of(squares * (1 - half)))
        largest = np.sqrt(simd.max_of(peak))
        if not largest < _FAR / np.sqrt(rows.shape[1]):
            codes[row] = ZERO_POINT
            scales[row], norms[row], errors[row] = 0, 0, np.inf
            continue
        scale = np.float32(max(largest / max_code, np.sqrt(longest) / max_length, _TINY))
        norm = error = simd.lanes(0)
        for run in range(runs):
            value = simd.load(values, run)
            code = (value * (1 / scale) + _ROUNDER) - _ROUNDER
            simd.store(codes, row * runs + run, code + ZERO_POINT)
            copy = code * scale
            norm, error = norm + code * code, error + (value - copy) * (value - copy)
        scales[row], norms[row] = scale, simd.sum_of(norm) * np.float64(scale) ** 2
        errors[row] = np.sqrt(simd.sum_of(error)) * (1 + _ROUNDING) + _ROUNDING * np.sqrt(norms[row]) + _TINY


@kernel
def _fill_panels(codes: NDArray[np.uint8], clusters: Labels, panels: NDArray[np.uint32], offsets: NDArray[Any]) -> None:
    quads = codes.view(np.uint32)
    steps, halves = quads.shape[1], offsets.shape[3]
    for slot in range(len(clusters)):
        cluster, panel, lane = clusters[slot], slot // LANES, slot % LANES
        for span in range(offsets.shape[1]):
            first = second = 0
            for step in range(span * (SPAN // 4), min((span + 1) * (SPAN // 4), steps)):
                quad = index(quads[np.uint64(cluster), np.uint64(step)]) if cluster >= 0 else 0x80808080
                panels[panel, np.uint64(step), lane] = quad ^ 0x80808080  # four times less the zero point
                first += (quad & 255) + (quad >> 8 & 255) - 2 * ZERO_POINT
                second += (quad >> 16 & 255) + (quad >> 24) - 2 * ZERO_POINT
            # In 16 bits these wrap round, as the running sums do. The total is in range, and so comes out right.
            offsets[panel, span, lane, 0] -= ZERO_POINT * first
            offsets[panel, span, lane, halves - 1] -= ZERO_POINT * second
