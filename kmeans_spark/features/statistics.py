"""What the features look like before they are filled and scaled."""

from dataclasses import dataclass

import numpy as np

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

    @classmethod
    def blank(cls, rows: int, missing: Ints) -> "FeatureStatistics":
        """Where there was nothing to measure."""
        zeros = np.zeros(len(missing))
        return cls(rows, missing, zeros, zeros, zeros, zeros, zeros.astype(bool))
