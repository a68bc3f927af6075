"""To and from the model of `pyspark.ml.clustering`."""

import numpy as np
from pyspark.ml.clustering import KMeansModel
from pyspark.sql import SparkSession

from kmeans_spark.api.model_format import ModelContents, TrainingTotals
from kmeans_spark.errors import InputError
from kmeans_spark.features.encoding import EncodedColumn, Encoding
from kmeans_spark.features.preparation import Preparation
from kmeans_spark.features.scaling import Scaling
from kmeans_spark.features.statistics import FeatureStatistics
from kmeans_spark.kmeans.geometry import GEOMETRIES
from kmeans_spark.spark import internals
from kmeans_spark.spark.opening import is_connect


def to_mllib(contents: ModelContents, features_column: str, prediction_column: str) -> KMeansModel:
    """MLlib's model with the same centroids, unless the preparation does more than MLlib can."""
    preparation, spark = contents.preparation, SparkSession.active()
    encoding = preparation.encoding
    if preparation.scaling.changes_values or encoding.logged or encoding.location or encoding.names_of("category"):
        raise InputError(
            "MLlib's model cannot hold scaling, logarithms, categories or a location, and would give other clusters "
            "without them. Prepare the features in earlier stages of a pipeline, and fit with scale='none'."
        )
    if contents.prices is not None:
        raise InputError("MLlib's model cannot hold the prices that keep clusters within their size limits.")
    if is_connect(spark):
        raise InputError("Spark Connect cannot build a JVM model. Save this one, and convert it in a classic session.")
    model = internals.mllib_model(spark, contents.centroids, preparation.geometry.name, contents.training.cost)
    model.setFeaturesCol(features_column).setPredictionCol(prediction_column)
    model.set(model.distanceMeasure, preparation.geometry.name)
    model.set(model.k, max(len(contents.centroids), 2))  # MLlib's parameter allows no less
    return internals.with_params_in_jvm(model)


def from_mllib(model: KMeansModel) -> ModelContents:
    """The contents of MLlib's model. It keeps nothing of the training data, so the statistics are zeros."""
    geometry = GEOMETRIES[model.getDistanceMeasure()]
    centroids = geometry.normalize(np.array(model.clusterCenters(), np.float64))[0]
    k, width = centroids.shape
    encoding = Encoding((EncodedColumn(model.getFeaturesCol(), "array", width),), missing=None)
    statistics = FeatureStatistics.blank(0, np.zeros(width, np.int64))
    preparation = Preparation(encoding, Scaling.choose("none", encoding, statistics), geometry, statistics)
    return ModelContents(centroids, preparation, TrainingTotals(0, (0,) * k, 0.0, 0.0))
