"""Adding columns that a function computes from Arrow arrays. Other columns never leave the JVM."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
from pyspark.sql import DataFrame, functions, types

from kmeans_spark.spark.internals import raise_input_errors_from_actions

Compute: TypeAlias = Callable[[Sequence[pa.Array]], list[pa.Array]]


def with_computed(
    frame: DataFrame, inputs: Sequence[str], compute: Compute, outputs: dict[str, str], metadata: dict[str, Any]
) -> DataFrame:
    """`inputs` are SQL expressions; `outputs` gives each new column's name and SQL type."""
    raise_input_errors_from_actions()
    schema, kinds = frame.selectExpr(*inputs).schema, list(outputs.values())
    arguments = [functions.expr(sql) for sql in inputs]
    for at, field in enumerate(schema):
        if isinstance(field.dataType, types.UserDefinedType):
            arguments[at] = functions.unwrap_udt(arguments[at])
    result_type = kinds[0] if len(kinds) == 1 else ", ".join(f"r{at} {kind}" for at, kind in enumerate(kinds))
    result = _vectorised(compute, result_type)(*arguments)
    fields = [result] if len(kinds) == 1 else [result[f"r{at}"] for at in range(len(kinds))]
    # Spark 4.3 feeds a function straight from a columnar scan, which fails on vector columns. A filter that
    # keeps every row puts the scan's rows in between.
    value = inputs[0].rpartition(" AS ")[0]
    frame = frame.where(f"{value} IS NULL OR {value} IS NOT NULL")
    named = zip(fields, outputs, strict=True)
    return frame.select("*", *(field.alias(name, metadata=metadata.get(name, {})) for field, name in named))


def _vectorised(compute: Compute, result_type: str) -> Any:
    def cluster(*arrays: Any) -> Any:
        results = compute(arrays)
        names = [f"r{at}" for at in range(len(results))]
        return results[0] if len(results) == 1 else pa.StructArray.from_arrays(results, names)

    def through_pandas(*columns: Any) -> Any:
        """Before Spark 4.1. A struct comes and goes as a pandas DataFrame."""
        result = cluster(*map(_from_pandas, columns))
        return (pa.RecordBatch.from_struct_array(result) if pa.types.is_struct(result.type) else result).to_pandas()

    function, wrapper = (cluster, "arrow_udf") if hasattr(functions, "arrow_udf") else (through_pandas, "pandas_udf")
    function.__annotations__ = {}  # Spark would read them as the kind of function
    return getattr(functions, wrapper)(function, result_type)


def _from_pandas(column: Any) -> pa.Array:
    if column.ndim == 1:
        array = pa.Array.from_pandas(column)
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kinds = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    fields = [pa.Array.from_pandas(column[name], type=kind) for name, kind in kinds.items()]
    return pa.StructArray.from_arrays(fields, list(kinds))
