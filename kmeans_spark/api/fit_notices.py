"""All the notices of a fit, for the library and the command line alike."""

from collections.abc import Iterator

import numpy as np

from kmeans_spark.api.training import FitResult
from kmeans_spark.features.notices import data_notices, imputation_notices, outlier_notices
from kmeans_spark.kmeans.evaluate.far_rows import without_outliers
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.result import Clustering
from kmeans_spark.option_names import option
from kmeans_spark.report.wording import counted, number


def fit_notices(result: FitResult) -> Iterator[str]:
    """How the run went, what became of the rows, and then what the data and its clusters show."""
    clustering, preparation = result.clustering, result.preparation
    yield from run_notices(clustering, result.options)
    if result.size_bounds:
        yield from size_notices(clustering, *result.size_bounds)
    if result.unusable_rows:
        yield _unusable_notice(result)
    if (unit := preparation.scaling.common_unit) != 1:
        yield f"The values are too small to square, so the history, scores and report are in units of {unit:.3g}."
    yield from data_notices(preparation, without_outliers([clustering])[0].sample)
    yield from outlier_notices(clustering)
    if result.filled_rows is not None:
        yield from imputation_notices(clustering.sizes, result.filled_rows)


def run_notices(clustering: Clustering, options: FitOptions) -> Iterator[str]:
    """A notice for each way in which the run did not go as asked."""
    if clustering.resumed_after is not None:
        yield f"Resumed from the checkpoint of an earlier run, after iteration {clustering.resumed_after}."
    if (k := len(clustering.sizes)) < options.ks[0]:
        kept = " besides the outliers" if clustering.outlier_rows else ""
        rows = f"{counted(k, 'distinct row')}{kept}, so there {'is' if k == 1 else 'are'} {counted(k, 'cluster')}"
        yield f"The data has only {rows} and not {options.ks[0]}."
    if not clustering.converged and clustering.history:
        last = clustering.history[-1]
        yield (
            f"Stopped at the limit of {counted(options.max_iterations, 'iteration')} without converging: the last "
            f"shift was {last.shift:.3g} and the threshold {last.threshold:.3g}. Raise {option('--max-iter')} to go on."
        )
    if empty := int((clustering.sizes == 0).sum()):
        yield f"The iterations ran out with no rows in {empty} of the clusters."
    if clustering.choice and not clustering.choice.has_structure:
        yield "The data shows no cluster structure: these clusters only divide it into parts."


def size_notices(clustering: Clustering, minimum: float, maximum: float) -> Iterator[str]:
    """A notice if clusters miss the limits on their sizes. With weights, by more than one row's."""
    weights = clustering.weights
    is_weighted = not np.array_equal(weights, clustering.sizes)
    # The sample is drawn by weight, so it holds the heavy rows.
    slack = (clustering.sample.weights / clustering.sample.copies).max() if is_weighted else 0
    misses = np.maximum(minimum - weights, weights - maximum) - slack
    if count := int((misses > 0).sum()):
        worst = int(misses.argmax())
        amount = f"a weight of {number(weights[worst], 6)}" if is_weighted else counted(int(weights[worst]), "row")
        yield (
            f"The size limits are missed by {counted(count, 'cluster')}, as identical rows stay together. "
            f"Cluster {worst} is the farthest off, with {amount}."
        )


def _unusable_notice(result: FitResult) -> str:
    preparation, count = result.preparation, result.unusable_rows
    reasons = ["a missing value" if preparation.encoding.missing == "drop" else "no features"]
    reasons = reasons if preparation.statistics.missing.any() else []
    reasons += ["only zeros, and so no direction for cosine distance"] if preparation.geometry.on_sphere else []
    rows = "1 row has no cluster, as it has" if count == 1 else f"{count:,} rows have no cluster, as they have"
    return f"{rows} {' or '.join(reasons)}."
