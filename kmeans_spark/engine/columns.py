"""Adding columns that a function computes from Arrow arrays. Other columns never leave the JVM."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

Compute: TypeAlias = Callable[[Sequence[pa.Array]], list[pa.Array]]


def with_computed(
    frame: DataFrame, inputs: Sequence[str], compute: Compute, outputs: dict[str, str]
) -> DataFrame:
    """`inputs` are SQL expressions; `outputs` gives each new column's name and SQL type."""
    selected = frame.selectExpr(*inputs).schema
    arguments = [
        functions.unwrap_udt(functions.expr(sql))
        if isinstance(field.dataType, types.UserDefinedType)
        else functions.expr(sql)
        for sql, field in zip(inputs, selected, strict=True)
    ]
    kinds = list(outputs.values())
    result_type = kinds[0] if len(kinds) == 1 else ", ".join(f"r{at} {kind}" for at, kind in enumerate(kinds))
    result: Column = _vectorised(compute, result_type)(*arguments)
    fields = [result] if len(kinds) == 1 else [result[f"r{at}"] for at in range(len(kinds))]
    return frame.select("*", *(field.alias(name) for field, name in zip(fields, outputs, strict=True)))


def _vectorised(compute: Compute, result_type: str) -> Any:
    def cluster(*arrays):  # type: ignore[no-untyped-def]  # Spark would read annotations as the kind of function
        results = compute(arrays)
        names = [f"r{at}" for at in range(len(results))]
        return results[0] if len(results) == 1 else pa.StructArray.from_arrays(results, names)

    if hasattr(functions, "arrow_udf"):
        return functions.arrow_udf(cluster, result_type)

    def through_pandas(*columns):  # type: ignore[no-untyped-def]
        """Before Spark 4.1. A struct comes and goes as a pandas DataFrame."""
        result = cluster(*(_from_pandas(column) for column in columns))
        return (
            pa.RecordBatch.from_struct_array(result).to_pandas()
            if result.type.num_fields > 1
            else result.to_pandas()
        )

    return functions.pandas_udf(through_pandas, result_type)


def _from_pandas(column: Any) -> pa.Array:
    if column.ndim == 1:
        array = pa.Array.from_pandas(column)
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    vector = {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.int32()),
        "values": pa.list_(pa.float64()),
    }
    return pa.StructArray.from_arrays(
        [pa.Array.from_pandas(column[name], type=kind) for name, kind in vector.items()], list(vector)
    )
