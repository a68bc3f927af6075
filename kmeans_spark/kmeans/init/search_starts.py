"""The default initializer: independent lines of local search on a sample, on the driver."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

from kmeans_spark.kernels.search.work import pass_work
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.init.search import Search, SearchResult, search_problem
from kmeans_spark.kmeans.init.search_sample import SearchSample
from kmeans_spark.kmeans.init.start import Start, padded, possible_ks, random_stream, trail_share
from kmeans_spark.kmeans.result import Sample
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.trail import Trail
from kmeans_spark.threads import core_count

_LINES = 2  # for each run: fixed, so that the number of cores cannot change the result
_MAX_THREADS = 4
_MIN_WORK_IN_THREADS = 10**7  # shorter lines are mostly Python, and would only wait for each other

# The budget of a line is in cycles. It grows with the problem: as so many passes over the sample, and over the data.
_PASSES_OF_ALL_DATA = 400  # where the sample is the data, its optimum is the answer
_PASSES_OF_SAMPLE, _PASSES_OF_DATA = 100, 10
_CENTROIDS_PER_ROW = 4  # a pass also sums each row, which takes as long as meeting so many centroids

# Where clusters have few rows, moving one row gives another optimum, and each pair of clusters adds such near misses.
# This extra work is in full up to so many rows per cluster, and falls in inverse proportion from there.
_WORK_PER_PAIR, _FEW_ROWS_PER_CLUSTER = 600_000, 50

# The limit of the budget: about a second, a few passes over the data, and some work for each point of the sample.
_BASE_WORK = 2 * 10**9
_PASSES = 2  # a better start saves more passes than this over the data
_MAX_DATA_PER_SAMPLE = 100  # past this, the sample's noise limits the search, and more work gains nothing
_WORK_PER_POINT, _WORK_PER_POINT_OF_ALL_DATA = 10_000, 60_000
_FULL_LIMITS = 3  # that a range of k shares, since each k starts from the result of the one before

# An iteration must save this share of the cost. What a sample gains past its own noise is no gain on the data.
_TOLERANCE, _TOLERANCE_ON_ALL_DATA = 1e-5, 1e-7


def searched_starts(data: Dataset, stats: DatasetStats, sample: Sample, options: FitOptions) -> list[list[Start]]:
    """For each k and run, the best centroids that the run's lines of search find."""
    points = SearchSample.drawn(data, stats, sample, options)
    rows, complete = points.rows, points.sample.complete
    wanted = possible_ks(points.sample, options)
    ks = [min(k, len(rows)) for k in wanted]
    guide = rows[points.greedy(ks[-1], random_stream(options, 0, 0))]
    problem = search_problem(rows, points.sample.weights, guide, options.geometry, complete)
    tolerance = _TOLERANCE_ON_ALL_DATA if complete else _TOLERANCE
    budgets = {k: _budget(stats, points, k, len(ks)) for k in ks}

    def follow(run: int, line: int) -> list[SearchResult]:
        rng = random_stream(options, run, line)
        search, results = Search(problem, rng, tolerance, trail_share(options) / _LINES), list[SearchResult]()
        for k in ks:
            if results and len(results[-1].centroids) < k:
                start = search.with_one_more(results[-1].centroids)
            else:
                start = guide if (run, line, k) == (0, 0, ks[-1]) else rows[points.greedy(k, rng)]
            results.append(search.run(start, budgets[k]))
        return results

    def in_turn(run: int) -> list[list[SearchResult]]:
        lines = [follow(run, 0)]
        is_settled = all(found.is_settled for found in lines[0])
        return lines if is_settled else lines + [follow(run, line) for line in range(1, _LINES)]

    if budgets[ks[-1]] < _MIN_WORK_IN_THREADS:
        runs = [in_turn(run) for run in range(options.runs)]
    else:
        with ThreadPoolExecutor(min(core_count(), _MAX_THREADS)) as pool:
            # On an interrupt, `map` cancels the lines that have not begun.
            lines = list(pool.map(follow, *zip(*product(range(options.runs), range(_LINES)), strict=True)))
        runs = [lines[first : first + _LINES] for first in range(0, len(lines), _LINES)]
    return [
        [_as_start(min((line[at] for line in run), key=lambda found: found.cost), k, points, options) for run in runs]
        for at, k in enumerate(wanted)
    ]


def _budget(stats: DatasetStats, points: SearchSample, k: int, values_of_k: int) -> int:
    """The work of one line for one k. A repeated row counts once, so that it is the same as a weight."""
    count, width = map(int, points.rows.shape)
    if points.sample.complete:
        rows, passes, per_point = count, _PASSES_OF_ALL_DATA, _WORK_PER_POINT_OF_ALL_DATA
    else:
        rows, per_point = min(stats.count, _MAX_DATA_PER_SAMPLE * count), _WORK_PER_POINT
        passes = _PASSES_OF_SAMPLE + _PASSES_OF_DATA * rows // count
    work = passes * pass_work(count, k + _CENTROIDS_PER_ROW, width)
    work += int(_WORK_PER_PAIR * k * k * min(1, _FEW_ROWS_PER_CLUSTER * k / rows))
    limit = _BASE_WORK + _PASSES * pass_work(rows, k, width) + per_point * count
    return int(min(work, limit * min(1, _FULL_LIMITS / values_of_k)))


def _as_start(found: SearchResult, k: int, points: SearchSample, options: FitOptions) -> Start:
    geometry, share = options.geometry, trail_share(options)
    if points.is_sketch:
        return Start(geometry.normalize(points.unsketched(found.centroids, k))[0], Trail(share))
    snapshots = [
        replace(shot, centroids=padded(shot.centroids, k), cost=(shot.cost or 0) * geometry.cost_factor)
        for shot in found.trail.snapshots
    ]
    return Start(padded(geometry.normalize(found.centroids)[0], k), Trail(share, snapshots))
