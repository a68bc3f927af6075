"""The map side of an iteration: from a block and centroids to sums and counts by cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from kmeans_spark.core import exact
from kmeans_spark.core.arrays import Floats, Labels, Rows, is_dense
from kmeans_spark.core.block import Block
from kmeans_spark.core.exact import ExactSums, sum_by_group
from kmeans_spark.core.extremes import Extremes
from kmeans_spark.core.geometry import Geometry
from kmeans_spark.core.labelling import Step, changes_of, labels_of
from kmeans_spark.core.points import Points

# "cells" are the sums of sparse points: one group for each cluster and feature that has any.
Quantity = Literal["sums", "cells", "sizes", "weights", "costs", "distances"]
Tally = dict[Quantity, ExactSums]

_EXTREMES = "extremes"
_VALUES_A_KEY = 1 << 17
_MOST_KEYS = 64


@dataclass(frozen=True)
class Request:
    """What one run wants from a pass.

    whole: sums, sizes and costs. change: the same of only the rows that changed cluster since the earlier
    centroids, to add to the earlier totals. final: sizes, costs, distances and their extremes.
    """

    step: Step
    kind: Literal["whole", "change", "final"]


@dataclass(frozen=True)
class _TallyTask:
    requests: Sequence[Request]
    geometry: Geometry

    def __call__(self, block: Block) -> Iterator[tuple[tuple[int, str, int], ExactSums | Extremes]]:
        for run, request in enumerate(self.requests):
            k, width = request.step.centroids.shape
            span = max(_VALUES_A_KEY // width, -(-k // _MOST_KEYS))
            for quantity, sums in self._sums(block, request):
                if isinstance(sums, Extremes):
                    yield (run, quantity, 0), sums
                    continue
                # Large sums are keyed by ranges of clusters, so that several reducers share them.
                stride = {"sums": span, "cells": span * width}.get(quantity, k)
                for first in range(0, int(sums.groups[-1]) + 1, stride):
                    if len((part := sums.between(first, first + stride)).groups):
                        yield (run, quantity, first), part

    def _sums(self, block: Block, request: Request) -> Iterator[tuple[str, ExactSums | Extremes]]:
        centroids, weights, k = request.step.centroids, block.weights, request.step.centroids.shape[0]
        picks = sources = None
        if request.kind == "change":
            changes = changes_of(block, request.step)
            picks, labels, sources = changes.rows, changes.targets, changes.sources
            weights = None if weights is None else weights[picks]
            if not len(picks):
                return
        else:
            labels = labels_of(block, request.step, again=request.kind == "whole")

        sizes, squared = (np.bincount(labels, minlength=k), centroids.squared_distances(block.rows, labels, picks))
        costs = _weighted_sums(squared, weights, labels)
        if sources is not None:
            sizes -= np.bincount(sources, minlength=k)
            costs += _weighted_sums(-centroids.squared_distances(block.rows, sources, picks), weights, sources)
        yield "sizes", exact.of_counts(sizes)
        yield "costs", costs
        if weights is None:
            yield "weights", exact.of_counts(sizes)
        else:
            yield "weights", sum_by_group(weights[:, None], labels, out_of=sources)

        if request.kind == "final":
            distances = self.geometry.distances(squared)
            yield "distances", _weighted_sums(distances, weights, labels)
            yield _EXTREMES, Extremes.of(distances, labels, k)
        elif is_dense(block.rows):
            within = block.remembered("extent", lambda: exact.extent(block.rows))
            yield ("sums", sum_by_group(block.rows, labels, weights, picks=picks, out_of=sources, within=within))
        elif (rows := block.rows if picks is None else block.rows[picks]).nnz:
            yield "cells", _sparse_sums(rows, weights, labels, sources)


def _weighted_sums(values: Floats, weights: Floats | None, labels: Labels) -> ExactSums:
    return sum_by_group((values if weights is None else values * weights)[:, None], labels)


def _sparse_sums(rows: Rows, weights: Floats | None, labels: Labels, sources: Labels | None) -> ExactSums:
    lengths = np.diff(rows.indptr)

    def cells(clusters: Labels) -> Any:
        return np.repeat(clusters.astype(np.int64) * rows.shape[1], lengths) + rows.indices

    repeated = None if weights is None else np.repeat(weights, lengths)
    return sum_by_group(rows.data[:, None], cells(labels), repeated, out_of=None if sources is None else cells(sources))


def tally(points: Points, requests: Sequence[Request], geometry: Geometry) -> list[Tally]:
    """One pass, shared by all the requests."""
    return _by_run(points.reduce(_TallyTask(requests, geometry)), len(requests))


def final_tally(points: Points, steps: Sequence[Step], geometry: Geometry) -> list[tuple[Tally, Extremes]]:
    totals = points.reduce(_TallyTask([Request(step, "final") for step in steps], geometry))
    extremes = [totals.pop((run, _EXTREMES, 0)) for run in range(len(steps))]
    return list(zip(_by_run(totals, len(steps)), extremes, strict=True))


def _by_run(totals: dict[tuple[int, Quantity, int], ExactSums], runs: int) -> list[Tally]:
    parts: list[dict[Quantity, list[ExactSums]]] = [{} for _ in range(runs)]
    for (run, quantity, _), sums in totals.items():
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
