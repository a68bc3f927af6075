"""What `predict` asks Spark about the rows that it labelled, to compare them with the training rows."""

import numpy as np
from pyspark.sql import Column, functions

from kmeans_spark.api.drift import Population
from kmeans_spark.api.drift_causes import Evidence, NewRows
from kmeans_spark.api.model import KMeansModel
from kmeans_spark.cli.labelled_rows import LabelledRows
from kmeans_spark.features.planning import selection
from kmeans_spark.features.sql import quoted
from kmeans_spark.report.queries.row_source import to_arrow

_SAMPLED_ROWS, _FARTHEST_ROWS = 5000, 1000
_MAX_VALUES, _MIN_ROWS = 4_000_000, 100  # to fetch


class DriftQueries:
    """The queries on one set of labelled rows."""

    def __init__(self, labelled: LabelledRows, model: KMeansModel, weight_column: str | None) -> None:
        self._frame, self._preparation, self._k = labelled.frame, model.preparation, len(model.centroids)
        self._cluster, distance = _column(labelled.added["prediction"]), _column(labelled.added["distance"])
        self._cost = distance if model.preparation.geometry.on_sphere else distance * distance
        self._weight = _column(weight_column).cast("double") if weight_column else functions.lit(1.0)
        has_cutoff = model.contents.cutoff is not None
        self._is_outlier = _column(labelled.added["outlier"]) if has_cutoff else functions.lit(False)
        # A row that lacks a cell was either filled or left out, so most runs need not read the features again.
        self._may_lack_cells = self._cluster.isNull()
        if model.preparation.encoding.fills_missing:
            self._may_lack_cells |= _column(labelled.added["imputed"]) > 0

    def population(self) -> Population:
        """The totals by cluster, in one Spark job; and in another, the missing cells, if there are any."""
        totals = (
            self._frame.groupBy(self._cluster.alias("cluster"))
            .agg(
                functions.count("*").alias("rows"),
                functions.sum(functions.when(~self._is_outlier, self._weight * self._cost)).alias("cost"),
                functions.sum(functions.when(~self._is_outlier, self._weight)).alias("kept_weight"),
                functions.sum(self._weight).alias("weight"),
                functions.count_if(self._weight == 0).alias("weightless"),
                functions.count_if(self._is_outlier & (self._weight > 0)).alias("outliers"),
                functions.count_if(self._may_lack_cells).alias("lacking"),
            )
            .collect()
        )
        missing, unseen = self._missing_cells(any(row.lacking for row in totals))
        found = {row.cluster: row for row in totals if row.cluster is not None}

        def by_cluster(total: str) -> list[int]:
            return [found[cluster][total] or 0 if cluster in found else 0 for cluster in range(self._k)]

        return Population(
            rows=sum(row.rows for row in totals),
            sizes=by_cluster("rows"),
            cost=sum(by_cluster("cost")),
            weight=sum(by_cluster("kept_weight")),
            missing=missing,
            weights=by_cluster("weight"),
            weightless=by_cluster("weightless"),
            outlier_rows=sum(by_cluster("outliers")),
            unseen=unseen,
        )

    def _missing_cells(self, has_any: bool) -> tuple[dict[str, int], dict[str, int]]:
        """By column: the rows with no value, and those with a category that the fit did not see."""
        columns, types = self._preparation.encoding.columns, dict(self._frame.dtypes)
        names, categorical = self._preparation.columns, [column for column in columns if column.categories]
        cells = [0] * (len(columns) + len(categorical))
        if has_any:
            missing = [_is_missing(name, types[name]) for name in names]
            unseen = [~_column(column.name).cast("string").isin(*column.categories) for column in categorical]
            (cells,) = self._frame.select(functions.array(*map(functions.count_if, missing + unseen))).collect()[0]
        unseen_by_name = {column.name: count for column, count in zip(categorical, cells[len(names) :], strict=True)}
        return dict(zip(names, cells, strict=False)), unseen_by_name

    def evidence(self) -> Evidence:
        """Rows that show why the totals changed, in two Spark jobs."""
        costliest_first = functions.when(~self._is_outlier, self._weight * self._cost).desc()
        return Evidence(self._first(functions.rand(0), _SAMPLED_ROWS), self._first(costliest_first, _FARTHEST_ROWS))

    def _first(self, order: Column, count: int) -> NewRows:
        encoding = self._preparation.encoding
        features = [functions.expr(each) for each in selection(self._frame, encoding.columns)]
        rows = self._frame.where(self._cluster.isNotNull() & (self._weight > 0)).orderBy(order)
        rows = rows.limit(int(np.clip(_MAX_VALUES // encoding.width, _MIN_ROWS, count)))
        table = to_arrow(rows.select(self._weight, self._cost, self._is_outlier, *features))
        assert table is not None, "there is no drift without rows"
        values = table.select(range(3, table.num_columns)).rename_columns(list(self._preparation.columns))
        return NewRows(values, *(column.to_numpy() for column in table.columns[:3]))


def _column(name: str) -> Column:
    return functions.col(quoted(name))


def _is_missing(name: str, type_name: str) -> Column:
    absent = _column(name).isNull()
    return absent | functions.isnan(_column(name)) if type_name in ("float", "double") else absent
