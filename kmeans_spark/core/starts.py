"""Where each run starts: sample the points, then seed or search on the driver."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints, Rows, for_kernel, is_dense, to_dense
from kmeans_spark.core.census import Census
from kmeans_spark.core.lloyd import Descent
from kmeans_spark.core.nearest import Centroids
from kmeans_spark.core.options import Options
from kmeans_spark.core.points import Points
from kmeans_spark.core.result import Sample
from kmeans_spark.core.sampling import draw, thinned
from kmeans_spark.core.search import Found, Search, prepare
from kmeans_spark.core.seeding import greedy_rows, greedy_trials, random_rows
from kmeans_spark.core.trail import Trail

_SMALL_SAMPLE = 5000  # for the scores, and the least for anything else
_MOST_POINTS = 1 << 17
_SAMPLE_VALUES = 1 << 23
_MOST_SAMPLE_VALUES = 1 << 25
_POINTS_A_CLUSTER = 32
_LINES = 2  # of search for each run: fixed, so that the number of cores cannot change the result
_SKETCH_WIDTH = 256
_MOST_SEEDING_WORK = 1 << 35


def small_sample_size(census: Census) -> int:
    return max(min(_SMALL_SAMPLE, int(_SAMPLE_VALUES / max(census.values_a_row, 1))), 16)


def _search_sample_size(census: Census, k: int) -> int:
    width = max(census.values_a_row, _SKETCH_WIDTH) if census.sparse else census.width
    for_clusters = max(min(_POINTS_A_CLUSTER * k, int(_MOST_SAMPLE_VALUES / width)), 2 * k)
    return max(min(_MOST_POINTS, int(_SAMPLE_VALUES / width)), for_clusters, small_sample_size(census))


def _budget(census: Census, view: "_View", k: int) -> int:
    """Work for one line of search: about a second, and as much again as two passes over the data take.

    Where the sample is all the data, its optimum is the answer, and is worth more work for each point.
    """
    points, width = map(int, view.rows.shape)
    one_pass = min(census.count, 100 * points) * k * (width + 16) // 16
    return 2 * 10**9 + 2 * one_pass + (60_000 if view.sample.complete else 10_000) * points


def first_sample(points: Points, census: Census, options: Options, seeding: bool) -> Sample:
    """Drawn by weight. It is all of the data where that fits the search."""
    k = options.ks[-1]
    if not seeding or options.init == "random":
        size = max(small_sample_size(census), 2 * k if seeding else 0)
    else:
        most = _search_sample_size(census, k)
        size = most if census.count <= most else min(max(small_sample_size(census), 8 * k), most)
    return draw(points, census, size, options.seed)


def find_starts(points: Points, census: Census, sample: Sample, options: Options) -> list[list[Descent]]:
    """For each value of k that the distinct points allow, a start for each run."""
    share = 1 / (options.runs * len(options.ks))
    if options.init != "random" and not sample.complete:
        sample = _second_sample(points, census, sample, options)
    view = _View.of(sample, options)
    distinct = len(sample.weights)
    ks = sorted({min(k, distinct) for k in options.ks}) if sample.complete else list(options.ks)
    if options.init == "auto":
        searched = _search(view, census, ks, options, share)
        return [[view.descent(found, k) for found in runs] for k, runs in zip(ks, searched, strict=True)]

    def seeded(k: int, run: int) -> Descent:
        rng = _rng(options, run)
        picks = random_rows(sample.weights, k, rng) if options.init == "random" else view.greedy(k, rng)
        return Descent(_padded(to_dense(sample.rows[picks]), k), Trail(share))

    return [[seeded(k, run) for run in range(options.runs)] for k in ks]


def _rng(options: Options, *stream: int) -> np.random.Generator:
    return np.random.default_rng([options.seed % 2**64, *stream])


def _padded(centroids: Floats, k: int) -> Floats:
    """Copies stand in for points that the sample lacks. Their clusters come out empty and are refilled."""
    return centroids[np.minimum(np.arange(k), len(centroids) - 1)]


def _second_sample(points: Points, census: Census, first: Sample, options: Options) -> Sample:
    """Drawn by cost too, which catches small clusters that lie far from the rest."""
    k = min(options.ks[0], len(first.weights) // 2 + 1)
    rough = to_dense(first.rows[_View.of(first, options).greedy(k, _rng(options, 0, 0, 1))])
    centroids = Centroids(rough)
    squared = centroids.squared_distances(first.rows, centroids.nearest(first.rows))
    mean_cost = max(float(np.average(squared, weights=first.weights)), 1e-300)
    return draw(points, census, _search_sample_size(census, options.ks[-1]), options.seed, (rough, mean_cost))


def _search(view: "_View", census: Census, ks: list[int], options: Options, share: float) -> list[list[Found]]:
    rows, weights, complete = view.rows, view.sample.weights, view.sample.complete
    ks = [min(k, len(rows)) for k in ks]
    guide = rows[view.greedy(ks[-1], _rng(options, 0, 0))]
    problem = prepare(rows, weights, guide, options.geometry, complete)
    # What a sample gains past its own noise is no gain on the data.
    tolerance = 1e-7 if complete else 1e-5

    def follow(run: int, line: int) -> list[Found]:
        rng = _rng(options, run, line)
        search, results = Search(problem, rng, tolerance, share / _LINES), list[Found]()
        for k in ks:
            if results and len(results[-1].centroids) < k:  # each k builds on the one before
                start = search.with_one_more(results[-1].centroids)
            else:
                start = guide if (run, line, k) == (0, 0, ks[-1]) else rows[view.greedy(k, rng)]
            budget = _budget(census, view, k) * min(1, 3 / len(ks))
            results.append(search.run(start, int(budget)))
        return results

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        # On an interrupt, `map` cancels the lines that have not begun.
        lines = list(pool.map(follow, *zip(*product(range(options.runs), range(_LINES)), strict=True)))
    runs = [lines[first : first + _LINES] for first in range(0, len(lines), _LINES)]
    return [[min((line[at] for line in run), key=lambda found: found.cost) for run in runs] for at in range(len(ks))]


@dataclass(frozen=True)
class _View:
    """The sample as dense float64 rows. Sparse rows are hashed to a few columns, which keeps distances roughly."""

    sample: Sample
    rows: Floats
    options: Options

    @classmethod
    def of(cls, sample: Sample, options: Options) -> "_View":
        if is_dense(sample.rows):
            return cls(sample, for_kernel(sample.rows, np.float64), options)
        rows = _sketched(sample.rows, _rng(options, 0, 0, 2))
        return cls(sample, options.geometry.place(rows)[0], options)

    def greedy(self, k: int, rng: np.random.Generator) -> Ints:
        affordable = _MOST_SEEDING_WORK // (k * greedy_trials(k) * (self.rows.shape[1] + 16))
        numbered = replace(self.sample, rows=np.arange(len(self.rows)))
        few = thinned(numbered, max(affordable, 8 * k))
        rows = self.rows if few is numbered else self.rows[few.rows]
        picks: Ints = few.rows[greedy_rows(rows, few.weights, k, rng)]
        return picks

    def descent(self, found: Found, k: int) -> Descent:
        geometry = self.options.geometry
        if is_dense(self.sample.rows):
            shots = [
                replace(shot, centroids=_padded(shot.centroids, k), cost=(shot.cost or 0) * geometry.cost_factor)
                for shot in found.trail.snapshots
            ]
            return Descent(_padded(geometry.place(found.centroids)[0], k), Trail(found.trail.share * _LINES, shots))
        from scipy import sparse

        labels, weights = Centroids(found.centroids).nearest(self.rows), self.sample.weights
        shares = weights / np.bincount(labels, weights)[labels]
        members = sparse.csr_array((shares, (labels, np.arange(len(labels)))), shape=(k, len(labels)))
        return Descent(geometry.place(to_dense(members @ self.sample.rows))[0], Trail(found.trail.share * _LINES))


def _sketched(rows: Rows, rng: np.random.Generator) -> Floats:
    """The columns that vary most keep a place of their own, as all do if there is room. The rest share by chance."""
    from scipy import sparse

    count, width = rows.shape
    used = np.count_nonzero(np.bincount(rows.indices, minlength=width))
    affordable = max(min(_SAMPLE_VALUES // count, 16 * _SKETCH_WIDTH), _SKETCH_WIDTH, -(-rows.nnz // count))
    room = max(min(used, affordable), 1)
    sums, squares = (np.bincount(rows.indices, rows.data**power, width) for power in (1, 2))
    own = np.argsort(np.where(squares > 0, sums**2 / count - squares, np.inf), kind="stable")
    own = own[: room if used <= room else room // 2]
    signs, columns = rng.choice([-1.0, 1.0], width), rng.integers(min(len(own), room - 1), room, size=width)
    columns[own] = np.arange(len(own))
    return to_dense(rows @ sparse.csr_array((signs, columns, np.arange(width + 1)), shape=(width, room)))
