"""One run of Lloyd's loop from one start, with its history."""

import time
from dataclasses import dataclass, field

import numpy as np

from kmeans_spark.kernels.arrays import Ints
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.lloyd import lloyd
from kmeans_spark.kmeans.result import Iteration
from kmeans_spark.kmeans.runs.delta_sums import DeltaSums, RunningTotals
from kmeans_spark.kmeans.sampling.priority import farthest
from kmeans_spark.kmeans.stopping import has_converged, has_stalled, threshold_rule
from kmeans_spark.kmeans.sums import ClusterSums
from kmeans_spark.kmeans.trail import Trail


@dataclass
class LloydRun:
    """The state of a run between two passes. A checkpoint holds all of it."""

    assigner: Assigner
    trail: Trail
    min_saving: float = 0.0
    history: list[Iteration] = field(default_factory=list)
    converged: bool = False
    totals: RunningTotals = field(default_factory=RunningTotals)
    result: Assigner = field(init=False)  # the last assigner, settled. A run that resumes settles it again.

    def finish(self, data: Dataset, options: FitOptions) -> None:
        """Iterate until the run converges or reaches its limit."""
        # The cost of plain k-means always falls. With whole rows under limits, or a cutoff that lags, it can cycle.
        watched = self.history if (options.limits or options.outliers) and options.threshold is None else ()
        threshold_for = threshold_rule(options.threshold, self.min_saving, watched)
        summed = DeltaSums(data, self.totals)
        while True:
            self._started = time.perf_counter()
            left = 0 if self.converged else options.max_iterations - len(self.history)
            first = self.assigner if self.history else self.assigner.adapted(summed)
            settled = lloyd(summed, first, threshold_for, left, self._record).settled(summed)
            sizes = self.totals.sums(data, settled).sizes
            if self.history and not sizes.all():
                if farthest(data, self.assigner, 1) is None:  # there are fewer distinct points than clusters
                    settled = self._keep_clusters(summed, np.flatnonzero(sizes))
                else:  # even a move under the threshold can take a cluster's last points
                    self.converged = False
            if self.converged or len(self.history) >= options.max_iterations or has_stalled(watched):
                self.result = settled
                return

    def _record(self, before: Assigner, after: Assigner, sums: ClusterSums, shift: float, threshold: float) -> None:
        cost, now = float(sums.costs.sum()) * before.geometry.cost_factor, time.perf_counter()
        self.trail.add("iteration" if self.history else "start", max(len(self.history), 1), before.centroids, cost)
        self.history.append(Iteration(cost, shift, threshold, now - self._started))
        empty = sums.weights == 0
        refilled = not np.array_equal(before.centroids[empty], after.centroids[empty])
        lagging = shift == 0 and before.cutoff != after.cutoff  # the next pass trims other rows
        self.converged = has_converged(shift, threshold) and not refilled and not lagging
        self.assigner, self._started = after, now

    def _keep_clusters(self, data: Dataset, kept: Ints) -> Assigner:
        self.assigner = self.assigner.picked(kept)
        self.trail.keep_clusters(kept)
        return self.assigner.settled(data)
