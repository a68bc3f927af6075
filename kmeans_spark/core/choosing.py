"""Choosing one of several k, and telling whether the data has clusters at all."""

from collections.abc import Sequence

import numpy as np

from kmeans_spark.core.arrays import Floats, is_dense, to_dense
from kmeans_spark.core.geometry import EUCLIDEAN, Geometry
from kmeans_spark.core.nearest import nearest
from kmeans_spark.core.result import Choice, Clustering, Sample, Scores
from kmeans_spark.core.sampling import thinned
from kmeans_spark.core.scores import score, silhouettes
from kmeans_spark.core.search import Search, prepare
from kmeans_spark.core.seeding import greedy_rows

_REFERENCES = 3
_REFERENCE_POINTS = 2000
_REFERENCE_WORK = 10**8
_LEAST_ROWS_A_CLUSTER = 3  # on average. As k nears the number of rows, Calinski–Harabasz grows without bound.
_LEAST_LEAD = 0.02  # of silhouette


def choose(clusterings: Sequence[Clustering], geometry: Geometry, seed: int) -> tuple[int, Choice]:
    """The place of the chosen clustering among them, and why."""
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

    rated = [at for at in rated if scores[at].k * _LEAST_ROWS_A_CLUSTER <= rows] or rated[:1]
    best = _best(scores, rated)
    chosen = scores[best]
    reason = (
        f"Of k = {first} to {scores[rated[-1]].k}, k = {chosen.k} separates the clusters best: Calinski–Harabasz "
        f"{chosen.calinski_harabasz:,.1f} and silhouette {chosen.silhouette:.2f} have the highest product."
    )
    found, by_chance = _against_chance(clusterings[best], np.random.default_rng(seed % 2**64))
    has_structure = found > by_chance
    if not has_structure:
        reason += " But the data shows no cluster structure: evenly spread data of the same shape splits as cleanly."
    elif chosen.k == last:
        reason += " That is the top of the range, so a larger k may be better still."
    return best, Choice(tuple(scores), reason, has_structure)


def _best(scores: Sequence[Scores], rated: Sequence[int]) -> int:
    """Calinski–Harabasz alone drifts up with k in few dimensions, and the silhouette alone favours coarse cuts."""
    return max(rated, key=lambda at: (scores[at].calinski_harabasz or 0) * (scores[at].silhouette or 0))


def _against_chance(clustering: Clustering, rng: np.random.Generator) -> tuple[float, float]:
    """The silhouette found, and the most that data of the same spread but no clusters gives for this k.

    The references are uniform and normal along the principal axes. All distances here are Euclidean.
    """
    k = len(clustering.centroids)
    sample = thinned(clustering.sample, max(_REFERENCE_POINTS, 10 * k))
    spreads = _principal_spreads(sample)
    shape = int(min(sample.copies.sum(), max(_REFERENCE_POINTS, 10 * k))), len(spreads)
    clouds = [rng.uniform(-(3**0.5), 3**0.5, shape) for _ in range(_REFERENCES)] + [rng.normal(size=shape)]
    references = [_silhouette_of_cloud(cloud * spreads, k, rng) for cloud in clouds]
    lead = max(_LEAST_LEAD, 2 * float(np.std(references[:_REFERENCES], ddof=1)))
    by_chance = max(float(np.mean(references[:_REFERENCES])), references[-1]) + lead
    return _mean_silhouette(sample, clustering.centroids), by_chance


def _mean_silhouette(sample: Sample, centroids: Floats) -> float:
    values = silhouettes(sample, [nearest(sample.rows, centroids)], EUCLIDEAN)[0]
    return float(np.average(values, weights=sample.weights))


def _silhouette_of_cloud(cloud: Floats, k: int, rng: np.random.Generator) -> float:
    ones = np.ones(len(cloud))
    start = cloud[greedy_rows(cloud, ones, k, rng)]
    search = Search(prepare(cloud, ones, start, EUCLIDEAN, complete=False), rng, 1e-5, trail_share=0)
    return _mean_silhouette(Sample(cloud, ones, ones, True), search.run(start, _REFERENCE_WORK).centroids)


def _principal_spreads(sample: Sample) -> Floats:
    shares = sample.weights / sample.weights.sum()
    if is_dense(sample.rows) and sample.rows.shape[1] < len(shares):
        rows = (sample.rows - shares @ sample.rows) * np.sqrt(shares)[:, None]
        moments = rows.T @ rows
    else:
        products = to_dense(sample.rows @ sample.rows.T)
        products -= shares @ products
        products -= (products @ shares)[:, None]
        moments = products * np.sqrt(np.outer(shares, shares))
    return np.sqrt(np.maximum(np.linalg.eigvalsh(moments), 0))
