"""From records to cells, without the rows that hold no data."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from kmeans_spark.features.cells import joined, matches, shown
from kmeans_spark.io.reading.delimited.records import MAX_ROW_BYTES, Dialect, MalformedError, Records
from kmeans_spark.kernels.arrays import Ints, Mask

_MAX_TITLES_PER_HEADER = 20
_MATCHED_WORDS = 20  # of a header; enough to rule out nearly every row of data


class Ragged(NamedTuple):
    """A row with too few or too many cells."""

    cause: str
    may_be_title: bool  # it holds no number, so it is a title if a header follows


class Parsed(NamedTuple):
    """The rows of data among some records, and the lines of the others."""

    cells: pa.RecordBatch
    lines: Ints
    headers: Ints  # the lines that repeat the header
    ragged: dict[int, Ragged]  # by line


@dataclass(frozen=True)
class Layout:
    """Where one file keeps its table."""

    dialect: Dialect
    skipped_lines: int  # titles and the header
    names: tuple[str, ...]  # one per cell, in this file's order
    header: tuple[str, ...] = ()  # as `comparable` gives it; empty if a row of data could look the same
    may_show_rows: bool = True  # in messages

    def parse(self, records: Records, starts_file: bool) -> Parsed:
        """Split the records into cells. `starts_file`: their lines are counted from the start of the file."""
        kept = ~self._are_blank(records.text) & (records.lines > self.skipped_lines * starts_file)
        repeats = kept & self.are_headers(records.text)
        headers, rows = records.lines[repeats], records.filter(kept & ~repeats)
        schema = pa.schema([(name, pa.string()) for name in self.names])
        if not len(rows.text):
            return Parsed(pa.RecordBatch.from_pylist([], schema), rows.lines, headers, {})
        text, delimiter = joined(self.dialect.without_padding(rows.text)), self.dialect.delimiter
        ragged: dict[int, Ragged] = {}

        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            has_number = any(re.fullmatch(r'[ "]*[-+]?[0-9.,]+[ "]*', cell) for cell in row.text.split(delimiter))
            ragged[int(rows.lines[row.number - 1])] = Ragged(self._ragged_cause(row), not has_number)
            return "error" if len(ragged) > _MAX_TITLES_PER_HEADER * (len(headers) + 1) else "skip"

        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(column_names=self.names, use_threads=False, block_size=len(text) + 1),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=set_aside),
                pyarrow.csv.ConvertOptions(check_utf8=False, column_types=schema),
            )
        except pa.ArrowInvalid:
            if not ragged:
                raise
            last_header = headers[headers < max(ragged)].max(initial=0)
            first, *more = (line for line, row in ragged.items() if line > last_header or not row.may_be_title)
            raise MalformedError(first, ragged[first].cause, more) from None
        (cells,) = cells.combine_chunks().to_batches() or [pa.RecordBatch.from_pylist([], schema)]
        return Parsed(cells, np.setdiff1d(rows.lines, list(ragged)) if ragged else rows.lines, headers, ragged)

    def are_headers(self, rows: pa.StringArray) -> Mask:
        """Which rows repeat the header, whatever their quotes, spaces and letter case."""
        words = re.findall(r'[^\s"]+', " ".join(self.header[:_MATCHED_WORDS]))[:_MATCHED_WORDS]
        if not words:
            return np.zeros(len(rows), bool)
        pattern = "(?i)^" + "".join(rf'[\s\pZ"{self.dialect.sign}]*{re.escape(word)}' for word in words)
        found = self._match(rows, pattern, starts=words[0][0] + words[0][0].upper())
        if found.any():
            found[found] = [comparable(cells) == self.header for cells in cells_of(rows.filter(found), self.dialect)]
        return found

    def _are_blank(self, rows: pa.StringArray) -> Mask:
        # In a table of one column, "" is how writers spell a missing value.
        pattern = rf'^\s*(?:"")?(?:\s*{self.dialect.sign}\s*(?:"")?)*\s*$' if len(self.names) > 1 else r"^\s*$"
        return self._match(rows, pattern, starts="\r\n")

    def _match(self, rows: pa.StringArray, pattern: str, starts: str) -> Mask:
        """For speed, only rows that start with one of these characters, or as an empty cell does, are tried."""
        _, offsets, content = rows.buffers()
        first_bytes = np.frombuffer(content, np.uint8)[np.frombuffer(offsets, np.int32, len(rows))]
        found: Mask = np.isin(np.arange(256), list(f'{starts}{self.dialect.delimiter}" \t'.encode()))[first_bytes]
        found[found] = matches(rows.filter(found), pattern)
        return found

    def _ragged_cause(self, row: pyarrow.csv.InvalidRow) -> str:
        cells, names = row.actual_columns, self.names
        where = (
            f"ends before column {names[cells]!r}"
            if cells < len(names)
            else f"runs past the last column, {names[-1]!r}"
        )
        advice = ", or put quotes round a cell that holds the delimiter" * (cells > len(names))
        subject = f"the row {shown(row.text, 120)}" if self.may_show_rows else "the row"
        return (
            f"{subject} has {cells} cell{'s' * (cells != 1)} "
            f"where the table has {len(names)}, so it {where}: mend or delete the row{advice}"
        )


def cells_of(rows: pa.StringArray, dialect: Dialect) -> Iterator[list[str]]:
    """The trimmed cells of a few rows, whose widths may differ."""
    csv.field_size_limit(MAX_ROW_BYTES)
    texts = dialect.without_padding(rows).to_pylist()
    return ([cell.strip() for cell in next(csv.reader([text], delimiter=dialect.delimiter))] for text in texts)


def comparable(cells: Sequence[str]) -> tuple[str, ...]:
    """In lower case, without the empty cells at the end."""
    labels = [cell.lower() for cell in cells]
    while labels and not labels[-1]:
        labels.pop()
    return tuple(labels)
