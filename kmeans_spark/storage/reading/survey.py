"""One look at every row of delimited text, before any is used: its faults, and what its columns hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from kmeans_spark.errors import InputError
from kmeans_spark.storage.reading.records import (
    Dialect,
    Layout,
    MalformedError,
    OpenQuoteError,
    Records,
    RecordStream,
    literal,
    matches,
    parse_cells,
)
from kmeans_spark.storage.reading.splits import Split
from kmeans_spark.storage.reading.tally import Tally, tally_cells

_MOST_MATCHED_COLUMNS = 600  # beyond this RE2 runs out of room for its automaton, and is slow


@dataclass(frozen=True)
class SplitSurvey:
    rows: int = 0
    lines: int = 0
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    last_row: Mapping[str, str] = field(default_factory=dict)
    has_line_breaks: bool = False  # within cells
    fault: MalformedError | None = None


@dataclass(frozen=True)
class Ending:
    """The last row of a file."""

    file: str
    cells: Mapping[str, str]
    rows: range  # the numbers of all the file's rows


@dataclass(frozen=True)
class Survey:
    rows: int
    tallies: Mapping[str, Tally]
    rows_before: Mapping[Split, int]
    endings: tuple[Ending, ...]


def survey_split(
    chunks: Iterable[bytes], dialect: Dialect, layout: Layout, at_start: bool, na: Sequence[str]
) -> SplitSurvey:
    stream = RecordStream(chunks, dialect)
    tallies = dict.fromkeys(layout.names, Tally())
    rows, last_row = 0, {}
    try:
        for records in stream:
            if rows:
                records, usual = _less_usual_rows(records, tallies.values(), dialect, na)
                rows += usual
                tallies = {name: tally.with_usual(usual) for name, tally in tallies.items()}
            cells, lines = parse_cells(records, dialect, layout, at_start)
            if len(cells):
                rows, last_row = rows + len(cells), cells[-1:].to_pylist()[0]
                for name, column in zip(layout.names, cells.columns, strict=True):
                    tallies[name] += tally_cells(column.combine_chunks(), lines, na)
    except MalformedError as fault:
        return SplitSurvey(fault=fault)
    return SplitSurvey(rows, stream.lines_read, tallies, last_row, stream.has_line_breaks)


def _less_usual_rows(
    records: Records, tallies: Iterable[Tally], dialect: Dialect, na: Sequence[str]
) -> tuple[Records, int]:
    """Rows that can show nothing new need only be counted, which one pattern does far faster than parsing."""
    patterns = [tally.usual_pattern for tally in tallies]
    if na or None in patterns or len(patterns) > _MOST_MATCHED_COLUMNS or dialect.delimiter not in ",;\t|":
        return records, 0
    usual = matches(records.text, "^" + literal(dialect.delimiter).join(map(str, patterns)) + r"\r?\n$")
    usual[-1] = False  # it may be a row of totals
    return Records(records.text.filter(~usual), records.lines[~usual]), int(usual.sum())


def are_independent(splits: Mapping[Split, SplitSurvey], layouts: Sequence[Layout]) -> bool:
    """Whether each split, up to the first true fault, is whole lines that are whole rows."""
    for (file, start), split in splits.items():
        if split.fault:
            return not isinstance(split.fault, OpenQuoteError)
        if split.has_line_breaks or (start == 0 and split.lines < layouts[file].skipped_lines):
            return False
    return True


def combine(splits: Mapping[Split, SplitSurvey], files: Sequence[str]) -> Survey:
    """Add up splits that are in input order, and raise the first fault among them."""
    tallies: dict[str, Tally] = {}
    rows_before: dict[Split, int] = {}
    endings: dict[int, Ending] = {}
    lines_before = [0] * len(files)
    rows = 0
    for (file, start), split in splits.items():
        if split.fault:
            raise located(split.fault, files[file], lines_before[file])
        for name, tally in split.tallies.items():
            tallies[name] = tallies.get(name, Tally()) + tally.placed(files[file], lines_before[file])
        rows_before[file, start] = rows
        rows += split.rows
        lines_before[file] += split.lines
        if split.last_row:
            endings[file] = Ending(files[file], split.last_row, range(rows_before[file, 0] + 1, rows + 1))
    return Survey(rows, tallies, rows_before, tuple(endings.values()))


def located(fault: MalformedError, file: str, lines_before: int = 0) -> InputError:
    return InputError(f"{file}, line {lines_before + fault.line:,}: {fault.cause}")
