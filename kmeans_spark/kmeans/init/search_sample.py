"""The samples that initializers work on, and their sizes."""

from dataclasses import dataclass, replace

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Rows, for_kernel
from kmeans_spark.kmeans.assigner import Assigner, nearest
from kmeans_spark.kmeans.data.blocks import as_block, to_dense
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.init.seeding import greedy_rows, greedy_trials
from kmeans_spark.kmeans.init.start import random_stream
from kmeans_spark.kmeans.result import Sample
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.sampling.priority import draw, mean_cost_of, thinned

_SMALL_SAMPLE = 5000  # for the scores, and the minimum for anything else
_MAX_POINTS = 1 << 17
_SAMPLE_VALUES = 1 << 23  # 64 MiB of float64, unless k needs more
_MAX_SAMPLE_VALUES = 1 << 25
_POINTS_PER_CLUSTER = 32  # fewer, and the search would fit the sample's noise
_AMPLE_POINTS_PER_CLUSTER = 4096  # they place a centroid to within a 64th of its cluster's radius
_DATA_PER_POINT = 32
_SEEDING_POINTS_PER_CLUSTER = 8
_SKETCH_WIDTH = 256
_MAX_SEEDING_WORK = 1 << 35  # squared differences: about a second


def small_sample_size(stats: DatasetStats) -> int:
    """The size of the sample that a result keeps, for its scores and its report."""
    return max(min(_SMALL_SAMPLE, int(_SAMPLE_VALUES / max(stats.values_per_row, 1))), 16)


def first_sample(data: Dataset, stats: DatasetStats, options: FitOptions, seeding: bool) -> Sample:
    """Drawn by weight. It is all of the data where that fits the search. `seeding`: no start was given."""
    k = options.ks[-1]
    if not seeding or options.init == "random":
        size = max(small_sample_size(stats), 2 * k if seeding else 0)
    else:
        size = _search_sample_size(stats, k)
        if stats.count > size:
            size = min(max(small_sample_size(stats), _SEEDING_POINTS_PER_CLUSTER * k), size)
    return draw(data, stats, size, options.seed)


def _search_sample_size(stats: DatasetStats, k: int) -> int:
    width = max(stats.values_per_row, _SKETCH_WIDTH) if stats.sparse else stats.width
    for_clusters = max(min(_POINTS_PER_CLUSTER * k, int(_MAX_SAMPLE_VALUES / width)), 2 * k)
    size = min(_MAX_POINTS, int(_SAMPLE_VALUES / width))
    if stats.count > size:  # it cannot be all the data, so it should not take longer than the passes over that
        size = min(size, max(_AMPLE_POINTS_PER_CLUSTER * k, stats.count // _DATA_PER_POINT))
    return max(size, for_clusters, small_sample_size(stats))


@dataclass(frozen=True)
class SearchSample:
    """A sample as dense float64 rows. Sparse rows are hashed to a few columns, which keeps distances roughly."""

    sample: Sample
    rows: Floats
    is_sketch: bool

    @classmethod
    def drawn(cls, data: Dataset, stats: DatasetStats, first: Sample, options: FitOptions) -> "SearchSample":
        """`first` if that is all the data. Else a sample drawn by cost too, which catches small, far clusters."""
        if first.complete:
            return cls.of(first, options)
        k = min(options.ks[0], len(first.weights) // 2 + 1)
        rough = Assigner(to_dense(first.rows[cls.of(first, options).greedy(k, random_stream(options, 0, 0, 1))]))
        size = _search_sample_size(stats, options.ks[-1])
        return cls.of(draw(data, stats, size, options.seed, (rough, mean_cost_of(first, rough))), options)

    @classmethod
    def of(cls, sample: Sample, options: FitOptions) -> "SearchSample":
        """The sample as it is, or sketched if its rows are sparse."""
        if not as_block(sample.rows).is_sparse:
            return cls(sample, for_kernel(sample.rows, np.float64), is_sketch=False)
        rows = _sketched(sample.rows, random_stream(options, 0, 0, 2))
        return cls(sample, options.geometry.normalize(rows)[0], is_sketch=True)

    def greedy(self, k: int, rng: np.random.Generator) -> Ints:
        """Up to k rows by greedy k-means++, among as many as can be afforded."""
        affordable = _MAX_SEEDING_WORK // (k * greedy_trials(k) * (self.rows.shape[1] + 16))
        numbered = replace(self.sample, rows=np.arange(len(self.rows)))
        few = thinned(numbered, max(affordable, _SEEDING_POINTS_PER_CLUSTER * k))
        rows = self.rows if few is numbered else self.rows[few.rows]
        picks: Ints = few.rows[greedy_rows(rows, few.weights, k, rng)]
        return picks

    def unsketched(self, centroids: Floats, k: int) -> Floats:
        """(k, d): the means of the sparse rows that these centroids of their sketches gather."""
        from scipy.sparse import csr_array

        labels, weights = nearest(self.rows, centroids), self.sample.weights
        shares = weights / np.bincount(labels, weights)[labels]
        members = csr_array((shares, (labels, np.arange(len(labels)))), shape=(k, len(labels)))
        return to_dense(members @ self.sample.rows)


def _sketched(rows: Rows, rng: np.random.Generator) -> Floats:
    """The columns that vary most keep a column of their own, as all do if there is room. The rest share by chance."""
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
