"""What a run with one model per group writes and prints. docs/groups.md describes it."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kmeans_spark.api.groups import GroupedContents, models_in
from kmeans_spark.api.model_format import ModelContents
from kmeans_spark.cli.centroid_files import MAX_VALUES_AS_TEXT
from kmeans_spark.cli.listing import capped, output_folder, paragraphs, wrapped
from kmeans_spark.features.choice import ColumnChoice
from kmeans_spark.io.publishing import CENTROIDS, CENTROIDS_PARQUET, Stage
from kmeans_spark.io.reading import Table
from kmeans_spark.io.spreadsheet import csv_text
from kmeans_spark.report.wording import clipped, counted

_MAX_GROUPS, _MAX_SIZES, _MAX_COLUMNS = 30, 10, 30  # in the listing


def entry(group: str, model: ModelContents, sizes: Sequence[int], cost: float) -> dict[str, Any]:
    """One group in summary.json."""
    return {"group": group, "k": len(sizes), "sizes": sizes, "cost": cost, "scale": model.preparation.scale_method}


def summary(
    contents: GroupedContents,
    table: Table,
    choice: ColumnChoice,
    groups: list[dict[str, Any]],
    rows: int,
    unplaced: int,
) -> dict[str, Any]:
    """The content of summary.json, given an `entry` for each group."""
    return {
        "group_column": contents.column,
        "rows": rows,
        "unplaced_rows": unplaced,
        "cost": sum(group["cost"] for group in groups),
        "distance": models_in(contents)[0].preparation.geometry.name,
        "read_as": table.description,
        "features": _feature_names(contents),
        "columns": {
            "used": [column.name for column in contents.columns[:-1]],
            "left_out": dict(choice.left_out),
            "location": choice.location or None,
            "id": choice.id_column,
            "weight": choice.weight_column,
        },
        "groups": groups,
    }


def write_centroids(stage: Stage, contents: GroupedContents) -> None:
    """Stage one file with a row for each cluster of each group, in the input's units."""
    names, models = _feature_names(contents), contents.models.items()
    keys = [(group, *cluster) for group, model in models for cluster in enumerate(model.training.sizes)]
    positions, values, start = {name: at for at, name in enumerate(names)}, np.zeros((len(keys), len(names))), 0
    for _, model in models:  # a category that a group lacks stays 0
        preparation, end = model.preparation, start + len(model.centroids)
        values[start:end, [positions[name] for name in preparation.names]] = preparation.to_input_units(model.centroids)
        start = end
    header = ["group", "cluster", "size"]
    if values.size <= MAX_VALUES_AS_TEXT:
        rows = ([*key, *centroid] for key, centroid in zip(keys, values.tolist(), strict=True))
        stage.write(CENTROIDS, csv_text([*header, *names], rows).encode())
        return
    file, centroids = io.BytesIO(), pa.FixedSizeListArray.from_arrays(values.ravel(), len(names))
    pq.write_table(pa.table([*map(list, zip(*keys, strict=True)), centroids], [*header, "centroid"]), file)
    stage.write(CENTROIDS_PARQUET, file.getvalue())


def listing(summary: Mapping[str, Any]) -> str:
    """What the command prints, from the content of summary.json."""
    groups, columns = [group for group in summary["groups"] if any(group["sizes"])], summary["columns"]
    headline = f"{counted(summary['rows'], 'row')} in {counted(len(groups), 'group')} of {summary['group_column']}"
    unplaced = [f"Not placed: {counted(summary['unplaced_rows'], 'row')}"] if summary["unplaced_rows"] else []
    left_out = [f"{name} ({reason})" for name, reason in columns["left_out"].items()]
    scaled = sum(group["scale"] != "none" for group in summary["groups"])
    about_columns = [
        f"Read {summary['read_as']}.",
        *wrapped(f"Used (scaled in {counted(scaled, 'group')}): ", capped(columns["used"], _MAX_COLUMNS)),
        *wrapped("Left out: ", capped(left_out, _MAX_COLUMNS)),
    ]
    return paragraphs([headline], [*_group_lines(groups), *unplaced], about_columns, output_folder(summary))


def _group_lines(groups: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    is_many = len(groups) > _MAX_GROUPS
    for group in sorted(groups, key=lambda group: -sum(group["sizes"]))[:_MAX_GROUPS] if is_many else groups:
        sizes = ", ".join(capped([f"{size:,}" for size in group["sizes"]], _MAX_SIZES))
        clusters = f"{counted(sum(group['sizes']), 'row')} in {counted(group['k'], 'cluster')}"
        yield f"{clipped(group['group'])}: {clusters} ({sizes}), cost {group['cost']:.6g}"
    if is_many:
        yield f"... and {counted(len(groups) - _MAX_GROUPS, 'more group')}, none of them larger."


def _feature_names(contents: GroupedContents) -> list[str]:
    return [name for column in contents.columns[:-1] for name in column.feature_names()]
