"""One model per group of a DataFrame. Small groups are fitted inside tasks, and a large one by the whole cluster.

Both ways give the same bits, so where a group is fitted never shows in its model.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types

from kmeans_spark.api import group_fits
from kmeans_spark.api.fit_request import FitRequest
from kmeans_spark.api.group_fits import GroupedResult, GroupFit
from kmeans_spark.api.groups import rows_by_group
from kmeans_spark.api.training import FitResult
from kmeans_spark.errors import InputError
from kmeans_spark.features.encoding import MAX_ALWAYS_DENSE_WIDTH, EncodedColumn, Encoding
from kmeans_spark.features.planning import plan_encoding, selection
from kmeans_spark.kmeans.result import Progress, ProgressListener
from kmeans_spark.spark.opening import is_connect
from kmeans_spark.spark.worker import end_task

MAX_VALUES_IN_A_TASK = 1 << 23  # of one group: 64 MiB of float64
_MAX_GROUPS_PER_TASK = 1000
_CONNECT_TASKS = 8  # a client cannot ask how many cores there are


def train_groups(
    frame: DataFrame,
    column: str,
    request: FitRequest,
    train_alone: Callable[[DataFrame], FitResult],
    progress: ProgressListener,
) -> GroupedResult:
    """Fit each group of the frame's rows. `train_alone` fits a frame on the whole cluster."""
    group_fits.check_grouping(column, request)
    progress(Progress("counting the groups"))
    encoding = plan_encoding(frame, request.features, request.weight)
    columns = [EncodedColumn(column, "category"), *encoding.columns]
    selected = frame.selectExpr(*selection(frame, columns, request.weight))
    group = functions.col(selected.columns[0])
    totals = selected.groupBy(group).agg(functions.count("*"), functions.sum(_values_per_row(selected, encoding)))
    counted = totals.limit(group_fits.MAX_GROUPS + 2).collect()
    sizes = {name: values for name, _, values in counted if name is not None}
    group_fits.check_group_count(column, len(sizes))
    large = sorted(name for name, values in sizes.items() if values > MAX_VALUES_IN_A_TASK)

    progress(Progress("fitting the groups"))
    fits: dict[str, GroupFit | None] = dict.fromkeys(sizes)
    if small := [values for values in sizes.values() if values <= MAX_VALUES_IN_A_TASK]:
        rows = selected.where(group.isNotNull() & ~group.isin(large)).repartition(_task_count(frame, small), group)
        fits |= _fit_in_tasks(rows, [each.name for each in encoding.columns], request)
    for name in large:
        sql = selection(frame, columns[:1])[0].rpartition(" AS ")[0]
        with group_fits.naming_group(name):
            fits[name] = GroupFit.of(train_alone(frame.where(functions.expr(sql) == functions.lit(name))))
    return GroupedResult.of(column, fits, sum(rows for _, rows, _ in counted))


def _values_per_row(selected: DataFrame, encoding: Encoding) -> Column:
    """About how many numbers a row takes in memory. Wide rows may be sparse, so their arrays are measured."""
    values = functions.lit(min(encoding.width, MAX_ALWAYS_DENSE_WIDTH))
    for column, field in zip(encoding.columns, selected.schema.fields[1:], strict=False):
        if column.kind == "array" and encoding.may_be_sparse:
            array = functions.col(field.name)
            array = array if isinstance(field.dataType, types.ArrayType) else functions.unwrap_udt(array)["values"]
            values += functions.greatest(functions.size(array), functions.lit(0))
    return values


def _task_count(frame: DataFrame, sizes: Sequence[int]) -> int:
    """Whole rounds of the cores, and enough that a task can hold all of its groups' rows."""
    spark = frame.sparkSession
    cores = _CONNECT_TASKS if is_connect(spark) else spark.sparkContext.defaultParallelism
    needed = max(sum(sizes) // MAX_VALUES_IN_A_TASK, len(sizes) // _MAX_GROUPS_PER_TASK)
    return (needed // cores + 1) * cores


def _fit_in_tasks(rows: DataFrame, features: list[str], request: FitRequest) -> dict[str, GroupFit | None]:
    names = [*features, *([request.weight] if request.weight else [])]
    fits = {}
    for group, pickled in rows.mapInArrow(partial(_fit_task, names, request), "group string, fit binary").collect():
        fits[group] = fit = pickle.loads(pickled)
        if isinstance(fit, InputError):
            raise fit
    return fits


def _fit_task(names: list[str], request: FitRequest, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """On a worker. Bad input is returned and not raised, so that Spark neither retries the task nor logs it."""
    if not (held := list(batches)):
        return
    groups, *columns = (column.combine_chunks() for column in pa.Table.from_batches(held).columns)
    del held
    fits: dict[str, bytes] = {}
    for group, rows in rows_by_group(groups):
        arrays = {name: column.take(rows) for name, column in zip(names, columns, strict=True)}
        try:
            fits[group] = pickle.dumps(group_fits.fit_group(group, arrays, request, cores=1))
        except InputError as error:
            fits = {group: pickle.dumps(error)}
            break
    end_task()
    yield pa.record_batch({"group": list(fits), "fit": list(fits.values())})
