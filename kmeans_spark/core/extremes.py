"""The few least and greatest distances in each cluster. They let a report find those rows without sorting the data."""

from dataclasses import dataclass

import numpy as np

from kmeans_spark.core.arrays import Floats, Labels, index
from kmeans_spark.core.compiled import kernel

FEW = 5


@dataclass(frozen=True)
class Extremes:
    nearest: Floats  # (k, FEW), ascending; infinity where a cluster has fewer rows
    farthest: Floats  # descending; minus infinity

    @classmethod
    def of(cls, distances: Floats, labels: Labels, k: int) -> "Extremes":
        nearest, negated = np.full((2, k, FEW), np.inf)
        _keep_least(nearest, 1.0, distances, labels)
        _keep_least(negated, -1.0, distances, labels)
        return cls(nearest, -negated)

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes(_least_of(self.nearest, other.nearest), -_least_of(-self.farthest, -other.farthest))


def _least_of(some: Floats, others: Floats) -> Floats:
    return np.sort(np.hstack([some, others]))[:, :FEW]


@kernel
def _keep_least(least: Floats, sign: float, values: Floats, labels: Labels) -> None:
    for row in range(len(values)):
        cluster, value = index(labels[row]), sign * values[row]
        if value < least[cluster, FEW - 1]:
            for at in range(FEW):
                if value < least[cluster, at]:
                    value, least[cluster, at] = least[cluster, at], value
