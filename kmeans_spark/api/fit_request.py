"""From the library's parameters to the inputs of a fit. Parameters are validated here, and nothing needs Spark."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kmeans_spark.api.model_format import ModelContents
from kmeans_spark.errors import InputError
from kmeans_spark.features.encoding import Encoding, FeatureOptions
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.kmeans.fit_options import FitOptions
from kmeans_spark.kmeans.geometry import GEOMETRIES
from kmeans_spark.kmeans.size_limits import SizeLimits
from kmeans_spark.machine import memory_bytes
from kmeans_spark.option_names import option
from kmeans_spark.options import BY_PARAM, PARAM_DEFAULTS, checked_params

_MAX_VALUES_OF_K = 500
_ALWAYS_AVAILABLE_BYTES = 1 << 24  # spares each of many small fits asking the system
DRIVER_BYTES_PER_VALUE = 48  # for each of the k·d values of each run


@dataclass(frozen=True)
class FitRequest:
    """The inputs of a fit, apart from its rows."""

    options: FitOptions
    features: FeatureOptions
    weight: str | None
    initial_centroids: Any = None  # k rows in the input's units
    start: ModelContents | None = None  # an earlier model to refine
    match: ModelContents | None = None  # an earlier model to number the clusters after

    @property
    def kept_preparation(self) -> Preparation | None:
        """An earlier model's preparation, which the fit uses unchanged."""
        earlier = self.start or self.match
        return earlier.preparation if earlier else None

    def refuse_if_infeasible(self, encoding: Encoding) -> None:
        """Refuse, before any row is loaded, a fit that these features make impossible or too large."""
        if encoding.location and self.options.geometry.on_sphere:
            raise InputError(f"{option('--location')} cannot be used with {option('--distance', 'cosine')}.")
        values = sum(self.options.ks) * self.options.runs * encoding.width
        needed = values * DRIVER_BYTES_PER_VALUE
        if needed > _ALWAYS_AVAILABLE_BYTES and (memory := memory_bytes()) and needed > memory:
            raise InputError(
                f"k × features × runs is {values:,}, which needs about {needed / 1e9:,.1f} GB on the driver; it has "
                f"{memory / 1e9:,.1f} GB. Lower k or {option('--runs')}, or use fewer features."
            )


def fit_request(
    given: Mapping[str, Any], start: ModelContents | None = None, match: ModelContents | None = None
) -> FitRequest:
    """The request for the parameters that were `given`, by their names in the library."""
    params = checked_params(given)
    initial = params["initialCentroids"]
    if start and initial is not None:
        raise InputError("A fit has one start: leave out initialCentroids or start.")
    first_centroids = start.centroids if start else initial
    earlier = start or match
    options = FitOptions(
        ks=_values_of_k(given, None if first_centroids is None else len(first_centroids)),
        geometry=earlier.preparation.geometry if earlier else GEOMETRIES[params["distanceMeasure"]],
        init="auto" if params["initMode"] == "k-means||" else params["initMode"],
        runs=params["runs"] if first_centroids is None else 1,
        threshold=params["tol"],
        max_iterations=params["maxIter"],
        seed=params["seed"],
        limits=_size_limits(params),
        outliers=params["outliers"] or 0.0,
    )
    if earlier:
        refuse_conflicts(earlier.preparation, "--init" if start else "--match", given)
    return FitRequest(options, feature_options(given), params["weightCol"] or None, initial, start, match)


def feature_options(given: Mapping[str, Any]) -> FeatureOptions:
    """The columns and the preparation that the parameters ask for."""
    params = checked_params(given)
    columns, categorical, location = params["inputCols"], params["categoricalCols"], params["locationCols"]
    if columns is None:
        columns = [params["featuresCol"]] if "featuresCol" in given or not (categorical or location) else []
    return FeatureOptions(
        columns=tuple(columns),
        categorical=tuple(categorical or ()),
        logged=tuple(params["logCols"] or ()),
        location=tuple(location or ()),
        scale=params["scale"],
        missing=params["missing"],
    )


def _size_limits(params: Mapping[str, Any]) -> SizeLimits | None:
    limits = SizeLimits(params["minSize"] or None, params["maxSize"], bool(params["balanced"]))
    if limits.balanced and (limits.minimum or limits.maximum):
        other = option("--min-size" if limits.minimum else "--max-size")
        raise InputError(f"{option('--balanced')} fixes every cluster's size, so it cannot be used with {other}.")
    return None if limits == SizeLimits() else limits


def _values_of_k(given: Mapping[str, Any], start_count: int | None) -> range:
    """`start_count`: how many centroids the fit is given to start from, if any."""
    ends = given.get("kRange") or [given.get("k", PARAM_DEFAULTS["k"])] * 2
    if len(ends) != 2 or not 1 <= ends[0] <= ends[1] < ends[0] + _MAX_VALUES_OF_K:
        raise InputError(
            f"A range of k must rise from 1 or more, through at most {_MAX_VALUES_OF_K} values; it is {ends}."
        )
    if start_count is None:
        return range(ends[0], ends[1] + 1)
    if ("k" in given or "kRange" in given) and ends != [start_count] * 2:
        wanted = "..".join(map(str, dict.fromkeys(ends)))
        raise InputError(f"k is {wanted}, but there are {start_count} centroids to start from.")
    return range(start_count, start_count + 1)


def refuse_conflicts(kept: Preparation, flag: str, given: Mapping[str, Any], exclude: Sequence[str] = ()) -> None:
    """Refuse a parameter that asks for another preparation than the `kept` one. `flag` is --init or --match."""
    encoding = kept.encoding
    categories, numeric = encoding.names_of("category"), encoding.names_of("number", "array")
    if "featuresCol" in given and "inputCols" not in given and _folded([given["featuresCol"]]) != _folded(numeric):
        raise InputError(
            f"featuresCol is '{given['featuresCol']}', but the earlier model reads {list(numeric)}. Leave it "
            "unset or, if the column has a new name, give the earlier model that name with setFeaturesCol."
        )
    agrees: dict[str, Callable[[Any], bool]] = {
        "inputCols": lambda names: _folded(names) - _folded(categories + encoding.location) == _folded(numeric),
        "categoricalCols": lambda names: _folded(names) == _folded(categories),
        "logCols": lambda names: _folded(names) == _folded(encoding.logged),
        "locationCols": lambda names: [*map(str.casefold, names)] == [*map(str.casefold, encoding.location)],
        "scale": lambda method: method in ("auto", kept.scale_method),
        "missing": lambda rule: rule == (encoding.missing or (None if encoding.names_of("array") else "mean")),
        "distanceMeasure": lambda name: name == kept.geometry.name,
    }
    conflicts = [option(BY_PARAM[name].flags[0]) for name in agrees if name in given and not agrees[name](given[name])]
    if _folded(exclude) & _folded(kept.columns):
        conflicts.append(option("--exclude", list(exclude)))
    if conflicts:
        raise InputError(
            f"{conflicts[0]} differs from the earlier fit, whose preparation of features {option(flag)} keeps: "
            f"leave out {conflicts[0]} or {option(flag)}"
        )


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}
