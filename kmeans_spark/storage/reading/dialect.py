"""The dialect of delimited text, from DuckDB's sniffer on the head of a file."""

import re
import tempfile
from pathlib import Path

from kmeans_spark.storage.reading import records
from kmeans_spark.storage.reading.options import ReadOptions
from kmeans_spark.storage.reading.records import Dialect, MalformedError

_DELIMITERS = ",;\t|"
_SNIFFED_BYTES = 64 << 10
_DECIMAL_COMMA = re.compile(r"(?m)(?:^|(?<=[;\t|]))( *-?[\d.]+),(\d+ *)(?=[;\t|])|(?<=[;\t|])( *-?[\d.]+),(\d+ *)$")


def find_dialect(head: bytes, options: ReadOptions) -> Dialect:
    encoding = options.encoding or "UTF-8"
    text = head.decode(encoding, "ignore")  # faults of encoding are reported with their line, later
    if 4 * text.count("\0") > len(text):
        raise MalformedError(1, f"the text is not {encoding}: name its encoding with --encoding, such as utf-16-le")
    text = re.sub(r"\r\n?", "\n", text)
    end = text.find("\n", _SNIFFED_BYTES)
    text = text if end < 0 else text[:end]
    if options.decimal == ",":
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    text = _DECIMAL_COMMA.sub(r"\1\3.\2\4", text)  # or the sniffer would split 1,5;2,5 at its commas
    present = [options.delimiter] if options.delimiter else [sign for sign in _DELIMITERS if sign in text]
    if len(present) < 2 and '\\"' not in text:
        return Dialect(present[0] if present else ";" if options.decimal == "," else ",", encoding)
    delimiter, escape = _sniff(text, options.delimiter)
    return Dialect(delimiter, encoding, backslash_quotes=escape == "\\")


def _sniff(text: str, delimiter: str | None) -> tuple[str, str]:
    import duckdb

    given = ", delim = $delimiter" if delimiter else ""
    query = f"""SELECT Delimiter, Escape FROM sniff_csv(
        $path, quote = '"', comment = '', null_padding = true, ignore_errors = true,
        all_varchar = true, parallel = false, max_line_size = {records.MAX_ROW_BYTES}{given})"""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as connection:
        path = Path(folder, "head.csv")
        path.write_text(text, encoding="utf-8")
        parameters = {"path": str(path)} | ({"delimiter": delimiter} if delimiter else {})
        try:
            found: tuple[str, str] = connection.execute(query, parameters).fetchall()[0]
        except duckdb.Error:
            if delimiter:
                return delimiter, '"'
            raise MalformedError(1, "the rows have no delimiter in common: name it with --delimiter") from None
    return found
