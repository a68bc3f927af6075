"""Labelling a block again and again, with hints from the last time."""

from dataclasses import dataclass, field
from functools import cached_property
from uuid import uuid4

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints, Labels, Singles, is_dense
from kmeans_spark.core.block import Block, Shelf
from kmeans_spark.core.nearest import Centroids, squared_gaps
from kmeans_spark.core.screen import Bounds, fresh_bounds, relabel, room_for_moves
from kmeans_spark.core.tiles import Tiles, factors_for, frame_for, make_tiles

_ROWS_A_CLUSTER = 1024
_NO_MARGINS = np.empty(0, np.float32)


@dataclass(frozen=True)
class Step:
    """Centroids to label the points with, and how they came from those of the last pass."""

    centroids: Centroids
    tag: str = field(default_factory=lambda: uuid4().hex)  # names the hints that hold for these centroids
    earlier_tag: str | None = None
    drifts: Floats | None = None
    moved_from: Centroids | None = None  # where those with a drift were
    renumbering: Ints | None = None  # each cluster's earlier number

    def then(self, centroids: Floats) -> "Step":
        before = self.centroids.values
        moved = (centroids != before).any(axis=1)
        # The floor covers a move whose square underflows.
        drifts = np.maximum(np.sqrt(squared_gaps(centroids, before)), moved * 1e-150)
        return Step(Centroids(centroids), earlier_tag=self.tag, drifts=drifts, moved_from=Centroids(before[moved]))

    def renumbered(self, order: Ints) -> "Step":
        return Step(Centroids(self.centroids.values[order]), earlier_tag=self.tag, renumbering=order)

    @cached_property
    def earlier(self) -> Centroids:
        assert self.drifts is not None and self.moved_from is not None
        values = self.centroids.values.copy()
        values[self.drifts > 0] = self.moved_from.values
        return Centroids(values)


@dataclass(frozen=True)
class Changes:
    rows: Ints
    sources: Labels
    targets: Labels


def labels_of(block: Block, step: Step, *, again: bool = True) -> Labels:
    """Every row's label. `again` says that a later step will follow this one."""
    return _label(block, step, again).by_row()


def changes_of(block: Block, step: Step) -> Changes:
    """The rows whose label differs between the earlier centroids and these."""
    labelled = _label(block, step, again=True)
    # The hints can be lost, or taken by another attempt at this task.
    return labelled.changes or _differences(step.earlier.nearest(block.rows), labelled.by_row())


@dataclass(frozen=True)
class _Labelled:
    labels: Labels
    order: Labels | None = None  # the row of each label, where that is not its place
    changes: Changes | None = None  # known where there were hints

    def by_row(self) -> Labels:
        if self.order is None:
            return self.labels
        labels = np.empty_like(self.labels)
        labels[self.order] = self.labels
        return labels


def _label(block: Block, step: Step, again: bool) -> _Labelled:
    shelf, centroids, k = block.shelf, step.centroids, step.centroids.shape[0]
    if shelf is None:
        return _Labelled(centroids.nearest(block.rows))
    if not is_dense(block.rows):
        layout, hints = "rows", _take_hints(shelf, "rows", step)
        labels = centroids.nearest(block.rows)
        labelled = _Labelled(labels, changes=_differences(hints.labels, labels) if hints else None)
        hints = Bounds(labels, np.empty((0, k), np.float32))
    elif (stored := shelf.get("tiles")) is None:
        labels, margins = centroids.nearest_with_margins(block.rows)
        # Hints hold for one order of the tiles, so each order has a name.
        layout, tiles = uuid4().hex, _sorted_tiles(block, labels, margins, k)
        shelf.put("tiles", (layout, tiles))
        labelled, hints = _Labelled(labels), fresh_bounds(tiles, k)
        labels.take(tiles.order, out=hints.labels[: len(block)], mode="clip")
    else:
        layout, tiles = stored
        known = _take_hints(shelf, layout, step)
        hints = known or fresh_bounds(tiles, k)
        drifts = np.zeros(k) if step.drifts is None else step.drifts.copy()
        moves, factors = room_for_moves(len(block)), factors_for(centroids.values, tiles.frame)
        count, _ = relabel(block.rows, tiles, centroids.values, factors, drifts, hints, moves, _NO_MARGINS)
        places = moves.places[: count if known else 0]
        changes = Changes(tiles.order[places].astype(np.int64), moves.sources[:count], hints.labels[places])
        labelled = _Labelled(hints.labels[: len(block)], tiles.order, changes if known else None)
    if again:
        shelf.give_back(f"{layout}-{step.tag}", hints)
    return labelled


def _take_hints(shelf: Shelf, layout: str, step: Step) -> Bounds | None:
    hints: Bounds | None = shelf.take(f"{layout}-{step.earlier_tag}")
    if hints and step.renumbering is not None:
        numbers = np.argsort(step.renumbering).astype(np.int32)
        hints.labels[:] = numbers[hints.labels]
        hints.slack[:, : len(numbers)] = hints.slack[:, step.renumbering]
    return hints


def _sorted_tiles(block: Block, labels: Labels, margins: Singles, k: int) -> Tiles:
    """Tiles of points that share a cluster and are as safe in it. They meet few centroids, or none."""
    row_bits = len(block).bit_length()
    # The top bits of a positive float32 rank it to within a fifth.
    keys = labels.astype(np.int64) << 10 | margins.view(np.int32) >> 21
    keys <<= row_bits
    keys |= np.arange(len(block))
    # Sorting no more rows together than it takes keeps those of a tile near each other in memory.
    for start in range(0, len(keys), window := _ROWS_A_CLUSTER * k):
        keys[start : start + window].sort()
    keys &= (1 << row_bits) - 1
    return make_tiles(block.rows, keys.astype(np.int32), frame_for(block.rows))


def _differences(before: Labels, after: Labels) -> Changes:
    rows = np.flatnonzero(before != after)
    return Changes(rows, before[rows], after[rows])
