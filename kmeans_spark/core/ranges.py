"""The range of each column of dense rows. NaN is passed over."""

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints
from kmeans_spark.core.compiled import kernel


@kernel
def column_ranges(rows: Floats) -> tuple[Floats, Floats]:
    least, most = np.full(rows.shape[1], np.inf), np.full(rows.shape[1], -np.inf)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value = rows[row, column] + 0.0  # −0 becomes 0, so that order cannot show
            least[column] = value if value < least[column] else least[column]
            most[column] = value if value > most[column] else most[column]
    return least, most


@kernel
def count_between(rows: Floats, least: Floats, most: Floats) -> Ints:
    counts = np.zeros(rows.shape[1], np.int64)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            counts[column] += (least[column] < rows[row, column]) & (rows[row, column] < most[column])
    return counts
