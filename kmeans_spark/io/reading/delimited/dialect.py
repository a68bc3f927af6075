"""The dialect of delimited text, from DuckDB's sniffer on the start of a file."""

import re
import tempfile
from pathlib import Path
from statistics import median_high

from kmeans_spark.features.cells import is_number
from kmeans_spark.io.reading.delimited.records import MAX_ROW_BYTES, Dialect, MalformedError
from kmeans_spark.io.reading.read_options import ReadOptions

_DELIMITERS = ",;\t|"
_SNIFFED_BYTES = 64 << 10
_QUOTED_CELL = re.compile(r'"[^"]*"')
_USUAL_DELIMITER = re.compile(r"[;\t|]|(?<![0-9]),|,(?![0-9])")  # a comma between digits may be decimal
_CELL_BY_ANOTHER_SIGN = re.compile(r"(?<=[;\t|])[^;\t|\n]+|(?<![^\n])[^;\t|\n]+(?=[;\t|])")


def find_dialect(start: bytes, options: ReadOptions) -> Dialect:
    """The dialect of a file that starts with these bytes. The options settle what they name."""
    encoding = options.encoding or "UTF-8"
    text = start.decode(encoding, "ignore")  # errors of encoding are reported with their line, later
    if 4 * text.count("\0") > len(text):
        raise MalformedError(
            1, f"the text is not {encoding}: name its encoding with --encoding, such as utf-16 or utf-16-le"
        )
    text = re.sub(r"\r\n?", "\n", text)
    end = text.find("\n", _SNIFFED_BYTES)
    text = text if end < 0 else text[:end]
    delimiter = options.delimiter or (" " if _is_space_separated(text) else None)
    if options.decimal == ",":
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    # The sniffer favours the sign that gives most columns, and would split 1,5;2,5 at its commas.
    text = _CELL_BY_ANOTHER_SIGN.sub(lambda cell: "0" if is_number(cell[0].strip()) else cell[0], text)
    signs = [delimiter] if delimiter else _candidates(text)
    signs = signs or [";" if options.decimal == "," else ","]  # one column
    if len(signs) == 1 and '\\"' not in text:
        return Dialect(signs[0], encoding)
    delimiter, escape = _sniff(text, signs[0] if len(signs) == 1 else None)
    return Dialect(delimiter, encoding, backslash_quotes=escape == "\\")


def _is_space_separated(text: str) -> bool:
    """Whether spaces alone divide the rows into numbers. DuckDB's sniffer never tries spaces."""
    lines = [line.strip(" ") for line in _QUOTED_CELL.sub("text", text).split("\n") if line.strip()]
    body = lines[len(lines) // 2 :]  # the lower half is clear of titles
    searched = lines if any("," in line for line in body) else body
    if not body or any(map(_USUAL_DELIMITER.search, searched)):
        return False
    rows = [line.split() for line in body]
    width, top_width = median_high(map(len, rows)), len(lines[0].split())
    numbers = median_high(sum(map(is_number, row)) for row in rows)
    if numbers >= 2 and all(map(is_number, body)):  # as 1 234 is
        is_below_one_name = top_width == 1 and not is_number(lines[0])
        if is_below_one_name or any(len(row) != width for row in rows):
            return False
        raise MalformedError(
            1,
            f"each row may be {width} numbers, or one with its thousands apart: "
            "pass --delimiter space, or --delimiter ';' for one column",
        )
    # With one number, only a header tells `fern 12` from a single cell such as `12 kg`.
    return numbers >= 2 or (numbers == 1 and top_width == width > 1 and "," not in text and not is_number(body[0]))


def _candidates(text: str) -> list[str]:
    """Commas are common within cells, so they yield to a sign that every line holds equally often."""
    lines = list(filter(str.strip, _QUOTED_CELL.sub("", text).split("\n")))
    present = [sign for sign in _DELIMITERS if sign in text]
    even = [sign for sign in present if sign != "," and len({line.count(sign) for line in lines}) == 1]
    return [sign for sign in even if sign in lines[0]] or present


def _sniff(text: str, delimiter: str | None) -> tuple[str, str]:
    """The delimiter, and the character that escapes a quote."""
    import duckdb

    given = ", delim = $delimiter" if delimiter else ""
    query = f"""SELECT Delimiter, Escape FROM sniff_csv(
        $path, quote = '"', comment = '', null_padding = true, ignore_errors = true,
        all_varchar = true, parallel = false, max_line_size = {MAX_ROW_BYTES}{given})"""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as connection:
        path = Path(folder, "start.csv")
        path.write_text(text, encoding="utf-8")
        parameters = {"path": str(path)} | ({"delimiter": delimiter} if delimiter else {})
        try:
            found: tuple[str, str] = connection.execute(query, parameters).fetchall()[0]
        except duckdb.Error:
            if delimiter:
                return delimiter, '"'
            raise MalformedError(1, "the rows have no delimiter in common: name it with --delimiter") from None
    return found
