"""The `predict` command."""

import json
from contextlib import suppress

from pyspark.sql import SparkSession

from kmeans_spark.api.drift import Drift, training_population
from kmeans_spark.api.drift_notices import drift_notices
from kmeans_spark.api.model import KMeansModel
from kmeans_spark.cli import by_group, earlier_results
from kmeans_spark.cli.arguments import Arguments
from kmeans_spark.cli.drift_queries import DriftQueries
from kmeans_spark.cli.job import Job, running
from kmeans_spark.cli.labelled_rows import LabelledRows, added_columns
from kmeans_spark.cli.listing import predict_listing
from kmeans_spark.cli.summary_json import predict_summary
from kmeans_spark.errors import InputError
from kmeans_spark.features.choice import present
from kmeans_spark.io.publishing import MODEL, SUMMARY


def run(spark: SparkSession, arguments: Arguments) -> str:
    """Label the input's rows with a saved model, and publish them. Returns the listing."""
    with running(spark, arguments) as job:
        model = earlier_results.load_model(job, str(arguments.model), "--model")
        if model.getGroupCol():
            return by_group.predict(job, model)
        table = job.read(arguments.input, model)
        added = added_columns(table, arguments, model)
        # Weights change no label. Where they are present, they keep the cost comparable with the fit's.
        weight = next(iter(present(table.columns, [model.getWeightCol() or ""])), None)
        choice = earlier_results.choice_of(model, table, arguments, weight)

        labelled = LabelledRows(job, table, choice, model, added, numbered=False)
        count = table.rows or table.frame().count()
        if not count:
            raise InputError(f"{arguments.input} has no rows to assign")
        labelled.write(count)
        with job.phase("comparing with the training data"):
            queries = DriftQueries(labelled, model, choice.weight_column)
            drift = Drift(training_population(model.contents), queries.population())
            job.notices += drift_notices(drift, model.contents, queries.evidence)
            members = labelled.members(count, choice.id_column)
        descriptions = _descriptions(job, str(arguments.model), model)
        summary = job.finish(predict_summary(model, table, choice, drift, descriptions))
    return predict_listing(summary, members)


def _descriptions(job: Job, path: str, model: KMeansModel) -> list[str] | None:
    """Those in the summary.json of the model's fit, if `path` is its output folder or the model's folder in that."""
    path = path.rstrip("/")
    for file in (f"{path}/{SUMMARY}", path.removesuffix(MODEL) + SUMMARY):
        if job.files.exists(file):
            with suppress(ValueError, KeyError, TypeError):  # beside a model that a program saved, it is not ours
                summary = json.loads(job.files.read(file))
                if (summary["sizes"], summary["cost"]) == (list(model.training.sizes), model.training.cost):
                    return list(map(str, summary["descriptions"]))
    return None
