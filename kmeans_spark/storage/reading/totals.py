"""A spreadsheet's row of totals is no observation, and would take a cluster for itself."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from kmeans_spark.features.sql import quoted
from kmeans_spark.storage.reading.survey import Ending
from kmeans_spark.storage.reading.table import ROW_COLUMN, Table
from kmeans_spark.storage.reading.tally import Tally

_LABEL = re.compile(r"(grand )?(totals?|totale|totaal|sum|summe|suma|somme|gesamt)( \w+)?:?", re.I)


def find_totals(table: Table, endings: Sequence[Ending]) -> list[Ending]:
    """The last rows that are labelled as totals and hold them. Only a row with such a label costs a pass."""
    labelled = [
        ending
        for ending in endings
        if len(ending.rows) > 2 and any(_LABEL.fullmatch(cell.strip()) for cell in ending.cells.values())
    ]
    numeric = [quoted(column.name) for column in table.columns if column.kind == "number"]
    if not labelled or not numeric:
        return []
    values = table.tidy(table.frame())
    totals = []
    for ending in labelled:
        first, last = ending.rows[0], ending.rows[-1]
        above, at = (
            ", ".join(f"sum(IF({ROW_COLUMN} {where}, CAST({name} AS DOUBLE), NULL))" for name in numeric)
            for where in (f"BETWEEN {first} AND {last - 1}", f"= {last}")
        )
        sums, stated = values.selectExpr(f"array({above})", f"array({at})").collect()[0]
        # One column is enough, as such a row may hold means or nothing under the others.
        if any(a and b and math.isclose(a, b, rel_tol=0.005) for a, b in zip(sums, stated, strict=True)):
            totals.append(ending)
    return totals


def less_labels(tally: Tally, totals: Sequence[Ending]) -> Tally:
    """The word "Total" below a numeric column is no stray."""
    stray = tally.examples.get("stray")
    if stray is None or not _LABEL.fullmatch(stray.value) or tally.filled - tally.numbers > len(totals):
        return tally
    return replace(tally, examples={form: cell for form, cell in tally.examples.items() if form != "stray"})
