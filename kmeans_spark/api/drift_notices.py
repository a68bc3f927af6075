"""A sentence for each difference between new rows and the training rows that is too large for chance."""

from collections.abc import Callable, Iterator

import numpy as np

from kmeans_spark.api.drift import Drift
from kmeans_spark.api.drift_causes import Evidence, NewRows, far_features, moved_features
from kmeans_spark.api.model_format import ModelContents
from kmeans_spark.report.wording import counted, joined, percent

_MIN_ROWS = 30  # fewer rows differ by chance alone
_NOTABLE_COST_RATIO, _USUAL_COST_RATIO = 1.5, 1.2
_NOTABLE_MOVED_SHARE = 0.2
_NOTABLE_OUTLIER_RATIO = 2
_NOTABLE_MISSING_RISE = 0.1
_FEW, _ALWAYS_FEW = 0.02, 3  # a share of the rows, and a number of them
_FAR = 25  # times the training rows' cost per row, which is 5 of their RMS distances
_MAX_EXPLAINED_ROWS = 200
_REMEDY = "Check the units of the columns, or fit again with --init and this model's folder."


def drift_notices(drift: Drift, contents: ModelContents, get_evidence: Callable[[], Evidence]) -> Iterator[str]:
    """`get_evidence` is called only if there is something to explain."""
    for name, count in drift.current.unseen.items():
        if count:
            yield (
                f"Column {name!r} has a category that the fit did not see in {count:,} of the rows; "
                "it counts as a missing value."
            )
    if drift.current.rows < _MIN_ROWS:
        return
    if _cost_rose(drift) or _outliers_rose(drift) or _shares_moved(drift):
        yield from _explained(drift, contents, get_evidence())
    then = drift.training.missing_rates
    yield from [
        f"Column {name!r} is missing in {rate:.0%} of the rows, against {then[name]:.0%} in training."
        for name, rate in drift.current.missing_rates.items()
        if name in then and rate > then[name] + _NOTABLE_MISSING_RISE
    ][:10]


def _cost_rose(drift: Drift) -> bool:
    return drift.cost_ratio is not None and drift.cost_ratio > _NOTABLE_COST_RATIO


def _outliers_rose(drift: Drift) -> bool:
    expected = drift.training.outlier_share * sum(drift.current.sizes)
    return bool(drift.current.outlier_rows > _NOTABLE_OUTLIER_RATIO * expected + 3 * np.sqrt(expected + 1))


def _shares_moved(drift: Drift) -> bool:
    # Sampling alone moves about 0.4 sqrt(k / n) of the rows.
    chance = np.sqrt(len(drift.current.sizes) / max(sum(drift.current.sizes), 1))
    return drift.moved_share is not None and bool(drift.moved_share > max(_NOTABLE_MOVED_SHARE, chance))


def _explained(drift: Drift, contents: ModelContents, evidence: Evidence) -> Iterator[str]:
    current, training, sample = drift.current, drift.training, evidence.sample

    def far_out(rows: NewRows) -> str:
        names = far_features(contents, rows.picked(np.arange(len(rows.costs)) < _MAX_EXPLAINED_ROWS))
        return f"far out in {joined(names)}" if names else "far out"

    changes, usual_rows = [], sample.picked(~sample.is_outlier)
    if _outliers_rose(drift):
        flagged = sample.picked(sample.is_outlier)
        changes.append(
            f"{current.outlier_share:.1%} of the rows are outliers, against {training.outlier_share:.1%} in the "
            "training data." + (f" They lie {far_out(flagged)}." if len(flagged.costs) else "")
        )
        usual_rows = sample if current.outlier_share > 0.5 else usual_rows
    if _cost_rose(drift):
        rise = f"The cost per row is {drift.cost_ratio:,.1f} times that of the training data"
        if (few := _few_far_rows(drift, evidence.costliest)) is None:
            changes.append(f"{rise}. {_REMEDY}")
        else:
            rows = "1 row, which lies" if len(few.costs) == 1 else f"{counted(len(few.costs), 'row')}, which lie"
            yield (
                f"{rise}, but only because of {rows} {far_out(few)}. The other rows fit as before. "
                "To find the cause, sort the assignments by distance."
            )
            usual_rows = usual_rows.picked(usual_rows.costs < few.costs.min())
    if _shares_moved(drift):
        cluster = int(np.abs(np.subtract(current.shares, training.shares)).argmax())
        changes.append(
            f"The shares have moved: cluster {cluster} holds {percent(current.shares[cluster])} "
            f"of the rows, against {percent(training.shares[cluster])} in the training data."
        )
    if changes and (moved := moved_features(contents, usual_rows)):
        changes[0] += f" What moved: {'; '.join(moved)}."
    yield from changes


def _few_far_rows(drift: Drift, costliest: NewRows) -> NewRows | None:
    """The fewest rows without which the cost per row is as usual, if they are few and all far out."""
    current, usual = drift.current, drift.training.cost_per_row or 0.0
    costs = costliest.costs * costliest.weights * ~costliest.is_outlier
    order = np.argsort(-costs, kind="stable")[: max(int(_FEW * current.rows), _ALWAYS_FEW)]
    cost_left = current.cost * (1 - 1e-12) - np.cumsum(costs[order])  # beside a huge cost, the rest is rounding
    weight_left = current.weight - np.cumsum(costliest.weights[order])
    enough = np.flatnonzero(cost_left <= _USUAL_COST_RATIO * usual * weight_left)
    few = costliest.picked(order[: enough[0] + 1]) if len(enough) else None
    return few if few and few.costs.min() >= _FAR * usual else None
