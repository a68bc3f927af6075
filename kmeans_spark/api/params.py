"""The parameters that the Estimator and the Model share, made from the table in `kmeans_spark.options`."""

import textwrap
from functools import partial
from typing import Any, Self

from pyspark.ml.param import Param, Params

from kmeans_spark.options import BY_PARAM, PARAM_DEFAULTS


def _converted(name: str, value: Any) -> Any:
    return BY_PARAM[name].type.convert(value)


def _param(name: str) -> tuple[Param[Any], Any, Any]:
    """A parameter, its getter and its setter."""
    option = BY_PARAM[name]

    def getter(self: "KMeansParams") -> Any:
        return self.value(name)

    def setter(self: "KMeansParams", value: Any) -> "KMeansParams":
        return self.update(**{name: value})

    choices = f" ({', '.join(option.type.choices)})" if option.type.choices else ""
    doc = getter.__doc__ = setter.__doc__ = option.help + choices
    return Param(Params._dummy(), name, doc, partial(_converted, name)), getter, setter


class KMeansParams(Params):
    """Each parameter with its getter and setter. They are spelled out so that editors and type checkers see them."""

    k, getK, setK = _param("k")
    kRange, getKRange, setKRange = _param("kRange")
    distanceMeasure, getDistanceMeasure, setDistanceMeasure = _param("distanceMeasure")
    initMode, getInitMode, setInitMode = _param("initMode")
    initialCentroids, getInitialCentroids, setInitialCentroids = _param("initialCentroids")
    minSize, getMinSize, setMinSize = _param("minSize")
    maxSize, getMaxSize, setMaxSize = _param("maxSize")
    balanced, getBalanced, setBalanced = _param("balanced")
    outliers, getOutliers, setOutliers = _param("outliers")
    groupCol, getGroupCol, setGroupCol = _param("groupCol")
    runs, getRuns, setRuns = _param("runs")
    tol, getTol, setTol = _param("tol")
    maxIter, getMaxIter, setMaxIter = _param("maxIter")
    seed, getSeed, setSeed = _param("seed")
    featuresCol, getFeaturesCol, setFeaturesCol = _param("featuresCol")
    inputCols, getInputCols, setInputCols = _param("inputCols")
    excludedCols, getExcludedCols, setExcludedCols = _param("excludedCols")
    categoricalCols, getCategoricalCols, setCategoricalCols = _param("categoricalCols")
    logCols, getLogCols, setLogCols = _param("logCols")
    locationCols, getLocationCols, setLocationCols = _param("locationCols")
    weightCol, getWeightCol, setWeightCol = _param("weightCol")
    scale, getScale, setScale = _param("scale")
    missing, getMissing, setMissing = _param("missing")
    naValues, getNaValues, setNaValues = _param("naValues")
    overlap, getOverlap, setOverlap = _param("overlap")
    nearest, getNearest, setNearest = _param("nearest")
    predictionCol, getPredictionCol, setPredictionCol = _param("predictionCol")
    distanceCol, getDistanceCol, setDistanceCol = _param("distanceCol")
    imputedCol, getImputedCol, setImputedCol = _param("imputedCol")
    preparedCol, getPreparedCol, setPreparedCol = _param("preparedCol")
    outlierCol, getOutlierCol, setOutlierCol = _param("outlierCol")
    membershipsCol, getMembershipsCol, setMembershipsCol = _param("membershipsCol")
    alsoCol, getAlsoCol, setAlsoCol = _param("alsoCol")
    nearestCol, getNearestCol, setNearestCol = _param("nearestCol")
    initSteps, getInitSteps, setInitSteps = _param("initSteps")
    solver, getSolver, setSolver = _param("solver")
    maxBlockSizeInMB, getMaxBlockSizeInMB, setMaxBlockSizeInMB = _param("maxBlockSizeInMB")
    intermediateStorageLevel, getIntermediateStorageLevel, setIntermediateStorageLevel = _param(
        "intermediateStorageLevel"
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**PARAM_DEFAULTS)

    def value(self, name: str) -> Any:
        """A parameter's value, or its default, or else None."""
        return self.getOrDefault(name)

    def getOrDefault(self, param: Any) -> Any:
        """As in MLlib, but a parameter with neither a value nor a default, such as `tol`, gives None."""
        return super().getOrDefault(param) if self.isDefined(param) else None

    def given(self) -> dict[str, Any]:
        """The parameters that were set, by name."""
        return {param.name: self.getOrDefault(param) for param in self.params if self.isSet(param)}

    def update(self, **values: Any) -> Self:
        """Set parameters; None unsets one."""
        for name, value in values.items():
            if not self.hasParam(name):
                raise TypeError(f"{type(self).__name__} has no parameter '{name}'.")
            if value is None:
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self


def parameter_list() -> str:
    """Every parameter with its default and its help, for a docstring."""
    entries = (
        f"{name}={option.default!r}\n{textwrap.indent(textwrap.fill(getattr(KMeansParams, name).doc, 90), '    ')}"
        for name, option in BY_PARAM.items()
    )
    return "\n".join(["Parameters", "----------", *entries])
