"""How well a clustering separates the points."""

from collections.abc import Sequence

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Labels
from kmeans_spark.kmeans.assigner import Assigner, squared_gaps
from kmeans_spark.kmeans.data.blocks import as_block
from kmeans_spark.kmeans.evaluate.far_rows import without_outliers
from kmeans_spark.kmeans.geometry import Geometry
from kmeans_spark.kmeans.result import Clustering, Sample, Scores

_CHUNK_VALUES = 1 << 20
# Past this k, Davies–Bouldin compares a cluster with its nearest neighbours only.
_MAX_K_FOR_ALL_PAIRS, _NEIGHBOURS = 1024, 16
_MAX_SCORED_CLUSTERS = 2048  # by Davies–Bouldin. Of more, so many are picked evenly, and the work grows only as k.
_MIN_POINTS_PER_CLUSTER = 3  # of a sample; with fewer, most points seem alone in their clusters


def score(clusterings: Sequence[Clustering], geometry: Geometry) -> list[Scores]:
    """The scores of each clustering, less its outliers. They share one sample, and so the distances within it."""
    clusterings = without_outliers(clusterings)
    sample = clusterings[0].sample
    # A sample that is too thin for a clustering counts as one cluster, which has no silhouette.
    max_k = np.inf if sample.complete else len(sample.weights) / _MIN_POINTS_PER_CLUSTER
    labellings = [
        found.assigner.labels(sample.rows) if len(found.sizes) <= max_k else np.zeros(len(sample.weights), np.int32)
        for found in clusterings
    ]
    results = []
    for clustering, labels, values in zip(
        clusterings, labellings, silhouettes(sample, labellings, geometry), strict=True
    ):
        k = len(clustering.centroids)
        with np.errstate(invalid="ignore"):
            by_cluster = np.bincount(labels, values * sample.weights, k) / np.bincount(labels, sample.weights, k)
        worst_ratios = _davies_bouldin(clustering, geometry)
        defined = worst_ratios[np.isfinite(worst_ratios)]
        results.append(
            Scores(
                k=k,
                cost=clustering.cost,
                silhouette=_number(np.average(values, weights=sample.weights)),
                calinski_harabasz=_calinski_harabasz(clustering, geometry),
                davies_bouldin=float(defined.mean()) if len(defined) else None,
                cluster_silhouettes=tuple(map(_number, by_cluster)),
                cluster_davies_bouldin=tuple(map(_number, worst_ratios)),
                silhouette_points=len(sample.weights),
            )
        )
    return results


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def silhouettes(sample: Sample, labellings: Sequence[Labels], geometry: Geometry) -> Floats:
    """(labellings, points). A repeated row counts as often as it occurs; a row alone in its cluster scores 0."""
    from scipy import sparse

    count, weights = len(sample.weights), sample.weights
    # A point is not its own neighbour, but its copies are. In a sample, one row stands for many.
    own = weights / sample.copies * (1 if sample.complete else sample.copies.min())
    members = [
        sparse.csr_array((weights, (np.unique(labels, return_inverse=True)[1], np.arange(count))))
        for labels in labellings
    ]
    slots = [member.tocsc().indices for member in members]
    values = np.full((len(labellings), count), np.nan)
    if all(member.shape[0] == 1 for member in members):
        return values
    rows = as_block(sample.rows).near_origin()
    norms, size = _squared_lengths(rows), max(_CHUNK_VALUES // count, 1)
    for start in range(0, count, size):
        chunk = slice(start, start + size)
        distances = geometry.distances(_squared_distances(rows, norms, chunk))
        for at, member in enumerate(members):
            if member.shape[0] > 1:
                totals, masses, mine = member @ distances, member.sum(axis=1), slots[at][chunk]
                columns, others = np.arange(len(mine)), masses[mine] - own[chunk]
                alone = others <= 1e-9 * masses[mine]
                within = totals[mine, columns] / np.where(alone, 1, others)
                totals[mine, columns] = np.inf
                between = (totals / masses[:, None]).min(axis=0)
                values[at, chunk] = ~alone * (between - within) / np.maximum(np.maximum(within, between), 1e-300)
    return values


def _squared_lengths(rows: Floats) -> Floats:
    return np.asarray((rows * rows).sum(axis=1))


def _squared_distances(rows: Floats, norms: Floats, chunk: slice) -> Floats:
    """(all rows, the chunk's rows)"""
    squared = as_block(rows @ rows[chunk].T).to_dense()
    squared *= -2
    squared += norms[:, None]
    squared += norms[chunk]
    np.fill_diagonal(squared[chunk], 0)
    return np.maximum(squared, 0, out=squared)


def _calinski_harabasz(clustering: Clustering, geometry: Geometry) -> float | None:
    centroids, weights = clustering.centroids, clustering.weights
    k, rows = len(centroids), int(clustering.sizes.sum())
    if not (1 < k < rows and clustering.cost > 0):
        return None
    centred = centroids - centroids[0]
    middle = np.average(centred, axis=0, weights=weights)
    between = float((weights * squared_gaps(centred, np.broadcast_to(middle, centred.shape))).sum())
    return _number(between * geometry.cost_factor * (rows - k) / (clustering.cost * (k - 1)))


def _davies_bouldin(clustering: Clustering, geometry: Geometry) -> Floats:
    """For each cluster, the worst ratio of its and another's spread to the distance between them."""
    spreads, k = clustering.mean_distances, len(clustering.centroids)
    if k > _MAX_K_FOR_ALL_PAIRS:
        scored, worst = np.arange(0, k, -(-k // _MAX_SCORED_CLUSTERS)), np.full(k, np.nan)
        others, squared = Assigner(clustering.centroids).nearest_several(clustering.centroids[scored], _NEIGHBOURS + 1)
        worst[scored] = _worst_ratios(spreads[scored, None] + spreads[others], geometry.distances(squared))
        return worst
    centroids = as_block(clustering.centroids).near_origin()
    squared = _squared_distances(centroids, _squared_lengths(centroids), slice(None))
    return _worst_ratios(spreads[:, None] + spreads, geometry.distances(squared)) if k > 1 else np.full(1, np.nan)


def _worst_ratios(spreads: Floats, gaps: Floats) -> Floats:
    worst: Floats = (spreads / np.where(gaps > 0, gaps, np.inf)).max(axis=1)
    return worst
