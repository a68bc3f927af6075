"""A look at the start of each file of an input: its header, and how its columns line up with the first file's."""

import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from kmeans_spark.errors import InputError
from kmeans_spark.features.cells import MISSING, trimmed
from kmeans_spark.io.filesystem import display
from kmeans_spark.io.reading.delimited.dialect import find_dialect
from kmeans_spark.io.reading.delimited.header_row import Header, find_header
from kmeans_spark.io.reading.delimited.parsing import Layout
from kmeans_spark.io.reading.delimited.records import MAX_ROW_BYTES, Dialect, MalformedError, RecordStream
from kmeans_spark.io.reading.read_options import ReadOptions
from kmeans_spark.io.reading.splits import TextFiles
from kmeans_spark.io.reading.table import SAMPLE_ROWS

_PREVIEW_BYTES = 1 << 20
_LATER_PREVIEW_BYTES = 64 << 10
_MIN_LINES = 20
_READERS, _STARTS_HELD = 16, 256


@dataclass
class Preview:
    """What the starts of the files show."""

    header: Header  # the first file's
    start: bytes  # of the first file
    layouts: dict[str, Layout] = field(default_factory=dict)  # by path, without the files that have nothing in them
    contents: list[bytes] = field(default_factory=list)  # the first files, whole, as far as they fit in the preview

    def samples(self, na: Sequence[str]) -> Mapping[str, tuple[str, ...]]:
        """Each column's filled cells among the first rows."""
        layout = self.header.layout
        with suppress(MalformedError):  # the scan reports it
            records = next(iter(RecordStream([self.start + b"\n"], layout.dialect)))
            whole_rows = len(records.text) - (len(self.start) >= _PREVIEW_BYTES)
            kept = np.arange(len(records.text)) < min(SAMPLE_ROWS + layout.skipped_lines, whole_rows)
            cells = layout.parse(records.filter(kept), starts_file=True).cells
            return {name: tuple(trimmed(cells[name], [*MISSING, *na]).drop_null().to_pylist()) for name in layout.names}
        return {}


def preview_files(files: TextFiles, options: ReadOptions, dialect: Dialect | None) -> Preview:
    """Find each file's layout. Unless the dialect is known, the first file shows it."""
    preview, room = None, _PREVIEW_BYTES
    known: dict[bytes, Layout] = {}  # by the bytes of the titles and header, to spare the search
    for path, (start, is_whole) in zip(files.paths, _starts(files), strict=True):
        if not is_whole and room > len(start) and path != files.paths[0]:
            start, is_whole = _first_lines(files, path, room)
        layout = next((layout for header_bytes, layout in known.items() if start.startswith(header_bytes)), None)
        if layout is None or preview is None:
            try:
                header = find_header(start, is_whole, dialect or find_dialect(start, options), options)
            except MalformedError as error:
                raise error.in_file(path) from None
            if header is None:
                continue
            preview, dialect = preview or Preview(header, start), header.layout.dialect
            layout = _lined_up(header, path, preview)
            # In UTF-16, bytes do not show where lines end.
            if header.is_present and b"\0" not in start and not header.has_line_breaks:
                known[b"".join(start.splitlines(keepends=True)[: layout.skipped_lines])] = layout
        preview.layouts[path] = layout
        room = room - len(start) if is_whole else -1
        if room >= 0:
            preview.contents.append(start)
    if preview is None:
        raise InputError(f"{display(files.paths[0])} is empty: there are no rows to read")
    return preview


def _starts(files: TextFiles) -> Iterator[tuple[bytes, bool]]:
    """The `_first_lines` of each file. Several are fetched at once, since a remote store is slow to answer."""
    first, *others = files.paths
    yield _first_lines(files, first, _PREVIEW_BYTES)
    with ThreadPoolExecutor(_READERS) as pool:
        for at in range(0, len(others), _STARTS_HELD):
            yield from pool.map(
                partial(_first_lines, files, limit=_LATER_PREVIEW_BYTES), others[at : at + _STARTS_HELD]
            )


def _first_lines(files: TextFiles, path: str, limit: int) -> tuple[bytes, bool]:
    """Enough of the file to hold some rows, however long they are, and whether that is all of it."""
    while True:
        start = files.start(path, limit)
        if len(start) < limit or len(re.findall(rb"[^\r\n][\r\n]", start)) >= _MIN_LINES or limit > 2 * MAX_ROW_BYTES:
            return start, len(start) < limit
        limit *= 6


def _lined_up(header: Header, path: str, preview: Preview) -> Layout:
    """A file's layout, under the first file's spelling of the names."""
    first, first_path = preview.header, next(iter(preview.layouts), path)
    names, expected = header.layout.names, first.layout.names
    if not header.is_present and len(names) == len(expected):
        return replace(first.layout, skipped_lines=header.layout.skipped_lines)
    spellings = {name.lower(): name for name in expected}
    names = tuple(spellings.get(name.lower(), name) for name in names)
    # Unnamed columns may turn out to be empty. The scan tells.
    unnamed = header.unnamed | first.unnamed if header.is_present and first.is_present else frozenset()
    require_same_columns(set(names) - unnamed, path, set(expected) - unnamed, first_path)
    return replace(header.layout, names=names)


def require_same_columns(names: set[str], path: str, expected: set[str], first_path: str) -> None:
    """Refuse a file whose columns differ from the first file's."""
    if names != expected:
        absent, extra = sorted(expected - names), sorted(names - expected)
        difference = f"lacks the column {absent[0]!r} of" if absent else f"has a column {extra[0]!r} that is not in"
        raise InputError(
            f"{display(path)} {difference} {display(first_path)}: files that are read together need "
            "the same columns and delimiter, so make them alike, or run each kind by itself"
        )
