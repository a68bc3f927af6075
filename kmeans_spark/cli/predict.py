"""The `predict` command."""

import numpy as np
from pyspark.sql import Column, SparkSession, functions

from kmeans_spark.api.drift import Drift, Population, training_population
from kmeans_spark.api.model import KMeansModel
from kmeans_spark.cli import earlier_results
from kmeans_spark.cli.arguments import Arguments
from kmeans_spark.cli.job import Job, running
from kmeans_spark.cli.labelled_rows import LabelledRows, added_columns
from kmeans_spark.cli.listing import predict_listing
from kmeans_spark.cli.summary_json import predict_summary
from kmeans_spark.errors import InputError
from kmeans_spark.features.choice import present
from kmeans_spark.features.sql import quoted


def run(spark: SparkSession, arguments: Arguments) -> str:
    """Label the input's rows with a saved model, and publish them. Returns the listing."""
    with running(spark, arguments) as job:
        model = earlier_results.load_model(job, str(arguments.model), "--model")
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
            current = _population(job, labelled, model, choice.weight_column)
            drift = Drift(training_population(model.contents), current)
            job.notices += drift.notices()
            members = labelled.members(count, choice.id_column)
        summary = job.finish(predict_summary(model, table, choice, drift))
    return predict_listing(summary, members)


def _population(job: Job, labelled: LabelledRows, model: KMeansModel, weight_column: str | None) -> Population:
    """Total the rows by cluster in one Spark job, and note any categories that the fit did not see."""
    cluster, distance = _column(labelled.added["prediction"]), _column(labelled.added["distance"])
    cost = distance if model.preparation.geometry.on_sphere else distance * distance
    weight = _column(weight_column).cast("double") if weight_column else functions.lit(1.0)
    columns, types = model.preparation.encoding.columns, dict(labelled.frame.dtypes)
    categorical = [column for column in columns if column.categories]
    missing = [_is_missing(column.name, types[column.name]) for column in columns]
    unseen = [~_column(column.name).cast("string").isin(*column.categories) for column in categorical]
    totals = (
        labelled.frame.groupBy(cluster.alias("cluster"))
        .agg(
            functions.count("*").alias("rows"),
            functions.sum(weight * cost).alias("cost"),
            functions.sum(weight).alias("weight"),
            functions.count_if(weight == 0).alias("weightless"),
            functions.array(*map(functions.count_if, missing + unseen)).alias("cells"),
        )
        .collect()
    )
    cells = np.sum([row.cells for row in totals], axis=0).tolist()
    job.notices += [
        f"Column {column.name!r} has a category that the fit did not see in {count:,} of the rows; "
        "it counts as a missing value."
        for column, count in zip(categorical, cells[len(columns) :], strict=True)
        if count
    ]
    by_cluster = {row.cluster: row for row in totals if row.cluster is not None}
    clusters = range(len(model.centroids))
    return Population(
        rows=sum(row.rows for row in totals),
        sizes=[by_cluster[at].rows if at in by_cluster else 0 for at in clusters],
        weightless=[by_cluster[at].weightless if at in by_cluster else 0 for at in clusters],
        cost=sum(row.cost or 0 for row in by_cluster.values()),
        weight=sum(row.weight or 0 for row in by_cluster.values()),
        missing=dict(zip(model.preparation.columns, cells, strict=False)),
    )


def _column(name: str) -> Column:
    return functions.col(quoted(name))


def _is_missing(name: str, type_name: str) -> Column:
    absent = _column(name).isNull()
    return absent | functions.isnan(_column(name)) if type_name in ("float", "double") else absent
