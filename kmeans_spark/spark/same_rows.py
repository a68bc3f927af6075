"""Making sure that every pass of a fit sees the same rows, bit for bit, though some must be read again."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from kmeans_spark.errors import InputError
from kmeans_spark.kmeans.data.dataset import BlockFunction, Dataset
from kmeans_spark.spark.recovery import BlocksLostError, RecoveringDataset
from kmeans_spark.spark.stored_rows import StoredRows

Result = TypeVar("Result")

_MAX_STARTS = 10
_MAX_TRIES = 3  # of one pass
_INPUT_CHANGED = (
    "The input changed while it was being clustered: reading it again gave other rows. Fit on data that stays "
    "the same, or write a DataFrame with random or time-dependent values to Parquet first."
)
_BLOCKS_LOST = (
    "The executors keep losing the rows that they have stored. Check that nothing deletes files under "
    "spark.local.dir, and that executors are not removed every few seconds."
)
_TOO_MANY_STARTS = (
    f"The fit began {_MAX_STARTS} times, because executors keep losing their rows and the query's last digits "
    "differ each time that it runs. Write the DataFrame to Parquet first, and fit that."
)


class _LastBitsDifferError(Exception):
    """The rows were read again, and nothing that was computed from the earlier ones holds."""


class SameRows(Dataset):
    """Loaded rows, with those of each pass compared with those of the first."""

    def __init__(self, rows: StoredRows, tolerance: float) -> None:
        """`tolerance`: the relative error that another evaluation of the query may have in each value."""
        self._rows, self._tolerance = rows, tolerance
        self._first = rows.fingerprint()
        self._digest = self._first.digest

    def run(self, job: Callable[[Dataset], Result]) -> Result:
        """`job(self)`, from its start again whenever the rows come back with other last bits.

        A sum of floats does, as its terms arrive in another order. Going on would be wrong: running totals hold
        the earlier values, and sampled rows are found by their hashes.
        """
        for _ in range(_MAX_STARTS):
            with suppress(_LastBitsDifferError):
                return job(self)
        raise InputError(_TOO_MANY_STARTS)

    def map_reduce(self, function: BlockFunction, shared: Any = None) -> dict[Any, Any]:
        if self._digest == self._first.digest and self._rows.is_worth_spreading():
            self._reload()
        for _ in range(_MAX_TRIES):
            with suppress(BlocksLostError):
                totals = RecoveringDataset(self._rows).map_reduce(function, shared)
                if self._rows.fingerprint().digest == self._digest:
                    return totals
            # A partition that was read again can hold other rows, though all together are the same.
            self._reload()
        raise InputError(_BLOCKS_LOST)

    def _reload(self) -> None:
        self._rows.load()
        if (found := self._rows.fingerprint()).digest != self._digest:
            if not self._first.is_near(found, self._tolerance):
                raise InputError(_INPUT_CHANGED)
            self._digest = found.digest
            raise _LastBitsDifferError
