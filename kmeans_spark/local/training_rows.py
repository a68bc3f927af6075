"""Which columns of a program's rows a fit reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_spark.api.fit_request import feature_options
from kmeans_spark.errors import InputError
from kmeans_spark.features.encoding import EncodedColumn
from kmeans_spark.features.in_memory.arrow_columns import holds_arrays
from kmeans_spark.features.in_memory.categories import as_text
from kmeans_spark.features.in_memory.cell_reader import CellReader
from kmeans_spark.features.in_memory.given_rows import NamedRows, by_position
from kmeans_spark.options import PARAM_DEFAULTS

_SAMPLE_WEIGHT = "sample_weight"
_NAMING_COLUMNS = ("inputCols", "excludedCols", "categoricalCols", "locationCols", "weightCol", "groupCol")


@dataclass(frozen=True)
class TrainingRows:
    """The columns of a fit, and the library's parameters that name them."""

    arrays: dict[str, pa.Array]
    given: dict[str, Any]

    @classmethod
    def of_matrix(cls, matrix: Any, given: Mapping[str, Any], sample_weight: Any) -> "TrainingRows":
        """An array or a sparse matrix is one column of vectors."""
        if naming := [name for name in _NAMING_COLUMNS if given.get(name)]:
            raise InputError(f"{naming[0]} names columns, and an array has none. Pass a pandas frame.")
        name = given.get("featuresCol", PARAM_DEFAULTS["featuresCol"])
        (vectors,) = by_position(matrix, [EncodedColumn(name, "array", matrix.shape[1])])
        return cls({name: vectors}, dict(given))._weighted(sample_weight)

    @classmethod
    def of_named(cls, rows: NamedRows, given: Mapping[str, Any], sample_weight: Any) -> "TrainingRows":
        """Unless the features are named, they are all the columns that have no other role."""
        given, na = dict(given), given.get("naValues", ())
        if "inputCols" not in given and "featuresCol" not in given:
            given |= _remaining_features(rows, given)
        features, weight, group = feature_options(given), given.get("weightCol"), given.get("groupCol")
        arrays = {}
        for name in filter(None, [*features.names, weight, group]):
            cells = rows.column(name)
            if name in features.categorical or name == group:
                cells = as_text(name, cells, na)
            elif na and not pa.types.is_nested(cells.type):
                cells = CellReader(EncodedColumn(name, "number"), na)(cells)
            arrays[name] = cells
        return cls(arrays, given)._weighted(sample_weight)

    @property
    def model_params(self) -> dict[str, Any]:
        """The parameters that the model keeps. Starting centroids could be rows of the data."""
        params = {name: value for name, value in self.given.items() if name != "initialCentroids"}
        return params | ({"k": len(self.given["initialCentroids"])} if "initialCentroids" in self.given else {})

    def _weighted(self, sample_weight: Any) -> "TrainingRows":
        if sample_weight is None:
            return self
        if "weightCol" in self.given or _SAMPLE_WEIGHT in self.arrays:
            raise InputError("The weights are given twice: as sample_weight, and as a column.")
        count, weights = len(next(iter(self.arrays.values()))), np.asarray(sample_weight, np.float64)
        if weights.shape not in ((), (count,)):
            raise InputError(f"sample_weight has the shape {weights.shape}, but there are {count:,} rows.")
        if not weights.any():
            raise InputError("sample_weight is zero for all the rows, so there are none to cluster.")
        arrays = self.arrays | {_SAMPLE_WEIGHT: pa.array(np.full(count, weights))}
        return TrainingRows(arrays, self.given | {"weightCol": _SAMPLE_WEIGHT})


def _remaining_features(rows: NamedRows, given: Mapping[str, Any]) -> dict[str, list[str]]:
    """A column of pandas' type `category` is taken as categorical."""
    categorical = list(given.get("categoricalCols", ()))
    others = [*given.get("excludedCols", ()), *given.get("locationCols", ()), given.get("weightCol")]
    taken = {rows.position(name) for name in [*others, *categorical, given.get("groupCol")] if name}
    numeric: list[str] = []
    for name in (name for at, name in enumerate(rows.names) if at not in taken):
        if pa.types.is_dictionary(kind := rows.column(name).type):
            categorical.append(name)
            continue
        try:
            if "naValues" not in given:  # with which text may be numbers and markers
                holds_arrays(name, kind)
        except InputError as error:
            raise InputError(f"{error} To leave it out, name it in `excludedCols`.") from None
        numeric.append(name)
    return {"inputCols": numeric, "categoricalCols": categorical}
