"""The single rows that the report shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Labels, Mask, Rows
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.evaluate.overlap import other_clusters
from kmeans_spark.kmeans.runs.measure import EXTREMES_PER_CLUSTER

MAX_ROWS = 4000
MAX_LISTED_CLUSTERS = 1500  # the largest have their centroids and some rows on the map
_MAX_OTHER_CLUSTERS = 5  # per row
_MAX_LISTED_OUTLIERS, _MAX_FETCHED_OUTLIERS = 20, 600
_DISTANCES_PER_BATCH = 1 << 20


@dataclass(frozen=True)
class DisplayedRows:
    """n rows with their clusters."""

    points: Rows  # (n, d), in the units clustered
    names: Sequence[str]  # empty for a row that has no name
    labels: Labels
    distances: Floats
    is_outlier: Mask  # beyond the cutoff of a fit that trims
    also: Sequence[list[int]]  # each row's other clusters under `overlap`, nearest first
    complete: bool = True  # every row that was clustered is here
    has_extremes: bool = True  # each cluster's nearest and farthest rows are here

    def members(self, cluster: int) -> Ints:
        """The indices of a cluster's rows, nearest to its centroid first."""
        members = np.flatnonzero(self.labels == cluster)
        return members[np.argsort(self.distances[members], kind="stable")]

    def thinned(self, size: int) -> "DisplayedRows":
        """About `size` rows. Each cluster keeps its share or more, from its nearest row to its farthest."""
        if len(self.names) <= size:
            return self
        parts, clusters = [], np.unique(self.labels).tolist()
        minimum = max(min_rows_per_cluster(size, len(clusters)), 2)
        for members in map(self.members, clusters):
            count = min(len(members), max(len(members) * size // len(self.names), minimum))
            parts.append(members[np.linspace(0, len(members) - 1, count).round().astype(int)])
        return self._picked(np.sort(np.concatenate(parts)))

    def shuffled(self) -> "DisplayedRows":
        """The same rows in a random order, which is the same every time."""
        return self._picked(np.random.default_rng(0).permutation(len(self.names)))

    def _picked(self, kept: Ints) -> "DisplayedRows":
        return replace(
            self,
            points=self.points[kept],
            names=[self.names[at] for at in kept],
            labels=self.labels[kept],
            distances=self.distances[kept],
            is_outlier=self.is_outlier[kept],
            also=[self.also[at] for at in kept],
            complete=self.complete and len(kept) == len(self.names),
        )


def label_rows(points: Rows, names: Sequence[str], assigner: Assigner, overlap: float | None) -> DisplayedRows:
    """Give (n, d) points the clusters that they have in the assignments."""
    labels, to_distances = assigner.labels(points), assigner.geometry.distances
    also: list[list[int]] = [[] for _ in names]
    if overlap is not None:
        size = max(_DISTANCES_PER_BATCH // assigner.shape[0], 1)
        for batch in (slice(start, start + size) for start in range(0, len(names), size)):
            distances = to_distances(assigner.all_squared_distances(points[batch]))
            counts, others = other_clusters(distances, labels[batch], overlap)
            also[batch] = [part[:_MAX_OTHER_CLUSTERS].tolist() for part in np.split(others, np.cumsum(counts)[:-1])]
    squared = assigner.squared_distances(points, labels)
    return DisplayedRows(points, names, labels, to_distances(squared), assigner.outliers(squared), also)


def min_rows_per_cluster(rows: int, k: int) -> int:
    """How many of a map's rows a cluster gets, however small its share of the data."""
    return int(np.clip(rows // (2 * k), 1, 30))


def examples_per_cluster(k: int) -> int:
    """How many typical rows a card lists, and as many of the farthest."""
    return EXTREMES_PER_CLUSTER if k <= 12 else 3 if k <= 200 else 1


def listed_outliers(k: int) -> int:
    """How many outliers the page lists. So many are fetched from each cluster, in case it has them all."""
    return int(np.clip(_MAX_FETCHED_OUTLIERS // k, examples_per_cluster(k), _MAX_LISTED_OUTLIERS))
