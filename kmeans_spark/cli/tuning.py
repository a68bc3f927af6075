"""Settings for a local Spark that the command itself starts, by how much of the work its JVM will do."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kmeans_spark.cli.arguments import Arguments

_SMALL_BYTES = 4 << 20
# Java's second compiler takes 7 s of a core in any run. It earns that back on this much that the JVM reads and writes,
# or on this much that it only queries for the report, because Arrow does the rest.
_BYTES_WORTH_COMPILING, _BYTES_WORTH_COMPILING_FOR_QUERIES = 128 << 20, 1 << 30
_READ_BY_ARROW = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
_COMPRESSED = (".zip", ".gz", ".bz2", ".deflate", ".lz4", ".snappy", ".zst", ".npz", ".xlsx", ".xlsm")
_COMPRESSION_RATIO = 10  # usual for tables of text

_JAVA_OPTIONS = "spark.driver.defaultJavaOptions"
_FIRST_COMPILER_ONLY = "-XX:TieredStopAtLevel=1"
_PARALLEL_COLLECTOR = "-XX:+UseParallelGC -XX:MetaspaceSize=256m"  # pauses do a batch job no harm
# Compiling and replanning would take longer than the whole of a small job.
_FOR_SMALL_INPUT = {
    _JAVA_OPTIONS: f"{_FIRST_COMPILER_ONLY} -XX:+UseSerialGC -XX:MetaspaceSize=256m",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.shuffle.partitions": "1",
}


def local_settings(arguments: Arguments, java_option: str = "") -> dict[str, str]:
    """They change how long a run takes, and never its result. The JVM gets `java_option` too."""
    settings = _for_input(arguments)
    return settings | {_JAVA_OPTIONS: f"{settings[_JAVA_OPTIONS]} {java_option}".strip()}


def _for_input(arguments: Arguments) -> dict[str, str]:
    size, is_read_by_arrow = (0, True) if arguments.command == "demo" else _survey(arguments.input)
    if size < _SMALL_BYTES:
        return _FOR_SMALL_INPUT
    only_queries = is_read_by_arrow and "://" not in (arguments.output or "") and not arguments.partition_by_cluster
    is_brief = size < (_BYTES_WORTH_COMPILING_FOR_QUERIES if only_queries else _BYTES_WORTH_COMPILING)
    return {
        _JAVA_OPTIONS: f"{_FIRST_COMPILER_ONLY} {_PARALLEL_COLLECTOR}" if is_brief else _PARALLEL_COLLECTOR,
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    }


def _survey(source: str) -> tuple[float, bool]:
    """Roughly the input's bytes, unpacked; and whether Arrow will read them. Only a local file or folder shows them."""
    size, is_read_by_arrow = 0, True
    with suppress(OSError):
        for file in _files(Path(source)):
            size += file.stat().st_size * (_COMPRESSION_RATIO if file.suffix.lower() in _COMPRESSED else 1)
            is_read_by_arrow &= file.name.lower().endswith(_READ_BY_ARROW)
            if size >= _BYTES_WORTH_COMPILING_FOR_QUERIES:
                break
        return size, is_read_by_arrow
    return float("inf"), False


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in path.iterdir():
        if not child.name.startswith((".", "_")):
            yield from _files(child)
