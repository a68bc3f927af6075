"""Planning an encoding for Arrow columns, as `features.planning` does for a DataFrame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from kmeans_spark.features.encoding import EncodedColumn
from kmeans_spark.features.encoding_plan import Columns, check_kind, refuse_type

_VECTOR_FIELDS = ["type", "size", "indices", "values"]


@dataclass(frozen=True)
class ArrowColumns(Columns):
    """Columns of one length, by name. Those that are categorical hold text."""

    arrays: Mapping[str, pa.Array]

    def holds_arrays(self, name: str) -> bool:
        return holds_arrays(name, self.arrays[name].type)

    def first_length(self, name: str) -> int | None:
        array = self.arrays[name]
        if array.null_count == len(array):
            return None
        first = array.drop_null()[0] if array.null_count else array[0]
        if not pa.types.is_struct(array.type):
            return len(first)
        return int(first["size"].as_py()) if first["size"].is_valid else len(first["values"])

    def categories(self, names: Sequence[str], weight: str | None) -> list[list[str]]:
        arrays = [self.arrays[name] for name in names]
        if weight:
            checked(EncodedColumn(weight, "number"), self.arrays[weight])
            counted = self.arrays[weight].cast(pa.float64(), safe=False).cast(pa.bool_())
            arrays = [array.filter(counted) for array in arrays]
        return [array.unique().drop_null().to_pylist() for array in arrays]


def holds_arrays(name: str, kind: pa.DataType) -> bool:
    """True of arrays and Spark's vectors, and false of numbers and booleans. Any other type is refused."""
    if pa.types.is_struct(kind) and [field.name for field in kind] == _VECTOR_FIELDS:
        return True
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    element = kind.value_type if is_list else kind
    plain = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal, pa.types.is_null
    if not any(test(element) for test in plain):
        refuse_type(name, str(kind))
    return is_list


def checked(column: EncodedColumn, array: pa.Array) -> pa.Array:
    """The array, if it is of the type that `decode` expects for this column. One of only nulls has any type."""
    if column.kind != "category" and not pa.types.is_null(array.type):
        check_kind(column, holds_arrays(column.name, array.type), str(array.type))
    return array
