"""Telling whether two readings of a DataFrame gave the same rows, or the same but for their last bits."""

from dataclasses import dataclass, field

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.data.block import Block

_SLOTS = 64  # wider rows fold their features into so many
_VALUES_AT_ONCE = 1 << 15
_SUMMING_ERROR = 1e-10  # of our own sums, which depend on the order of the rows


@dataclass(frozen=True)
class Fingerprint:
    """Totals over rows, which add in any order. The sums are continuous, so a last bit crosses no boundary."""

    rows: int = 0
    digest: int = 0  # equal only for equal bits
    missing: int = 0
    # By slot: the sums of the values, and of each times the next in its row, which ties the columns together
    sums: Floats = field(default_factory=lambda: np.zeros((2, _SLOTS)))
    magnitudes: Floats = field(default_factory=lambda: np.zeros((2, _SLOTS)))  # the same of their absolute values

    def __add__(self, other: "Fingerprint") -> "Fingerprint":
        return Fingerprint(
            self.rows + other.rows,
            (self.digest + other.digest) % 2**64,
            self.missing + other.missing,
            self.sums + other.sums,
            self.magnitudes + other.magnitudes,
        )

    def is_near(self, other: "Fingerprint", tolerance: float) -> bool:
        """Whether errors of `tolerance` times each value, of either sign by chance, explain the difference."""
        if (self.rows, self.missing) != (other.rows, other.missing) or not self.magnitudes.any():
            return False
        allowed = self.magnitudes * (tolerance / np.sqrt(self.rows) + _SUMMING_ERROR)
        return bool((np.abs(self.sums - other.sums) <= allowed).all())


def fingerprint_of(block: Block, with_sums: bool) -> Fingerprint:
    """That of one block. Without the sums it is near no other."""
    if not with_sums:
        return Fingerprint(len(block), block.digest())
    rows = _folded(block) if block.is_sparse else block.rows
    width = rows.shape[1] + (block.weights is not None)
    totals, missing = np.zeros((2, 2, width)), int(np.isnan(block.values).sum())
    for start in range(0, len(block), size := _VALUES_AT_ONCE // width + 1):
        at = slice(start, start + size)
        values = np.column_stack([rows[at], *([] if block.weights is None else [block.weights[at]])])
        values = values.astype(np.float64, copy=False)
        values, ones = np.nan_to_num(values) if missing else values, np.ones(len(values))
        for kind, terms in enumerate((values, values * np.roll(values, 1, axis=1))):
            totals[:, kind] += ones @ terms, ones @ np.abs(terms)
    sums, magnitudes = np.pad(totals, ((0, 0), (0, 0), (0, -width % _SLOTS))).reshape(2, 2, -1, _SLOTS).sum(axis=2)
    return Fingerprint(len(block), block.digest(), missing, sums, magnitudes)


def _folded(block: Block) -> Floats:
    """Sparse rows as a few dense columns. Their number is prime, so that no regular pattern shares one."""
    rows, width = block.rows, 7
    cells = np.repeat(np.arange(len(block)) * width, np.diff(rows.indptr)) + rows.indices % width
    return np.bincount(cells, np.nan_to_num(rows.data), len(block) * width).reshape(-1, width).astype(np.float64)
