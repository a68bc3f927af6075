"""One fit, from a dataset to a clustering: start, iterate, measure, and choose k."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.assign.choosing import assigner_for
from kmeans_spark.kmeans.data.blocks import to_dense
from kmeans_spark.kmeans.data.dataset import Dataset
from kmeans_spark.kmeans.evaluate.choose_k import choose
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.init.initializers import find_starts
from kmeans_spark.kmeans.init.search_sample import first_sample, small_sample_size
from kmeans_spark.kmeans.init.start import Start
from kmeans_spark.kmeans.init.wide_starts import has_wide_start
from kmeans_spark.kmeans.result import Clustering, Progress, ProgressListener, Sample
from kmeans_spark.kmeans.runs.checkpoint import Checkpointer, CheckpointStore
from kmeans_spark.kmeans.runs.lloyd_run import LloydRun
from kmeans_spark.kmeans.runs.measure import measure
from kmeans_spark.kmeans.runs.numbering import Numbering, as_given, by_size
from kmeans_spark.kmeans.runs.shared_passes import share_passes
from kmeans_spark.kmeans.sampling.dataset_stats import DatasetStats
from kmeans_spark.kmeans.sampling.priority import farthest, thinned
from kmeans_spark.kmeans.trail import Trail


def fit(
    data: Dataset,
    stats: DatasetStats,
    options: FitOptions,
    *,
    start: Floats | None = None,
    numbering: Numbering | None = None,
    checkpoints: CheckpointStore | None = None,
    progress: ProgressListener = lambda _: None,
) -> Clustering:
    """Cluster the points. `start`: (k, d) centroids to begin from, in place of the initializer that `options` names."""
    numbering = numbering or (by_size if start is None else as_given)
    checkpointer = None if checkpoints is None else Checkpointer(checkpoints, stats, options, start)
    progress(Progress("sampling"))
    sample = first_sample(data, stats, options, seeding=start is None and not has_wide_start(stats, options))

    resumed_after = None
    if checkpointer and (runs_by_k := checkpointer.load()):
        resumed_after = max(len(run.history) for runs in runs_by_k for run in runs)
        progress(Progress("resuming", resumed_after))
    else:
        if start is None:
            progress(Progress("searching" if options.init == "auto" else "seeding"))
        starts = find_starts(data, stats, sample, options) if start is None else [[Start(start)]]
        runs_by_k = [[_run_from(each, options, stats) for each in k] for k in starts]
        del starts
    sample = thinned(sample, small_sample_size(stats))

    _iterate(data, runs_by_k, options, checkpointer, progress)
    progress(Progress("measuring"))
    clusterings = [_best(measured, options, stats) for measured in _measure(data, runs_by_k, numbering, sample)]
    if len(options.ks) == 1:
        return replace(clusterings[0], resumed_after=resumed_after)

    for at in range(1, len(clusterings)):
        if clusterings[at].cost > clusterings[at - 1].cost and not options.limits:  # under limits, it may
            clusterings[at] = _with_one_more(data, stats, clusterings[at - 1], options, numbering) or clusterings[at]
    progress(Progress("choosing"))
    one_per_k = list({len(found.sizes): found for found in clusterings}.values())
    best, choice = choose(one_per_k, options.geometry, options.seed)
    return replace(one_per_k[best], choice=choice, resumed_after=resumed_after)


def _run_from(start: Start, options: FitOptions, stats: DatasetStats) -> LloydRun:
    assigner = assigner_for(start.centroids, options, stats)
    if start.prices is not None:
        assigner = assigner.replaced(prices=start.prices[:-1], level=start.prices[-1])
    return LloydRun(assigner, start.trail, start.min_saving)


def _iterate(
    data: Dataset,
    runs_by_k: list[list[LloydRun]],
    options: FitOptions,
    checkpointer: Checkpointer | None,
    progress: ProgressListener,
) -> None:
    """Run all to their ends on shared passes. After each iteration, save them and report the one that leads."""
    runs = [run for runs in runs_by_k for run in runs]
    reported = max(len(run.history) for run in runs)

    def between_passes() -> None:
        nonlocal reported
        iterations = max(len(run.history) for run in runs)
        if iterations > reported:
            reported = iterations
            if checkpointer:
                checkpointer.save_if_due(runs_by_k)
            last = min((run.history[-1] for run in runs if len(run.history) == iterations), key=lambda last: last.cost)
            progress(Progress("iterating", iterations, last.cost, last.shift))

    share_passes(data, [partial(run.finish, options=options) for run in runs], between_passes)


def _measure(
    data: Dataset, runs_by_k: list[list[LloydRun]], numbering: Numbering, sample: Sample
) -> list[list[Clustering]]:
    jobs = [partial(measure, run=run, numbering=numbering, sample=sample) for runs in runs_by_k for run in runs]
    measured = iter(share_passes(data, jobs))
    return [[next(measured) for _ in runs] for runs in runs_by_k]


def _best(rivals: Sequence[Clustering], options: FitOptions, stats: DatasetStats) -> Clustering:
    """The lowest cost, among those that come closest to any limits. Weights only ever come close."""

    def miss_and_cost(found: Clustering) -> tuple[float, float]:
        if not options.limits or stats.is_weighted:
            return 0, found.cost
        allowed = np.clip(found.sizes, *options.limits.bounds(len(found.sizes), stats.totals))
        return np.abs(found.sizes - allowed).sum(), found.cost

    return replace(min(rivals, key=miss_and_cost), runs=tuple(found.runs[0] for found in rivals))


def _with_one_more(
    data: Dataset, stats: DatasetStats, smaller: Clustering, options: FitOptions, numbering: Numbering
) -> Clustering | None:
    """A run from `smaller` and its farthest point, which cannot end at a higher cost than `smaller`."""
    if (extra := farthest(data, smaller.assigner, 1)) is None:
        return None
    start = Start(np.vstack([smaller.centroids, to_dense(extra)]), Trail(1 / len(options.ks)))
    run = _run_from(start, options, stats)
    run.finish(data, options)
    return measure(data, run, numbering, smaller.sample)
