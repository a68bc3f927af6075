"""The `fit` and `demo` commands."""

from functools import partial
from importlib import resources

from pyspark.sql import SparkSession

from kmeans_spark.api.estimator import KMeans
from kmeans_spark.api.fit_request import feature_options, refuse_conflicts
from kmeans_spark.api.model import KMeansModel
from kmeans_spark.api.model_report import build_report
from kmeans_spark.cli import by_group, earlier_results
from kmeans_spark.cli.arguments import Arguments
from kmeans_spark.cli.centroid_files import CentroidsFile, write_centroids
from kmeans_spark.cli.column_roles import column_roles
from kmeans_spark.cli.job import Job, running
from kmeans_spark.cli.labelled_rows import LabelledRows, added_columns
from kmeans_spark.cli.listing import fit_listing
from kmeans_spark.cli.summary_json import fit_summary
from kmeans_spark.features.choice import ColumnChoice
from kmeans_spark.features.planning import plan_encoding
from kmeans_spark.io.publishing import MODEL, PROFILES, REPORT, Stage
from kmeans_spark.io.reading import Table, category_notices
from kmeans_spark.io.spreadsheet import csv_text
from kmeans_spark.options import AUTO_K_RANGE
from kmeans_spark.report.cluster_report import Report


def run(spark: SparkSession, arguments: Arguments) -> str:
    """Read the input, fit, and publish the output folder. Returns the listing."""
    with running(spark, arguments) as job:
        source = _sports(job) if arguments.command == "demo" else arguments.input
        if arguments.group_column:
            return by_group.fit(job, source, partial(_estimator, arguments))
        start, match = earlier_results.load_start(job), earlier_results.load_match(job)
        table = job.read(source, start or match)
        added = added_columns(table, arguments)
        choice = _choose(table, arguments, start or match)
        job.notices += choice.notices
        rows = table.frame(choice.typed, choice.categorical)

        estimator = _estimator(job.arguments, choice)
        if isinstance(start, CentroidsFile):
            features = plan_encoding(rows, feature_options(estimator.given()), choice.weight_column).names
            estimator.update(initialCentroids=start.ordered_as(features))
        model = estimator.fit_with(
            rows,
            start=start if isinstance(start, KMeansModel) else None,
            match=match,
            checkpoints=job.stage.checkpoints if job.stage else None,
            progress=job.progress,
            feed_of=table.feed_of(choice.typed, choice.categorical),
        )
        job.seconds |= model.summary.seconds
        job.notices += category_notices({c.name: c.categories for c in model.preparation.encoding.columns})

        labelled = LabelledRows(job, table, choice, model, added, numbered=choice.id_column is None)
        labelled.write(model.summary.rows)
        with job.phase("describing the clusters"):
            job.notices += model.summary.notices
            members = labelled.members(model.summary.rows, choice.id_column)
            report = _report(job, source, table, choice, model, labelled)
            if job.stage is not None:
                _write(job.stage, arguments, model, report)
            summary = fit_summary(model, table, choice, report.descriptions)
        summary = job.finish(summary)
    return fit_listing(summary, members)


def _sports(job: Job) -> str:
    packaged = resources.files(__package__) / "sports.csv"
    if job.stage is not None and not str(job.spark.sparkContext.master).startswith("local"):
        job.stage.write(packaged.name, packaged.read_bytes())  # where the executors can read it too
        return job.stage.path(packaged.name)
    return f"file:{job.cleanup.enter_context(resources.as_file(packaged))}"


def _choose(table: Table, arguments: Arguments, earlier: object) -> ColumnChoice:
    exclude = arguments.exclude or ()
    if isinstance(earlier, KMeansModel):
        flag = "--init" if arguments.match is None else "--match"
        refuse_conflicts(earlier.preparation, flag, arguments.params(), exclude)
        return earlier_results.choice_of(earlier, table, arguments, arguments.weight_column)
    return column_roles(table.columns, arguments)


def _estimator(arguments: Arguments, choice: ColumnChoice) -> KMeans:
    params = {"scale": "auto"} | arguments.params()
    if not isinstance(arguments.k, int | None):
        params |= {"k": None, "kRange": AUTO_K_RANGE if arguments.k == "auto" else arguments.k}
    if arguments.init_path:
        del params["initMode"]
    return KMeans(**params).update(
        inputCols=choice.numeric,
        categoricalCols=choice.categorical,
        logCols=choice.log,
        locationCols=choice.location or None,
        weightCol=choice.weight_column,
        excludedCols=choice.excluded,
    )


def _report(
    job: Job, source: str, table: Table, choice: ColumnChoice, model: KMeansModel, labelled: LabelledRows
) -> Report:
    # A name or a category is its text: 007 must not turn into 7.
    as_written = {choice.id_column, *choice.categorical}
    return build_report(
        model,
        table.tidy(labelled.frame, keep=as_written),
        cluster_column=labelled.added["prediction"],
        distance_column=labelled.added["distance"],
        name_column=choice.id_column,
        row_column=labelled.row_column,
        is_stored=labelled.is_stored,
        columns=[name for name in table.names if name not in choice.excluded],
        title=job.arguments.without_secrets(source).rstrip("/").rpartition("/")[2],
        notices=job.worded_notices(),
        left_out=choice.left_out,
    )


def _write(stage: Stage, arguments: Arguments, model: KMeansModel, report: Report) -> None:
    model.save(stage.path(MODEL))
    write_centroids(stage, model)
    stage.write(PROFILES, csv_text(report.profiles.header, report.profiles.rows).encode())
    if arguments.report:
        stage.write(REPORT, report.html().encode())
