"""The first pass over delimited text. It checks every row and counts what each column holds, before any is used."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from kmeans_spark.features.cells import matches
from kmeans_spark.io.reading.column_counts import ColumnCounts, LocatedCell
from kmeans_spark.io.reading.delimited.packing import Pack, packs
from kmeans_spark.io.reading.delimited.parsing import Layout
from kmeans_spark.io.reading.delimited.records import MalformedError, Records, RecordStream
from kmeans_spark.io.reading.delimited.sections import OddRow, odd_kind
from kmeans_spark.io.reading.splits import Split
from kmeans_spark.kernels.arrays import Mask

_MAX_MATCHED_COLUMNS = 600  # beyond this RE2 runs out of room for its automaton, and is slow


@dataclass
class RowScan:
    """What the pass found in one split, or in the whole input."""

    rows: int = 0  # that fit the table, the odd ones among them
    lines: int = 0
    counts: dict[str, ColumnCounts] = field(default_factory=dict)  # without the odd rows
    odd_rows: list[OddRow] = field(default_factory=list)
    rows_before: dict[Split, int] = field(default_factory=dict)
    has_line_breaks: bool = False  # within cells
    error: MalformedError | None = None


def scan_splits(
    text: Iterable[tuple[Split, Iterable[bytes]]], layouts: Sequence[Layout], na: Sequence[str]
) -> Iterator[tuple[Split, RowScan]]:
    """Scan one task's splits. `layouts` has one for each file."""
    for pack in packs(text, layouts):
        if not pack.contents:
            scans = [scan_split(pack.chunks, pack.layout, pack.splits[0][1] == 0, na)]
        else:
            one_by_one = (scan_split([content], pack.layout, True, na) for content in pack.contents)
            scans = _scan_together(pack, na) or list(one_by_one)
        yield from zip(pack.splits, scans, strict=True)


def _scan_together(pack: Pack, na: Sequence[str]) -> list[RowScan] | None:
    """Scan small files as the sections of one. None if anything but their headers is odd."""
    whole = scan_split([b"".join(pack.contents)], pack.layout, True, na)
    lines = [content.count(b"\n") for content in pack.contents]
    lines_before = [0, *accumulate(lines[:-1])]
    if whole.error or [(row.kind, row.line - 1) for row in whole.odd_rows] != [("header", n) for n in lines_before[1:]]:
        return None
    rows = np.diff([0, *(row.number for row in whole.odd_rows), whole.rows]).tolist()
    scans = [RowScan(*size, has_line_breaks=whole.has_line_breaks) for size in zip(rows, lines, strict=True)]

    def in_its_file(cell: LocatedCell) -> LocatedCell:
        at = bisect_left(lines_before, cell.line) - 1
        return LocatedCell(pack.splits[at][0] - pack.splits[0][0], cell.line - lines_before[at], cell.value)

    scans[0].counts = {name: counts.relocated(in_its_file) for name, counts in whole.counts.items()}
    return scans


def scan_split(chunks: Iterable[bytes], layout: Layout, starts_file: bool, na: Sequence[str]) -> RowScan:
    """Scan the bytes of one split, as far as its first error."""
    scan, stream = RowScan(counts=dict.fromkeys(layout.names, ColumnCounts())), RecordStream(chunks, layout.dialect)
    try:
        for records in stream:
            stream.refuse_backslash_quotes(records)
            _add_records(scan, records, layout, starts_file, na)
    except MalformedError as error:
        return RowScan(error=error)
    return replace(scan, lines=stream.lines_read, has_line_breaks=stream.has_line_breaks)


def _add_records(scan: RowScan, records: Records, layout: Layout, starts_file: bool, na: Sequence[str]) -> None:
    usual = np.zeros(len(records.text), bool) if na else _are_usual(records, scan.counts.values(), layout)
    usual_lines = records.lines[usual]
    cells, lines, headers, ragged = layout.parse(records.filter(~usual), starts_file)

    def rows_above(line: int) -> int:
        return scan.rows + int(np.searchsorted(lines, line) + np.searchsorted(usual_lines, line))

    odd_rows = [OddRow("header", line, rows_above(line)) for line in headers.tolist()]
    odd_rows += [OddRow("ragged", line, rows_above(line), ragged=row) for line, row in ragged.items()]
    is_data = np.ones(len(lines), bool)
    for end in {*np.searchsorted(lines, headers).tolist(), len(lines)} - {0}:  # where a section may end
        row, line = cells[end - 1 : end].to_pylist()[0], int(lines[end - 1])
        if kind := odd_kind(row):
            odd_rows.append(OddRow(kind, line, rows_above(line + 1), row))
            is_data[end - 1] = False
    scan.odd_rows += sorted(odd_rows, key=lambda row: row.line)
    scan.rows += len(usual_lines) + len(lines)
    if not is_data.all():
        cells, lines = cells.filter(is_data), lines[is_data]
    for name, column in zip(layout.names, cells.columns, strict=True):
        counts = scan.counts[name].with_usual(len(usual_lines))
        scan.counts[name] = counts.with_cells(column, lines, na) if len(lines) else counts


def _are_usual(records: Records, counts: Iterable[ColumnCounts], layout: Layout) -> Mask:
    """Rows that can show nothing new need only be counted, which one pattern does far faster than parsing."""
    patterns = [column.usual_pattern for column in counts]
    if None in patterns or len(patterns) > _MAX_MATCHED_COLUMNS or layout.dialect.delimiter not in ",;\t|":
        return np.zeros(len(records.text), bool)
    is_header = layout.are_headers(records.text)
    usual = ~is_header & matches(records.text, "^" + layout.dialect.sign.join(map(str, patterns)) + r"\r?\n$")
    # The last such row of a section may hold its totals.
    rows = np.flatnonzero(usual)
    ends = np.searchsorted(rows, [*np.flatnonzero(is_header), len(usual)])
    usual[rows[ends[ends > 0] - 1]] = False
    return usual


def combine(scans: Mapping[Split, RowScan], paths: Sequence[str]) -> RowScan:
    """Add up the scans of splits that are in input order, and raise the first error among them."""
    total, lines_before = RowScan(), [0] * len(paths)
    for (file, start), scan in scans.items():
        if scan.error:
            raise scan.error.in_file(paths[file], lines_before[file])
        for name, counts in scan.counts.items():
            total.counts[name] = total.counts.get(name, ColumnCounts()) + counts.moved(file, lines_before[file])
        total.odd_rows += [
            replace(row, file=file, line=lines_before[file] + row.line, number=total.rows + row.number)
            for row in scan.odd_rows
        ]
        total.rows_before[file, start] = total.rows
        total.rows += scan.rows
        lines_before[file] += scan.lines
    return total
