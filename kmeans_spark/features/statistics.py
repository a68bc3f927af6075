"""What the features look like before they are filled and scaled."""

from dataclasses import dataclass

from kmeans_spark.core.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class FeatureStatistics:
    """One entry a feature, over its filled cells, after one-hot encoding and logarithms."""

    rows: int
    missing: Ints
    mean: Floats
    spread: Floats  # standard deviation
    least: Floats
    most: Floats
    two_valued: Mask
