"""A pass whose sums are too large to keep: each range of clusters is divided as soon as all the rows are in it.

Exact sums take up to 24 bytes per value, and their means take 8. The bits of the means are the same.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.data.point_sums import PointSums
from kmeans_spark.kmeans.sums import ClusterSums, add_up

MAX_EXACT_VALUES = 1 << 22  # k · d, up to which the driver holds exact sums

SumsOf: TypeAlias = Callable[[Block, Any], ClusterSums]


def total_sums(data: Dataset, sums_of: SumsOf, shared: Any, shape: tuple[int, int]) -> ClusterSums:
    """The total of `sums_of(block, shared)`. Past `MAX_EXACT_VALUES`, nothing more can be added to it."""
    if shape[0] * shape[1] <= MAX_EXACT_VALUES:
        return add_up(data.map_reduce(_by_key, (sums_of, shared)).values())
    ranges: dict[int, _Range] = data.map_reduce(_by_range, (sums_of, shared, data.map_reduce(_count)["rows"]))
    means, totals = np.empty(shape), []
    while ranges:  # each is freed once it is copied
        _, part = ranges.popitem()
        means[part.clusters] = part.means
        totals.append(part.sums)
    return replace(add_up(totals), rounded_means=means)


@dataclass(frozen=True)
class _Range:
    clusters: slice
    sums: ClusterSums
    rows: int  # of the blocks that are in it
    all_rows: int
    means: Floats | None = None

    def __add__(self, other: "_Range") -> "_Range":
        return replace(self, sums=self.sums + other.sums, rows=self.rows + other.rows).divided_if_whole()

    def divided_if_whole(self) -> "_Range":
        if self.rows < self.all_rows:
            return self
        return replace(self, sums=replace(self.sums, point_sums=PointSums()), means=self.sums.means_of(self.clusters))


def _count(block: Block, _: None) -> Iterator[tuple[str, int]]:
    yield "rows", len(block)


def _by_key(block: Block, request: tuple[SumsOf, Any]) -> Iterator[tuple[int, ClusterSums]]:
    sums_of, shared = request
    return sums_of(block, shared).by_key()


def _by_range(block: Block, request: tuple[SumsOf, Any, int]) -> Iterator[tuple[int, _Range]]:
    sums_of, shared, all_rows = request
    sums = sums_of(block, shared)
    for clusters, (key, part) in zip(sums.key_ranges(), sums.by_key(), strict=True):
        yield key, _Range(clusters, part, len(block), all_rows).divided_if_whole()
