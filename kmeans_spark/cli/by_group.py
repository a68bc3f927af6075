"""`fit` and `predict` with one model per group."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from pyspark.sql import functions

from kmeans_spark.api.estimator import KMeans
from kmeans_spark.api.group_summary import GroupSummary
from kmeans_spark.api.groups import grouped
from kmeans_spark.api.model import KMeansModel
from kmeans_spark.cli import earlier_results, group_output
from kmeans_spark.cli.column_roles import column_roles
from kmeans_spark.cli.job import Job
from kmeans_spark.cli.labelled_rows import LabelledRows, added_columns
from kmeans_spark.errors import InputError
from kmeans_spark.features.cells import category_notices
from kmeans_spark.features.choice import ColumnChoice, find_columns, present
from kmeans_spark.features.sql import quoted
from kmeans_spark.io.publishing import MODEL, REPORT
from kmeans_spark.io.reading import Table

_ROLE = "the groups"


def fit(job: Job, source: str, estimator_for: Callable[[ColumnChoice], KMeans]) -> str:
    """Fit each group of the input, and stage the output folder. Returns the listing."""
    arguments = job.arguments
    if arguments.init_path or arguments.match:
        raise InputError(f"--group-column cannot be used with {'--match' if arguments.match else '--init PATH'}")
    table = job.read(source, None)
    added = added_columns(table, arguments)
    column, features = _choose(job, table)
    choice = _with_groups(features, column)
    job.notices += choice.notices

    estimator = estimator_for(features).update(groupCol=column)
    model = estimator.fit_with(table.frame(choice.typed, choice.categorical), progress=job.progress)
    fitted, contents = cast(GroupSummary, model.summary), grouped(model.learned)
    job.seconds |= fitted.seconds
    job.notices += [*category_notices({each.name: each.categories for each in contents.columns}), *fitted.notices]

    LabelledRows(job, table, choice, model, added, numbered=False).write(fitted.rows)
    if job.stage is not None:
        with job.phase("describing the groups"):
            model.save(job.stage.path(MODEL))
            group_output.write_centroids(job.stage, contents)
            if arguments.report:
                job.stage.write(REPORT, replace(fitted.report(), notices=job.worded_notices()).html().encode())
    groups = [
        group_output.entry(group, fit.contents, fit.contents.training.sizes, fit.contents.training.cost)
        | {"iterations": fit.iterations, "converged": fit.converged}
        for group, fit in fitted.result.fits.items()
    ]
    summary = group_output.summary(contents, table, choice, groups, fitted.rows, fitted.unplaced_rows)
    return group_output.listing(job.finish(summary | {"seed": model.getSeed()}))


def predict(job: Job, model: KMeansModel) -> str:
    """Label each row with the model of its group, and stage the assignments. Returns the listing."""
    arguments, column = job.arguments, model.getGroupCol()
    table = job.read(arguments.input, model)
    added = added_columns(table, arguments, model)
    found = find_columns(table.columns, [column])[0].name
    weight = next(iter(present(table.columns, [model.getWeightCol() or ""])), None)
    features = earlier_results.choice_of(model.group(model.groups[0]), table, arguments, weight)
    choice = _with_groups(features, column)
    choice = replace(choice, left_out={**choice.left_out, found: _ROLE})

    labelled = LabelledRows(job, table, choice, model, added, numbered=False)
    if not (rows := table.rows or table.frame().count()):
        raise InputError(f"{arguments.input} has no rows to assign")
    labelled.write(rows)
    with job.phase("counting the clusters"):
        groups = _count(job, labelled, model, choice.weight_column)
    unplaced = rows - sum(sum(group["sizes"]) for group in groups)
    summary = group_output.summary(grouped(model.learned), table, choice, groups, rows, unplaced)
    return group_output.listing(job.finish(summary))


def _choose(job: Job, table: Table) -> tuple[str, ColumnChoice]:
    """The column of groups, and the roles of the others."""
    given = job.arguments
    (group,) = find_columns(table.columns, [given.group_column], "--group-column")
    if group.kind in ("array", "other"):
        raise InputError(f"--group-column names {group.name!r}, which does not hold plain values")
    for key in ("features", "exclude", "categorical", "log", "location", "weight_column", "id_column"):
        names = [value] if isinstance(value := getattr(given, key), str) else value or ()
        if present([group], names):
            flag = f"--{key.replace('_', '-')}"
            raise InputError(f"{group.name!r} is named by both --group-column and {flag}: keep it in one of them")
    return group.name, column_roles([column for column in table.columns if column is not group], given)


def _with_groups(choice: ColumnChoice, column: str) -> ColumnChoice:
    """The groups are read as categories are: as text, so that 007 does not become 7."""
    return replace(choice, categorical=(*choice.categorical, column), left_out={column: _ROLE, **choice.left_out})


def _count(job: Job, labelled: LabelledRows, model: KMeansModel, weight: str | None) -> list[dict[str, Any]]:
    """The summary's entry for each group that has a model, in one Spark job."""
    models, added = grouped(model.learned).models, {output: quoted(name) for output, name in labelled.added.items()}
    group = functions.col(quoted(model.getGroupCol())).cast("string")
    cost = added["distance"] if model.getDistanceMeasure() == "cosine" else f"pow({added['distance']}, 2)"
    cost += f" * double({quoted(weight)})" if weight else ""
    cost += f" * int(NOT {added['outlier']})" if "outlier" in added else ""
    # Rows with no cluster are counted together, since they may be of any number of groups.
    known = functions.when(functions.expr(added["prediction"]).isNotNull(), group)
    totals = labelled.frame.groupBy(known, added["prediction"]).agg(
        functions.count("*"), functions.expr(f"sum({cost})")
    )
    sizes, costs = {name: [0] * len(each.centroids) for name, each in models.items()}, dict.fromkeys(models, 0.0)
    for name, cluster, rows, total in totals.collect():
        if cluster is None:
            job.notices.append(
                f"{rows:,} of the rows got no cluster: their group has no model, or they lack usable features."
            )
        else:
            sizes[name][cluster], costs[name] = rows, costs[name] + (total or 0)
    return [group_output.entry(name, each, sizes[name], costs[name]) for name, each in models.items()]
