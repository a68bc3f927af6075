"""Which of a file's first rows is the header, and what the columns are therefore called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from kmeans_spark.errors import InputError
from kmeans_spark.features.cells import BOOLEAN_WORDS, MISSING, is_number, numbers_among
from kmeans_spark.io.reading.delimited.parsing import Layout, cells_of, comparable
from kmeans_spark.io.reading.delimited.records import Dialect, MalformedError, OpenQuoteError, RecordStream
from kmeans_spark.io.reading.read_options import ReadOptions

MAX_COLUMNS = 10_000

_SEARCHED_ROWS = 200
_YEAR = re.compile(r"(18|19|20|21)[0-9]{2}")
_WORDED = re.compile(r"[^-–—.*/]")  # a cell such as "-" is neither a label nor a value
_MIN_ROWS_FOR_A_RANGE = 5
_MAX_NUMBERS_ALIKE_BY_CHANCE = 3  # a row of data may equal a header such as 0,1


@dataclass(frozen=True)
class Header:
    """What a file's first rows show."""

    layout: Layout
    is_present: bool
    unnamed: frozenset[str]  # the names that were made up
    title_rows: int
    skipped_data: bool  # --skip-rows left out rows that look like data
    has_line_breaks: bool  # within cells


@dataclass(frozen=True)
class _Row:
    cells: list[str]  # trimmed
    first_line: int
    last_line: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_header(start: bytes, is_whole: bool, dialect: Dialect, options: ReadOptions) -> Header | None:
    """The header of a file that starts with these bytes, or None if it has no rows."""
    stream = RecordStream([start], dialect)
    first_rows = _first_rows(stream, is_whole, dialect)
    rows = [row for row in first_rows if row.first_line > options.skip_rows]
    if not rows:
        return None
    # Later rows win a tie, since titles come first.
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise InputError(f"{width:,} columns are past the limit of {MAX_COLUMNS:,}: use an array column in Parquet")
    body = [row for row in rows if len(row.cells) == width]
    found = None if options.header is False else _Body(body, options.na).header_among(rows)
    titles = _count_titles(rows, width) if found is None else found
    top, is_present = rows[titles], found is not None or bool(options.header)
    if is_present:
        labels = _labels(top, [row for row in body if row.first_line > top.first_line] or body)
        _refuse_unfitting_header(top, labels, rows[titles + 1 :])
        skipped_lines, written = top.last_line, comparable(top.cells)
    else:
        if options.header is None:
            _refuse_ambiguous_start(rows, titles, body)
        labels, skipped_lines, written = [""] * width, top.first_line - 1, ()
    if len(written) <= _MAX_NUMBERS_ALIKE_BY_CHANCE and all(map(is_number, written)):
        written = ()
    layout = Layout(dialect, skipped_lines, unique_names(labels), written, may_show_rows=not options.exclude)
    unnamed = frozenset(name for name, label in zip(layout.names, labels, strict=True) if not label)
    skipped_data = any(len(row.cells) == width and any(map(is_number, row.cells)) for row in first_rows[: -len(rows)])
    return Header(layout, is_present, unnamed, titles, skipped_data, stream.has_line_breaks)


def unique_names(labels: Sequence[str]) -> tuple[str, ...]:
    """Blank labels are named by position, and repeats numbered. Spark takes no notice of case."""
    labels = [unicodedata.normalize("NFC", " ".join(label.split())) for label in labels]
    written = {label.lower() for label in labels}
    names: dict[str, str] = {}
    for position, label in enumerate(labels, 1):
        name = base = label or f"column_{position}"
        copy = 1
        while name.lower() in names or (name != label and name.lower() in written):
            copy += 1
            name = f"{base}_{copy}"
        names[name.lower()] = name
    return tuple(names.values())


def _first_rows(stream: RecordStream, is_whole: bool, dialect: Dialect) -> list[_Row]:
    rows: list[_Row] = []
    with suppress(*(() if is_whole else (OpenQuoteError,))):
        for records in stream:
            texts = records.text[: 10 * _SEARCHED_ROWS]  # some may be blank
            for text, cells, line in zip(texts, cells_of(texts, dialect), records.lines.tolist(), strict=False):
                if len(rows) == _SEARCHED_ROWS:
                    return rows
                if any(cells):
                    line_breaks = 0 if dialect.lines_are_rows else len(text.as_py().encode().splitlines()) - 1
                    rows.append(_Row(cells, line, line + line_breaks))
    return rows if is_whole else rows[:-1]


class _Body:
    """The rows of the usual width. A header is known by having labels where they have values."""

    def __init__(self, rows: list[_Row], na: Sequence[str]) -> None:
        self._rows = rows[len(rows) // 2 :][:20]  # the lower half is clear of titles
        self._missing = {*MISSING, *na}
        self._width = len(rows[0].cells)
        self._tests: dict[int, Callable[[str], bool]] = {}
        for position, column in enumerate(zip(*(row.cells for row in self._rows), strict=True)):
            filled = [cell for cell in column if cell not in self._missing]
            for test in (lambda cell: cell.lower() in BOOLEAN_WORDS, is_number):
                if 2 * sum(map(test, filled)) >= len(filled) > 0:
                    self._tests[position] = test

    def header_among(self, rows: list[_Row]) -> int | None:
        """The fullest row of labels above the first row of data."""
        if not self._tests:
            return _count_titles(rows, self._width)
        usual_fill = min(row.filled for row in self._rows)
        header, max_fill = None, 0
        for index, row in enumerate(rows):
            worded = ((at, cell) for at, cell in enumerate(row.cells) if _WORDED.search(cell))
            tested = {at: cell for at, cell in worded if at in self._tests and cell not in self._missing}
            values = {at: cell for at, cell in tested.items() if self._tests[at](cell)}
            regular = len(row.cells) == self._width
            if 2 * len(values) < len(tested) or self._are_labels(values, blank_corner=not row.cells[0]):
                fill = len(set(row.cells) - {""}) + (not row.cells[0])  # the corner above row names is often blank
                fill = fill if row.filled <= self._width else 1  # more labels than columns: the last resort
                if fill > max_fill and (regular or row.filled > 1):
                    header, max_fill = index, fill
            elif values and regular and 2 * row.filled > usual_fill:
                break
        return header

    def _are_labels(self, values: dict[int, str], blank_corner: bool) -> bool:
        """Whether numbers name their columns: years, or a count or scale that the data does not follow."""
        if len(values) < 2 or not all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell) for cell in values.values()):
            return False
        labels = [float(cell) for cell in values.values()]
        steps = {round(later - earlier, 9) for earlier, later in pairwise(labels)}
        if not min(steps) * max(steps) > 0:
            return False
        below = [row.cells[at] for row in self._rows for at in values if row.cells[at] not in self._missing]
        if all(map(_YEAR.fullmatch, values.values())) and min(map(abs, steps)) <= 10:
            return 2 * sum(1 for cell in below if _YEAR.fullmatch(cell)) < len(below)
        if len(steps) > 1:
            return False
        counts = labels[0] in (0, 1) and steps == {1} and all(map(str.isdigit, values.values()))
        fractional = 2 * sum(not cell.lstrip("-").isdigit() for cell in below) > len(below)
        # Each further number in step makes it less likely that this is a row of data.
        if counts and blank_corner and all(row.cells[0] for row in self._rows):
            return True
        if counts and fractional:
            return len(labels) >= (2 if labels[0] == 0 else 4)
        return len(labels) >= 8 and (fractional or counts)


def _count_titles(rows: list[_Row], width: int) -> int:
    """A title is a word by itself on a short row. Any other short row is left to be refused."""
    return next(
        index
        for index, row in enumerate(rows)
        if len(row.cells) >= width or row.filled > 1 or any(map(is_number, row.cells))
    )


def _refuse_unfitting_header(header: _Row, labels: list[str], below: list[_Row]) -> None:
    if len(below) > 1 and all(len(row.cells) != len(labels) for row in below):
        raise MalformedError(
            header.first_line,
            f"this row reads as a header of {len(labels)} names, but line {below[0].first_line} has "
            f"{len(below[0].cells)} cells, and no row near it fits: if it is a title, pass --skip-rows "
            f"{header.last_line}; otherwise mend it, or name the delimiter with --delimiter",
        )


def _refuse_ambiguous_start(rows: list[_Row], titles: int, body: list[_Row]) -> None:
    top = rows[titles]
    is_below_a_label = titles > 0 and rows[titles - 1].last_line + 1 == top.first_line
    decimals = (re.fullmatch(r"-?[0-9.]+(,[0-9]+)?", ",".join(row.cells)) for row in rows[titles:])
    if len(body[0].cells) == 2 and is_below_a_label and all(decimals):
        cause = "this may be one column with decimal commas, or two below a title: pass --decimal ',' or --no-header"
        raise MalformedError(top.first_line, cause)
    if _may_be_numeric_names(top, body[1:]):
        cause = "these numbers are unlike those below them, and may name the columns: pass --header or --no-header"
        raise MalformedError(top.first_line, cause)


def _may_be_numeric_names(first: _Row, below: list[_Row]) -> bool:
    """Rising whole numbers, such as 202401 and 202402, each far outside the range of its column."""
    labels = {at: cell for at, cell in enumerate(first.cells) if is_number(cell)}
    if not labels or not all(map(str.isdecimal, labels.values())):
        return False
    for at, label in labels.items():
        column = numbers_among([row.cells[at] for row in below if at < len(row.cells)], ".")
        if len(column) < _MIN_ROWS_FOR_A_RANGE:
            return False
        reach = 2 * (max(column) - min(column))
        if min(column) - reach <= float(label) <= max(column) + reach:
            return False
    return all(earlier < later for earlier, later in pairwise(map(float, labels.values())))


def _labels(header: _Row, body: list[_Row]) -> list[str]:
    """The header's cells, allowing for a delimiter at the end of one side only, R's row names and NumPy's #."""
    labels, width = header.cells, len(body[0].cells)
    if labels[0] == "#" and len(labels) == width + 1:
        labels = labels[1:]
    if not any(labels[width:]):
        labels = labels[:width]
    absent = width - len(labels)
    if absent > 0 and not any(cell for row in body for cell in row.cells[-absent:]):
        return labels + [""] * absent
    firsts = [row.cells[0] for row in body]
    counted = all(map(str.isdecimal, firsts)) and all(int(b) - int(a) == 1 for a, b in pairwise(firsts))
    named = len(set(firsts)) == len(firsts) and not any(map(is_number, firsts))
    return ["", *labels] if absent == 1 and len(body) > 1 and (counted or named) else labels
