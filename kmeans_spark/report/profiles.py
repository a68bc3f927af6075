"""The mean or commonest value of columns by cluster, counted by Spark."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pyspark.sql import DataFrame, Window, types
from pyspark.sql import functions as F

from kmeans_spark.features.planning import fields_of
from kmeans_spark.report.findings import Commonest, NumberProfile, Profile, TextProfile
from kmeans_spark.report.transfer import fetch

# Past this many rows, a column whose values nearly all differ is not worth the shuffle that counting takes.
_ROWS_ALWAYS_COUNTED = 200_000
_NEARLY_ALL = 0.8
_ALL_CLUSTERS = -1
_NESTED = (types.ArrayType, types.MapType, types.StructType, types.BinaryType, types.UserDefinedType)


def profile_columns(
    frame: DataFrame,
    columns: Sequence[str],
    *,
    cluster_column: str,
    weight_column: str | None,
    as_text: Sequence[str],
    k: int,
    rows: int,
) -> dict[str, Profile]:
    """In the order given, less columns that have no such summary: arrays, structs and the like."""
    if not columns:
        return {}
    wanted = [*columns, cluster_column, *([weight_column] if weight_column else [])]
    fields = dict(zip(wanted, fields_of(frame, wanted), strict=True))
    sql = {name: field[0] for name, field in fields.items()}
    plain = [name for name in columns if not isinstance(fields[name][1], _NESTED)]
    is_number = (types.NumericType, types.BooleanType)
    numeric = [name for name in plain if isinstance(fields[name][1], is_number) and name not in as_text]
    textual = [name for name in plain if name not in numeric]

    weight = f"double({sql[weight_column]})" if weight_column else "1D"

    def cells(names: list[str], sql_type: str) -> DataFrame:
        """A row for each filled cell. One plan then serves any number of columns."""
        values = ", ".join(f"cast({sql[name]} AS {sql_type})" for name in names)
        long = frame.selectExpr(
            f"{sql[cluster_column]} AS cluster", f"{weight} AS weight", f"array({values}) AS cells"
        ).where("cluster IS NOT NULL AND weight > 0")
        long = long.selectExpr("cluster", "weight", "posexplode(cells) AS (place, value)")
        if weight_column in names:  # weights are not weighted by themselves
            long = long.withColumn("weight", F.expr(f"if(place = {names.index(weight_column)}, 1D, weight)"))
        return long.where("value IS NOT NULL")

    profiles: dict[str, Profile] = {}
    if numeric:
        profiles |= zip(numeric, _numbers(cells(numeric, "double"), len(numeric), k), strict=True)
    if textual:
        profiles |= zip(textual, _texts(cells(textual, "string"), len(textual), rows), strict=True)
    return {name: profiles[name] for name in plain}


def _numbers(cells: DataFrame, count: int, k: int) -> list[NumberProfile]:
    totals = fetch(
        cells.where("abs(value) < double('infinity')")  # which NaN is not
        .groupBy("place", "cluster")
        .agg(
            F.count("value").alias("filled"),
            F.sum("weight").alias("weight"),
            F.expr("sum(weight * value)").alias("total"),
            F.var_pop("value").alias("variance"),
        )
    )
    filled, weights, sums, variances = grids = np.zeros((4, count, k))
    if totals is not None:
        for grid, name in zip(grids, ("filled", "weight", "total", "variance"), strict=True):
            grid[totals["place"].to_numpy(), totals["cluster"].to_numpy()] = totals[name].to_numpy()
    with np.errstate(all="ignore"):
        means, overall = sums / weights, sums.sum(axis=1) / weights.sum(axis=1)
        squares = np.nansum(weights * (variances + (means - overall[:, None]) ** 2), axis=1)
        spreads = np.sqrt(squares / weights.sum(axis=1))
    return [
        NumberProfile(means[at], filled[at].astype(np.int64), float(overall[at]), float(spreads[at]))
        for at in range(count)
    ]


def _texts(cells: DataFrame, count: int, rows: int) -> list[TextProfile]:
    if rows > _ROWS_ALWAYS_COUNTED:
        variety = F.approx_count_distinct("value", 0.05) / F.count("value")
        distinct = cells.groupBy("place").agg(variety.alias("variety")).where(F.col("variety") > _NEARLY_ALL)
        cells = cells.where(~F.col("place").isin([row.place for row in distinct.collect()]))
    totals = [F.count("value").alias("rows"), F.sum("weight").alias("weight")]
    twice = cells.withColumn("cluster", F.explode(F.array("cluster", F.lit(_ALL_CLUSTERS))))
    group = Window.partitionBy("place", "cluster")
    # Rounding keeps the order in which weights were added from breaking a tie.
    commonest_first = group.orderBy(F.col("weight").cast("float").desc(), "value")
    winners = (
        twice.groupBy("place", "cluster", "value")
        .agg(*totals)
        .withColumns(
            {"share": F.col("weight") / F.sum("weight").over(group), "rank": F.row_number().over(commonest_first)}
        )
        .where("rank = 1")
    )
    found: list[dict[int, Any]] = [{} for _ in range(count)]
    for row in winners.collect():
        found[row.place][row.cluster] = Commonest(row.value, row.rows, row.share)
    overall = [column.pop(_ALL_CLUSTERS, None) for column in found]
    return list(map(TextProfile, found, overall))
