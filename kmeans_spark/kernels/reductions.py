"""Small loops over rows that NumPy would do in several passes."""

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints, Labels, Mask, index
from kmeans_spark.kernels.compiler import inlined, kernel

_EXPONENT_OF_HALF = 1022  # as float64 stores it


@kernel
def column_ranges(rows: Floats) -> tuple[Floats, Floats]:
    """The minimum and maximum of each column. NaN is passed over."""
    minimum, maximum = np.full(rows.shape[1], np.inf), np.full(rows.shape[1], -np.inf)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value = rows[row, column] + 0.0  # −0 becomes 0, so that order cannot show
            minimum[column] = value if value < minimum[column] else minimum[column]
            maximum[column] = value if value > maximum[column] else maximum[column]
    return minimum, maximum


@kernel
def count_between(rows: Floats, minimum: Floats, maximum: Floats) -> Ints:
    """For each column, how many values lie strictly between its two limits."""
    counts = np.zeros(rows.shape[1], np.int64)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            counts[column] += (minimum[column] < rows[row, column]) & (rows[row, column] < maximum[column])
    return counts


@kernel
def scale_to_unit_length(values: Floats, starts: Ints) -> Mask:
    """Scale each run of values in place, and tell which were not all zero."""
    nonzero = np.zeros(len(starts) - 1, np.bool_)
    for row in range(len(nonzero)):
        first, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        largest = total = 0.0
        for at in range(first, end):
            largest = max(largest, abs(values[at]))
        if largest > 0:
            nonzero[row] = True
            # Dividing by the largest first keeps tiny squares from vanishing, and multiples of a row equal.
            for at in range(first, end):
                values[at] /= largest
            for at in range(first, end):
                total += values[at] ** 2
            factor = 1 / np.sqrt(total)
            for at in range(first, end):
                values[at] *= factor
    return nonzero


@kernel
def keep_smallest(smallest: Floats, sign: float, values: Floats, labels: Labels) -> None:
    """Keep each cluster's smallest values of sign · value, ascending, in its row of `smallest`."""
    for row in range(len(values)):
        cluster, value = index(labels[row]), sign * values[row]
        if value < smallest[cluster, -1]:
            for at in range(smallest.shape[1]):
                if value < smallest[cluster, at]:
                    value, smallest[cluster, at] = smallest[cluster, at], value


@inlined
def insert_in_order(values: Floats, clusters: Labels, row: int, value: float, cluster: int) -> None:
    """Into a row of ascending values, after any that are equal. Its last one drops out."""
    at = values.shape[1] - 1
    if value < values[row, at]:
        while at and value < values[row, at - 1]:
            values[row, at], clusters[row, at] = values[row, at - 1], clusters[row, at - 1]
            at -= 1
        values[row, at], clusters[row, at] = value, cluster


@kernel
def bin_around(values: Floats, centre: float, digits: int, maxima: Floats) -> Labels:
    """Bin values of 0 or more by the first `digits` bits of their offset from `centre`, and keep each bin's maximum.

    Offsets count the floats in between, so bins ascend with the values, and those beside `centre` hold one float each.
    """
    bins, origin = np.empty(len(values), np.int32), np.float64(centre).view(np.int64)
    for at in range(len(values)):
        offset = np.float64(values[at]).view(np.int64) - origin
        # As a float, a whole number has its magnitude and then its leading digits in its top bits.
        rank = (np.float64(abs(offset)).view(np.int64) >> 52 - digits) - (_EXPONENT_OF_HALF << digits) if offset else 0
        bins[at] = len(maxima) // 2 + (rank if offset > 0 else -rank)
        maxima[np.uint64(bins[at])] = max(maxima[np.uint64(bins[at])], values[at])
    return bins
