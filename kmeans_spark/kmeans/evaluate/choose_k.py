"""Choosing one of several k, and telling whether the data has clusters at all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.assigner import nearest
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.evaluate.far_rows import without_far_rows, without_outliers
from kmeans_spark.kmeans.evaluate.principal_components import principal_spreads
from kmeans_spark.kmeans.evaluate.scores import score, silhouettes
from kmeans_spark.kmeans.geometry import EUCLIDEAN, Geometry
from kmeans_spark.kmeans.init.search import Search, search_problem
from kmeans_spark.kmeans.init.seeding import greedy_rows
from kmeans_spark.kmeans.result import Choice, Clustering, Sample, Scores
from kmeans_spark.kmeans.sampling.priority import thinned

_REFERENCES = 3  # uniform clouds, whose scatter shows what chance can do
_REFERENCE_POINTS = 2000
_REFERENCE_WORK = 10**8  # cycles of search on each: a twentieth of a second
_REFERENCE_TOLERANCE = 1e-5
_MIN_ROWS_PER_CLUSTER = 3  # on average. As k nears the number of rows, Calinski–Harabasz grows without bound.
_MIN_LEAD = 0.02  # of silhouette
_MAX_LEAD_OF_EQUALS = 0.1  # of the best merit, however few the rows
_TRIFLING_LEAD = 0.2  # over k. One more real cluster raises the merit by about 1 / k to 3 / k.
_ROWS_OF_A_REAL_CLUSTER = 20  # so many far rows are structure, if the rest has none


def choose(clusterings: Sequence[Clustering], geometry: Geometry, seed: int) -> tuple[int, Choice]:
    """The index of the chosen clustering among them, and why."""
    clusterings = without_outliers(clusterings)
    scores = score(clusterings, geometry)
    first, last = scores[0].k, scores[-1].k
    rows = clusterings[0].sizes.sum()
    exact = [at for at, found in enumerate(scores) if found.cost == 0 and 2 * found.k <= rows]
    if exact:
        reason = f"k = {scores[exact[0]].k} is the least k at which every row sits on its centroid."
        return exact[0], Choice(tuple(scores), reason, has_structure=True)
    rated = [at for at, found in enumerate(scores) if found.calinski_harabasz and found.silhouette is not None]
    if not rated:
        reason = f"k = {first} is the least of the range; there are too few distinct rows to compare values of k."
        return 0, Choice(tuple(scores), reason, has_structure=False)

    rated = [at for at in rated if scores[at].k * _MIN_ROWS_PER_CLUSTER <= rows] or rated[:1]
    ranking = _rank([clusterings[at] for at in rated], [scores[at] for at in rated], geometry, seed)
    close_ks = tuple(scores[rated[at]].k for at in ranking.close)
    reason = _reason(close_ks, range(first, scores[rated[-1]].k + 1), last, ranking)
    choice = Choice(tuple(scores), reason, ranking.has_structure, close_ks if len(close_ks) > 1 else ())
    return rated[ranking.close[0]], choice


@dataclass(frozen=True)
class _Ranking:
    close: list[int]  # the clusterings that are as good as the best, or nearly. The first is chosen.
    far_rows: int  # that were left aside
    has_structure: bool


def _reason(close_ks: Sequence[int], compared: range, top: int, ranking: _Ranking) -> str:
    k, count = close_ks[0], ranking.far_rows
    among = f"k = {compared[0]} to {compared[-1]}"
    aside = f", leaving aside {count:,} far {'row' if count == 1 else 'rows'}" if count else ""
    if len(close_ks) == 1:
        reason = f"Of {among}, k = {k} gives the clusters that are most alike within and best set apart{aside}."
    else:
        listed = f"{', '.join(map(str, close_ks[:-1]))} and {close_ks[-1]}"
        reason = (
            f"There is no clear winner from {among}: {listed} clusters fit the data about equally well{aside}. "
            f"k = {k} was chosen as the simplest; any of them will do if it suits your purpose better."
        )
    if not ranking.has_structure:
        return f"{reason} But the data shows no cluster structure: evenly spread data would split as cleanly."
    return f"{reason} That is the top of the range, so a larger k may be better still." if k == top else reason


def _rank(clusterings: Sequence[Clustering], scores: Sequence[Scores], geometry: Geometry, seed: int) -> _Ranking:
    rng = np.random.default_rng(seed % 2**64)
    # Cutting off one far row beats any real split on both scores, so k is chosen on the other rows.
    far_rows, trimmed = without_far_rows(clusterings, geometry)
    if far_rows and (merits := _merits(trimmed, score(trimmed, geometry))).max() > 0:
        # A larger k that only gives more far rows a centroid each is no other choice.
        first_of_size: dict[int, int] = {}
        for at in _near_equals(trimmed, merits):
            first_of_size.setdefault(len(trimmed[at].sizes), at)
        close = list(first_of_size.values())
        has_structure = _beats_chance(trimmed[int(merits.argmax())], rng)
        if has_structure or far_rows < _ROWS_OF_A_REAL_CLUSTER:
            return _Ranking(close, far_rows, has_structure)
    merits = _merits(clusterings, scores)
    return _Ranking(_near_equals(clusterings, merits), 0, _beats_chance(clusterings[int(merits.argmax())], rng))


def _near_equals(clusterings: Sequence[Clustering], merits: Floats) -> list[int]:
    """The best, and those that it leads by no more than chance could give, or by too little to matter."""
    best = clusterings[int(merits.argmax())]
    weights, rows, best_costs = best.sample.weights, best.sizes.sum(), _relative_costs(best)

    def is_close(other: Clustering, merit: float) -> bool:
        if merit < (1 - _MAX_LEAD_OF_EQUALS) * merits.max():
            return False
        # Both are measured on the same rows, so only the rows that they treat differently add to the error.
        error = np.sqrt(np.average((_relative_costs(other) - best_costs) ** 2, weights=weights) / rows)
        return bool(merit >= (1 - max(2 * error, _TRIFLING_LEAD / len(best.sizes))) * merits.max())

    return [at for at, other in enumerate(clusterings) if other is best or is_close(other, merits[at])]


def _relative_costs(clustering: Clustering) -> Floats:
    """Each sampled point's squared distance to its centroid, over the mean of those."""
    sample, assigner = clustering.sample, clustering.assigner
    squared = assigner.squared_distances(sample.rows, assigner.labels(sample.rows))
    relative: Floats = squared / (np.average(squared, weights=sample.weights) or 1)
    return relative


def _merits(clusterings: Sequence[Clustering], scores: Sequence[Scores]) -> Floats:
    """Calinski–Harabasz times silhouette: the first alone drifts up with k, and the second favours coarse cuts."""
    products = np.array([(found.calinski_harabasz or 0) * (found.silhouette or 0) for found in scores])
    k, rows = np.array([found.k for found in scores]), clusterings[0].sizes.sum()
    # With no clusters to find, cost falls as k^(−2/d). Calinski–Harabasz allows for that only from d = 2 up.
    exponent = 2 / min(_dimension_within(clusterings[-1]), 2)
    # Among few rows, cuts find chance gaps: a cluster uses up a row's freedom for its border as well as its mean.
    freedom = np.maximum(rows - 2 * k, 1) / np.maximum(rows - k, 1)
    merits: Floats = products * k ** (1 - exponent) * freedom**exponent
    return merits


def _dimension_within(clustering: Clustering) -> float:
    """In how many directions rows scatter about their centroids: 1 for a single feature, or for rows on a line."""
    sample, centroids = clustering.sample, clustering.centroids
    if as_block(sample.rows).is_sparse:
        return float(centroids.shape[1])
    residuals = sample.rows - centroids[clustering.assigner.labels(sample.rows)]
    spreads = principal_spreads(residuals, sample.weights)
    variances = (spreads / spreads.max()) ** 2 if spreads.any() else np.ones(2)
    return float(variances.sum() ** 2 / (variances**2).sum())


def _beats_chance(clustering: Clustering, rng: np.random.Generator) -> bool:
    """Whether the silhouette is above what data of the same spread but no clusters gives for this k.

    The references are uniform and normal along the principal axes. All distances here are Euclidean.
    """
    k = len(clustering.centroids)
    sample = thinned(clustering.sample, max(_REFERENCE_POINTS, 10 * k))
    spreads = principal_spreads(sample.rows, sample.weights)
    shape = int(min(sample.copies.sum(), max(_REFERENCE_POINTS, 10 * k))), len(spreads)
    clouds = [rng.uniform(-(3**0.5), 3**0.5, shape) for _ in range(_REFERENCES)] + [rng.normal(size=shape)]
    references = [_silhouette_of_cloud(cloud * spreads, k, rng) for cloud in clouds]
    lead = max(_MIN_LEAD, 2 * float(np.std(references[:_REFERENCES], ddof=1)))
    by_chance = max(float(np.mean(references[:_REFERENCES])), references[-1]) + lead
    return _mean_silhouette(sample, clustering.centroids) > by_chance


def _mean_silhouette(sample: Sample, centroids: Floats) -> float:
    values = silhouettes(sample, [nearest(sample.rows, centroids)], EUCLIDEAN)[0]
    return float(np.average(values, weights=sample.weights))


def _silhouette_of_cloud(cloud: Floats, k: int, rng: np.random.Generator) -> float:
    ones = np.ones(len(cloud))
    start = cloud[greedy_rows(cloud, ones, k, rng)]
    search = Search(
        search_problem(cloud, ones, start, EUCLIDEAN, complete=False), rng, _REFERENCE_TOLERANCE, trail_share=0
    )
    return _mean_silhouette(Sample(cloud, ones, ones, True), search.run(start, _REFERENCE_WORK).centroids)
