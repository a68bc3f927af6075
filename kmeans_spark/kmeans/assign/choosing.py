"""The assigner that a fit's options call for."""

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.assign.limited import LimitedAssigner
from kmeans_spark.kmeans.assign.trimmed import TrimmedAssigner
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats


class LimitedTrimmedAssigner(LimitedAssigner, TrimmedAssigner):
    """The prices come first, and count every row. Outliers are then the farthest from their own centroids."""


def assigner_for(centroids: Floats, options: FitOptions, stats: DatasetStats) -> Assigner:
    """One with these centroids, which has yet to find any prices or cutoff."""
    if options.limits:
        kind = LimitedTrimmedAssigner if options.outliers else LimitedAssigner
        return kind(centroids, options.geometry).replaced(limits=options.limits, stats=stats, share=options.outliers)
    if options.outliers:
        return TrimmedAssigner(centroids, options.geometry).replaced(share=options.outliers)
    return Assigner(centroids, options.geometry)
