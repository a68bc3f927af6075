"""The fitted model."""

from collections.abc import Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NoReturn, Self, cast

from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.util import MLReadable, MLWritable
from pyspark.sql import DataFrame, functions

from kmeans_spark import export
from kmeans_spark.api import groups, persistence
from kmeans_spark.api.group_summary import GroupSummary
from kmeans_spark.api.groups import Contents, GroupedContents, OutputFunction
from kmeans_spark.api.model_format import ModelContents, TrainingTotals
from kmeans_spark.api.output_columns import OUTPUT_TYPES, output_names
from kmeans_spark.api.params import KMeansParams
from kmeans_spark.api.saved_model import refuse_other_preparation, renamed
from kmeans_spark.api.scoring import Scorer
from kmeans_spark.api.summary import KMeansSummary
from kmeans_spark.errors import InputError
from kmeans_spark.features.encoding import EncodedColumn
from kmeans_spark.features.planning import selection
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.features.sql import quoted
from kmeans_spark.kernels.arrays import Floats
from kmeans_spark.options import checked_params
from kmeans_spark.spark.computed_columns import with_computed

if TYPE_CHECKING:
    import onnx
    import pyspark.ml.clustering

    from kmeans_spark.report.cluster_report import Report


class KMeansModel(Model, KMeansParams, MLReadable["KMeansModel"], MLWritable):
    """Centroids, with the preparation of features that they were fitted under; with `groupCol`, for each group."""

    def __init__(self, contents: Contents) -> None:
        super().__init__()
        self.learned = contents
        self._summary: KMeansSummary | GroupSummary | None = None
        self._scorer: Scorer | None = None

    @property
    def contents(self) -> ModelContents:
        """What the fit learned. A model with groups has no one set of centroids, and refuses."""
        return groups.single(self.learned)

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
    def groups(self) -> list[str]:
        """The groups that have a model, as text. There are none without `groupCol`."""
        return groups.group_names(self.learned)

    def group(self, value: Any) -> "KMeansModel":
        """The model of one group: an ordinary one, with this one's parameters."""
        contents = groups.grouped(self.learned).model_of(value)
        return KMeansModel(contents).update(**self.given() | {"groupCol": None, "k": len(contents.centroids)})

    @property
    def hasSummary(self) -> bool:
        """True of a fitted model, and false of one that was loaded or unpickled."""
        return self._summary is not None

    @property
    def summary(self) -> KMeansSummary:
        """The history, scores and notices of the fit. With groups it is a `GroupSummary`, which has fewer members."""
        if self._summary is None:
            raise RuntimeError("This model has no training summary: it was loaded, not fitted.")
        return cast(KMeansSummary, self._summary)

    def predict(self, value: Any) -> Any:
        """The cluster of one vector, list, dict or Row. A pandas frame, an Arrow table or a matrix gives an array.

        This runs on the driver, with no Spark job. A row that is not usable gets −1.
        """
        given = self.given()
        if self._scorer is None or self._scorer.given != given:
            # A model that was built from its contents alone reads the columns that those name.
            self._scorer = Scorer(renamed(self.learned, given) if given else self.learned, given)
        return self._scorer.predict(value)

    def output_function(self, outputs: Sequence[str]) -> tuple[Sequence[EncodedColumn], OutputFunction]:
        """The columns that `transform` reads, and the function from a batch of those to these outputs."""
        contents = renamed(self.learned, self.given())
        return groups.input_columns(contents), groups.output_function(contents, outputs, checked_params(self.given()))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        refuse_rows_in_memory(dataset, "For rows in memory, use model.predict(rows), or kmeans_spark.local.")
        if not (outputs := output_names(checked_params(self.given()), dataset.columns)):
            return dataset
        inputs, compute = self.output_function(list(outputs))
        columns = {name: OUTPUT_TYPES[output] for output, name in outputs.items()}
        # Later stages of a pipeline read this, and take cluster numbers for categories.
        k = max(len(model.centroids) for model in groups.models_in(self.learned))
        nominal = {"ml_attr": {"type": "nominal", "num_vals": k}}
        metadata = {outputs["prediction"]: nominal} if "prediction" in outputs else {}
        sql, rows = selection(dataset, inputs), groups.batch_rows(self.learned)
        lengths = [column.width for column in inputs]
        labelled = with_computed(dataset, sql, compute, columns, metadata, lengths=lengths, batch_rows=rows)
        if name := outputs.get("prepared"):  # MLlib takes no array that may hold a null
            points = functions.col(quoted(name))
            labelled = labelled.withColumn(name, functions.when(points.isNotNull(), array_to_vector(points)))
        return labelled

    def renamed_contents(self) -> ModelContents:
        """The contents with the columns that the parameters now name, which replace the fit's in order."""
        return groups.single(renamed(self.learned, self.given()))

    def _refuse_change(self, value: Any) -> NoReturn:
        refuse_other_preparation()

    setDistanceMeasure = setLogCols = setMissing = setScale = _refuse_change
    setMinSize = setMaxSize = setBalanced = setOutliers = _refuse_change

    def report(self, df: DataFrame | None = None, nameCol: str | None = None) -> "Report":
        """The report of this fit. A notebook shows it; `.save(path)` writes it; `.figure("map")` is one part."""
        from kmeans_spark.api.model_report import report_on

        if isinstance(self._summary, GroupSummary):
            return cast("Report", self._summary.report())
        # The report is of the columns that were fitted, whatever `transform` has since been told to read.
        columns, location = list(self.preparation.columns), list(self.preparation.encoding.location)
        as_fitted = self.copy().update(inputCols=columns, categoricalCols=None, locationCols=location)
        return report_on(as_fitted, df, name_column=nameCol)

    def to_sql(self, table: str = "input", dialect: str | None = None) -> str:
        """One SELECT of every column of `table` and each row's cluster, as docs/export.md describes."""
        return export.to_sql(self.renamed_contents(), self.given(), table, dialect)

    def to_onnx(self) -> "onnx.ModelProto":
        """The model and its preparation as an ONNX graph."""
        return export.to_onnx(self.renamed_contents(), self.given())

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
        return persistence.ModelWriter(self, self.learned)

    @classmethod
    def read(cls) -> persistence.ModelReader[Self]:
        """A reader of saved models, MLlib's too."""
        return persistence.ModelReader(cls, has_contents=True)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the summary, which holds a DataFrame and a sample of its rows."""
        return vars(self) | {"_summary": None, "_scorer": None}

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = self.__copy__()
        vars(twin).update(deepcopy(self.__getstate__(), memo), _summary=self._summary)
        return twin

    def __repr__(self) -> str:
        if isinstance(self.learned, GroupedContents):
            return f"KMeansModel: uid={self.uid}, groupCol={self.learned.column}, groups={len(self.learned.models)}"
        shape = f"k={len(self.centroids)}, distanceMeasure={self.preparation.geometry.name}"
        return f"KMeansModel: uid={self.uid}, {shape}, numFeatures={self.numFeatures}"


def refuse_rows_in_memory(dataset: Any, advice: str) -> None:
    """Refuse a pandas frame, an array or anything else that is not a Spark DataFrame."""
    if not hasattr(dataset, "selectExpr"):
        kind = f"{type(dataset).__module__.partition('.')[0]} {type(dataset).__name__}".removeprefix("builtins ")
        if hasattr(dataset, "to_spark"):
            kind, advice = "pandas-on-Spark DataFrame", "Convert it with to_spark()."
        raise InputError(f"This takes a Spark DataFrame, not a {kind}. {advice}")
