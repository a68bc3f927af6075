"""One fit, from raw rows to a result: measure the features, prepare the points, and cluster. It needs no Spark."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kmeans_spark.api.fit_request import FitRequest
from kmeans_spark.api.model_format import ModelContents, TrainingTotals
from kmeans_spark.errors import InputError
from kmeans_spark.features import measuring
from kmeans_spark.features.encoding import Encoding
from kmeans_spark.features.preparation import Preparation, from_input_units
from kmeans_spark.features.scaling import Scaling
from kmeans_spark.features.statistics import TINY
from kmeans_spark.features.transforms import after_measuring, before_measuring, convert_block
from kmeans_spark.features.wild_values import without_wild_values
from kmeans_spark.kernels.arrays import Floats, Ints
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.dataset import ConvertedDataset, Dataset
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.fitting import fit
from kmeans_spark.kmeans.result import Clustering, Progress, ProgressListener
from kmeans_spark.kmeans.runs.checkpoint import CheckpointStore
from kmeans_spark.kmeans.runs.numbering import Match, describe_match, numbering_after
from kmeans_spark.kmeans.sampling.dataset_stats import dataset_stats


@dataclass(frozen=True)
class FitResult:
    """All that a fit found."""

    options: FitOptions
    preparation: Preparation
    clustering: Clustering
    rows: int
    unusable_rows: int
    filled_rows: Ints | None  # (k,), where any cell was filled
    size_bounds: tuple[float, float] | None  # the limits on each cluster, as rows or as weights
    match: Match | None
    seconds: dict[str, float]

    @property
    def cost(self) -> float:
        """The cost without the common unit of tiny values, which users did not ask for."""
        unit = self.preparation.scaling.common_unit
        return self.clustering.cost * unit * unit

    @property
    def contents(self) -> ModelContents:
        """The part that a model keeps."""
        found, weight = self.clustering, float((self.clustering.weights - self.clustering.outlier_weights).sum())
        totals = TrainingTotals(self.rows, tuple(found.sizes.tolist()), self.cost, weight, found.outlier_rows)
        return ModelContents(found.centroids, self.preparation, totals, found.assigner.prices, found.assigner.cutoff)


class PhaseTimer:
    """A progress listener that times each phase, and passes the progress on."""

    def __init__(self, listener: ProgressListener | None) -> None:
        self.seconds: dict[str, float] = {}
        self._listener, self._phase, self._since = listener, "", time.perf_counter()

    def __call__(self, progress: Progress) -> None:
        """Note that the fit has reached this point."""
        self.lap()
        self._phase = progress.phase
        if self._listener:
            self._listener(progress)

    def lap(self) -> dict[str, float]:
        """The seconds of each phase so far."""
        now = time.perf_counter()
        if self._phase:
            self.seconds[self._phase] = self.seconds.get(self._phase, 0.0) + now - self._since
        self._since = now
        return self.seconds


def train(
    raw: Dataset, encoding: Encoding, request: FitRequest, checkpoints: CheckpointStore | None, progress: PhaseTimer
) -> FitResult:
    """Fit the rows of `raw`, whose blocks are those of `raw_blocks`."""
    options = request.options
    counts = measuring.count_rows(raw, encoding.width)
    if not counts.rows:
        raise InputError("There are no rows to cluster: the input is empty.")

    statistics, scaling = None, request.kept_preparation.scaling if request.kept_preparation else None
    if _needs_measuring(raw, counts, encoding, request.features.scale, scaling):
        progress(Progress("preparing"))
        statistics = measuring.measure(raw, counts, encoding.missing)
        if options.outliers:
            statistics = without_wild_values(raw, encoding, statistics, options.outliers)
        if scaling is None:
            scaling = Scaling.choose(request.features.scale, encoding, statistics)
            scaling = scaling if options.geometry.on_sphere else scaling.magnified(statistics)
        if options.threshold:
            options = replace(options, threshold=options.threshold / scaling.common_unit)

    to_points = after_measuring(encoding, scaling, options.geometry)
    fills = bool(counts.missing.any()) and encoding.fills_missing
    points = ConvertedDataset(raw, partial(convert_block, to_points, mark_filled=fills))
    if (stats := dataset_stats(points)) is None:
        raise InputError(
            f"There are no rows to cluster: each of the {counts.rows:,} lacks its features, has a weight of 0 "
            "or, under cosine distance, is all zeros."
        )

    if options.limits:
        options = replace(options, ks=options.limits.possible(options.ks, stats.totals))

    start = request.start.centroids if request.start else None
    if request.initial_centroids is not None:
        transforms = before_measuring(encoding) + to_points
        start = from_input_units(request.initial_centroids, encoding, transforms, "A starting centroid")
    target = _centroids_to_match(request)
    numbering = None if target is None else partial(numbering_after, target)
    clustering = fit(
        points, stats, options, start=start, numbering=numbering, checkpoints=checkpoints, progress=progress
    )

    filled_rows = None
    if fills:
        filled_rows = replace(points, only_filled=True).map_reduce(_sizes, clustering.assigner).get("sizes")
    statistics = statistics or measuring.estimate(clustering.sample, counts)
    scaling = scaling or Scaling.choose("none", encoding, statistics)
    return FitResult(
        options=replace(request.options, ks=options.ks),
        preparation=Preparation(encoding, scaling, options.geometry, statistics),
        clustering=clustering,
        rows=counts.rows,
        unusable_rows=counts.rows - counts.weightless - stats.count,
        filled_rows=filled_rows,
        size_bounds=options.limits.bounds(len(clustering.sizes), stats.totals) if options.limits else None,
        match=None if target is None else describe_match(target, clustering.centroids),
        seconds=progress.lap(),
    )


def _needs_measuring(
    raw: Dataset, counts: measuring.RowCounts, encoding: Encoding, method: str, kept: Scaling | None
) -> bool:
    """Arrays that are clustered as they are can do without the two passes. `kept`: an earlier model's scaling."""
    if encoding.missing == "mean" or (encoding.kinds != "array").any():
        return True
    if kept:
        return kept.changes_values
    if method not in ("none", "auto"):
        return True
    if not counts.may_be_tiny:
        return False
    statistics = measuring.measure(raw, counts, encoding.missing)
    return bool(0 < (statistics.maximum - statistics.minimum).max() < TINY)


def _centroids_to_match(request: FitRequest) -> Floats | None:
    """In the units clustered, which are those of the model to start from if there is one."""
    start, match = request.start, request.match
    if match is None or start is None:
        return match.centroids if match else None
    if match.preparation.names != start.preparation.names:
        raise InputError("The model to start from and the model to match have different features.")
    values, kept = match.preparation.to_input_units(match.centroids), start.preparation
    return np.asarray(from_input_units(values, kept.encoding, kept.transforms, "A centroid to match"))


def _sizes(points: Block, assigner: Assigner) -> Iterator[tuple[str, Ints]]:
    yield "sizes", np.bincount(assigner.labels(points.rows), minlength=assigner.shape[0])
