"""The data as an initializer should see it where outliers are trimmed: with the farthest rows left out.

There are no centroids yet to be far from, so far means far from *landmarks*: rows that have many others near them.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from kmeans_spark.kernels.arrays import Floats, Ints
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import as_block, to_dense
from kmeans_spark.kmeans.data.dataset import BlockFunction, Dataset
from kmeans_spark.kmeans.distance_bins import DistanceBins, exact_cutoff
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.init.search_sample import SearchSample
from kmeans_spark.kmeans.init.seeding import random_rows
from kmeans_spark.kmeans.init.start import random_stream
from kmeans_spark.kmeans.result import Sample
from kmeans_spark.kmeans.sampling.priority import thinned

_SAMPLE_POINTS = 1 << 13
_NEIGHBOURS, _MAX_PIVOTS = 8, 2048
_SPARE_LANDMARKS, _LANDMARKS_PER_CLUSTER, _MAX_LANDMARKS = 8, 2, 512
_MAX_LANDMARK_VALUES = 1 << 23


@dataclass(frozen=True)
class TrimmedData(Dataset):
    """Another dataset, with a weight of 0 for the rows beyond the cutoff of `landmarks`."""

    source: Dataset
    landmarks: Assigner
    name: str = field(default_factory=lambda: f"distances-{uuid4().hex}")  # in the blocks' caches

    @classmethod
    def around(cls, data: Dataset, landmarks: Floats, sample: Sample, share: float) -> "TrimmedData":
        """Without the share of the weight that is farthest from these (m, d) points."""
        whole = cls(data, Assigner(landmarks))

        def bins_around(cutoff: float | None) -> DistanceBins:
            bins: DistanceBins = data.map_reduce(_bin_distances, (whole.landmarks, whole.name, cutoff))["bins"]
            return bins

        squared = _distances(as_block(sample.rows), whole.landmarks, whole.name)
        guess = exact_cutoff(partial(DistanceBins.of, squared, sample.weights), share, None)
        cutoff = guess if sample.complete else exact_cutoff(bins_around, share, guess)
        return replace(whole, landmarks=whole.landmarks.replaced(cutoff=cutoff))

    def map_reduce(self, function: BlockFunction, shared: Any = None) -> dict[Any, Any]:
        return self.source.map_reduce(partial(_on_trimmed, self.landmarks, self.name, function), shared)

    def trimmed(self, sample: Sample) -> Sample:
        """A sample of the source as a sample of this."""
        far = self.landmarks.outliers(_distances(as_block(sample.rows), self.landmarks, self.name))
        return _picked(sample, np.flatnonzero(~far))


def find_landmarks(sample: Sample, options: FitOptions) -> Floats:
    """A few points for each cluster, spread over the rows that are not isolated."""
    share, k, rng = options.outliers, options.ks[-1], random_stream(options, 0, 0, 4)
    points = SearchSample.of(thinned(sample, _SAMPLE_POINTS), options)
    rows, weights = points.rows, points.sample.weights

    # A row's neighbourhood outweighs any group that could be trimmed whole, but not half a cluster.
    neighbourhood = min(2 * share, 1 / (2 * k))
    pivots = rows[random_rows(weights, min(math.ceil(_NEIGHBOURS / neighbourhood), _MAX_PIVOTS), rng)]
    neighbours = min(max(math.ceil(neighbourhood * len(pivots)), 2), _NEIGHBOURS) + 1  # a pivot finds itself too
    isolation = Assigner(pivots).nearest_several(rows, neighbours)[1][:, -1]

    # The sample may hold more than its share of the wild rows, and one among the landmarks would shelter others.
    spare = share / 2 + (0 if points.sample.complete else 3 * math.sqrt(share / len(rows)))
    cutoff = exact_cutoff(partial(DistanceBins.of, isolation, weights), min(share + spare, 0.75), None)
    kept = np.flatnonzero(isolation <= cutoff)
    crowded = SearchSample(_picked(points.sample, kept), rows[kept], points.is_sketch)
    affordable = min(_MAX_LANDMARKS, _MAX_LANDMARK_VALUES // sample.rows.shape[1] + 1)
    count = min(_SPARE_LANDMARKS + _LANDMARKS_PER_CLUSTER * k, affordable)
    return to_dense(crowded.sample.rows[crowded.greedy(count, rng)])


def _picked(sample: Sample, picks: Ints) -> Sample:
    return Sample(sample.rows[picks], sample.weights[picks], sample.copies[picks], sample.complete)


def _distances(block: Block, landmarks: Assigner, name: str) -> Floats:
    return block.cached(name, lambda: landmarks.squared_distances(block.rows, landmarks.labels(block.rows)))


def _bin_distances(block: Block, request: tuple[Assigner, str, float | None]) -> Iterator[tuple[str, DistanceBins]]:
    landmarks, name, cutoff = request
    yield "bins", DistanceBins.of(_distances(block, landmarks, name), block.weights, cutoff)


def _on_trimmed(
    landmarks: Assigner, name: str, function: BlockFunction, block: Block, shared: Any
) -> Iterable[tuple[Hashable, Any]]:
    weights = np.where(landmarks.outliers(_distances(block, landmarks, name)), 0.0, block.weights_of())
    return function(replace(block, weights=weights), shared)
