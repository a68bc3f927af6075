"""Numbering clusters after those of an earlier fit."""

from dataclasses import dataclass

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints
from kmeans_spark.core.fitting import by_size
from kmeans_spark.core.nearest import Centroids, nearest, squared_gaps

_MOST_PAIRS = 1 << 22  # for an optimal assignment; past it, memory would grow as k²


@dataclass(frozen=True)
class Match:
    earlier: tuple[int | None, ...]  # each cluster's earlier number: its own, unless k has fallen
    moved: tuple[float | None, ...]  # how far each centroid is from that one, in the units clustered
    unmatched: tuple[int, ...]  # clusters with no partner, or one that is nearer to another


def numbering_after(earlier: Floats, centroids: Floats, sizes: Floats) -> Ints:
    """Matched clusters in the order of their earlier numbers, then new ones by size."""
    partners = _partners(earlier, centroids)
    order = by_size(centroids, sizes)
    k = len(order)
    # Numbers that still exist are kept. The rest fill the gaps.
    kept = np.flatnonzero((partners >= 0) & (partners < k))
    numbering = np.full(k, -1)
    numbering[partners[kept]] = kept
    numbering[numbering < 0] = order[~np.isin(order, kept)]
    return numbering


def describe_match(earlier: Floats, centroids: Floats) -> Match:
    partners = _partners(earlier, centroids)
    paired = partners >= 0
    moved = np.sqrt(squared_gaps(centroids, earlier[partners]))
    mutual = (nearest(centroids, earlier) == partners) & (
        nearest(earlier, centroids)[partners] == np.arange(len(paired))
    )
    return Match(
        earlier=tuple(int(number) if number >= 0 else None for number in partners),
        moved=tuple(float(distance) if known else None for distance, known in zip(moved, paired, strict=True)),
        unmatched=tuple(np.flatnonzero(~(paired & mutual)).tolist()),
    )


def _partners(earlier: Floats, centroids: Floats) -> Ints:
    """Each cluster's earlier one, or −1. Mutual nearest neighbours pair first, so one stray shifts no others."""
    from scipy.optimize import linear_sum_assignment

    partners = np.full(len(centroids), -1)
    new, old = np.arange(len(centroids)), np.arange(len(earlier))
    while len(new) and len(old):
        forth, back = nearest(centroids[new], earlier[old]), nearest(earlier[old], centroids[new])
        mutual = back[forth] == np.arange(len(new))
        partners[new[mutual]] = old[forth[mutual]]
        new, old = new[~mutual], np.delete(old, forth[mutual])
        if 0 < len(new) * len(old) <= _MOST_PAIRS:
            rows, columns = linear_sum_assignment(Centroids(earlier[old]).all_squared_distances(centroids[new]))
            partners[new[rows]] = old[columns]
            break
    return partners
