"""The Estimator."""

from functools import partial
from typing import Any, Self

from pyspark.ml import Estimator
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import DataFrame

from kmeans_spark.api import persistence
from kmeans_spark.api.fit_request import FitRequest, fit_request
from kmeans_spark.api.group_summary import GroupSummary
from kmeans_spark.api.group_training import train_groups
from kmeans_spark.api.groups import Contents
from kmeans_spark.api.model import KMeansModel, refuse_rows_in_memory
from kmeans_spark.api.params import KMeansParams, parameter_list
from kmeans_spark.api.summary import KMeansSummary
from kmeans_spark.api.training import FitResult, PhaseTimer, train
from kmeans_spark.errors import InputError, plain_input_errors
from kmeans_spark.features.decoding import raw_blocks
from kmeans_spark.features.planning import plan_encoding, selection
from kmeans_spark.kmeans.result import Progress, ProgressListener
from kmeans_spark.kmeans.runs.checkpoint import CheckpointStore
from kmeans_spark.spark.feed import FeedOf
from kmeans_spark.spark.opening import with_dataset

# With an earlier model, these come from it.
_PREPARATION = ("featuresCol", "inputCols", "categoricalCols", "locationCols", "scale", "missing", "distanceMeasure")


class KMeans(Estimator[KMeansModel], KMeansParams, MLReadable["KMeans"], MLWritable):
    """k-means as a `pyspark.ml` Estimator, with the parameters of MLlib's and more. Pass them by keyword."""

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.update(**params)

    def setParams(self, **params: Any) -> Self:
        """Set parameters by keyword; None unsets one."""
        return self.update(**params)

    def _fit(self, dataset: DataFrame) -> KMeansModel:
        return self.fit_with(dataset)

    def fit_with(
        self,
        dataset: DataFrame,
        *,
        start: KMeansModel | None = None,
        match: KMeansModel | None = None,
        checkpoints: CheckpointStore | None = None,
        progress: ProgressListener | None = None,
        feed_of: FeedOf | None = None,
    ) -> KMeansModel:
        """Fit, from the centroids of `start`, or numbering the clusters after those of `match`.

        Either model's preparation of features is kept, and a parameter that is set to differ from it is refused.
        `checkpoints` lets a fit that was cut short resume, and `progress` is called at each phase and iteration.
        `feed_of` is for the command line: rows that Python parses from text then skip the JVM.
        """
        refuse_rows_in_memory(dataset, "For rows in memory, use kmeans_spark.local.KMeans, which needs no Spark.")
        if dataset.isStreaming:
            raise InputError("A fit needs all of its rows: it cannot read a streaming DataFrame.")
        given, earlier = self.given(), start or match
        request = fit_request(given, *(each.renamed_contents() if each else None for each in (start, match)))
        if column := given.get("groupCol"):
            return self._fit_groups(dataset, column, request, PhaseTimer(progress))
        with plain_input_errors():
            result = _train_on(dataset, request, checkpoints, PhaseTimer(progress), feed_of)

        model = self._model_of(result.contents)
        if start or "kRange" in given or "initialCentroids" in given:
            model.update(k=len(model.centroids), initialCentroids=None)
        if earlier:
            model.update(**{name: earlier.given().get(name) for name in _PREPARATION})
            model.update(logCols=list(result.preparation.encoding.logged) or None)  # by their present names
        model._summary = KMeansSummary(model.copy(), dataset, result)
        return model

    def _fit_groups(self, dataset: DataFrame, column: str, request: FitRequest, progress: PhaseTimer) -> KMeansModel:
        def train_alone(rows: DataFrame) -> FitResult:
            with plain_input_errors():
                return _train_on(rows, request, None, PhaseTimer(None), None)

        with plain_input_errors():
            result = train_groups(dataset, column, request, train_alone, progress)
        model = self._model_of(result.contents).update(k=request.options.ks[-1], initialCentroids=None)
        model._summary = GroupSummary(model.copy(), dataset, result, progress.lap())
        return model

    def _model_of(self, contents: Contents) -> KMeansModel:
        model = KMeansModel(contents)
        model._resetUid(self.uid)
        self._copyValues(model)
        return model

    def write(self) -> persistence.ModelWriter:
        """A writer that saves the parameters."""
        return persistence.ModelWriter(self, None)

    @classmethod
    def read(cls) -> persistence.ModelReader[Self]:
        """A reader of saved estimators."""
        return persistence.ModelReader(cls, has_contents=False)


KMeans.__doc__ = f"{KMeans.__doc__}\n\n{parameter_list()}"


def _train_on(
    frame: DataFrame,
    request: FitRequest,
    checkpoints: CheckpointStore | None,
    progress: PhaseTimer,
    feed_of: FeedOf | None,
) -> FitResult:
    """Plan the features, load the frame's rows once, and train on them."""
    progress(Progress("loading"))
    kept, weight = request.kept_preparation, request.weight
    encoding = kept.encoding if kept else plan_encoding(frame, request.features, weight)
    request.refuse_if_infeasible(encoding)
    selected = frame.selectExpr(*selection(frame, encoding.columns, weight))
    names = [column.name for column in encoding.columns] + ([weight] if weight else [])
    to_blocks, feed = partial(raw_blocks, encoding, weight), feed_of(names) if feed_of else None
    return with_dataset(selected, to_blocks, feed, lambda raw: train(raw, encoding, request, checkpoints, progress))
