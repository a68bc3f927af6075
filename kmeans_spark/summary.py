"""What a fit found, for the program that ran it."""

from functools import cached_property

from pyspark.ml import Transformer
from pyspark.sql import DataFrame

from kmeans_spark.core.matching import Match
from kmeans_spark.core.result import Clustering, Iteration, Run, Scores
from kmeans_spark.core.scores import score
from kmeans_spark.features.sql import quoted
from kmeans_spark.training import Outcome


class KMeansSummary:
    """MLlib's summary, and more."""

    def __init__(self, model: Transformer, dataset: DataFrame, outcome: Outcome) -> None:
        self._model, self._outcome, self.dataset = model, outcome, dataset
        self.clustering: Clustering = outcome.clustering
        self.featuresCol: str = model.getOrDefault("featuresCol")
        self.predictionCol: str = model.getOrDefault("predictionCol")
        self.k = len(self.clustering.sizes)
        self.clusterSizes: list[int] = self.clustering.sizes.tolist()
        self.trainingCost = self.clustering.cost
        self.numIter = len(self.clustering.history)
        self.converged = self.clustering.converged
        self.history: tuple[Iteration, ...] = self.clustering.history
        self.runs: tuple[Run, ...] = self.clustering.runs
        self.rows, self.unplaced_rows, self.seconds = outcome.rows, outcome.unplaced_rows, outcome.seconds
        self.match: Match | None = outcome.match

    @cached_property
    def predictions(self) -> DataFrame:
        return self._model.transform(self.dataset)

    @property
    def cluster(self) -> DataFrame:
        return self.predictions.select(quoted(self.predictionCol))

    @property
    def k_scores(self) -> tuple[Scores, ...]:
        """For each k of a range; empty where k was given."""
        return self.clustering.choice.k_scores if self.clustering.choice else ()

    @cached_property
    def scores(self) -> Scores:
        known = [scores for scores in self.k_scores if scores.k == self.k]
        return (known or score([self.clustering], self._outcome.preparation.geometry))[0]

    @property
    def notices(self) -> tuple[str, ...]:
        if not self.unplaced_rows:
            return self.clustering.notices
        preparation = self._outcome.preparation
        reasons = ["a missing value" if preparation.encoding.missing == "drop" else "no features"]
        reasons = reasons if preparation.statistics.missing.any() else []
        reasons += ["only zeros, and so no direction for cosine distance"] if preparation.geometry.on_sphere else []
        rows = (
            "1 row was not placed: it has"
            if self.unplaced_rows == 1
            else f"{self.unplaced_rows:,} rows were not placed: they have"
        )
        return (*self.clustering.notices, f"{rows} {' or '.join(reasons)}.")
