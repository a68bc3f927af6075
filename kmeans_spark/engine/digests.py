"""Checking that every pass sees the same rows."""

from typing import Any

from kmeans_spark.engine.tasks import DIGEST, MISSED

INPUT_CHANGED = (
    "The input changed while it was being clustered: reading it again gave other rows. Fit on data that stays "
    "the same, or write a DataFrame with random or time-dependent values to Parquet first."
)


class Witness:
    def __init__(self) -> None:
        self._first: int | None = None

    def confirms(self, totals: dict[Any, Any]) -> bool:
        """Take the digest out of a pass's totals, and compare it with that of the first pass."""
        if MISSED in totals:
            return False
        digest = totals.pop(DIGEST, 0) % 2**64
        self._first = digest if self._first is None else self._first
        return bool(digest == self._first)
