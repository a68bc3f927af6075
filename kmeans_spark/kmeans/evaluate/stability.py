"""Whether each cluster comes back when the rows are drawn again: Hennig's bootstrap of the Jaccard index.

Runs that agree only show that the search is repeatable. Here the rows change, and the best clustering may too.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Labels, Rows, for_kernel
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.kmeans.evaluate.far_rows import without_outliers
from kmeans_spark.kmeans.evaluate.principal_components import rough_basis
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.geometry import Geometry
from kmeans_spark.kmeans.init.limited_search import LimitedSearch, Solution, iteration_work
from kmeans_spark.kmeans.init.search import Search, SearchResult, search_problem
from kmeans_spark.kmeans.init.seeding import greedy_rows
from kmeans_spark.kmeans.result import Clustering, Sample
from kmeans_spark.kmeans.sampling.priority import thinned

# By cluster, from 0 to 1. None for a cluster that the sample holds too little of.
Stability: TypeAlias = tuple[float | None, ...]
Found = TypeVar("Found", SearchResult, Solution)

MAX_K = 50  # past this, the refits would take over a tenth of a small job
RESAMPLES = 20
STABLE, UNSTABLE = 0.75, 0.6  # the customary bands: from the first up, and under the second

_MIN_POINTS = 10  # of a cluster, in a sample that is not all the data
_AXES_PER_CLUSTER, _MAX_AXES = 4, 64  # that wide rows are refitted on. With more, a refit would find noise.
_SEARCH_WORK = 15 * 10**6  # cycles for each refit
_SEARCH_FAILED = 1.01  # times the cost that the fit's own centroids reach
# Under size limits an iteration costs far more, so there are few of them, on fewer points.
_LIMITED_POINTS, _LIMITED_POINTS_PER_CLUSTER = 1000, 40
_FRESH_ITERATIONS, _ITERATIONS_FROM_FIT = 10, 3
_TOLERANCE = 1e-4
_THREADS = 2


def stability(
    clustering: Clustering, options: FitOptions, size_bounds: tuple[float, float] | None = None
) -> Stability | None:
    """Each cluster's mean Jaccard index with its best match in refits of resamples of the fit's sample.

    `size_bounds` are the fit's limits on each cluster's weight.
    None if k is over `MAX_K`, or there are not two clusters to compare.
    """
    if (k := len(clustering.centroids)) > MAX_K:
        return None
    sample = without_outliers([clustering])[0].sample
    shares = None if size_bounds is None else np.array(size_bounds) / clustering.weights.sum()
    if shares is not None:
        sample = thinned(sample, max(_LIMITED_POINTS, _LIMITED_POINTS_PER_CLUSTER * k))
    labels = clustering.assigner.labels(sample.rows)
    # A cluster that the sample all but missed is set aside with its centroid, which would else split another.
    judged = np.flatnonzero(np.bincount(labels, _draws(sample), k) >= (1 if sample.complete else _MIN_POINTS))
    if len(judged) < 2:
        return None
    kept = np.flatnonzero(np.isin(labels, judged))
    rows, centroids = _narrowed(sample.rows[kept], sample.weights[kept], clustering.centroids[judged], options.geometry)
    labels = np.searchsorted(judged, labels[kept]).astype(np.int32)
    bootstrap = _Bootstrap(rows, sample.weights[kept], _draws(sample)[kept], labels, centroids, options, shares)
    with ThreadPoolExecutor(_THREADS) as pool:
        means = np.mean(list(pool.map(bootstrap.agreement, range(RESAMPLES))), axis=0)
    by_cluster = dict(zip(judged.tolist(), means.round(3).tolist(), strict=True))
    return tuple(map(by_cluster.get, range(k)))


def best_jaccard(labels: Labels, others: Labels, weights: Floats, k: int) -> Floats:
    """For each of k clusters of `labels`, its greatest intersection over union with a cluster of `others`."""
    shared = np.bincount(labels * k + others, weights, k * k).reshape(k, k)
    unions = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    best: Floats = (shared / unions).max(axis=1)
    return best


@dataclass(frozen=True)
class _Bootstrap:
    """n dense points, and the clusters that the fit gave them."""

    rows: Floats
    weights: Floats
    draws: Floats  # how many independent rows each point amounts to
    labels: Labels
    centroids: Floats
    options: FitOptions
    size_shares: Floats | None  # the minimum and the maximum of a cluster, as shares of the weight

    def agreement(self, resample: int) -> Floats:
        """(k,): how well a refit of this resample brings each cluster back, judged on all the points."""
        rng = np.random.default_rng([self.options.seed % 2**64, resample])
        counts = rng.multinomial(round(self.draws.sum()), self.draws / self.draws.sum())
        drawn = np.flatnonzero(counts)
        refitted = self._refit(self.rows[drawn], (self.weights * counts / self.draws)[drawn], rng)
        return best_jaccard(self.labels, refitted.labels(self.rows), self.weights, len(self.centroids))

    def _refit(self, rows: Floats, weights: Floats, rng: np.random.Generator) -> Assigner:
        """A fresh search. A start from the fit would stay where it is, so that only stands in for one that fails."""
        geometry = self.options.geometry
        problem = search_problem(rows, weights, self.centroids, geometry, complete=False)
        search = Search(problem, rng, _TOLERANCE, trail_share=0)
        fresh = search.run(rows[greedy_rows(rows, weights, len(self.centroids), rng)], _SEARCH_WORK)
        if self.size_shares is None:
            return Assigner(_unless_failed(fresh, search.run(self.centroids, budget=0)).centroids)

        def within_limits(start: Floats, iterations: int) -> Solution:
            limited = LimitedSearch(rows, weights, (minimum, maximum), geometry, rng)
            limited.budget = iterations * iteration_work(len(rows), *start.shape)
            return limited.converge(start)

        minimum, maximum = self.size_shares * weights.sum()
        from_fit = within_limits(self.centroids, _ITERATIONS_FROM_FIT)
        return _unless_failed(within_limits(fresh.centroids, _FRESH_ITERATIONS), from_fit).assigner


def _unless_failed(fresh: Found, from_fit: Found) -> Found:
    return from_fit if fresh.cost > _SEARCH_FAILED * from_fit.cost else fresh


def _draws(sample: Sample) -> Floats:
    """A point that a sample drew by chance is one draw, however many rows it stands for."""
    return sample.copies if sample.complete else np.minimum(sample.weights / sample.weights.min(), sample.copies)


def _narrowed(rows: Rows, weights: Floats, centroids: Floats, geometry: Geometry) -> tuple[Floats, Floats]:
    """Dense rows and centroids. Wide ones are projected on their leading axes."""
    if rows.shape[1] <= _MAX_AXES:
        return for_kernel(to_dense(rows)), centroids
    basis = rough_basis(rows, weights, min(_AXES_PER_CLUSTER * len(centroids), _MAX_AXES - 1))
    return geometry.normalize(for_kernel(rows @ basis))[0], geometry.normalize(centroids @ basis)[0]
