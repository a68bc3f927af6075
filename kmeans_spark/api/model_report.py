"""From a fitted model to the inputs of its report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from pyspark.sql import DataFrame

from kmeans_spark.api.summary import KMeansSummary
from kmeans_spark.errors import InputError
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.report.cluster_report import Report
from kmeans_spark.report.queries.row_source import RowSource

_CLUSTER, _DISTANCE = "_kmeans_report_cluster", "_kmeans_report_distance"
_MIN_K_TO_CACHE = 1024  # from here on, labelling the rows again costs more than caching them


class FittedModel(Protocol):
    """What a report needs of a `KMeansModel`, whose module imports this one."""

    @property
    def preparation(self) -> Preparation:
        """How input columns become points."""

    @property
    def hasSummary(self) -> bool:
        """False for a loaded model."""

    @property
    def summary(self) -> KMeansSummary:
        """What the fit found."""

    def value(self, name: str) -> Any:
        """The value of a parameter, or None."""

    def copy(self) -> Any:
        """A model whose parameters can be changed without touching this one's."""


def build_report(
    model: FittedModel,
    assignments: DataFrame,
    *,
    cluster_column: str,
    distance_column: str,
    columns: Sequence[str],
    name_column: str | None = None,
    row_column: str | None = None,
    title: str = "",
    notices: Sequence[str] = (),
    left_out: Mapping[str, str] | None = None,
    is_stored: bool = True,
) -> Report:
    """The report of a fit whose rows are labelled in `assignments`. `columns` are those to profile.

    `is_stored` is false if each read of `assignments` computes the labels again.
    """
    summary, preparation = model.summary, model.preparation
    return Report(
        clustering=summary.clustering,
        preparation=preparation,
        get_scores=lambda: summary.scores,
        get_stability=lambda: summary.stability,
        size_limits=summary.size_limits,
        rows=summary.rows,
        unplaced_rows=summary.unplaced_rows,
        excluded=model.value("excludedCols") or (),
        overlap=model.value("overlap"),
        source=RowSource(
            assignments,
            cluster_column,
            distance_column,
            name_column,
            row_column,
            model.value("weightCol"),
            is_costly=not is_stored and summary.k >= _MIN_K_TO_CACHE,
        ),
        columns=tuple(name for name in columns if name != name_column or name in preparation.columns),
        title=title,
        notices=tuple(notices),
        left_out=left_out or {},
    )


def report_on(model: FittedModel, df: DataFrame | None, name_column: str | None) -> Report:
    """The report behind `KMeansModel.report`. `df` holds the rows of the fit, perhaps with more columns."""
    if not model.hasSummary:
        raise InputError("A report needs the history of a fit, which a loaded model lacks. Fit it again.")
    if df is None:
        df = model.summary.dataset
    elif (rows := df.count()) != model.summary.rows:
        raise InputError(f"A report is of the {model.summary.rows:,} rows that were fitted, but df has {rows:,}.")
    labeller = model.copy().update(
        predictionCol=_CLUSTER, distanceCol=_DISTANCE, imputedCol=None, overlap=None, nearest=None, outliers=None
    )
    report = build_report(
        model,
        labeller.transform(df),
        cluster_column=_CLUSTER,
        distance_column=_DISTANCE,
        columns=[name for name, count in Counter(df.columns).items() if count == 1],
        name_column=name_column,
        notices=model.summary.notices,
        is_stored=False,
    )
    if name_column:
        report.source.sql(name_column)  # refuses an unknown column now, and not when the page is shown
    return report
