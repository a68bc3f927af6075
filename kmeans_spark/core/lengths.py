"""Scaling rows to unit length."""

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints, Mask
from kmeans_spark.core.compiled import kernel


@kernel
def scale_to_unit_length(values: Floats, starts: Ints) -> Mask:
    """Scale each run of values in place, and tell which were not all zero."""
    placed = np.zeros(len(starts) - 1, np.bool_)
    for row in range(len(placed)):
        first, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        largest = total = 0.0
        for at in range(first, end):
            largest = max(largest, abs(values[at]))
        if largest > 0:
            placed[row] = True
            # Dividing by the largest first keeps tiny squares from vanishing, and multiples of a row equal.
            for at in range(first, end):
                values[at] /= largest
            for at in range(first, end):
                total += values[at] ** 2
            factor = 1 / np.sqrt(total)
            for at in range(first, end):
                values[at] *= factor
    return placed
