"""Everything that a page says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kmeans_spark.kernels.arrays import Ints
from kmeans_spark.kmeans.evaluate.far_rows import cutoff_distance, without_outliers
from kmeans_spark.kmeans.evaluate.stability import Stability
from kmeans_spark.kmeans.result import Clustering, Scores
from kmeans_spark.report.content.contrast import Contrast, largest
from kmeans_spark.report.content.displayed_rows import DisplayedRows
from kmeans_spark.report.content.feature_info import FeatureInfo
from kmeans_spark.report.content.map_plane import Plane, plane_for
from kmeans_spark.report.content.profiles import Profile


@dataclass(frozen=True)
class Findings:
    """The input of `drawing`. Spark has done its part by the time that this is made."""

    clustering: Clustering
    scores: Scores
    features: FeatureInfo
    contrast: Contrast
    descriptions: Sequence[str]
    displayed: DisplayedRows
    rows: int  # in the input, clustered or not
    every_name: Sequence[tuple[str, int]] = ()  # with its cluster, if not all rows are displayed but they are few
    profiles: Mapping[str, Profile] = field(default_factory=dict)  # of the columns that Spark summarised
    filled_cells: Mapping[str, int] = field(default_factory=dict)  # by column, where there are any
    stability: Stability | None = None
    has_names: bool = False  # the input names its rows, even if the displayed ones have no names
    is_weighted: bool = False
    title: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)  # columns, and why

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.clustering.sizes)

    @property
    def cutoff(self) -> float | None:
        """The distance past which a row is an outlier, if the fit trimmed any."""
        return cutoff_distance(self.clustering.assigner)

    @cached_property
    def plane(self) -> Plane:
        """The axes of the map. Outliers have no say in them."""
        return plane_for(without_outliers([self.clustering])[0].sample, self.features)

    @property
    def other_columns(self) -> dict[str, Profile]:
        """The profiles of the columns that were not clustered."""
        clustered = set(self.features.columns)
        return {name: profile for name, profile in self.profiles.items() if name not in clustered}

    def largest_clusters(self, count: int) -> Ints:
        """The numbers of the `count` largest clusters, ascending."""
        return np.sort(largest(self.clustering.sizes, count))
