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
from kmeans_spark.kernels.arrays import Floats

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

    squared = concatenate(row.parts).named("point").for_each(model.centroids, _squared_distance).named("squared")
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
    """A row on its way to a point: `parts` has the features of each column, and `faults` what makes it unusable."""

    def __init__(self, preparation: Preparation, na: tuple[str, ...]) -> None:
        self.encoding, self.scaling, self.geometry = preparation.encoding, preparation.scaling, preparation.geometry
        self.faults: list[Formula] = []
        self._na, self._na_numbers = na, numbers_among(na, ".")
        self._may_be_boolean = preparation.statistics.two_valued | ~preparation.statistics.varies
        self.parts = [self._decode(column, at) for at, column in enumerate(self.encoding.columns)]
        if self.encoding.location:
            self.parts[-2:] = _on_globe(*self.parts[-2:])

    def _decode(self, column: EncodedColumn, at: int) -> Formula:
        values = cells(Source(column, self._na, bool(self._may_be_boolean[self.encoding.starts[at]])))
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
                return self._refuse((degrees < minimum) | (degrees > maximum), degrees).named(column.kind)
        assert_never(column.kind)

    def _without_na(self, values: Formula) -> Formula:
        if not self._na_numbers:
            return values
        return where(values.equals(constant(self._na_numbers)).across("any"), _MISSING, values).named("known")

    def refuse_bad_values(self) -> None:
        for at, column in enumerate(self.encoding.columns):
            if column.kind in ("number", "array"):
                self.parts[at] = self._refuse(abs(self.parts[at]) > MAX_VALUE, self.parts[at]).named("finite")
            if self.encoding.missing == "error" or (self.encoding.missing is None and column.kind == "array"):
                self._drop(self.parts[at].is_missing().across("any"))

    def take_logarithms(self) -> None:
        for at, column in enumerate(self.encoding.columns):
            if column.logged:
                values = self.parts[at]
                self.parts[at] = _log1p(self._refuse((values < -1) | values.equals(-1), values).named("positive"))

    def drop_incomplete(self) -> None:
        missing = concatenate(self.parts).is_missing()
        self._drop(missing.across("any" if self.encoding.missing == "drop" else "all"))

    def fill_and_scale(self) -> None:
        for at, values in enumerate(self.parts):
            features = self._features(at)
            values = where(values.is_missing(), self.scaling.fill[features], values)
            if (offset := self.scaling.offset[features]).any():
                values -= offset
            if ((unit := self.scaling.unit[features]) != 1).any():
                values /= unit
            self.parts[at] = values

    def normalize(self) -> None:
        if not self.geometry.on_sphere:
            return
        values = concatenate(self.parts).named("scaled")
        largest = abs(values).across("max")
        values = (values / self._refuse(largest.equals(0), largest)).named("direction")
        self.parts = [values * elementwise("reciprocal", elementwise("sqrt", (values * values).sum())).named("factor")]

    def _drop(self, condition: Formula) -> None:
        self.faults.append(condition.named("unusable"))

    def _refuse(self, bad: Formula, values: Formula) -> Formula:
        """Drop a row with a bad value. That value becomes missing, lest an engine fail on it further on."""
        self._drop(bad.across("any"))
        return where(bad, _MISSING, values)

    def _features(self, column: int) -> slice:
        return slice(*self.encoding.starts[column : column + 2])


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
    return where(rounded.equals(1), values, logarithm).named("logarithm")


def _on_globe(latitude: Formula, longitude: Formula) -> list[Formula]:
    """The features of the two columns. Every angle is folded into ±90° first, which makes right angles exact."""
    longitude = where(longitude > 180, longitude - 360, longitude).named("longitude")
    folded = where(longitude > 90, 180 - longitude, where(longitude < -90, -180 - longitude, longitude))
    north = where(longitude.is_missing(), _MISSING, _sine(latitude))
    around = _sine(90 - abs(latitude)) * concatenate([_sine(90 - abs(longitude)), _sine(folded)])
    return [(part * globe.EARTH_RADIUS_KM).named("position") for part in (north, around)]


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
