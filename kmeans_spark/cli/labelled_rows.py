"""The input's rows with their clusters: computed once, then written, listed and counted."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame

from kmeans_spark.api.groups import models_in
from kmeans_spark.api.model import KMeansModel
from kmeans_spark.api.output_columns import output_names
from kmeans_spark.cli.arguments import Arguments
from kmeans_spark.cli.job import Job
from kmeans_spark.cli.listing import Member
from kmeans_spark.errors import InputError
from kmeans_spark.features.choice import ColumnChoice
from kmeans_spark.features.sql import quoted
from kmeans_spark.io import assignments, direct_assignments
from kmeans_spark.io.publishing import Stage
from kmeans_spark.io.reading import ROW_COLUMN, Table
from kmeans_spark.io.reading.splits import Share
from kmeans_spark.options import checked_params

_MAX_LISTED_ROWS = 200
_SPELLED_ALIKE = ("string", "boolean", "tinyint", "smallint", "int", "bigint")  # as categories, by Spark and by Arrow


def added_columns(table: Table, arguments: Arguments, earlier: object = None) -> dict[str, str]:
    """The column name of each output. The input must have none of them. `earlier` is the model of `predict`."""
    base, outputs = arguments.cluster_column, ["prediction", "distance", "imputed", "memberships", "also"]
    outputs += ["nearest", "nearest_distances"] if arguments.nearest else []
    params = earlier.given() if isinstance(earlier, KMeansModel) else arguments.params()
    outputs += ["outlier"] if params.get("outliers") is not None else []
    added = {output: base if output == "prediction" else f"{base}_{output}" for output in outputs}
    for name in table.names:
        if name.lower() in map(str.lower, added.values()):
            raise InputError(f"the input already has a column {name!r}: name the new ones with --cluster-column")
    return added


class LabelledRows:
    """`frame` holds the input's columns and the `added` ones."""

    def __init__(
        self, job: Job, table: Table, choice: ColumnChoice, model: KMeansModel, added: dict[str, str], numbered: bool
    ) -> None:
        """`numbered`: rows of text must keep their numbers however many there are, having no other name."""
        self._job, self._table, self._choice, self.added = job, table, choice, added
        # Left unset, these are named after the column of clusters.
        labeller = model.copy().update(membershipsCol=None, alsoCol=None, nearestCol=None, outlierCol=None)
        labeller.update(
            predictionCol=added["prediction"],
            distanceCol=added["distance"],
            imputedCol=added["imputed"] if models_in(model.learned)[0].preparation.encoding.fills_missing else None,
            overlap=job.arguments.overlap,
            nearest=job.arguments.nearest,
        )
        self._writes_csv = table.rows is not None and table.rows <= assignments.CSV_ROW_LIMIT
        rows = table.frame(
            choice.typed, choice.categorical, for_parquet=self._writes, for_csv=self._writes and self._writes_csv
        )
        self._labeller, self.frame = labeller, labeller.transform(rows)
        self._is_numbered = self._writes_csv or (table.is_text and (numbered or not self._writes))

    @property
    def _writes(self) -> bool:
        return self._job.stage is not None and self._job.arguments.assignments

    def write(self, rows: int) -> None:
        """Stage the assignments, if they are wanted, and check that they hold this many rows."""
        job, stage = self._job, self._job.stage
        if stage is None or not self._writes:
            self._cache_if_needed()
            return
        with job.phase("writing the assignments"):
            written = direct_assignments.write(stage, self.frame, self._labelled_shares(), rows, self._writes_csv)
            if written is None:
                written = self._write_through_spark(stage, rows)
        if not self.frame.is_cached:
            self.frame = self._table.values(written, self._choice.typed, self._choice.categorical)

    def _write_through_spark(self, stage: Stage, rows: int) -> DataFrame:
        self._cache_if_needed()
        partition_by = self.added["prediction"] if self._job.arguments.partition_by_cluster else None
        written = assignments.write_parquet(stage, self.frame, rows, partition_by)
        if self._writes_csv:
            assignments.write_csv(stage, self.frame)
        return written

    def _cache_if_needed(self) -> None:
        """Parsing text again costs far more than keeping it, and Spark's files do not number their rows."""
        if self._is_numbered:
            self.frame = self.frame.persist()
            self._job.cleanup.callback(self.frame.unpersist)

    def _labelled_shares(self) -> list[Share]:
        """The rows of `frame`, if Python can make them without Spark's help."""
        choice, types = self._choice, dict(self.frame.dtypes)
        outputs = output_names(checked_params(self._labeller.given()), taken=())
        inputs, compute = self._labeller.output_function(list(outputs))
        categories = {column.name for column in inputs if column.kind == "category"}
        if self._job.arguments.partition_by_cluster or any(
            types.get(name) not in _SPELLED_ALIKE for name in categories
        ):
            return []

        def labelled(share: Share) -> Iterator[pa.RecordBatch]:
            for batch in share():
                as_text = {name: batch[name].cast(pa.string()) for name in categories}
                added = compute([as_text.get(column.name, batch[column.name]) for column in inputs])
                yield pa.record_batch([*batch.columns, *added], [*batch.schema.names, *outputs.values()])

        shares = self._table.shares(choice.typed, choice.categorical, for_csv=self._writes_csv)
        return [partial(labelled, share) for share in shares]

    @property
    def is_stored(self) -> bool:
        """Whether `frame`, after `write`, can be queried without labelling the rows again."""
        return self.frame.is_cached or self._writes

    @property
    def row_column(self) -> str | None:
        """The column of `frame`, after `write`, that numbers the rows, if it has one."""
        return ROW_COLUMN if self._is_numbered else None

    def members(self, rows: int, id_column: str | None) -> list[Member]:
        """Every row, in input order, if there are few enough to list."""
        if rows > _MAX_LISTED_ROWS:
            return []
        added = self.added
        overlap = [] if self._job.arguments.overlap is None else [added["memberships"], added["also"]]
        found = self.frame.selectExpr(
            self.row_column or "0",
            f"string({quoted(id_column)})" if id_column else "NULL",
            *map(quoted, [added["prediction"], *overlap]),
        ).collect()
        return [
            Member((name or "").strip() or f"row {number}", *rest)
            for number, (_, name, *rest) in enumerate(sorted(found, key=lambda row: row[0]), 1)
        ]
