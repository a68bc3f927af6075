"""A model, with its whole preparation, as a SQL query or an ONNX graph. It needs neither Spark nor Java.

`scoring.py` says once how a row is labelled, as a formula. `sql_query.py` and `onnx_graph.py` translate the formula.
"""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from kmeans_spark.export import sql_query
from kmeans_spark.export.scoring import Model, scoring_of

if TYPE_CHECKING:
    import onnx

__all__ = ["to_onnx", "to_sql"]


def to_sql(
    model: Model, params: Mapping[str, Any], table: str = "input", dialect: str | None = None, trim: bool = False
) -> str:
    """One SELECT of every column of `table`, and each row's cluster. `params` are the model's set parameters.

    With no `dialect` (duckdb, sqlite or spark), the one text runs in all three.
    `trim`: categories are read as the command line reads them, less spaces and in either Unicode form.
    """
    sql_query.check_size(*model.centroids.shape)
    return sql_query.query(scoring_of(model, params), table, dialect, trim)


def to_onnx(model: Model, params: Mapping[str, Any]) -> "onnx.ModelProto":
    """A graph with one input per column, and the output `cluster`. `params` are the model's set parameters."""
    if find_spec("onnx") is None:
        raise ModuleNotFoundError(
            "Export to ONNX needs the package onnx. Install it with: pip install 'kmeans-spark[onnx]'", name="onnx"
        )
    from kmeans_spark.export import onnx_graph

    onnx_graph.check_size(*model.centroids.shape)
    return onnx_graph.onnx_model(scoring_of(model, params))
