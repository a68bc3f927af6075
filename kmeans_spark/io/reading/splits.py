"""Spark hands each task the bytes of its splits of the files. This is both ends of that exchange."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_spark.features.cells import joined
from kmeans_spark.io.filesystem import Files
from kmeans_spark.io.reading.sources import Source, read_start
from kmeans_spark.spark import internals
from kmeans_spark.spark.worker import end_task

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

Result = TypeVar("Result")
Split: TypeAlias = tuple[int, int]  # the file's number, and the offset in it
SplitBytes: TypeAlias = Iterator[tuple[Split, Iterator[bytes]]]  # splits, each with its bytes in chunks
Share: TypeAlias = Callable[[], Iterator[pa.RecordBatch]]  # reads one task's rows, on its worker

_MIN_TASK_BYTES = 1 << 20


def decoded(address: str) -> str:
    """A file's address as Spark reports it, spelled as Hadoop lists it."""
    return _one_spelling(unquote(address))


def literal_paths(paths: Iterable[str]) -> list[str]:
    """Spark expands every path as a glob."""
    return [re.sub(r"([\\{}\[\]*?])", r"\\\1", path) for path in paths]


def pin_splits(spark: SparkSession) -> None:
    """Row numbers are counted by split, so splits must not move as executors come and go."""
    _set_default(spark, "spark.sql.files.minPartitionNum", spark.sparkContext.defaultParallelism)


def batch_by_rows_alone(spark: SparkSession) -> None:
    """Spark 4 measures a batch again after every row, unless this is its limit. Safe for short rows only."""
    _set_default(spark, "spark.sql.execution.arrow.maxBytesPerBatch", 2**31 - 1)


def task_count(spark: SparkSession, size: int) -> int:
    """For this many bytes: none takes more than Spark would give it, and the last round keeps every core busy."""
    cores, needed = spark.sparkContext.defaultParallelism, -(-size // internals.max_split_bytes(spark))
    return max(min(-(-needed // cores) * cores, size // _MIN_TASK_BYTES), needed, 1)


@dataclass(frozen=True)
class SplitText:
    """The bytes of some files, as tasks get them."""

    source: DataFrame
    read: Callable[[Iterable[pa.RecordBatch]], SplitBytes]  # of a partition of the source
    shares: Sequence[Callable[[], SplitBytes]] = ()  # if tasks can do without the source: one for each, in order


class TextFiles(Protocol):
    """The files of a delimited input, wherever they are."""

    spark: SparkSession
    paths: tuple[str, ...]

    def start(self, path: str, limit: int) -> bytes:
        """The first `limit` bytes of a file, decompressed."""

    def text(self, paths: Sequence[str], chunk_bytes: int, *, whole: bool) -> SplitText:
        """The files, cut between lines. With `whole`, each file is one split and keeps every CR, which may be slow."""


@dataclass
class StoredText(TextFiles):
    """Files that Spark reads itself."""

    spark: SparkSession
    files: Files
    source: Source

    def __post_init__(self) -> None:
        self.paths = self.source.paths

    def start(self, path: str, limit: int) -> bytes:
        return read_start(self.files, path, limit)

    def text(self, paths: Sequence[str], chunk_bytes: int, *, whole: bool) -> SplitText:
        pin_splits(self.spark)
        lines = self._lines(paths, line_end="\n" if whole else None)
        file = "_metadata.file_path" if len(paths) > 1 else "''"
        lines = lines.selectExpr("value", f"{file} AS file", "_metadata.file_block_start AS start")
        is_cut = max(file.size for file in self.source.files) >= internals.min_split_bytes(self.spark)
        return text_of_lines(rejoined(lines, len(paths)) if whole and is_cut else lines, paths, chunk_bytes)

    def _lines(self, paths: Sequence[str], line_end: str | None) -> DataFrame:
        """Spark lists a folder in one request, but asks several times after each file that it is given by name."""
        read = partial(self.spark.read.text, lineSep=line_end, recursiveFileLookup=True)
        if len(self.source.roots) < len(paths):
            lines = read(literal_paths(root.path for root in self.source.roots))
            if sorted(map(decoded, lines.inputFiles())) == sorted(map(_one_spelling, paths)):
                return lines
        return read(literal_paths(paths))


def text_of_lines(lines: DataFrame, paths: Sequence[str], chunk_bytes: int) -> SplitText:
    """From one row per line: its `value`, `file`, and the `start` of its split."""

    def read(batches: Iterable[pa.RecordBatch]) -> SplitBytes:
        return ((split, _chunks(group, chunk_bytes)) for split, group in by_split(batches, paths))

    return SplitText(lines, read)


def rejoined(lines: DataFrame, files: int) -> DataFrame:
    """Each file as one split. Spark has no other way to stream a large file through one task."""
    tasks = min(files, 4 * lines.sparkSession.sparkContext.defaultParallelism)
    numbered = lines.selectExpr("value", "file", "start", "monotonically_increasing_id() AS line")
    in_order = numbered.repartition(tasks, "file").sortWithinPartitions("file", "start", "line")
    return in_order.selectExpr("value", "file", "0L AS start")


def by_split(
    batches: Iterable[pa.RecordBatch], paths: Sequence[str]
) -> Iterator[tuple[Split, Iterator[pa.RecordBatch]]]:
    """Group a task's batches, which have `file` and `start` columns, by the split that they came from."""
    numbers = {_one_spelling(path): number for number, path in enumerate(paths)}

    def runs() -> Iterator[tuple[Split, pa.RecordBatch]]:
        for batch in filter(len, batches):
            files, starts = batch["file"], batch["start"]
            changes = pc.or_(pc.not_equal(files[1:], files[:-1]), pc.not_equal(starts[1:], starts[:-1]))
            bounds = [0, *(np.flatnonzero(changes.to_numpy(zero_copy_only=False)) + 1).tolist(), len(batch)]
            for first, end in pairwise(bounds):
                file = numbers[decoded(files[first].as_py())] if len(paths) > 1 else 0
                yield (file, starts[first].as_py()), batch[first:end]

    for split, group in groupby(runs(), key=lambda run: run[0]):
        yield split, (batch for _, batch in group)


def _chunks(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[bytes]:
    parts: list[pa.Buffer] = []
    for batch in batches:
        # Spark calls these strings, but has not decoded them.
        lines = batch["value"].cast(pa.large_binary())
        nothing, line_end = (pa.scalar(text, pa.large_binary()) for text in (b"", b"\n"))
        content = joined(pc.binary_join_element_wise(lines, nothing, line_end))
        for start in range(0, len(content), size):
            parts.append(content[start : start + size])
            if sum(map(len, parts)) >= size:
                yield b"".join(parts)
                parts.clear()
    yield b"".join(parts)


def map_splits(
    frame: DataFrame, summarise: Callable[[Iterable[pa.RecordBatch]], Iterable[tuple[Split, Result]]]
) -> dict[Split, Result]:
    """One pass that brings a small summary of each split to the driver, in input order."""

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        yield pa.record_batch([[pickle.dumps(list(summarise(batches)))]], ["summaries"])
        end_task()

    rows = frame.mapInArrow(task, "summaries binary").collect()
    return dict(sorted((pair for row in rows for pair in pickle.loads(row.summaries)), key=lambda pair: pair[0]))


def _one_spelling(path: str) -> str:
    return path.replace(":///", ":/", 1)


def _set_default(spark: SparkSession, key: str, value: int) -> None:
    if spark.conf.get(key, None) is None:
        spark.conf.set(key, str(value))
