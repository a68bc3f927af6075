"""From a stream of bytes to records: rows as they were written. Arrow has no line numbers, and forgives open quotes."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.errors import InputError
from kmeans_spark.features.cells import joined, matches
from kmeans_spark.io.reading.column_counts import MAX_SHOWN
from kmeans_spark.io.reading.column_types import location
from kmeans_spark.kernels.arrays import Ints, Mask

MAX_ROW_BYTES = 16 << 20

_TOO_LONG = f"the row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB: look for an unclosed quote"
_QUOTED = r'(?:[^"]|"")*"'  # the rest of a cell, after its opening quote


@dataclass(frozen=True)
class Dialect:
    """How the text is written."""

    delimiter: str
    encoding: str
    backslash_quotes: bool = False  # \" for a quote within a cell, as Spark's own CSV writer has it
    lines_are_rows: bool = False  # a line break within a cell starts no new line, as in a spreadsheet

    @property
    def sign(self) -> str:
        """The delimiter, escaped for a regular expression."""
        return f"\\x{ord(self.delimiter):02x}"

    def without_padding(self, rows: pa.StringArray) -> pa.StringArray:
        """Drop the spaces that would hide an opening quote, or that align columns which spaces separate."""
        if self.delimiter == " ":
            return pc.ascii_ltrim(pc.replace_substring_regex(rows, rf'("{_QUOTED})| +([\r\n])|( ) +', r"\1\2\3"), " ")
        text = joined(rows).to_pybytes()
        if b'"' not in text or b' "' not in text:  # a search for one byte is many times quicker
            return rows
        return pc.replace_substring_regex(rows, rf' *("{_QUOTED}) *|([^{self.sign}\r\n]+)', r"\1\2")


@dataclass(frozen=True)
class Records:
    """Rows as they were written, each with its line ending."""

    text: pa.StringArray
    lines: Ints  # where each begins, counted from 1 at the start of the stream

    def filter(self, kept: Mask) -> "Records":
        """Only these rows."""
        return self if kept.all() else Records(self.text.filter(kept), self.lines[kept])


class MalformedError(Exception):
    """An error at a line of a stream. Only the driver knows which line of the file that is."""

    def __init__(self, line: int, cause: str, more_lines: Sequence[int] = ()) -> None:
        super().__init__(line, cause, more_lines)
        self.line, self.cause, self.more_lines = line, cause, more_lines

    def in_file(self, path: str, lines_before: int = 0) -> InputError:
        """The error for the user."""
        more = ", ".join(f"line {lines_before + line:,}" for line in self.more_lines[: MAX_SHOWN - 1])
        more = more and f". See also {more}{' and more' * (len(self.more_lines) >= MAX_SHOWN)}"
        return InputError(f"{location(path, lines_before + self.line)}: {self.cause}{more}")


class OpenQuoteError(MalformedError):
    """The stream ended within a quoted cell, as a split or a preview may."""


class BackslashQuoteError(MalformedError):
    r"""A row only makes sense if \" stands for a quote, which the start of the file did not show."""


class RecordStream:
    """Iterates over the records in some chunks of bytes, a chunk at a time."""

    def __init__(self, chunks: Iterable[bytes], dialect: Dialect) -> None:
        self.lines_read = 0
        self.has_line_breaks = False  # within cells
        self._chunks, self._dialect = chunks, dialect
        sign, pad = dialect.sign, "" if dialect.delimiter == " " else " *"
        cell = f'{pad}(?:"{_QUOTED}(?:[^"{sign}][^{sign}]*)?|[^ "{sign}][^{sign}]*)?'
        strict_cell = f'{pad}(?:"{_QUOTED}{pad}|[^ "{sign}][^{sign}]*)?'  # with no text after its closing quote
        self._whole_row = f"^{cell}(?:{sign}{cell})*$"
        self._rest_of_row = f'^{_QUOTED}(?:[^"{sign}][^{sign}]*)?(?:{sign}{cell})*$'
        self._strict_row = rf"^{strict_cell}(?:{sign}{strict_cell})*[\r\n]*$"

    def __iter__(self) -> Iterator[Records]:
        pending = b""
        for chunk in self._as_utf8():
            # The last line may lack its ending.
            pending += chunk if chunk is not None else b"\n" * bool(pending)
            if codecs.BOM_UTF8[:1] in pending:  # each of several files that were joined may have brought one
                pending = re.sub(rb"(?<![^\r\n])" + codecs.BOM_UTF8, b"", pending)
            if self._dialect.backslash_quotes:
                pending = pending.replace(b'\\"', b'""')
            records, pending = self._cut(pending)
            if len(records.text):
                yield records
            if len(pending) > MAX_ROW_BYTES:
                raise MalformedError(self.lines_read + 1, _TOO_LONG)
        if pending:
            raise OpenQuoteError(self.lines_read + 1, 'a quote (") opens here and is never closed: close it')

    def refuse_backslash_quotes(self, records: Records) -> None:
        """Read by RFC 4180, such a row would lose a quote and keep the backslash."""
        if b"\\" in joined(records.text).to_pybytes():
            doubled = pc.replace_substring(records.text, '\\"', '""')
            escaped = matches(doubled, self._strict_row) & ~matches(records.text, self._strict_row)
            if escaped.any():
                raise BackslashQuoteError(int(records.lines[escaped][0]), 'a quote is written \\": write it as ""')

    def _as_utf8(self) -> Iterator[bytes | None]:
        """The chunks, and then None."""
        encoding = self._dialect.encoding
        try:
            yield from map(str.encode, map(codecs.getincrementaldecoder(encoding)().decode, self._chunks))
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            raise MalformedError(
                self.lines_read + 1 + len(re.findall(rb"\r\n?|\n", before)),
                f"the text is not {encoding}: name its encoding with --encoding, such as windows-1252 or utf-16",
            ) from None
        yield None

    def _cut(self, text: bytes) -> tuple[Records, bytes]:
        """The whole rows at the start of the text, and what is left."""
        line_starts = _line_starts(text)
        first_lines = np.arange(len(line_starts))
        if b'"' in text:
            first_lines = first_lines[~self._start_within_quotes(_strings(text, line_starts))]
        starts = line_starts[first_lines]
        lines_above = np.arange(len(starts)) if self._dialect.lines_are_rows else first_lines
        records = Records(_strings(text, starts), self.lines_read + 1 + lines_above[:-1])
        if too_long := records.lines[np.diff(starts) > MAX_ROW_BYTES].tolist():
            raise MalformedError(too_long[0], _TOO_LONG)
        if (spans_lines := np.diff(first_lines) > 1).any():
            self.has_line_breaks = True
            # A lone quote would run on to the next one, and hide the rows between them in one cell.
            if loose := records.lines[spans_lines & ~matches(records.text, self._strict_row)].tolist():
                raise MalformedError(
                    loose[0], 'a quote (") opens here and its cell never closes it: close it', loose[1:]
                )
        self.lines_read += int(lines_above[-1])
        return records, text[starts[-1] :]

    def _start_within_quotes(self, lines: pa.StringArray) -> Mask:
        """For each line, and for the one that will follow them."""
        opens = ~matches(lines, self._whole_row)
        if not opens.any():
            return np.zeros(len(lines) + 1, bool)
        # For each line: whether it ends within quotes if it starts outside them, and if it starts within.
        ends_within = zip(opens.tolist(), (~matches(lines, self._rest_of_row)).tolist(), strict=True)
        return np.fromiter(accumulate(ends_within, lambda within, ends: ends[within], initial=False), bool)


def _line_starts(text: bytes) -> Ints:
    """0, and the offset after each LF, CRLF or CR. A CR in last place waits for the byte that follows it."""
    codes = np.frombuffer(text, np.uint8)
    is_end = codes == ord("\n")
    if b"\r" in text:
        is_end[:-1] |= (codes[:-1] == ord("\r")) & ~is_end[1:]
    return np.concatenate([[0], np.flatnonzero(is_end) + 1])


def _strings(text: bytes, bounds: Ints) -> pa.StringArray:
    return pa.StringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(text))
