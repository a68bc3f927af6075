"""The one Spark query that picks the rows of large data for the report."""

from collections.abc import Iterable, Sequence

from pyspark.sql import DataFrame

from kmeans_spark.report.quotas import Quotas

_HASHES = 2**31


def pick_rows(frame: DataFrame, quotas: Quotas, examples: int, naming: Sequence[str]) -> DataFrame:
    """Each cluster's nearest and farthest rows, and its quota of others. No choice depends on row order.

    `frame` has the features, `cluster`, `distance`, and the columns in `naming`.
    """
    # Features are costly to hash, so they only break ties.
    draw = f"pmod(xxhash64({', '.join([*naming, 'distance'])}), {_HASHES}) / {_HASHES}"
    tests = {
        "near": (f"distance <= {_of_cluster(quotas.near)}", "distance"),
        "far": (f"distance >= {_of_cluster(quotas.far)}", "-distance"),
        "drawn": (f"{draw} < {_of_cluster(quotas.rates)}", draw),
    }
    roles = ", ".join(
        f"if({test}, named_struct('role', {role}, 'key', {key}), NULL)"
        for role, (test, key) in enumerate(tests.values())
    )
    tie_break = ", ".join([*naming, f"xxhash64({', '.join(frame.columns)})"])
    rank = f"row_number() OVER (PARTITION BY slot ORDER BY key, {tie_break})"
    return (
        frame.where(" OR ".join(test for test, _ in tests.values()))
        .selectExpr("*", "monotonically_increasing_id() AS row", f"array({roles}) AS roles")
        .selectExpr(*frame.columns, "row", "inline(roles)")
        .where("role IS NOT NULL")
        .selectExpr("*", f"{len(tests)} * cluster + role AS slot")
        .selectExpr("*", f"{rank} AS rank")
        # Spark applies a constant limit before the shuffle.
        .where(f"rank <= {max(int(quotas.rows.max()), examples)}")
        .where(f"rank <= if(role = {list(tests).index('drawn')}, {_of_cluster(quotas.rows)}, {examples})")
    )


def _of_cluster(values: Iterable[float]) -> str:
    """SQL for the entry of the row's cluster. One string is far quicker to plan than an array of literals."""
    listed = ",".join(repr(float(value)) for value in values)
    return f"cast(split('{listed}', ',') AS array<double>)[cluster]"
