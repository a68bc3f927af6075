"""What the fits of the groups found, for the program that ran them."""

from functools import cached_property

from pyspark.ml import Transformer
from pyspark.sql import DataFrame

from kmeans_spark.api.group_fits import GroupedResult
from kmeans_spark.report.group_report import Group, GroupReport


class GroupSummary:
    """`k`, `clusterSizes`, `trainingCost`, `numIter` and `converged` are dicts by group. The rest are of all rows."""

    def __init__(self, model: Transformer, dataset: DataFrame, result: GroupedResult, seconds: dict[str, float]):
        self._model, self.dataset, self.result, self.seconds = model, dataset, result, seconds
        fits = result.fits.items()
        self.k = {group: len(fit.contents.centroids) for group, fit in fits}
        self.clusterSizes = {group: list(fit.contents.training.sizes) for group, fit in fits}
        self.trainingCost = {group: fit.contents.training.cost for group, fit in fits}
        self.numIter = {group: fit.iterations for group, fit in fits}
        self.converged = {group: fit.converged for group, fit in fits}
        self.rows, self.unplaced_rows, self.notices = result.rows, result.unusable_rows, tuple(result.notices())

    @cached_property
    def predictions(self) -> DataFrame:
        """The rows of the fit, transformed by the model."""
        return self._model.transform(self.dataset)

    def report(self) -> GroupReport:
        """A page with a line for each group."""
        groups = [
            Group(name, model.training.sizes, model.training.cost, model.centroids, model.preparation)
            for name, model in self.result.contents.models.items()
        ]
        return GroupReport(self.result.column, groups, self.rows, self.notices)
