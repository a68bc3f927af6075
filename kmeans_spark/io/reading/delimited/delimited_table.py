"""Reading delimited text: preview the files, scan every row, settle the columns' types, and parse on demand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from kmeans_spark.errors import InputError
from kmeans_spark.features.choice import find_columns
from kmeans_spark.features.guesses import InputColumn
from kmeans_spark.io.filesystem import display
from kmeans_spark.io.reading import splits
from kmeans_spark.io.reading.column_counts import ColumnCounts
from kmeans_spark.io.reading.column_types import ColumnType, infer_types
from kmeans_spark.io.reading.delimited.file_preview import Preview, preview_files, require_same_columns
from kmeans_spark.io.reading.delimited.packing import Pack, packs
from kmeans_spark.io.reading.delimited.parsing import Layout
from kmeans_spark.io.reading.delimited.records import BackslashQuoteError, Dialect, OpenQuoteError, RecordStream
from kmeans_spark.io.reading.delimited.row_scan import RowScan, combine, scan_splits
from kmeans_spark.io.reading.delimited.sections import OddRow, between_sections, true_totals
from kmeans_spark.io.reading.read_options import DELIMITER_NAMES, ReadOptions
from kmeans_spark.io.reading.sources import Source, plain_failure
from kmeans_spark.io.reading.splits import Share, Split, SplitBytes, SplitText, TextFiles
from kmeans_spark.io.reading.table import ROW_COLUMN, Origin, Table
from kmeans_spark.kernels.arrays import Ints
from kmeans_spark.spark import internals
from kmeans_spark.spark.feed import Feed, FeedOf

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_SHORT_ROW_BYTES = 2000
# Each column of each chunk costs some calls into Arrow, so wide tables get larger chunks.
_CHUNK_BYTES, _CHUNK_BYTES_A_COLUMN, _MAX_CHUNK_BYTES = 4 << 20, 32 << 10, 32 << 20


@dataclass(frozen=True)
class _SplitParser:
    """What a task needs in order to turn its splits into numbered rows."""

    layouts: Mapping[str, Layout]  # by path
    numbers: Mapping[Split, range]  # of each split's rows, from 1
    partitions: Mapping[str, pa.StringArray]  # by column, each file's value
    skipped: Sequence[int]  # the numbers of the rows to leave out, ascending

    def rows(self, text: SplitBytes, origins: Sequence[Origin]) -> Iterator[pa.RecordBatch]:
        for pack in packs(text, list(self.layouts.values())):
            for cells, numbers in self._numbered(pack):
                if self.skipped:
                    kept = ~np.isin(numbers, self.skipped)
                    cells, numbers = cells.filter(kept), numbers[kept] - np.searchsorted(self.skipped, numbers[kept])
                if len(cells):
                    columns = [*(origin.values_in(cells) for origin in origins), numbers]
                    yield pa.record_batch(columns, [f"c{position}" for position in range(len(columns))])

    def _numbered(self, pack: Pack) -> Iterator[tuple[pa.RecordBatch, Ints]]:
        """The cells of its rows, with those that folders add, and their numbers."""
        if not all(split in self.numbers for split in pack.splits):
            raise InputError("the input changed while it was being read: run again once it is complete")
        files = np.array([file for file, _ in pack.splits])
        firsts = np.array([self.numbers[split].start for split in pack.splits])
        starts = np.cumsum([0, *(len(self.numbers[split]) for split in pack.splits[:-1])])  # within the pack
        done = 0
        for records in RecordStream(pack.without_later_headers(), pack.layout.dialect):
            cells = pack.layout.parse(records, starts_file=pack.splits[0][1] == 0).cells
            rows = done + np.arange(len(cells))
            done += len(cells)
            split = np.searchsorted(starts, rows, "right") - 1
            for name, values in self.partitions.items():
                cells = cells.append_column(name, values.take(files[split]))
            yield cells, firsts[split] + rows - starts[split]


@dataclass(frozen=True)
class _DelimitedTable(Table):
    text: SplitText  # whose source is `stored`
    parser: _SplitParser

    def _frame(self, origins: Mapping[str, Origin]) -> DataFrame:
        wanted = list(origins.values())
        types = [*(origin.converter.type if origin.converter else "string" for origin in wanted), "long"]
        schema = ", ".join(f"c{position} {type_name}" for position, type_name in enumerate(types))
        return self.stored.mapInArrow(self._parsing(wanted), schema).toDF(*origins, ROW_COLUMN)

    def _shares(self, origins: Mapping[str, Origin]) -> list[Share]:
        parser, wanted, names = self.parser, list(origins.values()), [*origins, ROW_COLUMN]

        def rows(read: Callable[[], SplitBytes]) -> Iterator[pa.RecordBatch]:
            return (batch.rename_columns(names) for batch in parser.rows(read(), wanted))

        return [partial(rows, read) for read in self.text.shares]

    def feed_of(self, numeric: Sequence[str], categorical: Sequence[str] = ()) -> FeedOf:
        origins = {origin.column: origin for origin in self._origins(numeric, categorical).values()}

        def feed(names: Sequence[str]) -> Feed:
            parse = self._parsing([origins[column.name] for column in find_columns(self.columns, names)])
            positions = range(len(names))  # without the rows' numbers
            return Feed(self.stored, lambda batches: (rows.select(positions) for rows in parse(batches)))

        return feed

    def _parsing(self, origins: Sequence[Origin]) -> Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]:
        """From a partition of `stored` to its rows. Workers get this, so it holds no DataFrame."""
        parser, read = self.parser, self.text.read
        return lambda batches: parser.rows(read(batches), origins)


def read_delimited(files: TextFiles, source: Source, options: ReadOptions, dialect: Dialect | None = None) -> Table:
    """Check every row of the files, and return their table."""
    preview = preview_files(files, options, dialect)
    header, paths = preview.header, tuple(preview.layouts)
    with plain_failure(f"cannot read {source.name} to its end"):
        text, scans = _scan(files, preview, options.na)
        if isinstance(next((scan.error for scan in scans.values() if scan.error), None), BackslashQuoteError):
            dialect = replace(header.layout.dialect, backslash_quotes=True)
            preview.layouts = {path: replace(layout, dialect=dialect) for path, layout in preview.layouts.items()}
            text, scans = _scan(files, preview, options.na)
    scan = combine(scans, paths)
    last_rows = [*(scan.rows_before[file, 0] for file in range(1, len(paths))), scan.rows]
    between = between_sections(scan.odd_rows, paths, last_rows, header.is_present)
    if not scan.rows:
        raise InputError(f"{display(paths[0])} has no rows of data below its header")
    samples = preview.samples(options.na)
    numbers = {split: range(before + 1, before + 1 + scans[split].rows) for split, before in scan.rows_before.items()}

    def table_without(odd_rows: Sequence[OddRow]) -> Table:
        skipped = {row.number for row in odd_rows if row.cells}
        data = [row for row in scan.odd_rows if row.cells and row.number not in skipped]
        counts = _used_columns(_with_rows(scan.counts, data, options.na), preview)
        partitions = source.partitions(paths, taken=list(counts))
        types = infer_types(counts, paths, options, header.layout.dialect.delimiter)
        types |= {name: ColumnType.of_stored_text(name, options) for name in partitions}
        columns = tuple(
            InputColumn(
                name, type_.kind, samples.get(name) or type_.markers, header.is_present and name in header.unnamed
            )
            for name, type_ in types.items()
        )
        description, notices = _describe(preview, types.values()), _notices(preview, odd_rows, options)
        folders = {name: pa.array(values) for name, values in partitions.items()}
        parser = _SplitParser(preview.layouts, numbers, folders, sorted(skipped))
        rows = scan.rows - len(skipped)
        return _DelimitedTable(text.source, columns, paths, rows, description, notices, types, options.na, text, parser)

    table = table_without([row for row in between if not row.cells])
    # Only a file that starts with a title has them further down.
    titles = [row for row in between if row.kind == "title" and header.title_rows]
    padded = titles + true_totals(table, between, last_rows)
    return table_without([row for row in between if not row.cells] + padded) if padded else table


def _scan(files: TextFiles, preview: Preview, na: Sequence[str]) -> tuple[SplitText, dict[Split, RowScan]]:
    """The text of the input, cut into splits only where no row is cut with them, and each split's scan."""
    paths, layouts, contents = list(preview.layouts), list(preview.layouts.values()), preview.contents
    chunk_bytes = min(max(_CHUNK_BYTES, _CHUNK_BYTES_A_COLUMN * len(layouts[0].names)), _MAX_CHUNK_BYTES)
    if len(contents) == len(paths) and max(map(len, contents)) < internals.min_split_bytes(files.spark):
        whole_files = (((file, 0), [content]) for file, content in enumerate(contents))
        return files.text(paths, chunk_bytes, whole=True), dict(scan_splits(whole_files, layouts, na))
    if len(preview.start) < _SHORT_ROW_BYTES * preview.start.count(b"\n"):
        splits.batch_by_rows_alone(files.spark)

    def scanned(whole: bool) -> tuple[SplitText, dict[Split, RowScan]]:
        text = files.text(paths, chunk_bytes, whole=whole)
        read = text.read
        return text, splits.map_splits(text.source, lambda batches: scan_splits(read(batches), layouts, na))

    # In UTF-16, the byte that ends a line can lie within a character.
    if "a\n".encode(layouts[0].dialect.encoding).endswith(b"a\n") and not preview.header.has_line_breaks:
        text, scans = scanned(whole=False)
        if _are_independent(scans, layouts):
            return text, scans
    return scanned(whole=True)


def _are_independent(scans: Mapping[Split, RowScan], layouts: Sequence[Layout]) -> bool:
    """Whether each split, up to the first true error, is whole lines that are whole rows."""
    for (file, start), scan in scans.items():
        if scan.error:
            return not isinstance(scan.error, OpenQuoteError)
        if scan.has_line_breaks or (start == 0 and scan.lines < layouts[file].skipped_lines):
            return False
    return True


def _with_rows(counts: dict[str, ColumnCounts], rows: Sequence[OddRow], na: Sequence[str]) -> dict[str, ColumnCounts]:
    """The counts with the odd rows that proved to be data."""
    counts = dict(counts)
    for row in rows:
        for name, cell in row.cells.items():
            counts[name] += ColumnCounts().with_cells(pa.array([cell]), None, na).moved(row.file, row.line)
    return counts


def _used_columns(counts: Mapping[str, ColumnCounts], preview: Preview) -> dict[str, ColumnCounts]:
    """Without the empty unnamed columns at the end. Every file must have the others."""
    names = list(preview.header.layout.names)
    while len(names) > 1 and names[-1] in preview.header.unnamed and not counts[names[-1]].filled:
        names.pop()
    used = {*names, *(name for name in counts if counts[name].filled)}
    for path, layout in preview.layouts.items():
        require_same_columns(used.intersection(layout.names), path, set(names), next(iter(preview.layouts)))
    return {name: counts[name] for name in names}


def _describe(preview: Preview, types: Iterable[ColumnType]) -> str:
    dialect = preview.header.layout.dialect
    traits = [f"{DELIMITER_NAMES.get(dialect.delimiter, repr(dialect.delimiter))}-separated {dialect.encoding} text"]
    if any(type_.kind == "number" and type_.converter.decimal == "," for type_ in types):
        traits.append("decimal commas")
    if not preview.header.is_present:
        traits.append("no header")
    if len(preview.layouts) > 1:
        traits.append(f"{len(preview.layouts):,} files")
    return ", ".join(traits)


def _notices(preview: Preview, skipped: Sequence[OddRow], options: ReadOptions) -> tuple[str, ...]:
    header, paths, notices = preview.header, list(map(display, preview.layouts)), []
    if header.title_rows:
        rows = "row above the table was" if header.title_rows == 1 else "rows above the table were"
        notices.append(f"{header.title_rows} title {rows} skipped in {paths[0]}.")
    if header.skipped_data:
        notices.append(f"--skip-rows left out rows that look like data in {paths[0]}: check its value.")
    if repeats := [row for row in skipped if row.kind == "header"]:
        more = f" and {len(repeats) - 1:,} more" if len(repeats) > 1 else ""
        count = sum(row.kind in ("ragged", "title") for row in skipped)
        titles = f" and {count:,} title row{'s' * (count > 1)}" if count else ""
        notices.append(
            f"The header is repeated in {paths[repeats[0].file]}, at line {repeats[0].line:,}{more}. The sections "
            f"were read as one table, without the repeated header{titles}."
        )
    for file, count in Counter(row.file for row in skipped if row.kind == "total").items():
        rows = "A row of totals was" if count == 1 else f"{count:,} rows of totals were"
        notices.append(f"{rows} skipped in {paths[file]}.")
    if not header.is_present and options.header is None:
        notices.append(
            "The first row reads as data, so the columns are named column_1, column_2 and so on. "
            "If it names the columns, pass --header."
        )
    return tuple(notices)
