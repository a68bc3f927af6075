"""Fetching rows' names without their features."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from kmeans_spark.report.queries.row_source import RowSource, to_arrow

_ROWS_PER_CLUSTER = 5  # more than a description lists, since names may repeat
_MAX_NAME_LENGTH = 120
_MAX_ROWS_FETCHED_WHOLE = 300_000  # sorting so many here is quicker than a shuffle


def fetch_typical_names(source: RowSource, rows: int) -> dict[int, list[str]]:
    """By cluster, the names of the named rows nearest to the centroid, nearest first. Ties go by name."""
    if not (source.name or source.row_number):
        return {}
    frame = _named_rows(source).drop("weight")
    if rows > _MAX_ROWS_FETCHED_WHOLE:
        rank = "row_number() OVER (PARTITION BY cluster ORDER BY distance, name) AS rank"
        frame = frame.selectExpr("*", rank).where(f"rank <= {_ROWS_PER_CLUSTER}")
    table, names = to_arrow(frame), defaultdict[int, list[str]](list)
    nearest_first = table and table.sort_by([("distance", "ascending"), ("name", "ascending")])
    for cluster, name in _clustered(nearest_first, "cluster", "name"):
        if len(names[cluster]) < _ROWS_PER_CLUSTER:
            names[cluster].append(name)
    return dict(names)


def fetch_every_name(source: RowSource) -> list[tuple[str, int]]:
    """The name and cluster of each clustered row, sorted. The frame must be small."""
    return sorted(_clustered(to_arrow(_named_rows(source).select("name", "cluster")), "name", "cluster"))


def _clustered(table: pa.Table | None, *columns: str) -> Iterable[tuple[Any, ...]]:
    """These columns of the rows that have a cluster."""
    return zip(*table.select(columns).drop_null().to_pydict().values(), strict=True) if table else ()


def _named_rows(source: RowSource) -> DataFrame:
    """Rows without a cluster are still in it: a filter on the cluster would make Spark label the rows twice."""
    name = f"nullif(left(trim(string({source.sql(source.name)})), {_MAX_NAME_LENGTH}), '')"
    return source.frame.selectExpr(
        f"{source.sql(source.cluster)} AS cluster",
        f"{source.sql(source.distance)} AS distance",
        f"coalesce({name}, concat('row ', {source.sql(source.row_number)})) AS name",
        f"double({source.sql(source.weight, '1')}) AS weight",
    ).where("name IS NOT NULL AND weight > 0")
