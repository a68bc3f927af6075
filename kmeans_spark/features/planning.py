"""Reading an encoding off a DataFrame: the kinds of its columns, their widths and their categories."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, functions, types

from kmeans_spark.features.encoding import EncodedColumn, Encoding, FeatureOptions
from kmeans_spark.features.encoding_plan import MAX_CATEGORIES, Columns, check_kind, plan, refuse_absent, refuse_type
from kmeans_spark.features.sql import quoted
from kmeans_spark.spark.first_rows import first_rows_by_arrow


def _is_vector(data_type: types.DataType) -> bool:
    return type(data_type).__name__ == "VectorUDT"


def field_of(frame: DataFrame, name: str) -> tuple[str, types.DataType]:
    """A column's SQL and its type. A name is taken as it is written, else as Spark would resolve it."""
    return fields_of(frame, [name])[0]


def fields_of(frame: DataFrame, names: Sequence[str]) -> list[tuple[str, types.DataType]]:
    """`field_of` for each of these names."""
    known = {field.name: field.dataType for field in frame.schema}
    found = []
    for name in names:
        if name in known:
            found.append((quoted(name), known[name]))
            continue
        path = ".".join(map(quoted, name.split(".")))
        if not any(name.lower() == column.lower() or name.startswith(f"{column}.") for column in known):
            refuse_absent(name, known)
        found.append((path, frame.selectExpr(path).schema[0].dataType))
    return found


def _holds_arrays(name: str, data_type: types.DataType) -> bool:
    element = data_type.elementType if isinstance(data_type, types.ArrayType) else data_type
    if not (_is_vector(data_type) or isinstance(element, (types.NumericType, types.BooleanType))):
        refuse_type(name, data_type.simpleString())
    return _is_vector(data_type) or element is not data_type


def selection(frame: DataFrame, columns: Sequence[EncodedColumn], weight: str | None = None) -> list[str]:
    """SQL for the columns that `decode` reads, under plain inner names; then for the weight."""
    wanted = [*columns, *([EncodedColumn(weight, "number")] if weight else [])]
    selected = []
    for at, (column, (sql, data_type)) in enumerate(
        zip(wanted, fields_of(frame, [column.name for column in wanted]), strict=True)
    ):
        if column.kind != "category":
            check_kind(column, _holds_arrays(column.name, data_type), data_type.simpleString())
        selected.append(f"{f'string({sql})' if column.kind == 'category' else sql} AS c{at}")
    return selected


def plan_encoding(frame: DataFrame, options: FeatureOptions, weight: str | None) -> Encoding:
    """The encoding that the options give this frame. Finding widths and categories runs small Spark jobs."""
    return plan(_FrameColumns(frame, options.names), options, weight)


class _FrameColumns(Columns):
    def __init__(self, frame: DataFrame, names: Sequence[str]) -> None:
        self._frame, self._fields = frame, dict(zip(names, fields_of(frame, names), strict=True))

    def holds_arrays(self, name: str) -> bool:
        return _holds_arrays(name, self._fields[name][1])

    def first_length(self, name: str) -> int | None:
        sql, data_type = self._fields[name]
        value = functions.expr(sql)
        if _is_vector(data_type):
            fields = functions.unwrap_udt(value)
            length = functions.coalesce(fields["size"], functions.size(fields["values"]))
        elif (rows := first_rows_by_arrow(self._frame.select(value), 1)) and rows[0][0] is not None:
            return len(rows[0][0])
        else:
            length = functions.size(value)
        first = self._frame.where(value.isNotNull()).select(length).first()
        return None if first is None else int(first[0])

    def categories(self, names: Sequence[str], weight: str | None) -> list[list[str]]:
        rows = self._frame.where(f"double({field_of(self._frame, weight)[0]}) != 0") if weight else self._frame
        cells = rows.selectExpr(f"posexplode(array({', '.join(f'string({self._fields[name][0]})' for name in names)}))")
        seen = cells.where("col IS NOT NULL").distinct().limit(MAX_CATEGORIES * len(names) + 1).collect()
        return [[row[1] for row in seen if row[0] == at] for at in range(len(names))]
