"""The CSV files that we write, in which users' text stays text, and reading centroids back."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.errors import InputError
from kmeans_spark.features.cells import joined

# A spreadsheet would run the first, unless it is the second: a signed number or a lone sign. Python and Arrow read
# these alike.
_FORMULA = r"^'*(?:[\s\v]*[-=+@＝＋－＠]|[\t\r])"
_SIGNED = r"^ *[-+][0-9., $€£¥₹]*(?:[eE][-+]?[0-9]+)?%? *$"
_CENTROID_PREFIX = ["cluster", "size"]


def as_text(value: str) -> str:
    """A leading apostrophe is how spreadsheets mark text."""
    return f"'{value}" if re.match(_FORMULA, value) and not re.fullmatch(_SIGNED, value) else value


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A small table. Numbers keep full precision, and None and NaN are empty cells."""
    text = io.StringIO()
    for row in (header, *rows):
        line = io.StringIO()
        csv.writer(line).writerow(map(_cell, row))  # ending lines in CRLF makes it quote a CR too
        text.write(line.getvalue().removesuffix("\r\n") + "\n")
    return text.getvalue()


def csv_lines(columns: Iterable[pa.Array]) -> pa.StringArray:
    """The rows of a large table, without their line ends. Null is an empty cell."""
    return pc.binary_join_element_wise(*map(_quoted_cells, columns), ",", null_handling="replace")


def csv_rows(columns: Iterable[pa.Array]) -> pa.Buffer:
    """`csv_lines` as the bytes of a file."""
    return joined(pc.binary_join_element_wise(csv_lines(columns), "", "\n"))


def as_cells(values: pa.Array) -> pa.StringArray:
    """The text of values. A fraction keeps full precision, and its decimal point; a list is in brackets."""
    if pa.types.is_list(values.type):
        items = pa.ListArray.from_arrays(values.offsets, as_cells(values.values).fill_null("null"))
        lists = pc.binary_join_element_wise("[", pc.binary_join(items, ","), "]", "")
        return pc.if_else(values.is_valid(), lists, None)
    cells = values.cast(pa.string())
    if pa.types.is_floating(values.type) and (is_whole := pc.equal(pc.floor(values), values)).true_count:
        is_whole = is_whole.fill_null(False)
        with_point = pc.replace_substring_regex(cells.filter(is_whole), r"^-?\d+$", r"\0.0")
        return pc.replace_with_mask(cells, is_whole, with_point)
    return cells


def parse_centroids(text: str, source: str) -> tuple[list[str], list[list[float]]]:
    """The feature names and centroids of a centroids.csv, in the order of its cluster numbers."""
    rows = [row for row in csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline="")) if any(row)]
    if len(rows) < 2:
        raise InputError(f"{source} holds no centroids: it needs a header, then a row for each cluster")
    header = [_from_text(name.strip()) for name in rows[0]]
    numbered = header[0] == _CENTROID_PREFIX[0]
    skipped = 2 if header[:2] == _CENTROID_PREFIX else int(numbered)
    for row in rows[1:]:
        if len(row) != len(header):
            raise InputError(f"{source}: a row has {len(row)} cells under {len(header)} names: {','.join(row)!r}")
    body = rows[1:]
    if numbered:
        body.sort(key=lambda row: _number(row[0], header[0], source))
    names = header[skipped:]
    return names, [
        [_number(cell, name, source) for name, cell in zip(names, row[skipped:], strict=True)] for row in body
    ]


def _cell(value: object) -> object:
    if isinstance(value, str):
        return as_text(value)
    return None if isinstance(value, float) and math.isnan(value) else value


def _quoted_cells(values: pa.Array) -> pa.StringArray:
    cells = as_cells(values)
    if pa.types.is_primitive(values.type):
        return cells
    if (is_formula := pc.match_substring_regex(cells, _FORMULA)).true_count:
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, _SIGNED))
        cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    if (needs_quotes := pc.match_substring_regex(cells, r'[,"\r\n]')).true_count:
        in_quotes = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(needs_quotes, in_quotes, cells)
    return cells


def _from_text(value: str) -> str:
    return value[1:] if as_text(value[1:]) == value else value


def _number(cell: str, name: str, source: str) -> float:
    try:
        number = float(cell)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{source}: column {name!r} holds {cell!r}, where a centroid needs a finite number")
    return number
