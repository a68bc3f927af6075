"""Exact labels from quantized copies: their error bounds rule most centroids out, and float64 decides the rest.

By the triangle inequality, a distance differs from that of the two copies by at most the sum of their errors.
"""

from typing import NamedTuple

import numpy as np

from kmeans_spark.kernels import simd
from kmeans_spark.kernels.arrays import Dense, Floats, Ints, Labels, Mask, Singles, index
from kmeans_spark.kernels.compiler import inlined, kernel
from kmeans_spark.kernels.distances import priced_distance
from kmeans_spark.kernels.int8.byte_products import ROWS
from kmeans_spark.kernels.int8.quantize import Panels, Quantized
from kmeans_spark.kernels.int8.scan import CHUNK, Scan, lane_minima, new_scan, quantized_distance, rank_of, scan_chunk
from kmeans_spark.kernels.reductions import insert_in_order
from kmeans_spark.kernels.simd import LANES

_ROUND_UP, _ROUND_DOWN = 1 + 1e-6, 1 - 1e-6  # these cover rounding to float32


class Target(NamedTuple):
    """The centroids, in each form that labelling needs."""

    values: Floats  # (k, d)
    prices: Floats  # (k,), or empty
    surcharge: float  # what the copies add to every price, so that none is negative
    unit: float  # a distance between copies, per unit of distance between the originals
    copies: Quantized
    panels: Panels


class Shortlists(NamedTuple):
    """What one labelling leaves for the next."""

    clusters: Labels  # (n, m): the label, then the next nearest centroids; −1 where there are fewer
    reach: Singles  # at least the distance to the first
    rest: Singles  # at most the distance to any centroid that is not listed


class _Candidates(NamedTuple):
    clusters: Labels
    lower: Floats  # bounds on their distances from the row
    upper: Floats


@kernel
def _new_candidates(k: int) -> _Candidates:
    return _Candidates(np.empty(k, np.int32), np.empty(k), np.empty(k))


@inlined
def _add(found: _Candidates, count: int, cluster: int, squared: float, error: float) -> int:
    at, distance = np.uint64(count), np.sqrt(max(squared, 0.0))
    found.clusters[at], found.lower[at], found.upper[at] = cluster, distance - error, distance + error
    return count + 1


@inlined
def _collect(scan: Scan, at: int, panels: Panels, error: float, limit: float, found: _Candidates) -> int:
    """List the scanned centroids that may lie within `limit` of row `at` of the chunk, and count them."""
    runs, count = len(panels.codes), 0
    for run in range(runs):
        bound = (simd.load(panels.errors, run) + (limit + error)) * _ROUND_UP
        within = simd.at_most(simd.load(scan.squared, at * (runs + 1) + run), bound * bound)
        for _ in range(simd.count_bits(within)):
            slot = np.uint64(run * LANES + simd.lowest_bit(within))
            within &= within - 1
            if panels.clusters[slot] >= 0:
                count = _add(found, count, panels.clusters[slot], scan.squared[at, slot], error + panels.errors[slot])
    return count


@inlined
def _reach(target: Target, priced: float) -> float:
    """At least this priced distance, as a distance between copies."""
    return float(np.sqrt(max(priced + target.surcharge * _ROUND_UP, 0.0)) * target.unit * _ROUND_UP)


@inlined
def _decide(rows: Dense, row: int, target: Target, found: _Candidates, count: int) -> tuple[int, float]:
    """Which candidate is nearest, and a bound on its distance. Ties go to the lower number."""
    best = 0
    for at in range(count):
        best = at if found.upper[at] < found.upper[best] else best
    first, reach, shortest = best, found.upper[best], np.inf
    for at in range(count):
        if at != first and found.lower[at] <= reach:
            if shortest == np.inf:
                shortest = priced_distance(rows, row, target.values, target.prices, index(found.clusters[best]))
                reach = _reach(target, shortest)
            if found.lower[at] <= reach:
                squared = priced_distance(rows, row, target.values, target.prices, index(found.clusters[at]))
                if squared < shortest or (squared == shortest and found.clusters[at] < found.clusters[best]):
                    best, shortest, reach = at, squared, _reach(target, squared)
    return best, reach


@inlined
def _keep(lists: Shortlists, row: int, found: _Candidates, count: int, best: int, rest: float) -> None:
    """Store the nearest candidates. The others lower the row's bound on the rest."""
    room = lists.clusters.shape[1]
    found.lower[best], found.clusters[0], found.clusters[best] = found.lower[0], found.clusters[best], found.clusters[0]
    for extra in range(room, count if room > 1 else 0):
        worst = 1
        for at in range(1, room):
            worst = at if found.lower[at] > found.lower[worst] else worst
        rest = min(rest, max(found.lower[worst], found.lower[extra]))
        if found.lower[extra] < found.lower[worst]:
            found.clusters[worst], found.lower[worst] = found.clusters[extra], found.lower[extra]
    for at in range(room):
        lists.clusters[row, at] = found.clusters[at] if at < count else -1
    lists.rest[row] = rest * _ROUND_DOWN


@kernel
def label_rows(rows: Dense, points: Quantized, picks: Ints, target: Target, lists: Shortlists) -> None:
    """Scan every centroid for the picked rows, and write their shortlists. With m = 1, only the labels hold."""
    panels = target.panels
    scan, found, lanes = new_scan(panels), _new_candidates(len(target.values)), np.empty((2, LANES), np.float32)
    for first in range(0, len(picks), CHUNK):
        chunk = picks[first : first + CHUNK]
        scan_chunk(points, chunk, panels, scan)
        for at in range(len(chunk)):
            row, error = chunk[at], np.float64(points.errors[chunk[at]])
            lane_minima(scan, at, panels.factors, lanes)
            nearest, last = 0, 0.0
            for lane in range(LANES):
                nearest = lane if lanes[0, lane] < lanes[0, nearest] else nearest
                last = max(last, lanes[0, lane] if rank_of(lanes, lane) < lists.clusters.shape[1] else 0.0)
            # Any limit would do that is sure to hold a centroid. This one holds about as many as the list does.
            margin = error + panels.errors[int(lanes[1, nearest])]
            limit = (np.sqrt(max(lanes[0, nearest], 0.0)) + margin) * _ROUND_UP
            limit = np.sqrt(last) - margin if np.sqrt(last) - margin > limit else limit
            count = _collect(scan, at, panels, error, limit, found)
            best, lists.reach[row] = _decide(rows, row, target, found, count)
            _keep(lists, row, found, count, best, limit)


@kernel
def recheck_rows(
    rows: Dense, points: Quantized, target: Target, movers: Panels, drift: float, lists: Shortlists
) -> Mask:
    """Label the rows from their shortlists and a scan of `movers`. No other centroid moved farther than `drift`.

    Returns the rows for which that cannot be sure, which need `label_rows`.
    """
    k, copies = len(target.values), target.copies
    scan, found = new_scan(movers), _new_candidates(k)
    unsure, is_mover = np.zeros(len(rows), np.bool_), np.zeros(k + 1, np.bool_)
    is_mover[k] = True  # the −1 of a short list
    for cluster in movers.clusters:
        is_mover[cluster] = True
    chunk = np.empty(CHUNK, np.int64)
    for first in range(0, len(rows), CHUNK):
        size = min(CHUNK, len(rows) - first)
        for at in range(size):
            chunk[at] = first + at
        if len(movers.codes):
            scan_chunk(points, chunk[:size], movers, scan)
        for at in range(size):
            row = first + at
            error, rest = np.float64(points.errors[row]), lists.rest[row] - drift
            count = _collect(scan, at, movers, error, rest, found) if rest > 0 else 0
            for slot in range(lists.clusters.shape[1] if rest > 0 else 0):
                cluster = index(lists.clusters[row, slot])
                if not is_mover[cluster]:
                    squared = quantized_distance(points, row, copies, cluster)
                    count = _add(found, count, cluster, squared, error + copies.errors[cluster])
            unsure[row] = True
            if count:
                best, reach = _decide(rows, row, target, found, count)
                if not reach < rest:
                    squared = priced_distance(rows, row, target.values, target.prices, index(found.clusters[best]))
                    reach = _reach(target, squared)
                if reach < rest:
                    unsure[row], lists.reach[row] = False, reach
                    _keep(lists, row, found, count, best, rest)
    return unsure


@kernel
def find_nearest(rows: Dense, points: Quantized, target: Target, clusters: Labels, squared: Floats) -> None:
    """Write each row's m nearest centroids and their priced distances, (n, m) each. `squared` starts infinite."""
    panels, runs = target.panels, len(target.panels.codes)
    scan, found = new_scan(panels), _new_candidates(len(target.values))
    bounds, unused = np.empty((1, squared.shape[1])), np.empty((1, squared.shape[1]), np.int32)
    for first in range(0, len(rows), CHUNK):
        chunk = np.arange(first, min(first + CHUNK, len(rows)))
        scan_chunk(points, chunk, panels, scan)
        for at in range(len(chunk)):
            row, error = chunk[at], np.float64(points.errors[chunk[at]])
            bounds[:] = np.inf
            for run in range(runs):
                within = simd.at_most(simd.load(scan.squared, at * (runs + 1) + run), bounds[0, -1] ** 2)
                for _ in range(simd.count_bits(within)):
                    slot = run * LANES + simd.lowest_bit(within)
                    within &= within - 1
                    insert_in_order(
                        bounds, unused, 0, np.sqrt(max(scan.squared[at, slot], 0.0)) + panels.errors[slot], 0
                    )
            for candidate in range(_collect(scan, at, panels, error, bounds[0, -1] + error, found)):
                cluster = index(found.clusters[candidate])
                distance = priced_distance(rows, row, target.values, target.prices, cluster)
                insert_in_order(squared, clusters, row, distance, cluster)


def close_call_share(target: Target) -> float:
    """The share of centroids that the copies cannot tell from a typical centroid's nearest neighbour."""
    k, copies = len(target.values), target.copies
    scan, picks = new_scan(target.panels), np.arange(0, k, k // ROWS + 1)
    scan_chunk(copies, picks, target.panels, scan)
    distances = np.sqrt(np.maximum(scan.squared[: len(picks), :k], 0))
    distances[np.arange(len(picks)), picks] = np.inf
    margins = copies.errors[picks, None] + copies.errors
    close = distances <= distances.min(axis=1, keepdims=True) + margins
    return float(np.median(close.mean(axis=1)))
