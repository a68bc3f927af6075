"""JSON. Spark parses it; we number its rows, and judge its strings as the cells of a CSV file are judged."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from kmeans_spark.errors import InputError
from kmeans_spark.features.sql import quoted
from kmeans_spark.io.filesystem import Files
from kmeans_spark.io.reading import splits
from kmeans_spark.io.reading.column_counts import ColumnCounts
from kmeans_spark.io.reading.column_types import infer_types
from kmeans_spark.io.reading.read_options import ReadOptions
from kmeans_spark.io.reading.sources import Source, plain_failure, read_start, unreadable_as
from kmeans_spark.io.reading.table import ROW_COLUMN, Table
from kmeans_spark.io.reading.typed_table import load_files, table_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# Which split a row is in, and an id that counts up within each split.
_ROW_KEYS = "xxhash64(__file, __start) AS __split", "monotonically_increasing_id() AS __id"


class _SplitScan(NamedTuple):
    key: int
    first_id: int
    rows: int
    counts: dict[str, ColumnCounts]


def read_json(spark: SparkSession, files: Files, source: Source, options: ReadOptions) -> Table:
    """Files of one object per line, or of one array of objects."""
    splits.pin_splits(spark)
    with unreadable_as("JSON", source.name, advice="check --encoding"):
        start = read_start(files, source.paths[0], 1 << 20).decode(options.encoding or "utf-8-sig", "ignore")
    reader = spark.read.format("json").options(mode="FAILFAST", multiLine=start.lstrip().startswith("["))
    with plain_failure(_cannot_read(source), may_show_rows=not options.exclude):
        frame = load_files(reader.option("encoding", options.encoding) if options.encoding else reader, source)
        frame = frame.selectExpr("*", "_metadata.file_path AS __file", "_metadata.file_block_start AS __start")
        return _table(frame, start, source, source.paths, options)


def read_json_texts(texts: DataFrame, source: Source, options: ReadOptions) -> Table:
    """A frame of one column, in input order, whose cells each hold an object or an array of objects."""
    with plain_failure(_cannot_read(source), may_show_rows=not options.exclude):
        frame = texts.sparkSession.read.json(texts.rdd.map(itemgetter(0)), mode="FAILFAST")
        frame = frame.selectExpr("*", "'' AS __file", "spark_partition_id() AS __start")
        start = "".join(row[0] for row in texts.take(1))
        return _table(frame, start, source, [source.name], options)


def _table(frame: DataFrame, start: str, source: Source, paths: Sequence[str], options: ReadOptions) -> Table:
    types = dict(frame.drop("__file", "__start").dtypes)
    if not types:
        raise InputError(f"{source.name} has no rows of data")
    # One word among numbers makes Spark type a whole column as text.
    folders = source.partitions(source.paths)
    texts = [name for name in types if types[name] == "string" and name not in folders]
    scans = _scan(frame, texts, paths, options)
    rows, offsets = 0, []
    for scan in scans:
        offsets.append(f"({scan.key}L, {rows + 1 - scan.first_id}L)")
        rows += scan.rows
    order = _first_keys(start)  # Spark sorts the names
    names = [quoted(name) for name in sorted(types, key=lambda name: order.get(name, len(order)))]
    by_split = frame.sparkSession.sql(f"VALUES {', '.join(offsets)} AS offsets(__split, __offset)").hint("broadcast")
    numbered = frame.selectExpr(*names, *_ROW_KEYS).join(by_split, "__split", "left")
    stored = numbered.selectExpr(*names, f"__id + __offset AS {ROW_COLUMN}")
    counts = {name: sum((scan.counts[name] for scan in scans), ColumnCounts()) for name in texts}
    table = table_of(frame.selectExpr(*names), source.paths, "JSON", options)
    inferred = infer_types(counts, paths, options)
    columns = (replace(c, kind=inferred[c.name].kind) if c.name in inferred else c for c in table.columns)
    return replace(table, stored=stored, columns=tuple(columns), rows=rows, text_types={**table.text_types, **inferred})


def _cannot_read(source: Source) -> str:
    return f"cannot read {source.name} as JSON Lines (see --format, --encoding)"


def _scan(frame: DataFrame, texts: list[str], paths: Sequence[str], options: ReadOptions) -> list[_SplitScan]:
    def scan(split: splits.Split, batches: Iterator[pa.RecordBatch]) -> _SplitScan:
        counts, rows, keys = dict.fromkeys(texts, ColumnCounts()), 0, []
        for batch in batches:
            rows += len(batch)
            keys.append((batch["__split"][0].as_py(), batch["__id"][0].as_py()))
            for position, name in enumerate(texts):
                counts[name] = counts[name].with_cells(batch[position].cast(pa.string()), None, options.na)
        return _SplitScan(*keys[0], rows, {name: counts[name].moved(split[0], 0) for name in texts})

    columns = (f"{quoted(name)} AS c{position}" for position, name in enumerate(texts))
    selected = frame.selectExpr(*columns, *_ROW_KEYS, "__file AS file", "__start AS start")
    scans = splits.map_splits(
        selected, lambda batches: ((split, scan(split, rows)) for split, rows in splits.by_split(batches, paths))
    )
    return list(scans.values())


def _first_keys(start: str) -> dict[str, int]:
    with suppress(ValueError):
        record, _ = json.JSONDecoder().raw_decode(start, start.index("{"))
        return {key: position for position, key in enumerate(record)}
    return {}
