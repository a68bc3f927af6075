"""Adding columns that a function computes from Arrow arrays. Other columns never leave the JVM."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, cast

import pyarrow as pa
from pyspark.sql import DataFrame, functions

from kmeans_spark.spark.internals import end_worker_quietly, raise_input_errors_from_actions
from kmeans_spark.spark.udf_arguments import Unpacking, udf_arguments

Compute: TypeAlias = Callable[[Sequence[pa.Array]], list[pa.Array]]

_THROUGH_PANDAS = not hasattr(functions, "arrow_udf")  # before Spark 4.1


def with_computed(
    frame: DataFrame,
    inputs: Sequence[str],
    compute: Compute,
    outputs: dict[str, str],
    metadata: dict[str, Any],
    *,
    lengths: Sequence[int] = (),
    batch_rows: int = 0,
) -> DataFrame:
    """`inputs` are SQL expressions, each with an alias; `outputs` gives each new column's name and SQL type.

    `lengths` has the usual number of values in each input. Batches are joined until they have `batch_rows` rows.
    """
    raise_input_errors_from_actions()
    first, kinds = inputs[0].rpartition(" AS ")[0], list(outputs.values())
    arguments, unpack = udf_arguments(frame, inputs, lengths if _THROUGH_PANDAS else ())
    result_type = kinds[0] if len(kinds) == 1 else ", ".join(f"r{at} {kind}" for at, kind in enumerate(kinds))
    result = _vectorised(compute, unpack, result_type, batch_rows)(*arguments)
    fields = [result] if len(kinds) == 1 else [result[f"r{at}"] for at in range(len(kinds))]
    # Spark 4.3 feeds a function straight from a columnar scan, which fails on vector columns. A filter that
    # keeps every row puts the scan's rows in between.
    frame = frame.where(f"{first} IS NULL OR {first} IS NOT NULL")
    named = zip(fields, outputs, strict=True)
    return frame.select("*", *(field.alias(name, metadata=metadata.get(name, {})) for field, name in named))


def _vectorised(compute: Compute, unpack: Unpacking, result_type: str, batch_rows: int) -> Any:
    def computed(arrays: Iterable[pa.Array]) -> pa.Array:
        results = compute(unpack(list(arrays)))
        names = [f"r{at}" for at in range(len(results))]
        return results[0] if len(results) == 1 else pa.StructArray.from_arrays(results, names)

    def cluster(batches: Any) -> Any:
        end_worker_quietly()
        return map(computed, _joined(batches, batch_rows, pa.concat_arrays))

    def through_pandas(batches: Any) -> Any:
        """A struct comes and goes as a pandas DataFrame."""
        import pandas as pd

        end_worker_quietly()
        for columns in _joined(batches, batch_rows, pd.concat):
            result = computed(map(_from_pandas, columns))
            yield (pa.RecordBatch.from_struct_array(result) if pa.types.is_struct(result.type) else result).to_pandas()

    # Spark reads the annotations as the kind of function.
    if _THROUGH_PANDAS:
        from pandas import Series

        through_pandas.__annotations__ = {"batches": Iterator[tuple[Series, ...]], "return": Iterator[Series]}
        return cast(Any, functions).pandas_udf(through_pandas, result_type)
    cluster.__annotations__ = {"batches": Iterator[tuple[pa.Array, ...]], "return": Iterator[pa.Array]}
    return cast(Any, functions).arrow_udf(cluster, result_type)


def _joined(batches: Iterable[Any], rows: int, join: Callable[[Any], Any]) -> Iterator[Sequence[Any]]:
    """Batches of at least this many rows, but for the last. Spark gives a batch of one column as that column."""
    waiting: list[Sequence[Any]] = []

    def taken() -> Sequence[Any]:
        columns = waiting[0] if len(waiting) == 1 else list(map(join, zip(*waiting, strict=True)))
        waiting.clear()
        return columns

    for batch in batches:
        waiting.append(batch if isinstance(batch, tuple) else (batch,))
        if sum(len(columns[0]) for columns in waiting) >= rows:
            yield taken()
    if waiting:
        yield taken()


def _from_pandas(column: Any) -> pa.Array:
    if column.ndim == 1:
        array = pa.Array.from_pandas(column)
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kinds = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    fields = [pa.Array.from_pandas(column[name], type=kind) for name, kind in kinds.items()]
    return pa.StructArray.from_arrays(fields, list(kinds))
