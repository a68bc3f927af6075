"""Text files on a `file:` path, whose bytes each task reads for itself.

Spark would cut them into lines and hand those to Python one by one, which takes longer than parsing them.
"""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from kmeans_spark.errors import InputError
from kmeans_spark.io.filesystem import Files, display
from kmeans_spark.io.reading.sources import COMPRESSED, Source
from kmeans_spark.io.reading.splits import SplitBytes, SplitText, TextFiles, task_count

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_MAX_LINE_BYTES = 32 << 20  # past this, a file is taken to have no line feeds to cut it at


class _Range(NamedTuple):
    """Whole lines of one file."""

    file: int
    path: str
    start: int
    end: int


@dataclass
class LocalText(TextFiles):
    """Plain or gzipped files. Each task takes an equal run of their bytes, in order."""

    spark: SparkSession
    paths: tuple[str, ...]
    sizes: Mapping[str, int]

    @classmethod
    def of(cls, spark: SparkSession, files: Files, source: Source) -> LocalText | None:
        """None if Spark must read the source."""
        is_readable = all(path.endswith(".gz") or not path.endswith(COMPRESSED) for path in source.paths)
        local = files.local_path(source.paths[0])
        if not is_readable or local is None or str(local) != display(source.paths[0]):
            return None
        return cls(spark, source.paths, {file.path: file.size for file in source.files})

    def start(self, path: str, limit: int) -> bytes:
        with _reading(path), (gzip.open if path.endswith(".gz") else open)(display(path), "rb") as file:
            return bytes(file.read(limit))

    def text(self, paths: Sequence[str], chunk_bytes: int, *, whole: bool) -> SplitText:
        shares = [partial(_read, ranges, chunk_bytes) for ranges in self._ranges(paths, whole) if ranges]

        def read(numbers: Iterable[pa.RecordBatch]) -> SplitBytes:
            return (split for batch in numbers for number in batch["id"].to_pylist() for split in shares[number]())

        return SplitText(self.spark.range(0, len(shares), numPartitions=len(shares)), read, shares)

    def _ranges(self, paths: Sequence[str], whole: bool) -> list[list[_Range]]:
        """By task."""
        total, offset = sum(self.sizes[path] for path in paths), 0
        tasks = task_count(self.spark, total)
        step = total // tasks + 1
        ranges: list[list[_Range]] = [[] for _ in range(tasks)]
        for number, path in enumerate(paths):
            size = self.sizes[path]
            cuts = () if whole or path.endswith(".gz") else range(step - offset % step, size, step)
            bounds = sorted({0, size, *(min(_next_line(path, cut), size) for cut in cuts)})
            for start, end in pairwise(bounds):
                ranges[(offset + (start + end) // 2) // step].append(_Range(number, path, start, end))
            offset += size
        return ranges


def _next_line(path: str, offset: int) -> int:
    """Where the first line after this offset starts, or 0 if none does soon."""
    with _reading(path), open(display(path), "rb") as file:  # noqa: PTH123
        file.seek(offset)
        return file.tell() if file.readline(_MAX_LINE_BYTES).endswith(b"\n") else 0


def _read(ranges: Sequence[_Range], chunk_bytes: int) -> SplitBytes:
    return (((each.file, each.start), _chunks(each, chunk_bytes)) for each in ranges)


def _chunks(lines: _Range, size: int) -> Iterator[bytes]:
    with _reading(lines.path), open(display(lines.path), "rb") as file:  # noqa: PTH123
        if lines.path.endswith(".gz"):
            yield from iter(partial(gzip.GzipFile(fileobj=file).read, size), b"")
            return
        file.seek(lines.start)
        for offset in range(lines.start, lines.end, size):
            yield file.read(min(size, lines.end - offset))


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as failure:
        reason = getattr(failure, "strerror", None) or failure
        raise InputError(f"cannot read {display(path)} to its end: {reason}") from None
