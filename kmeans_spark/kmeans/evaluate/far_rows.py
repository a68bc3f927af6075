"""Setting aside outliers and a few far rows, such as typing errors, so that they decide neither scores nor k."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kmeans_spark.kernels.arrays import Mask
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.geometry import Geometry
from kmeans_spark.kmeans.result import Clustering, Sample

_SMALL_CLUSTER = 0.1  # of the weight of the median row's cluster
_FAR = 4  # RMS distances within the other clusters
_MAX_SHARE = 0.05  # of all the weight: more than this is not a few rows


def cutoff_distance(assigner: Assigner) -> float | None:
    """The cutoff as the distance that users see, or None if no rows are trimmed."""
    return None if assigner.cutoff is None else float(assigner.geometry.distances(np.array(assigner.cutoff)))


def without_outliers(clusterings: Sequence[Clustering]) -> list[Clustering]:
    """The clusterings as if the rows that they trimmed were not there.

    They go on sharing one sample, which loses the points that the last of them flags.
    """
    if not any(found.outlier_rows for found in clusterings):
        return list(clusterings)
    sample, assigner = clusterings[-1].sample, clusterings[-1].assigner
    is_outlier = assigner.outliers(assigner.squared_distances(sample.rows, assigner.labels(sample.rows)))
    sample = sample if is_outlier.all() else _picked(sample, ~is_outlier)
    return [
        replace(
            found,
            sizes=found.sizes - found.outlier_sizes,
            weights=found.weights - found.outlier_weights,
            outlier_sizes=np.zeros_like(found.sizes),
            outlier_weights=np.zeros_like(found.weights),
            sample=sample,
        )
        for found in clusterings
    ]


def without_far_rows(clusterings: Sequence[Clustering], geometry: Geometry) -> tuple[int, list[Clustering]]:
    """The number of far rows, and each clustering as measured on its sample without them.

    Far rows are those of the small, remote clusters of whichever clustering isolates the most.
    """
    reference = max(clusterings, key=lambda found: found.sizes[_far_clusters(found, geometry)].sum())
    if not (far := _far_clusters(reference, geometry)).any():
        return 0, []
    sample = _picked(reference.sample, ~far[reference.assigner.labels(reference.sample.rows)])
    return int(reference.sizes[far].sum()), [_measured_on(sample, found, geometry) for found in clusterings]


def _picked(sample: Sample, points: Mask) -> Sample:
    kept = np.flatnonzero(points)
    return Sample(sample.rows[kept], sample.weights[kept], sample.copies[kept], sample.complete)


def _far_clusters(clustering: Clustering, geometry: Geometry) -> Mask:
    weights = clustering.weights
    ascending = np.sort(weights)
    typical = ascending[np.searchsorted(np.cumsum(ascending), weights.sum() / 2)]
    small = (weights <= _SMALL_CLUSTER * typical) | ((clustering.sizes == 1) & (weights < typical / 2))
    others = Assigner(clustering.centroids[~small])
    gaps = others.squared_distances(clustering.centroids, others.labels(clustering.centroids))
    mean_square = clustering.costs[~small].sum() / geometry.cost_factor / weights[~small].sum()
    # A row in a cluster's tail is far from that cluster, but not on the scale of the whole data.
    offsets = others.centroids - np.average(others.centroids, axis=0, weights=weights[~small])
    spread = np.average((offsets**2).sum(axis=1), weights=weights[~small])
    far: Mask = small & (gaps > max(_FAR**2 * mean_square, spread))
    few = clustering.sizes[far].sum() == 1 or weights[far].sum() <= _MAX_SHARE * weights.sum()
    return far if few else np.zeros_like(far)


def _measured_on(sample: Sample, clustering: Clustering, geometry: Geometry) -> Clustering:
    """Clusters that hold none of the sample are dropped."""
    assigner = clustering.assigner
    labels = assigner.labels(sample.rows)
    costs = assigner.squared_distances(sample.rows, labels) * sample.weights * geometry.cost_factor
    used, slots = np.unique(labels, return_inverse=True)
    return replace(
        clustering,
        assigner=clustering.assigner.picked(used.astype(np.int64)),
        sizes=np.rint(np.bincount(slots, sample.copies)).astype(np.int64),
        weights=np.bincount(slots, sample.weights).astype(np.float64),
        outlier_sizes=clustering.outlier_sizes[used],
        outlier_weights=clustering.outlier_weights[used],
        costs=np.bincount(slots, costs).astype(np.float64),
        mean_distances=clustering.mean_distances[used],
        sample=sample,
    )
