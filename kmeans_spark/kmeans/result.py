"""What a fit returns, as plain data. Centroids and costs are in the units clustered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from kmeans_spark.kernels.arrays import Floats, Ints, Rows
from kmeans_spark.kmeans.assigner import Assigner


@dataclass(frozen=True)
class Iteration:
    """One turn of Lloyd's loop."""

    cost: float  # of the centroids that the iteration started from
    shift: float  # the farthest that a centroid then moved
    threshold: float
    seconds: float


@dataclass(frozen=True)
class Run:
    """How one start ended."""

    cost: float
    iterations: int
    converged: bool


@dataclass(frozen=True)
class Snapshot:
    """Centroids on the way to the result, numbered as the result is."""

    phase: Literal["start", "search", "iteration"]
    step: int  # counted from 1 within its phase, with gaps where snapshots were thinned out
    centroids: Floats
    cost: float | None  # estimated from the sample during the search


@dataclass(frozen=True)
class Sample:
    """Distinct points, in an order that depends on their values and the seed alone."""

    rows: Rows
    weights: Floats  # the weight of the data that each stands for
    copies: Floats  # the number of rows that each stands for
    complete: bool  # every point is here


@dataclass(frozen=True)
class Scores:
    """How well one clustering separates the points. None where a score is undefined, as for k = 1."""

    k: int
    cost: float
    silhouette: float | None
    calinski_harabasz: float | None
    davies_bouldin: float | None
    cluster_silhouettes: tuple[float | None, ...]
    cluster_davies_bouldin: tuple[float | None, ...]
    silhouette_points: int  # how many distinct points the silhouette was computed on


@dataclass(frozen=True)
class Choice:
    """How k was chosen from a range."""

    k_scores: tuple[Scores, ...]
    reason: str
    has_structure: bool
    close_ks: tuple[int, ...] = ()  # where no k clearly wins: those that score about as well as the best


@dataclass(frozen=True)
class Clustering:
    """The result of a fit. Arrays have an entry for each cluster."""

    assigner: Assigner  # the centroids, and any prices or cutoff
    sizes: Ints  # rows in each cluster, outliers too, less those of weight 0
    weights: Floats  # their total weight
    outlier_sizes: Ints  # the part of those two that is beyond the cutoff. It adds nothing to the costs and means.
    outlier_weights: Floats
    costs: Floats  # each cluster's part of the cost
    mean_distances: Floats
    nearest: Floats  # each cluster's few least distances, as in `Extremes`
    farthest: Floats
    means: Floats  # of each cluster's points: where one more iteration would put its centroid
    history: tuple[Iteration, ...]
    converged: bool
    runs: tuple[Run, ...]  # every start for this k; the least cost won
    trail: tuple[Snapshot, ...]  # ends with `centroids`, and may hold nothing else when k·d is huge
    sample: Sample  # a few thousand points drawn by weight; never saved
    choice: Choice | None
    resumed_after: int | None = None  # the iteration of the checkpoint that the fit went on from

    @property
    def centroids(self) -> Floats:
        """(k, d)"""
        return self.assigner.centroids

    @property
    def outlier_rows(self) -> int:
        """How many rows are beyond the cutoff."""
        return int(self.outlier_sizes.sum())

    @property
    def cost(self) -> float:
        """The weighted sum of squared distances to the centroids; for cosine, of 1 − cos."""
        return float(self.costs.sum())


@dataclass(frozen=True)
class Progress:
    """Where a fit has got to."""

    phase: str
    iteration: int | None = None
    cost: float | None = None
    shift: float | None = None


ProgressListener: TypeAlias = Callable[[Progress], None]
