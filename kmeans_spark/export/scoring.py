"""How a row gets its cluster, as a formula: the one description from which every export is made.

It follows features/decoding.py, features/transforms.py and kernels/distances.py operation by operation, so that
rounding, and with it every close call, comes out the same. A row that those would drop or refuse is `unusable`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, assert_never

import numpy as np

from kmeans_spark.errors import InputError
from kmeans_spark.export.formula import Formula, Source, cells, concatenate, constant, elementwise, where
from kmeans_spark.features import globe
from kmeans_spark.features.cells import numbers_among
from kmeans_spark.features.encoding import MAX_VALUE, EncodedColumn
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.features.transforms import Transform
from kmeans_spark.kernels.arrays import Floats, Mask

_MISSING = math.nan
_LANES = 8  # of the kernel's vector of sums


class Model(Protocol):
    """What an export reads of a `ModelContents`."""

    @property
    def centroids(self) -> Floats: ...
    @property
    def preparation(self) -> Preparation: ...
    @property
    def prices(self) -> Floats | None: ...
    @property
    def cutoff(self) -> float | None: ...


@dataclass(frozen=True)
class Scoring:
    """The outputs by name, each of width 1: the label, then any flag of outliers. An unusable row has none."""

    columns: tuple[EncodedColumn, ...]
    outputs: dict[str, Formula]
    unusable: Formula


def scoring_of(model: Model, params: Mapping[str, Any]) -> Scoring:
    """The formulas of a model with these parameters."""
    preparation = model.preparation
    row = _Row(preparation, tuple(params.get("naValues") or ()))
    for transform in preparation.transforms:
        _step_for(transform)(row)

    squared = row.values.named("point").for_each(model.centroids, _squared_distance).named("squared")
    label = (squared if model.prices is None else squared + model.prices).across("argmin")
    name = params.get("predictionCol") or "cluster"
    outputs = [(name, label)]
    if model.cutoff is not None:
        outputs.append((params.get("outlierCol") or f"{name}_outlier", squared.pick(label) > model.cutoff))

    taken = {column.lower() for column in preparation.columns}
    for output, _ in outputs:
        if output.lower() in taken:
            raise InputError(f"The model reads a column '{output}', which is also the name of an output. Rename one.")
    return Scoring(preparation.encoding.columns, dict(outputs), concatenate(row.faults).across("any"))


class _Row:
    """A row on its way to a point: its d `values`, and the `faults` that make it unusable."""

    def __init__(self, preparation: Preparation, na: tuple[str, ...]) -> None:
        self.encoding, self.scaling, self.geometry = preparation.encoding, preparation.scaling, preparation.geometry
        self.faults: list[Formula] = []
        self._na_numbers = numbers_among(na, ".")
        may_be_boolean = preparation.statistics.two_valued | ~preparation.statistics.varies
        starts = zip(self.encoding.columns, self.encoding.starts, strict=False)
        parts = [self._decode(Source(column, na, bool(may_be_boolean[start]))) for column, start in starts]
        if self.encoding.location:
            parts[-2:] = [_on_globe(*parts[-2:])]
        self.values = concatenate(parts)

    def _decode(self, source: Source) -> Formula:
        column, values = source.column, cells(source)
        match column.kind:
            case "array":
                return values
            case "category":
                one_hot = where(values.equals(np.arange(column.width, dtype=np.float64)), 1, 0)
                return where(values.is_missing(), _MISSING, one_hot).named("one_hot")
            case "number":
                return self._without_na(values)
            case "latitude" | "longitude":
                minimum, maximum = globe.DEGREE_LIMITS[column.kind]
                degrees = self._without_na(values)
                return self._refuse(degrees, (degrees < minimum) | (degrees > maximum)).named(column.kind)
        assert_never(column.kind)

    def _without_na(self, values: Formula) -> Formula:
        if not self._na_numbers:
            return values
        return where(values.equals(constant(self._na_numbers)).across("any"), _MISSING, values).named("known")

    def refuse_bad_values(self) -> None:
        kinds, missing = self.encoding.kinds, self.encoding.missing
        self._change(np.isin(kinds, ["number", "array"]), "finite", lambda x: self._refuse(x, abs(x) > MAX_VALUE))
        required = (missing == "error") | ((kinds == "array") & (missing is None))
        if required.any():
            self._drop(self.values[required].is_missing().across("any"))

    def take_logarithms(self) -> None:
        self._change(self.encoding.is_logged, "in_range", lambda x: self._refuse(x, (x < -1) | x.equals(-1)))
        self._change(self.encoding.is_logged, "logarithm", _log1p)

    def drop_incomplete(self) -> None:
        self._drop(self.values.is_missing().across("any" if self.encoding.missing == "drop" else "all"))

    def fill_and_scale(self) -> None:
        self.values = where(self.values.is_missing(), self.scaling.fill, self.values)
        if self.scaling.changes_values:
            self.values = (self.values - self.scaling.offset) / self.scaling.unit

    def normalize(self) -> None:
        if not self.geometry.on_sphere:
            return
        values = self.values.named("scaled")
        largest = abs(values).across("max")
        values = (values / self._refuse(largest, largest.equals(0))).named("direction")
        self.values = values * elementwise("reciprocal", elementwise("sqrt", (values * values).sum())).named("factor")

    def _change(self, features: Mask, name: str, function: Callable[[Formula], Formula]) -> None:
        if features.any():
            self.values = self.values.replaced(features, function(self.values[features])).named(name)

    def _drop(self, condition: Formula) -> None:
        self.faults.append(condition.named("unusable"))

    def _refuse(self, values: Formula, bad: Formula) -> Formula:
        """Drop a row with a bad value. That value becomes missing, lest an engine fail on it further on."""
        self._drop(bad.across("any"))
        return where(bad, _MISSING, values)


# By the name of the transform's function.
_STEPS: dict[str, Callable[[_Row], None]] = {
    "refuse_bad_values": _Row.refuse_bad_values,
    "take_logarithms": _Row.take_logarithms,
    "drop_incomplete": _Row.drop_incomplete,
    "fill_and_scale": _Row.fill_and_scale,
    "normalize": _Row.normalize,
}


def _step_for(transform: Transform) -> Callable[[_Row], None]:
    name = getattr(transform, "func", transform).__name__.lstrip("_")
    if name not in _STEPS:
        raise NotImplementedError(f"The transform '{name}' has no formula in {__name__}, so it cannot be exported.")
    return _STEPS[name]


def _log1p(values: Formula) -> Formula:
    """No target has log1p. The last factor makes up for what rounding took from 1 + x."""
    rounded = values + 1
    logarithm = elementwise("log", rounded) * (values / (rounded - 1))
    return where(rounded.equals(1), values, logarithm)


def _on_globe(latitude: Formula, longitude: Formula) -> Formula:
    """The three features of a location. Every angle is folded into ±90° first, which makes right angles exact."""
    longitude = where(longitude > 180, longitude - 360, longitude).named("longitude")
    folded = where(longitude > 90, 180 - longitude, where(longitude < -90, -180 - longitude, longitude))
    north = where(longitude.is_missing(), _MISSING, _sine(latitude))
    around = _sine(90 - abs(latitude)) * concatenate([_sine(90 - abs(longitude)), _sine(folded)])
    return (concatenate([north, around]) * globe.EARTH_RADIUS_KM).named("position")


def _sine(degrees: Formula) -> Formula:
    return elementwise("sin", degrees * math.radians(1))


def _squared_distance(point: Formula, centroid: Formula) -> Formula:
    """In the kernel's order: eight running sums, folded in halves, and then the terms that are left over."""
    gaps = point - centroid
    terms, whole = gaps * gaps, point.width - point.width % _LANES
    if not whole:
        return terms.sum()
    sums = terms[:whole].sum(_LANES)
    while half := sums.width // 2:
        sums = sums[:half] + sums[half:]
    return sums if whole == point.width else concatenate([sums, terms[whole:]]).sum()
