"""Fetching the rows to display: all of small data, and a bounded choice of large data."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.functions import expr

from kmeans_spark.features.planning import selection
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.kernels.arrays import Floats, Ints, Mask, Rows
from kmeans_spark.kmeans.data.blocks import stack
from kmeans_spark.kmeans.evaluate.far_rows import cutoff_distance
from kmeans_spark.kmeans.result import Clustering
from kmeans_spark.report.content.contrast import largest
from kmeans_spark.report.content.displayed_rows import (
    MAX_LISTED_CLUSTERS,
    MAX_ROWS,
    DisplayedRows,
    examples_per_cluster,
    label_rows,
    listed_outliers,
    min_rows_per_cluster,
)
from kmeans_spark.report.queries.row_source import RowSource, to_arrow
from kmeans_spark.spark.udf_arguments import udf_arguments

_MIN_ROWS = 200
_MAX_VALUES = 4_000_000
# Rows without names cannot be looked up, so past this size they are not worth a second read of the features.
_MAX_VALUES_READ_UNNAMED = 20_000_000
_MAX_NAME_LENGTH = 1000  # the page shortens names further
_ROUNDING = 1e-9  # between a distance in the fit and the same one in the frame


def fetch_displayed_rows(
    source: RowSource, rows: int, preparation: Preparation, clustering: Clustering, overlap: float | None
) -> DisplayedRows:
    """The rows for the map and the cards, in one Spark job at most. `rows` is the size of `source`."""
    features, unpack = udf_arguments(source.frame, selection(source.frame, preparation.encoding.columns), lengths=())
    others = (
        f"left(string({source.sql(source.name)}), {_MAX_NAME_LENGTH}) AS name",
        f"bigint({source.sql(source.row_number)}) AS number",
        f"double({source.sql(source.weight, '1')}) AS weight",
        f"{source.sql(source.cluster)} AS cluster",
        f"{source.sql(source.distance)} / {preparation.scaling.common_unit!r}D AS distance",
    )
    frame = source.frame.select(*(each.alias(f"c{at}") for at, each in enumerate(features)), *map(expr, others))

    def points_and_names(table: pa.Table) -> tuple[Rows, list[str]]:
        columns = unpack([column.combine_chunks() for column in table.columns[: len(features)]])
        return _points_and_names(pa.table(columns, list(preparation.columns)), table, preparation)

    sample, sizes, assigner = clustering.sample.rows, clustering.sizes, clustering.assigner
    values_per_row = max(sample.size / sample.shape[0], 1)
    budget = int(np.clip(_MAX_VALUES / values_per_row, _MIN_ROWS, MAX_ROWS))
    if rows <= budget:
        return label_rows(*points_and_names(_every_row(frame, source)), assigner, overlap)

    budget = budget * 3 // 4  # the rest is for small clusters and the extremes
    minimum = min_rows_per_cluster(budget, len(sizes))
    listed = np.isin(np.arange(len(sizes)), largest(sizes, MAX_LISTED_CLUSTERS)) & (sizes > 0)
    if source.name or source.row_number:
        quotas = np.maximum(budget * sizes // sizes.sum(), minimum)
        table = _chosen_rows(frame, clustering, listed, quotas, is_numbered=bool(source.row_number))
        if table is not None:
            return replace(label_rows(*points_and_names(table), assigner, overlap), complete=False)

    # Rows without names are no better than the fit's sample, so only what that lacks is fetched.
    sampled = label_rows(sample, [""] * sample.shape[0], assigner, overlap)
    counts = np.bincount(sampled.labels, minlength=len(sizes))
    has_extremes = rows * values_per_row <= _MAX_VALUES_READ_UNNAMED
    wanted = listed & (has_extremes | (counts == 0))
    quotas = np.where(wanted & (counts < minimum), minimum, 0)
    if (table := _chosen_rows(frame, clustering, wanted, quotas, is_numbered=False)) is not None:
        fetched = label_rows(*points_and_names(table), assigner, None)
        is_new = ~np.isin(sampled.distances, fetched.distances) & (quotas[sampled.labels] == 0)
        points = stack([fetched.points, sample[np.flatnonzero(is_new)]])
        sampled = label_rows(points, [""] * points.shape[0], assigner, overlap)
    return replace(sampled, complete=False, has_extremes=has_extremes)


def _every_row(frame: DataFrame, source: RowSource) -> pa.Table:
    """In the input's order, and numbered."""
    table = to_arrow(frame.drop("cluster", "distance"))  # without them, Spark need not label the rows
    assert table is not None
    if not source.row_number:
        table = table.drop_columns("number").append_column("number", [np.arange(1, len(table) + 1)])
    return table.filter(table["weight"].to_numpy() > 0).sort_by("number")


def _chosen_rows(
    frame: DataFrame, clustering: Clustering, wanted: Mask, quotas: Ints, is_numbered: bool
) -> pa.Table | None:
    """Of each wanted cluster: its nearest rows, its farthest, and its quota of others. Row order has no effect."""
    if not wanted.any():
        return None
    # The fit measured each cluster's extreme distances, so a filter finds those rows and little is shuffled.
    examples = examples_per_cluster(len(wanted))
    near = np.where(wanted, clustering.nearest[:, examples - 1] * (1 + _ROUNDING), -np.inf)
    far = np.where(wanted, clustering.farthest[:, examples - 1] * (1 - _ROUNDING), np.inf)
    far_limit = examples
    if (cutoff := cutoff_distance(clustering.assigner)) is not None:
        far, far_limit = np.where(wanted, np.minimum(far, cutoff), np.inf), listed_outliers(len(wanted))
    # Five standard deviations more than the quota are all but sure to fill it.
    rates = (wanted & (quotas > 0)) * (quotas + 5 * np.sqrt(quotas) + 10) / np.maximum(clustering.sizes, 1)
    limits = np.maximum(quotas, examples)  # many rows can tie for nearest or farthest

    def of_cluster(values: Floats | Ints) -> str:
        """SQL for the entry of the row's cluster. One string is far quicker to plan than an array of literals."""
        listed = values[: np.flatnonzero(wanted)[-1] + 1].tolist()  # later clusters get null, which passes no test
        return f"get(cast(split('{','.join(map(repr, listed))}', ',') AS array<double>), cluster)"

    draw = f"pmod(xxhash64(name, number, distance), {2**31}) / {2**31}"  # features are too costly to hash
    role = f"""CASE WHEN distance <= {of_cluster(near)} THEN 'near'
                    WHEN distance >= {of_cluster(far)} THEN 'far'
                    WHEN {draw} < {of_cluster(rates)} THEN 'drawn' END"""
    last_resort = "number" if is_numbered else f"xxhash64({', '.join(frame.columns)})"
    order = f"CASE role WHEN 'near' THEN distance WHEN 'far' THEN -distance END, {draw}, name, {last_resort}"
    table = to_arrow(
        frame.selectExpr("*", f"{role} AS role")
        .where("role IS NOT NULL AND weight > 0")
        .selectExpr("*", f"row_number() OVER (PARTITION BY cluster, role ORDER BY {order}) AS rank")
        .where(f"rank <= {max(limits.max(), far_limit)}")  # Spark applies a constant limit before the shuffle
        .where(f"rank <= if(role = 'far' AND {cutoff is not None}, {far_limit}, {of_cluster(limits)})")
    )
    return table and table.sort_by([(column, "ascending") for column in ("cluster", "role", "rank")])


def _points_and_names(features: pa.Table, table: pa.Table, preparation: Preparation) -> tuple[Rows, list[str]]:
    """Of the rows that can be clustered. A row without a name gets its number, if it has one."""
    usable, points = preparation.points(features)
    rows = table.select(["name", "number"]).filter(usable).to_pylist()
    return points, [(row["name"] or "").strip() or (f"row {row['number']}" if row["number"] else "") for row in rows]
