"""The fitted model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pyspark.ml import Model
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import DataFrame

from kmeans_spark import persistence
from kmeans_spark.assigning import OUTPUT_TYPES, Assigner
from kmeans_spark.core.arrays import Floats
from kmeans_spark.core.nearest import Centroids, nearest
from kmeans_spark.engine.columns import with_computed
from kmeans_spark.errors import InputError
from kmeans_spark.features.planning import selection
from kmeans_spark.features.preparation import Preparation, from_input_units
from kmeans_spark.model_format import Contents, Training
from kmeans_spark.params import KMeansParams, within
from kmeans_spark.summary import KMeansSummary

if TYPE_CHECKING:
    import pyspark.ml.clustering

    from kmeans_spark.report.building import Report


class KMeansModel(Model, KMeansParams, MLReadable["KMeansModel"], MLWritable):
    """Centroids, with the preparation of features that they were fitted under."""

    def __init__(self, contents: Contents) -> None:
        super().__init__()
        self.contents = contents
        self._summary: KMeansSummary | None = None

    @property
    def centroids(self) -> Floats:
        """(k, d), in the units clustered."""
        return self.contents.centroids

    @property
    def preparation(self) -> Preparation:
        return self.contents.preparation

    @property
    def training(self) -> Training:
        return self.contents.training

    def clusterCenters(self) -> list[Floats]:
        """The centroids in the input's units."""
        return list(self.preparation.to_input_units(self.centroids))

    @property
    def numFeatures(self) -> int:
        return self.preparation.encoding.width

    @property
    def hasSummary(self) -> bool:
        return self._summary is not None

    @property
    def summary(self) -> KMeansSummary:
        if self._summary is None:
            raise RuntimeError("This model has no training summary: it was loaded, not fitted.")
        return self._summary

    def predict(self, value: Any) -> int:
        """The cluster of one vector or list of features, in the input's units."""
        features = value.toArray() if hasattr(value, "toArray") else np.asarray(value, np.float64)
        point = from_input_units([features], self.preparation.encoding, self.preparation.placement, "The vector")
        return int(nearest(point, self.centroids)[0])

    def _transform(self, dataset: DataFrame) -> DataFrame:
        outputs, encoding = output_columns(self, dataset), self.preparation.encoding
        if not outputs:
            return dataset
        if self.value("inputCols") is None and self.value("categoricalCols") is None and len(encoding.columns) == 1:
            encoding = replace(encoding, columns=(replace(encoding.columns[0], name=self.getFeaturesCol()),))
        overlap = within(self, "overlap", 0) if outputs.keys() & {"memberships", "also"} else None
        assign = Assigner(encoding, self.preparation.placement, Centroids(self.centroids), tuple(outputs), overlap)
        columns = {name: OUTPUT_TYPES[output] for output, name in outputs.items()}
        return with_computed(dataset, selection(dataset, encoding.columns), assign, columns)

    def report(self, df: DataFrame | None = None, nameCol: str | None = None) -> "Report":
        """The report of this fit. A notebook shows it; `.save(path)` writes it; `.figure("map")` is one part."""
        from kmeans_spark.report.building import report_on

        return report_on(self, df, name_column=nameCol)

    def toMLlib(self) -> "pyspark.ml.clustering.KMeansModel":
        """A real MLlib model with these centroids, which JVM services can load and score with."""
        from kmeans_spark.mllib import to_mllib

        return to_mllib(self.contents, self.getFeaturesCol(), self.getPredictionCol())

    @classmethod
    def fromMLlib(cls, model: "pyspark.ml.clustering.KMeansModel") -> Self:
        from kmeans_spark.mllib import from_mllib

        names = ("k", "featuresCol", "predictionCol", "distanceMeasure")
        return cls(from_mllib(model)).update(**{name: model.getOrDefault(name) for name in names})

    def write(self) -> persistence.Writer:
        return persistence.Writer(self, self.contents)

    @classmethod
    def read(cls) -> persistence.Reader[Self]:
        return persistence.Reader(cls, has_contents=True)

    def __repr__(self) -> str:
        shape = f"k={len(self.centroids)}, distanceMeasure={self.preparation.geometry.name}"
        return f"KMeansModel: uid={self.uid}, {shape}, numFeatures={self.numFeatures}"


def output_columns(params: KMeansParams, dataset: DataFrame) -> dict[str, str]:
    """The name of each column that `transform` adds. None may be in the way of another."""
    names = {output: params.value(f"{output}Col") for output in OUTPUT_TYPES}
    for output in ("memberships", "also"):
        default = f"{names['prediction']}_{output}" if names[output] is None else names[output]
        names[output] = None if params.value("overlap") is None else default
    taken = {column.lower() for column in dataset.columns}
    for output, name in names.items():
        if name and name.lower() in taken:
            raise InputError(f"Column '{name}' already exists. Give {output}Col another name, or drop that column.")
        taken.add((name or "").lower())
    return {output: name for output, name in names.items() if name}
