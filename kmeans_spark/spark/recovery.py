"""Finishing a pass in which some tasks did not find their blocks."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import BlockFunction, Dataset, add_by_key
from kmeans_spark.spark.block_store import Handle
from kmeans_spark.spark.stored_rows import StoredRows

_RECEIPTS = "receipts"
# Spark may have put a task on another executor, so it gets a second try. Then its rows are read where it runs.
_REREAD = (False, False, True, True)


class BlocksLostError(Exception):
    """A pass could not find all the blocks."""


@dataclass(frozen=True)
class Receipt:
    """A task's word that its results include a share."""

    share: int
    renewed: Handle | None = None  # if its rows were read again


@dataclass(frozen=True)
class RecoveringDataset(Dataset):
    """Rows on the executors' disks, where a task may find that they are not."""

    rows: StoredRows

    def map_reduce(self, function: BlockFunction, shared: Any = None) -> dict[Any, Any]:
        totals: dict[Any, Any] = {}
        missing = self.rows.shares()
        for reread in _REREAD:
            if missing:
                found = self.rows.attempt(partial(_with_receipts, function), shared, missing, reread)
                receipts: list[Receipt] = found.pop(_RECEIPTS, [])
                self.rows.adopt([receipt.renewed for receipt in receipts if receipt.renewed])
                missing -= {receipt.share for receipt in receipts}
                totals = add_by_key([*totals.items(), *found.items()])
        if missing:
            raise BlocksLostError
        return totals


def _with_receipts(function: BlockFunction, item: Block | Receipt, shared: Any) -> Iterable[tuple[Hashable, Any]]:
    return [(_RECEIPTS, [item])] if isinstance(item, Receipt) else function(item, shared)
