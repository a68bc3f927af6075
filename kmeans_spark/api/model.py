"""The fitted model."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

from pyspark.ml import Model
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import DataFrame

from kmeans_spark.api import persistence
from kmeans_spark.api.model_format import ModelContents, TrainingTotals
from kmeans_spark.api.output_columns import OUTPUT_TYPES, OutputColumns, output_names
from kmeans_spark.api.params import KMeansParams
from kmeans_spark.api.saved_model import refuse_other_preparation, renamed
from kmeans_spark.api.summary import KMeansSummary
from kmeans_spark.features.encoding import EncodedColumn
from kmeans_spark.features.planning import selection
from kmeans_spark.features.preparation import Preparation, from_input_units
from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.kmeans.assigner import Assigner
from kmeans_spark.options import checked_params
from kmeans_spark.spark.computed_columns import with_computed

if TYPE_CHECKING:
    import pyspark.ml.clustering

    from kmeans_spark.report.cluster_report import Report


class KMeansModel(Model, KMeansParams, MLReadable["KMeansModel"], MLWritable):
    """Centroids, with the preparation of features that they were fitted under."""

    def __init__(self, contents: ModelContents) -> None:
        super().__init__()
        self.contents = contents
        self._summary: KMeansSummary | None = None

    @property
    def centroids(self) -> Floats:
        """(k, d), in the units clustered."""
        return self.contents.centroids

    @property
    def preparation(self) -> Preparation:
        """How input columns become points."""
        return self.contents.preparation

    @property
    def training(self) -> TrainingTotals:
        """The rows, cluster sizes, cost and weight of the training data."""
        return self.contents.training

    def clusterCenters(self) -> list[Floats]:
        """The centroids in the input's units."""
        return list(self.preparation.to_input_units(self.centroids))

    @property
    def numFeatures(self) -> int:
        """The length of a row in the input's units."""
        return self.preparation.encoding.input_width

    @property
    def hasSummary(self) -> bool:
        """True of a fitted model, and false of a loaded one."""
        return self._summary is not None

    @property
    def summary(self) -> KMeansSummary:
        """The history, scores and notices of the fit."""
        if self._summary is None:
            raise RuntimeError("This model has no training summary: it was loaded, not fitted.")
        return self._summary

    def predict(self, value: Any) -> int:
        """The cluster of one vector or list of features, in the input's units."""
        encoding = self.preparation.encoding
        row = value.toArray() if hasattr(value, "toArray") else value
        sparse = encoding.is_sparse(hasattr(value, "indices"))  # as in `transform`, so that ties break alike
        point = from_input_units([row], encoding, self.preparation.transforms, "The vector", sparse)
        return int(self._assigner.labels(point)[0])

    @cached_property
    def _assigner(self) -> Assigner:
        return Assigner(self.centroids)

    def output_function(self, outputs: Sequence[str]) -> tuple[Sequence[EncodedColumn], OutputColumns]:
        """The columns that `transform` reads, and the function from a batch of those to these outputs."""
        params, preparation = checked_params(self.given()), self.renamed_contents().preparation
        compute = OutputColumns(preparation, self._assigner, outputs, params["overlap"], params["nearest"])
        return preparation.encoding.columns, compute

    def _transform(self, dataset: DataFrame) -> DataFrame:
        params = checked_params(self.given())
        if not (outputs := output_names(params, dataset.columns)):
            return dataset
        inputs, compute = self.output_function(list(outputs))
        columns = {name: OUTPUT_TYPES[output] for output, name in outputs.items()}
        # Later stages of a pipeline read this, and take cluster numbers for categories.
        nominal = {"ml_attr": {"type": "nominal", "num_vals": len(self.centroids)}}
        metadata = {outputs["prediction"]: nominal} if "prediction" in outputs else {}
        return with_computed(dataset, selection(dataset, inputs), compute, columns, metadata)

    def renamed_contents(self) -> ModelContents:
        """The contents with the columns that the parameters now name, which replace the fit's in order."""
        return renamed(self.contents, self.given())

    def _refuse_change(self, value: Any) -> NoReturn:
        refuse_other_preparation()

    setDistanceMeasure = setLogCols = setMissing = setScale = _refuse_change

    def report(self, df: DataFrame | None = None, nameCol: str | None = None) -> "Report":
        """The report of this fit. A notebook shows it; `.save(path)` writes it; `.figure("map")` is one part."""
        from kmeans_spark.api.model_report import report_on

        # The report is of the columns that were fitted, whatever `transform` has since been told to read.
        columns, location = list(self.preparation.columns), list(self.preparation.encoding.location)
        as_fitted = self.copy().update(inputCols=columns, categoricalCols=None, locationCols=location)
        return report_on(as_fitted, df, name_column=nameCol)

    def toMLlib(self) -> "pyspark.ml.clustering.KMeansModel":
        """A real MLlib model with these centroids, which JVM services can load and score with."""
        from kmeans_spark.api.mllib import to_mllib

        return to_mllib(self.contents, self.getFeaturesCol(), self.getPredictionCol())

    @classmethod
    def fromMLlib(cls, model: "pyspark.ml.clustering.KMeansModel") -> Self:
        """A model with the centroids and parameters of MLlib's."""
        from kmeans_spark.api.mllib import from_mllib

        names = ("k", "featuresCol", "predictionCol", "distanceMeasure")
        return cls(from_mllib(model)).update(**{name: model.getOrDefault(name) for name in names})

    def write(self) -> persistence.ModelWriter:
        """A writer that saves the model."""
        return persistence.ModelWriter(self, self.contents)

    @classmethod
    def read(cls) -> persistence.ModelReader[Self]:
        """A reader of saved models, MLlib's too."""
        return persistence.ModelReader(cls, has_contents=True)

    def __repr__(self) -> str:
        shape = f"k={len(self.centroids)}, distanceMeasure={self.preparation.geometry.name}"
        return f"KMeansModel: uid={self.uid}, {shape}, numFeatures={self.numFeatures}"
