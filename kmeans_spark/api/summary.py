"""What a fit found, for the program that ran it."""

from functools import cached_property

from pyspark.ml import Transformer
from pyspark.sql import DataFrame

from kmeans_spark.api.fit_notices import fit_notices
from kmeans_spark.api.training import FitResult
from kmeans_spark.features.sql import quoted
from kmeans_spark.kmeans.evaluate.scores import score
from kmeans_spark.kmeans.evaluate.stability import Stability, stability
from kmeans_spark.kmeans.result import Clustering, Iteration, Run, Scores
from kmeans_spark.kmeans.runs.numbering import Match


class KMeansSummary:
    """MLlib's summary, with the history, scores and notices of the fit. docs/library.md lists its members."""

    def __init__(self, model: Transformer, dataset: DataFrame, result: FitResult) -> None:
        self._model, self._result, self.dataset = model, result, dataset
        self.clustering: Clustering = result.clustering
        self.featuresCol: str = model.getOrDefault("featuresCol")
        self.predictionCol: str = model.getOrDefault("predictionCol")
        self.k = len(self.clustering.sizes)
        self.clusterSizes: list[int] = self.clustering.sizes.tolist()
        self.weights: list[float] = self.clustering.weights.tolist()
        self.outlier_rows, self.size_limits = self.clustering.outlier_rows, result.size_bounds
        self.trainingCost = result.cost
        self.numIter = len(self.clustering.history)
        self.converged = self.clustering.converged
        self.history: tuple[Iteration, ...] = self.clustering.history
        self.runs: tuple[Run, ...] = self.clustering.runs
        self.rows, self.unplaced_rows, self.seconds = result.rows, result.unusable_rows, result.seconds
        self.match: Match | None = result.match

    @cached_property
    def predictions(self) -> DataFrame:
        """The rows of the fit, transformed by the model."""
        return self._model.transform(self.dataset)

    @property
    def cluster(self) -> DataFrame:
        """Only the column of cluster numbers."""
        return self.predictions.select(quoted(self.predictionCol))

    @property
    def k_scores(self) -> tuple[Scores, ...]:
        """The scores of each k of a range; empty where k was given."""
        return self.clustering.choice.k_scores if self.clustering.choice else ()

    @property
    def k_reason(self) -> str | None:
        """Why this k was chosen from the range, in words; None where k was given."""
        return self.clustering.choice.reason if self.clustering.choice else None

    @property
    def has_structure(self) -> bool | None:
        """Whether a range of k showed clusters that evenly spread data would not; None where k was given."""
        return self.clustering.choice.has_structure if self.clustering.choice else None

    @cached_property
    def stability(self) -> Stability | None:
        """By cluster, from 0 to 1: how fully it comes back in refits of resampled rows. None past k = 50."""
        return stability(self.clustering, self._result.options, self.size_limits)

    @cached_property
    def scores(self) -> Scores:
        """The silhouette, Calinski–Harabasz and Davies–Bouldin scores."""
        known = [scores for scores in self.k_scores if scores.k == self.k]
        return (known or score([self.clustering], self._result.preparation.geometry))[0]

    @cached_property
    def notices(self) -> tuple[str, ...]:
        """What may have spoiled the result, each with the option that would mend it."""
        return tuple(fit_notices(self._result))
