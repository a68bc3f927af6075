"""The centroids on the way to a result, thinned out to a bounded size."""

from dataclasses import dataclass, field, replace
from typing import Literal

from kmeans_spark.core.arrays import Floats, Ints
from kmeans_spark.core.result import Snapshot

_MOST_SNAPSHOTS = 128
_MOST_BYTES = 1 << 26


@dataclass
class Trail:
    share: float = 1.0  # of the memory for trails, which runs divide among them
    snapshots: list[Snapshot] = field(default_factory=list)

    def add(
        self, phase: Literal["start", "search", "iteration"], step: int, centroids: Floats, cost: float | None
    ) -> None:
        room = min(_MOST_SNAPSHOTS, int(_MOST_BYTES * self.share) // centroids.nbytes)
        if not room:
            return
        if phase == "start" and self.snapshots:  # the search ended here, and now the cost is known exactly
            self.snapshots[-1] = replace(self.snapshots[-1], centroids=centroids, cost=cost)
            return
        self.snapshots.append(Snapshot(phase, step, centroids, cost))
        if len(self.snapshots) > max(room, 2):
            # Later steps are the smaller ones, so they are the first to go.
            del self.snapshots[max(room // 2, 1) : -1 : 2]

    def keep_clusters(self, clusters: Ints) -> None:
        self.snapshots = [replace(shot, centroids=shot.centroids[clusters]) for shot in self.snapshots]
