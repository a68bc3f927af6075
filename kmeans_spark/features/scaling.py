"""Filling missing values and putting features in comparable units."""

from dataclasses import dataclass

import numpy as np

from kmeans_spark.core.arrays import Floats, Rows, is_dense
from kmeans_spark.features.encoding import WIDEST_ALWAYS_DENSE, Encoding
from kmeans_spark.features.statistics import FeatureStatistics

_DIFFERENT_UNITS = 5  # times the lower median of the spreads


@dataclass(frozen=True)
class Scaling:
    """point = (value − offset) / unit, with `fill` for a missing value."""

    method: str
    fill: Floats
    offset: Floats
    unit: Floats

    @classmethod
    def choose(cls, method: str, encoding: Encoding, statistics: FeatureStatistics) -> "Scaling":
        kinds = encoding.of_features([column.kind for column in encoding.columns])
        scaled = kinds != "category"
        if method == "auto":
            scaled = kinds == "number"
            spreads = np.sort(statistics.spread[scaled & (statistics.spread > 0)])
            mixed = len(spreads) and spreads[-1] > _DIFFERENT_UNITS * spreads[(len(spreads) - 1) // 2]
            method = "standard" if mixed else "none"
        scaled &= method != "none"
        by_range = statistics.two_valued | (method == "minmax")
        offset = np.where(by_range, statistics.least, statistics.mean)
        unit = np.where(by_range, statistics.most - statistics.least, statistics.spread)
        # Rows that may be sparse are not shifted, which would fill them in. Euclidean distances are the same.
        shifted = scaled & (encoding.width <= WIDEST_ALWAYS_DENSE or bool((kinds == "number").all()))
        return cls(method, statistics.mean, np.where(shifted, offset, 0.0), np.where(scaled & (unit > 0), unit, 1.0))

    def apply(self, rows: Rows) -> Rows:
        if not is_dense(rows):
            scaled = rows.copy()
            scaled.data = np.where(np.isnan(rows.data), self.fill[rows.indices], rows.data) / self.unit[rows.indices]
            return scaled
        points = np.array(rows, np.float64, order="C")
        np.copyto(points, self.fill, where=np.isnan(points))
        points -= self.offset
        points /= self.unit
        return points
