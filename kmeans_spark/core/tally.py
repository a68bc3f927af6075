"""The map side of an iteration: from a block and centroids to sums and counts by cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kmeans_spark.core import exact
from kmeans_spark.core.arrays import Floats, Ints, Labels, is_dense
from kmeans_spark.core.block import Block
from kmeans_spark.core.exact import ExactSums, sum_by_group
from kmeans_spark.core.geometry import Geometry
from kmeans_spark.core.labelling import Step, changes_of, labels_of
from kmeans_spark.core.points import Points

# "cells" are the sums of sparse points: one group for each cluster and feature that has any.
Quantity = Literal["sums", "cells", "sizes", "weights", "costs", "distances"]
Tally = dict[Quantity, ExactSums]

_VALUES_A_KEY = 1 << 17
_MOST_KEYS = 64


@dataclass(frozen=True)
class Request:
    """What one run wants from a pass.

    whole: sums, sizes and costs. change: the same of only the rows that changed cluster since the earlier
    centroids, to add to the earlier totals. final: sizes, costs and distances.
    """

    step: Step
    kind: Literal["whole", "change", "final"]


@dataclass(frozen=True)
class _TallyTask:
    requests: Sequence[Request]
    geometry: Geometry

    def __call__(self, block: Block) -> Iterator[tuple[tuple[int, Quantity, int], ExactSums]]:
        for run, request in enumerate(self.requests):
            k, width = request.step.centroids.shape
            span = max(_VALUES_A_KEY // width, -(-k // _MOST_KEYS))
            for quantity, sums in self._sums(block, request):
                # Large sums are keyed by ranges of clusters, so that several reducers share them.
                stride = {"sums": span, "cells": span * width}.get(quantity, k)
                for first in range(0, int(sums.groups[-1]) + 1, stride):
                    if len((part := sums.between(first, first + stride)).groups):
                        yield (run, quantity, first), part

    def _sums(self, block: Block, request: Request) -> Iterator[tuple[Quantity, ExactSums]]:
        step, weights = request.step, block.weights
        k = step.centroids.shape[0]
        if request.kind == "change":
            changes = changes_of(block, step)
            if not len(changes.rows):
                return
            # Each row twice: into its new cluster, and out of its old one.
            picks = np.repeat(changes.rows, 2)
            labels = np.column_stack([changes.targets, changes.sources]).ravel()
            weights = np.tile([1.0, -1.0], len(changes.rows)) * block.weights_of(picks)
            sizes = np.bincount(changes.targets, minlength=k) - np.bincount(changes.sources, minlength=k)
        else:
            picks, labels = np.arange(len(block)), labels_of(block, step, again=request.kind == "whole")
            sizes = np.bincount(labels, minlength=k)
        squared = step.centroids.squared_distances(block.rows, labels, picks)

        yield "sizes", exact.of_counts(sizes)
        yield "weights", exact.of_counts(sizes) if block.weights is None else _by_label(weights, labels)
        yield "costs", _by_label(squared if weights is None else squared * weights, labels)
        if request.kind == "final":
            distances = self.geometry.distances(squared)
            yield "distances", _by_label(distances if weights is None else distances * weights, labels)
        elif is_dense(block.rows):
            yield "sums", sum_by_group(block.rows, labels, weights, picks)
        elif (rows := block.rows[picks]).nnz:
            lengths = np.diff(rows.indptr)
            cells = np.repeat(labels.astype(np.int64) * rows.shape[1], lengths) + rows.indices
            repeated = None if weights is None else np.repeat(weights, lengths)
            yield "cells", sum_by_group(rows.data[:, None], cells, repeated)


def _by_label(values: Floats | None, labels: Labels | Ints) -> ExactSums:
    assert values is not None
    return sum_by_group(values[:, None], labels)


def tally(points: Points, requests: Sequence[Request], geometry: Geometry) -> list[Tally]:
    """One pass, shared by all the requests."""
    parts: list[dict[Quantity, list[ExactSums]]] = [{} for _ in requests]
    for (run, quantity, _), sums in points.reduce(_TallyTask(requests, geometry)).items():
        parts[run].setdefault(quantity, []).append(sums)
    return [{quantity: exact.total(terms) for quantity, terms in found.items()} for found in parts]


def per_cluster(totals: Tally, quantity: Quantity, k: int) -> Floats:
    return totals[quantity].rounded(k)[:, 0] if quantity in totals else np.zeros(k)


def means(totals: Tally, k: int, width: int) -> Floats:
    """Zeros for an empty cluster."""
    divisors = totals["weights"].as_divisors(k)
    if "cells" in totals:
        sums = totals["cells"] + totals["sums"].by_cell() if "sums" in totals else totals["cells"]
        return sums.divided(k * width, divisors).reshape(k, width)
    return totals["sums"].divided(k, divisors) if "sums" in totals else np.zeros((k, width))
