"""What shapes a fit. Values are validated where they enter the program."""

from dataclasses import dataclass
from typing import Literal

from kmeans_spark.kmeans.geometry import EUCLIDEAN, Geometry
from kmeans_spark.kmeans.size_limits import SizeLimits
from kmeans_spark.options import DEFAULT_MAX_ITERATIONS, DEFAULT_SEED


@dataclass(frozen=True)
class FitOptions:
    """The options of the algorithm. `threshold=None` takes it from the spread of the clusters."""

    ks: range  # one value, or several to choose from
    geometry: Geometry = EUCLIDEAN
    init: Literal["auto", "random", "k-means++"] = "auto"
    runs: int = 1
    threshold: float | None = None
    max_iterations: int = DEFAULT_MAX_ITERATIONS
    seed: int = DEFAULT_SEED
    limits: SizeLimits | None = None
    outliers: float = 0.0  # the share of the weight to trim
