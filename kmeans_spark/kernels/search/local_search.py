"""The search's inner loop: run a clustering of the sample to convergence, and try moving single centroids.

The sample has a fixed order and one thread works on it, so plain float sums are reproducible here.
"""

from typing import NamedTuple

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Mask, Singles, index
from kmeans_spark.kernels.compiler import inlined, kernel
from kmeans_spark.kernels.distances import squared_distance
from kmeans_spark.kernels.screen import Bounds, Moves, relabel
from kmeans_spark.kernels.search.work import centroid_work, copying_work, distance_work, labelling_work
from kmeans_spark.kernels.tiles import Tiles, set_factors

# A trial is given up once this many iterations at its present rate could not make up its deficit.
_HORIZON = 30
_MAX_ITERATIONS = 1000
_MAX_SWEEPS = 50
BETTER = 1 - 1e-10  # what a cost must fall under, relative to another, to count as lower
NOISE = 10  # times the tolerance: two runs to one optimum can stop this far apart


class SearchProblem(NamedTuple):
    """The sample that is searched."""

    rows: Floats  # in the order of the tiles
    weights: Floats
    tiles: Tiles
    on_sphere: bool
    hartigan: bool  # whether Hartigan's moves are worth their work


class SearchState(NamedTuple):
    """A clustering of the sample: (k, d) centroids, and the running sums of their clusters."""

    centroids: Floats
    factors: Singles
    drifts: Floats  # since the bounds were updated
    bounds: Bounds
    sums: Floats
    cluster_weights: Floats
    sizes: Ints


@kernel
def copy_state(source: SearchState, target: SearchState) -> None:
    """Copy in place, which spares each trial an allocation."""
    for cluster in range(len(source.centroids)):
        for column in range(source.centroids.shape[1]):
            target.centroids[cluster, column] = source.centroids[cluster, column]
            target.sums[cluster, column] = source.sums[cluster, column]
        for column in range(source.factors.shape[1]):
            target.factors[cluster, column] = source.factors[cluster, column]
        target.drifts[cluster], target.cluster_weights[cluster] = (
            source.drifts[cluster],
            source.cluster_weights[cluster],
        )
        target.sizes[cluster] = source.sizes[cluster]
    for row in range(len(source.bounds.labels)):
        target.bounds.labels[row] = source.bounds.labels[row]
    slack, target_slack = source.bounds.slack.ravel(), target.bounds.slack.ravel()
    for at in range(len(slack)):
        target_slack[at] = slack[at]


@kernel
def recount(problem: SearchProblem, state: SearchState, costs: Floats) -> float:
    """Sum the clusters afresh, which clears rounding. Write each row's cost, and return the total."""
    for cluster in range(len(state.sums)):
        state.cluster_weights[cluster], state.sizes[cluster] = 0.0, 0
        for column in range(state.sums.shape[1]):
            state.sums[cluster, column] = 0.0
    total = 0.0
    for row in range(len(problem.rows)):
        label = index(state.bounds.labels[row])
        _add(problem, state, row, label, index(1))
        costs[row] = problem.weights[row] * squared_distance(problem.rows, row, state.centroids, label)
        total += costs[row]
    return total


@inlined
def _add(problem: SearchProblem, state: SearchState, row: int, cluster: int, sign: int) -> None:
    weight = sign * problem.weights[row]
    state.cluster_weights[cluster] += weight
    state.sizes[cluster] += sign
    for column in range(problem.rows.shape[1]):
        state.sums[cluster, column] += weight * problem.rows[row, column]


@kernel
def move_centroid(problem: SearchProblem, state: SearchState, cluster: int, targets: Floats, at: int) -> float:
    """Move a centroid to targets[at], and return the rise in the cost of its members."""
    cluster_weight = state.cluster_weights[cluster] if state.sizes[cluster] else 0.0
    drift = rise = 0.0
    for column in range(targets.shape[1]):
        old, new = state.centroids[cluster, column], targets[at, column]
        drift += (new - old) ** 2
        rise += (new - old) * (cluster_weight * (new + old) - 2 * state.sums[cluster, column])
        state.centroids[cluster, column] = new
    state.drifts[cluster] += np.sqrt(drift)
    set_factors(state.factors, state.centroids, cluster, problem.tiles.normalization)
    return rise if cluster_weight else 0.0


@kernel
def _move_to_mean(problem: SearchProblem, state: SearchState, cluster: int, scratch: Floats) -> float:
    divisor = state.cluster_weights[cluster]
    if problem.on_sphere:
        divisor = 0.0
        for column in range(scratch.shape[1]):
            divisor += state.sums[cluster, column] ** 2
        divisor = np.sqrt(divisor)
    if not (state.sizes[cluster] and divisor > 0):
        return 0.0
    for column in range(scratch.shape[1]):
        scratch[0, column] = state.sums[cluster, column] / divisor
    return move_centroid(problem, state, cluster, scratch, index(0))


@kernel
def converge_locally(
    problem: SearchProblem, state: SearchState, moves: Moves, cost: float, to_beat: float, tolerance: float
) -> tuple[float, int]:
    """Run Lloyd's iterations, and Hartigan's moves if they are on. Returns the running cost and the work.

    It stops where an iteration saves under `tolerance` of the cost, or `to_beat` is out of reach.
    """
    rows, weights, labels = problem.rows, problem.weights, state.bounds.labels
    (count, width), k = rows.shape, len(state.centroids)
    tiles, scratch, no_prices, no_margins = problem.tiles, np.empty((1, width)), np.empty(0), np.empty(0, np.float32)
    stale, touched = np.empty(k, np.bool_), np.empty(k, np.bool_)
    for cluster in range(k):
        stale[cluster] = touched[cluster] = state.drifts[cluster] > 0 or to_beat == np.inf
    work = 0
    for _ in range(_MAX_ITERATIONS):
        moved, met = relabel(
            rows, tiles, state.centroids, no_prices, state.factors, state.drifts, state.bounds, moves, no_margins
        )
        work += labelling_work(met, count + state.bounds.slack.size, moved, width)
        before = cost
        for move in range(moved):
            row, source = index(moves.positions[move]), index(moves.sources[move])
            target = index(labels[row])
            nearer = squared_distance(rows, row, state.centroids, target)
            cost += weights[row] * (nearer - squared_distance(rows, row, state.centroids, source))
            _add(problem, state, row, source, index(-1))
            _add(problem, state, row, target, index(1))
            stale[source] = stale[target] = touched[source] = touched[target] = True
        for cluster in range(k):
            state.drifts[cluster] = 0.0
            if stale[cluster]:
                cost += _move_to_mean(problem, state, cluster, scratch)
                stale[cluster] = False
                work += centroid_work(width)
        saved = before - cost
        hopeless = saved * _HORIZON < cost - to_beat and not problem.hartigan
        if hopeless or not saved > tolerance * cost:
            break
    if problem.hartigan:
        saved, sweeping = _hartigan_moves(problem, state, touched, scratch)
        cost, work = cost - saved, work + sweeping
    return cost, work


@kernel
def _hartigan_moves(problem: SearchProblem, state: SearchState, touched: Mask, scratch: Floats) -> tuple[float, int]:
    """Hartigan's method: move a row wherever that lowers the cost once both centroids have followed."""
    rows, weights, labels, cluster_weights = problem.rows, problem.weights, state.bounds.labels, state.cluster_weights
    k = len(cluster_weights)
    live, was_live = np.empty(k, np.int64), np.empty(k, np.bool_)
    saved, pairs = 0.0, 0
    for _ in range(_MAX_SWEEPS):
        # Between two clusters that have not changed, no move can have become worthwhile.
        live_count = 0
        for cluster in range(k):
            was_live[cluster], live[live_count] = touched[cluster], cluster
            live_count += touched[cluster]
            touched[cluster] = False
        if not live_count:
            break
        for row in range(len(rows)):
            source, weight = index(labels[row]), weights[row]
            if state.sizes[source] == 1 or not cluster_weights[source] > weight:
                continue
            removal = (
                squared_distance(rows, row, state.centroids, source)
                * cluster_weights[source]
                / (cluster_weights[source] - weight)
            )
            target, cheapest = source, removal * BETTER
            for at in range(k if was_live[source] else live_count):
                cluster = at if was_live[source] else live[at]
                addition = squared_distance(rows, row, state.centroids, cluster) * cluster_weights[cluster]
                pairs += 1
                if addition < cheapest * (cluster_weights[cluster] + weight) and cluster != source:
                    target, cheapest = cluster, addition / (cluster_weights[cluster] + weight)
            if target != source:
                saved += weight * (removal - cheapest)
                labels[row] = target
                _add(problem, state, row, source, index(-1))
                _add(problem, state, row, target, index(1))
                for cluster in (source, target):
                    _move_to_mean(problem, state, cluster, scratch)
                    touched[cluster] = True
                # The row's stretch has no bounds for this label.
                span = -(-len(problem.tiles.values) // len(state.bounds.slack)) * problem.tiles.norms.shape[1]
                for cluster in range(k):
                    state.bounds.slack[row // span, cluster] = 0
    return saved, pairs * distance_work(rows.shape[1])


@kernel
def try_swaps(
    problem: SearchProblem,
    state: SearchState,
    trial: SearchState,
    moves: Moves,
    cost: float,
    swaps: Ints,
    tolerance: float,
    budget: int,
) -> tuple[bool, int, int]:
    """Move centroid swaps[i, 0] to row swaps[i, 1] until `trial` converges below `cost`.

    Returns whether it did, the number of swaps tried, and the work.
    """
    work = 0
    for attempt in range(len(swaps)):
        copy_state(state, trial)
        rise = move_centroid(problem, trial, swaps[attempt, 0], problem.rows, swaps[attempt, 1])
        reached, trial_work = converge_locally(problem, trial, moves, cost + rise, cost, tolerance)
        work += trial_work + copying_work(len(problem.rows), state.sums.size, state.bounds.slack.size)
        if reached < cost * (1 - NOISE * tolerance) * BETTER or work > budget:
            return reached < cost * BETTER, attempt + 1, work
    return False, len(swaps), work
