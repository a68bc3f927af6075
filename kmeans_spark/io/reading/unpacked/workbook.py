"""A sheet of an Excel workbook, written as CSV so that every rule of delimited text holds for it."""

import csv
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from kmeans_spark.errors import InputError
from kmeans_spark.features.cells import is_number
from kmeans_spark.io.reading.delimited.header_row import MAX_COLUMNS
from kmeans_spark.io.reading.delimited.records import Dialect
from kmeans_spark.io.reading.read_options import ReadOptions
from kmeans_spark.io.reading.sources import listed

MAX_WORKBOOK_BYTES = 256 << 20  # unpacked; about five million numbers
MAX_CELLS = 20_000_000  # blank ones included
SHEET_DIALECT = Dialect(",", "UTF-8", lines_are_rows=True)


def write_sheet(workbook: Path, name: str, target: Path, options: ReadOptions) -> str:
    """Write the sheet that `--sheet` names, or the one with data, to `target`. Return its title."""
    import openpyxl

    with ZipFile(workbook) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise _too_large(name)
    # Given a path, openpyxl would insist on its extension. Its warnings are about styles and the like.
    with workbook.open("rb") as file, warnings.catch_warnings(action="ignore"):
        sheet = _choose(openpyxl.load_workbook(file, read_only=True).worksheets, name, options.sheet)
        results = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet.title]
        rows = [_texts(row, options.decimal or ".") for row in _with_results(sheet, results, name)]
    width = max(map(len, rows), default=0)
    margin = min((next(at for at, cell in enumerate(row) if cell) for row in rows if row), default=0)
    if width - margin > MAX_COLUMNS or len(rows) * width > MAX_CELLS:
        raise _too_many_cells(name)
    with target.open("w", encoding="utf-8", newline="") as text:
        writer, size = csv.writer(text), 0
        for row in rows:
            size += writer.writerow(row and [*row[margin:], *[""] * (width - len(row))])
            if size > MAX_WORKBOOK_BYTES:  # a workbook stores a text once, however many cells hold it
                raise _too_large(name)
    return str(sheet.title)


def _choose(sheets: list[Any], name: str, wanted: str | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    if wanted is not None:
        for sheet in sheets:
            if sheet.title.strip().casefold() == wanted.strip().casefold():
                return sheet
        raise InputError(f"{name} has no sheet {wanted!r}: give --sheet one of {listed(titles)}")
    filled = [sheet for sheet in sheets if any(cell.value is not None for row in _rows(sheet, name) for cell in row)]
    filled = [sheet for sheet in filled if sheet.sheet_state == "visible"] or filled
    filled = [sheet for sheet in filled if not _is_prose(sheet, name)] or filled
    if not filled:
        raise InputError(f"{name} is empty: there are no rows to read")
    if len(filled) > 1:
        titles = [sheet.title for sheet in filled]
        raise InputError(f"{name} has data in {len(filled)} sheets ({listed(titles)}): choose one with --sheet")
    return filled[0]


def _is_prose(sheet: Any, name: str) -> bool:
    """Whether it holds only lines of text, as a cover sheet does."""
    for row in _rows(sheet, name):
        texts = [text.strip() for text in _texts(row, ".") if text]
        if len(texts) > 1 or any(map(is_number, texts)):
            return False
    return True


def _rows(sheet: Any, name: str) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off
    cells = 0
    for row in sheet.iter_rows():
        cells += len(row) + 1
        if cells > MAX_CELLS:
            raise _too_many_cells(name)
        yield row


def _with_results(sheet: Any, results: Any, name: str) -> Iterator[Any]:
    """The rows, with each formula's saved result. openpyxl gives either formulas or results, so both are read."""
    result_rows = enumerate(_rows(results, name))
    for number, row in enumerate(_rows(sheet, name)):
        if not any(cell.data_type == "f" for cell in row):
            yield row
            continue
        result_row = next(found for at, found in result_rows if at == number)
        for cell, result in zip(row, result_row, strict=True):
            if cell.data_type == "f" and result.value is None and result.data_type != "str":
                raise InputError(
                    f"{name}, sheet {sheet.title!r}: the formula in {cell.coordinate} has never been calculated: "
                    "open the workbook in a spreadsheet program, and save it"
                )
        yield result_row


def _texts(row: Any, decimal: str) -> list[str]:
    """The cells as text, without the empty ones at the end."""
    texts = [_text(cell.value, decimal) for cell in row]
    while texts and not texts[-1].strip():
        texts.pop()
    return texts


def _text(value: object, decimal: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).replace(".", decimal)  # --decimal is for numbers stored as text, and these must agree
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def _too_large(name: str) -> InputError:
    return InputError(f"{name} unpacks to more than the limit of {MAX_WORKBOOK_BYTES >> 20} MiB: save the sheet as CSV")


def _too_many_cells(name: str) -> InputError:
    return InputError(
        f"a sheet of {name} spans more than the limit of {MAX_CELLS:,} cells or {MAX_COLUMNS:,} columns: "
        "delete any cells far from the table, or save the sheet as CSV"
    )
