"""Moving quantized points between clusters by Hartigan's rule, among the few centroids on each one's shortlist.

In many dimensions a point pulls its own centroid so close that Lloyd's rule never lets it go. Hartigan's rule
compares what the point costs a cluster with it and without it.
"""

from typing import NamedTuple

import numpy as np

from kmeans_spark.kernels import simd
from kmeans_spark.kernels.arrays import Floats, Ints, Labels, Mask, Singles, index
from kmeans_spark.kernels.compiler import inlined, kernel
from kmeans_spark.kernels.distances import squared_distance
from kmeans_spark.kernels.int8.byte_products import ZERO_POINT
from kmeans_spark.kernels.int8.quantize import CENTROID_LIMITS, Panels, Quantized, quantize_into
from kmeans_spark.kernels.int8.scan import CHUNK, lane_minima, new_scan, quantized_distance, rank_of, scan_chunk
from kmeans_spark.kernels.screen import Moves
from kmeans_spark.kernels.simd import LANES
from kmeans_spark.kernels.tiles import Normalization

_SPLIT_ROUNDS = 3
_AHEAD = 4  # rows, for prefetching


class Partition(NamedTuple):
    """A clustering of n weighted points, in the units of their copies."""

    points: Quantized
    weights: Floats
    labels: Labels  # −1 for a point that is in no cluster
    shortlists: Labels  # (n, m)
    sums: Floats  # (k, d in whole lanes)
    cluster_weights: Floats
    sizes: Ints
    centroids: Quantized
    inertia: Floats  # the weight that resists a centroid's move
    origin: Floats  # on a sphere, its centre; else empty
    radius: float


class Proposals(NamedTuple):
    """What `propose_moves` found for each point."""

    targets: Labels
    costs: Singles  # to its own centroid
    losses: Singles  # how much more it would cost in the next best cluster


class Splits(NamedTuple):
    """The inputs and the results of `split_by_sides`."""

    members: Ints  # cluster c has the points members[starts[c] : starts[c + 1]]
    starts: Ints
    pivots: Ints
    sides: Mask  # of each point
    gains: Floats  # what each cluster's cut saves


@kernel
def fill_shortlists(partition: Partition, picks: Ints, panels: Panels) -> None:
    """Scan every centroid for the picked points, and list the nearest in order."""
    scan, lanes, shortlists = new_scan(panels), np.empty((2, LANES), np.float32), partition.shortlists
    for first in range(0, len(picks), CHUNK):
        chunk = picks[first : first + CHUNK]
        scan_chunk(partition.points, chunk, panels, scan)
        for at in range(len(chunk)):
            lane_minima(scan, at, panels.factors, lanes)
            for rank in range(shortlists.shape[1]):
                shortlists[chunk[at], rank] = -1
            for lane in range(LANES):
                rank = rank_of(lanes, lane)
                if rank < shortlists.shape[1] and lanes[0, lane] < np.inf:
                    shortlists[chunk[at], rank] = lanes[1, lane]


@kernel
def shortlist_distances(partition: Partition, picks: Ints, squared: Floats) -> None:
    """Write the squared distances from the picked points to their shortlists, (n, m)."""
    for row in picks:
        for slot in range(squared.shape[1]):
            cluster = index(partition.shortlists[row, slot])
            squared[row, slot] = (
                quantized_distance(partition.points, row, partition.centroids, cluster) if cluster >= 0 else np.inf
            )


@kernel
def propose_moves(partition: Partition, picks: Ints, pull: float, proposals: Proposals) -> None:
    """Each picked point's best cluster. A `pull` over 1 overstates its pull on its own centroid, and so frees it."""
    points, weights, labels, shortlists, _, _, sizes, centroids, inertia, _, _ = partition
    targets, costs, losses = proposals
    for row in picks:
        own, weight = index(labels[row]), weights[row]
        best, target = np.inf, own
        for slot in range(shortlists.shape[1]):
            cluster = index(shortlists[row, slot])
            if cluster >= 0 and cluster != own:
                mass = inertia[np.uint64(cluster)]
                joining = quantized_distance(points, row, centroids, cluster) * (mass / (mass + weight))
                target, best = (cluster, joining) if joining < best else (target, best)
        squared = 0.0
        if own >= 0:
            squared = max(quantized_distance(points, row, centroids, own), 0.0)
            staying = squared * (1 + pull * weight / max(inertia[own] - weight, 1e-6 * weight))
            target = own if sizes[own] == 1 or staying <= best else target
        targets[row], costs[row], losses[row] = target, weight * squared, weight * (best - squared)


@kernel
def accept_moves(partition: Partition, picks: Ints, targets: Labels, moves: Moves) -> int:
    """Relabel the picked points in order, but leave no cluster empty. Lists the moves, and returns their number."""
    labels, sizes, (positions, sources), count = partition.labels, partition.sizes, moves, 0
    for row in picks:
        source, target = labels[row], targets[row]
        if source != target and (source < 0 or sizes[source] > 1):
            positions[count], sources[count], labels[row] = row, source, target
            count += 1
            sizes[target] += 1
            if source >= 0:
                sizes[source] -= 1
    return count


@kernel
def follow_moves(partition: Partition, moves: Moves, first: int, end: int) -> None:
    """Bring clusters `first` up to `end` in line with the moves. Threads take different clusters."""
    (codes, scales, _, _), weights, labels, _, sums, cluster_weights, _, centroids, inertia, origin, radius = partition
    (positions, sources), width, changed = moves, sums.shape[1], np.zeros(len(sums), np.bool_)
    for at in range(len(positions)):
        row = np.uint64(positions[at])
        for cluster, weight in ((index(labels[row]), weights[row]), (index(sources[at]), -weights[row])):
            if first <= cluster < end:
                factor, slot = weight * scales[row], np.uint64(cluster)
                cluster_weights[slot], changed[slot] = cluster_weights[slot] + weight, True
                for column in range(width):
                    sums[slot, column] += factor * (np.float64(codes[row, column]) - ZERO_POINT)

    mean, as_it_is = np.empty((1, width)), Normalization(np.zeros(width), 1.0)
    for cluster in range(first, end):
        if changed[cluster]:
            inertia[cluster] = max(cluster_weights[cluster], 1e-300)
            share = 1 / inertia[cluster]
            for column in range(width):
                mean[0, column] = sums[cluster, column] * share
            if len(origin):  # the centroid is the mean's direction, which a short mean gives up more easily
                length = max(np.sqrt(squared_distance(mean, 0, origin.reshape(1, -1), 0)) / radius, 1e-9)
                inertia[cluster] *= length
                for column in range(width):
                    mean[0, column] = origin[column] + (mean[0, column] - origin[column]) * (1 / length)
            quantize_into(mean, as_it_is, CENTROID_LIMITS, centroids, cluster)


@kernel
def split_by_sides(partition: Partition, splits: Splits, clusters: Ints, limit: int, first: int, end: int) -> None:
    """Cut clusters[first:end] in two: across the line to a pivot point, then by 2-means on up to `limit` points."""
    (codes, scales, _, _), weights, sums = partition.points, partition.weights, partition.sums
    members, starts, pivots, sides, gains = splits
    width, runs = sums.shape[1], sums.shape[1] // LANES
    axis, middle = np.empty(width, np.float32), np.empty(width, np.float32)
    parts, part_weights = np.empty((2, width), np.float32), np.empty(2)
    for cluster in clusters[first:end]:
        total, pivot = partition.cluster_weights[cluster], pivots[cluster]
        for column in range(width):
            middle[column] = sums[cluster, column] / total
            axis[column] = scales[pivot] * (np.float32(codes[pivot, column]) - ZERO_POINT) - middle[column]
        for _ in range(_SPLIT_ROUNDS):
            cut, part_weights[0], part_weights[1], gains[cluster] = _dot(axis, middle), 0.0, 0.0, 0.0
            for run in range(2 * runs):
                simd.store(parts, run, simd.lanes(0))
            for at in range(starts[cluster], min(starts[cluster + 1], starts[cluster] + limit)):
                row, along = members[at], simd.lanes(0)
                for column in range(0, width, 128):
                    simd.prefetch(codes, members[min(at + _AHEAD, len(members) - 1)] * width + column)
                for run in range(runs):
                    along = along + (simd.load(codes, row * runs + run) - ZERO_POINT) * simd.load(axis, run)
                side = sides[row] = simd.sum_of(along) * scales[row] > cut
                part_weights[index(side)] += weights[row]
                for run in range(runs):
                    values = (simd.load(codes, row * runs + run) - ZERO_POINT) * (weights[row] * scales[row])
                    simd.store(parts, side * runs + run, simd.load(parts, side * runs + run) + values)
            left, right = part_weights[0], part_weights[1]
            if not (left and right):
                break
            for column in range(width):
                one, other = parts[1, column] * (1 / right), parts[0, column] * (1 / left)
                axis[column], middle[column] = one - other, (one + other) / 2
            gains[cluster] = _dot(axis, axis) * total * left * right / (left + right) ** 2


@inlined
def _dot(left: Singles, right: Singles) -> float:
    total = simd.lanes(0)
    for run in range(len(left) // LANES):
        total = total + simd.load(left, run) * simd.load(right, run)
    return float(simd.sum_of(total))


@kernel
def add_twins(shortlists: Labels, twins: Labels) -> None:
    """Where a cluster near the top of a shortlist has split, list its new twin in place of the farthest entry."""
    length = shortlists.shape[1]
    for row in range(len(shortlists)):
        last = length - 1
        for slot in range(length // 2):
            if shortlists[row, slot] >= 0 and twins[shortlists[row, slot]] >= 0:
                shortlists[row, last] = twins[shortlists[row, slot]]
                last -= 1
