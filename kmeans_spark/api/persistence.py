"""Saving and loading estimators and models, alone or as stages of a pipeline."""

from typing import Any, TypeVar
from uuid import uuid4

from pyspark.errors import AnalysisException
from pyspark.ml.util import MLReader, MLWriter
from pyspark.sql import SparkSession

from kmeans_spark.api import saved_model
from kmeans_spark.api.groups import Contents
from kmeans_spark.api.model_format import saved_params
from kmeans_spark.api.params import KMeansParams
from kmeans_spark.api.saved_model import Folders
from kmeans_spark.errors import InputError
from kmeans_spark.io.filesystem import Files
from kmeans_spark.spark.opening import is_connect

Saved = TypeVar("Saved", bound=Any)  # the Estimator or the Model


class ModelWriter(MLWriter):
    """Saves a model or, with no contents, an estimator."""

    def __init__(self, instance: KMeansParams, contents: Contents | None) -> None:
        super().__init__()
        self._instance, self._contents = instance, contents

    def format(self, source: str) -> Any:
        """MLlib's formats, such as pmml, are MLlib's to write."""
        model: Any = self._instance
        writer = model.toMLlib().write().format(source)
        return writer.overwrite() if self.shouldOverwrite else writer

    def save(self, path: str) -> None:
        """Write a folder on any file system that Spark reaches."""
        instance, spark, path = self._instance, self.sparkSession, str(path)
        kind = type(instance)
        ours = kind.__module__.startswith("kmeans_spark.")
        header = {
            # The public name, which stays put when modules move.
            "class": f"{'kmeans_spark' if ours else kind.__module__}.{kind.__name__}",
            "sparkVersion": spark.version,
            "uid": instance.uid,
            "defaultParamMap": {param.name: value for param, value in instance._defaultParamMap.items()},
        }
        folders = saved_model.to_folders(header, instance.given(), self._contents)
        (_write_as_frames if is_connect(spark) else _write_as_files)(spark, path, folders, self.shouldOverwrite)


def _already_exists(path: str) -> OSError:
    return FileExistsError(f"Path {path} already exists. To replace it, use write().overwrite().save(path).")


def _write_as_files(spark: SparkSession, path: str, folders: Folders, overwrite: bool) -> None:
    """The new model is whole, beside the old one, before the old one goes."""
    files = Files(spark)
    path = files.qualify(path)
    if (replacing := files.exists(path)) and not overwrite:
        raise _already_exists(path)
    draft = f"{path}.{uuid4().hex[:8]}" if replacing else path
    for name, content in saved_model.files_of(folders):
        files.write(f"{draft}/{name}", content)
    if replacing:
        files.delete(path)
        files.rename(draft, path)


def _write_as_frames(spark: SparkSession, path: str, folders: Folders, overwrite: bool) -> None:
    for name, parts in folders.items():
        for number, lines in enumerate(parts):
            frame = spark.createDataFrame([(line,) for line in lines], "value string").coalesce(1)
            try:
                frame.write.mode("append" if number else "overwrite" if overwrite else "error").text(f"{path}/{name}")
            except AnalysisException as error:
                raise (_already_exists(path) if "ALREADY_EXISTS" in str(error) else error) from None


class ModelReader(MLReader[Saved]):
    """Loads a model or an estimator. `make` is its class."""

    def __init__(self, make: Any, has_contents: bool) -> None:
        super().__init__()
        self._make, self._has_contents = make, has_contents

    def load(self, path: str) -> Saved:
        """Open the folder that `save` wrote, with this release or an earlier one."""
        with saved_model.refusing_damage(path):
            return self._build(path, saved_model.read_metadata(path, self._lines))

    def _build(self, path: str, metadata: dict[str, Any]) -> Saved:
        if self._has_contents and metadata["class"] == saved_model.MLLIB_MODEL:
            from pyspark.ml.clustering import KMeansModel

            converted: Saved = self._make.fromMLlib(KMeansModel.load(path))
            return converted
        saved_model.check_format(path, metadata, self._has_contents)
        contents = [saved_model.read_contents(path, metadata, self._lines)] if self._has_contents else []
        instance: Saved = self._make(*contents)
        instance._resetUid(metadata["uid"])
        instance._setDefault(**metadata["defaultParamMap"])
        instance.update(**saved_params(metadata))
        return instance

    def _lines(self, folder: str) -> list[str]:
        spark = self.sparkSession
        if is_connect(spark):
            try:
                return [row.value for row in spark.read.text(folder).collect()]
            except AnalysisException:
                return []
        files = Files(spark)
        entries = files.children(folder) if files.exists(folder) else []
        parts = [entry for entry in entries if entry.name.startswith("part-")]
        try:
            return [line for part in parts for line in files.read(part.path).decode(errors="replace").splitlines()]
        except OSError as error:  # Hadoop's own checksum, among others
            raise InputError(f"The model's files in {folder} are damaged or cannot be read: {error}") from None
