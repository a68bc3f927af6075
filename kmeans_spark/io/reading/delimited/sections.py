"""Rows between the data that are no observations: repeated headers, the titles above them, and totals."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from kmeans_spark.errors import InputError
from kmeans_spark.features.cells import is_number
from kmeans_spark.features.sql import quoted
from kmeans_spark.io.reading.column_counts import MAX_SHOWN, LocatedCell
from kmeans_spark.io.reading.column_types import location, see_also
from kmeans_spark.io.reading.delimited.parsing import Ragged
from kmeans_spark.io.reading.table import ROW_COLUMN, Table

# A ragged row has the wrong number of cells. A title is one that a spreadsheet has padded to the table's width.
OddKind: TypeAlias = Literal["header", "ragged", "title", "total"]

_TOTAL_LABEL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|suma|somme|gesamt)( \w+)?:?", re.I)
_TOTAL_TOLERANCE = 0.005  # the cells above a total may have been rounded


@dataclass(frozen=True)
class OddRow:
    """A row that may be no data. What follows it decides, and only the driver sees that."""

    kind: OddKind
    line: int
    number: int  # among the rows that fit the table; a header or a ragged row has that of the row above it
    cells: Mapping[str, str] = field(default_factory=dict)  # of a title or total
    ragged: Ragged | None = None
    file: int = 0


def odd_kind(row: Mapping[str, str]) -> OddKind | None:
    """What a row that fits the table looks like, if not like data."""
    first, *others = (cell.strip() for cell in row.values())
    if others and not any(others) and not is_number(first):
        return "title"
    return "total" if any(map(_TOTAL_LABEL.fullmatch, [first, *others])) else None


def between_sections(
    odd_rows: Sequence[OddRow], paths: Sequence[str], last_rows: Sequence[int], has_header: bool
) -> list[OddRow]:
    """The headers, the odd rows directly above them, and totals that end a file. Other ragged rows are refused."""
    header_lines = {(row.file, row.number): row.line for row in odd_rows if row.kind == "header"}
    found, refused = [], []
    for row in odd_rows:
        is_above_header = row.line <= header_lines.get((row.file, row.number), 0)
        if row.ragged and not (is_above_header and row.ragged.may_be_title):
            refused.append((row, row.ragged.cause))
        elif is_above_header or (row.kind == "total" and row.number == last_rows[row.file]):
            found.append(row)
    if refused:
        (first, cause), last = refused[0], refused[-1][0]
        if not has_header and len(paths) == 1 and last.number == 0:
            cause += f" (if the table starts below line {last.line}, pass --skip-rows {last.line})"
        others = [LocatedCell(row.file, row.line, "") for row, _ in refused[1:MAX_SHOWN]]
        raise InputError(
            f"{location(paths[first.file], first.line)}: {cause}{see_also(others, len(refused) - 1, paths)}"
        )
    return found


def true_totals(table: Table, odd_rows: Sequence[OddRow], last_rows: Sequence[int]) -> list[OddRow]:
    """The rows labelled as totals that hold a sum of their section or file. Only such a label costs a pass."""
    labelled = [row for row in odd_rows if row.kind == "total"]
    numeric = [f"double({quoted(column.name)})" for column in table.columns if column.kind == "number"]
    if not labelled or not numeric:
        return []
    file_bounds = [0, *last_rows]
    section_bounds = np.unique([*file_bounds, *(row.number for row in odd_rows if row.kind == "header")])
    bounds = sorted({*section_bounds.tolist(), *(row.number - 1 for row in labelled)})
    rows = table.tidy(table.frame()).selectExpr(
        f"size(filter(array({', '.join(f'{bound}L' for bound in bounds)}), bound -> bound < {ROW_COLUMN})) AS part",
        *(f"coalesce({value}, 0) AS c{position}" for position, value in enumerate(numeric)),
    )
    sums = np.zeros((len(bounds), len(numeric)))  # of the rows between each bound and the one before
    for part, *values in rows.groupBy("part").sum(*rows.columns[1:]).collect():
        sums[part] = values
    part_ending_at = {bound: part for part, bound in enumerate(bounds)}

    def holds_a_sum(row: OddRow) -> bool:
        section_start, own_part = int(section_bounds[section_bounds < row.number][-1]), part_ending_at[row.number]
        # One column is enough, as such a row may hold means or nothing under the others.
        return any(
            stated and math.isclose(total, stated, rel_tol=_TOTAL_TOLERANCE)
            for start in (section_start, file_bounds[row.file])
            if row.number - start > 2  # a sum of one row may be a row like it
            for total, stated in zip(
                sums[part_ending_at[start] + 1 : own_part].sum(axis=0), sums[own_part], strict=True
            )
        )

    return list(filter(holds_a_sum, labelled))
