"""Files on any file system that Spark reads, through Hadoop's FileSystem."""

from __future__ import annotations

import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kmeans_spark.spark import internals

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_CHUNK_BYTES = 8 << 20  # py4j holds several copies of whatever one call carries


@dataclass(frozen=True)
class Entry:
    """A file or folder."""

    path: str  # with its scheme, and not percent-encoded
    size: int
    is_folder: bool
    modified: int = 0  # milliseconds since 1970

    @property
    def name(self) -> str:
        """The last part of the path."""
        return self.path.rpartition("/")[2]


def display(path: str) -> str:
    """A path as its user would write it."""
    return path.removeprefix("file:") if path.startswith("file:/") and path[6:7] != "/" else path


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Give Hadoop's refusals Python's type, and one line in place of a Java stack."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JError, PySparkException) as failure:
        thrown = getattr(failure, "java_exception", None)
        raise OSError(_first_line(failure) if thrown is None else _with_root_cause(thrown)) from failure


def _with_root_cause(thrown: Any) -> str:
    """A Java exception's message. Some give only the path, and leave a missing bucket or host to their cause."""
    root = thrown
    while (cause := root.getCause()) is not None:
        root = cause
    outer, inner = (_first_line(each.getMessage() or each.toString()) for each in (thrown, root))
    return outer if inner in outer else f"{outer}: {inner}"


def _first_line(message: object) -> str:
    return str(message).partition("\n")[0]


class Files:
    """Paths are strings. One with no scheme is on Spark's default file system. Failures are OSErrors."""

    def __init__(self, spark: SparkSession) -> None:
        self._jvm, self._configuration = internals.jvm_of(spark), internals.hadoop_configuration(spark)
        self._path_class = getattr(self._jvm, "org.apache.hadoop.fs.Path")

    @_as_os_error()
    def qualify(self, path: str) -> str:
        """The absolute path, with its scheme."""
        system, located = self._locate(path)
        return str(system.makeQualified(located).toString())

    def local_path(self, path: str) -> Path | None:
        """The path on this machine, or None if it is on another file system."""
        qualified = self.qualify(path)
        return Path(qualified.removeprefix("file:")) if qualified.startswith("file:") else None

    def resolve(self, path: str) -> str:
        """One spelling for each path, with local links followed, for comparing paths."""
        local = self.local_path(path)
        return self.qualify(path) if local is None else f"file:{local.resolve()}"

    @_as_os_error()
    def exists(self, path: str) -> bool:
        """Whether there is a file or folder at this path."""
        system, located = self._locate(path)
        return bool(system.exists(located))

    @_as_os_error()
    def entry(self, path: str) -> Entry | None:
        """What is at exactly this path, with no glob expanded."""
        system, located = self._locate(path)
        return _entry(system.getFileStatus(located)) if system.exists(located) else None

    @_as_os_error()
    def glob(self, pattern: str) -> list[Entry]:
        """What matches a Hadoop glob, sorted by path."""
        system, located = self._locate(pattern)
        return _sorted_entries(system.globStatus(located) or ())

    @_as_os_error()
    def children(self, folder: str) -> list[Entry]:
        """What is directly in a folder, sorted by path."""
        qualified = self.qualify(folder)
        if qualified.startswith("file:") and (local := Path(display(qualified))).is_dir():
            return _local_entries(local, qualified)
        system, located = self._locate(folder)
        return _sorted_entries(system.listStatus(located))

    @_as_os_error()
    def walk(self, folder: str) -> list[str]:
        """The path of every file under the folder, hidden ones too, sorted. It costs a few calls per level."""
        system, located = self._locate(folder)
        to_paths = getattr(self._jvm, "org.apache.hadoop.fs.FileUtil").stat2Paths
        to_text = getattr(self._jvm, "org.apache.commons.lang3.ArrayUtils").toString  # "{a,b}"
        prefix, above = self.qualify(folder), None
        # A list of one path. For a lone path, S3's listing is of a subclass that py4j cannot pass back.
        located = to_paths(None, located)
        while True:  # a listing replaces each folder by its children, and each file by itself
            located = to_paths(system.listStatus(located))
            listing = to_text(located)
            if listing == above:
                return sorted(prefix + rest for rest in f",{listing[1:-1]}".split(f",{prefix}")[1:])
            above = listing

    @_as_os_error()
    def read(self, path: str) -> bytes:
        """A whole file, as it is stored."""
        if local := self.local_path(path):
            return local.read_bytes()
        system, located = self._locate(path)
        with closing(system.open(located)) as stream:
            return b"".join(iter(lambda: self._read_up_to(stream, _CHUNK_BYTES), b""))

    @_as_os_error()
    def head(self, path: str, limit: int) -> bytes:
        """The first `limit` bytes, decompressed if the name ends as a Hadoop codec's files do."""
        system, located = self._locate(path)
        codec = self._codecs.getCodec(located)
        with (
            closing(system.open(located)) as stored,
            closing(codec.createInputStream(stored) if codec else stored) as stream,
        ):
            return self._read_up_to(stream, limit)

    @_as_os_error()
    def write(self, path: str, content: bytes) -> None:
        """Create or replace a file, and the folders above it."""
        if local := self.local_path(path):
            local.parent.mkdir(parents=True, exist_ok=True)
            local.write_bytes(content)
            return
        system, located = self._locate(path)
        with closing(system.create(located, True)) as stream:
            for start in range(0, len(content), _CHUNK_BYTES):
                stream.write(bytearray(content[start : start + _CHUNK_BYTES]))

    @_as_os_error()
    def fetch(self, path: str, scratch: Path) -> Path:
        """The file on this machine: itself if it is here, and else a copy made at `scratch`."""
        if local := self.local_path(path):
            return local
        system, located = self._locate(path)
        system.copyToLocalFile(False, located, self._path_class(f"file:{scratch}"), True)
        return scratch

    @_as_os_error()
    def rename(self, source: str, target: str) -> None:
        """Move to a path that is free: Hadoop would move *into* a folder that stood there."""
        system, located = self._locate(source)
        if not system.rename(located, self._path_class(target)):
            raise OSError(f"could not move {source} to {target}")

    @_as_os_error()
    def delete(self, path: str) -> None:
        """Remove a file or a whole folder, if it is there."""
        system, located = self._locate(path)
        if not system.delete(located, True) and system.exists(located):
            raise OSError(f"could not delete {path}")

    @_as_os_error()
    def delete_if_empty(self, folder: str) -> None:
        """Remove a folder if it has nothing in it."""
        system, located = self._locate(folder)
        if system.exists(located) and not len(system.listStatus(located)):
            system.delete(located, False)

    @_as_os_error()
    def parquet_rows(self, path: str) -> int:
        """The rows in one Parquet file, by its footer, which a file that was cut short lacks."""
        with self._open_parquet(path) as opened:
            return int(opened.getRecordCount())

    @_as_os_error()
    def parquet_schema(self, path: str) -> str:
        """In Parquet's own notation."""
        with self._open_parquet(path) as opened:
            return str(opened.getFileMetaData().getSchema().toString())

    def _read_up_to(self, stream: Any, limit: int) -> bytes:
        """Spark 3.5 may run on Java 8, whose streams have no `readNBytes`."""
        bounded = getattr(self._jvm, "org.apache.commons.io.input.BoundedInputStream")(stream, limit)
        return bytes(getattr(self._jvm, "org.apache.commons.io.IOUtils").toByteArray(bounded))

    @cached_property
    def _codecs(self) -> Any:
        return getattr(self._jvm, "org.apache.hadoop.io.compress.CompressionCodecFactory")(self._configuration)

    def _open_parquet(self, path: str) -> closing[Any]:
        stored = getattr(self._jvm, "org.apache.parquet.hadoop.util.HadoopInputFile")
        reader = getattr(self._jvm, "org.apache.parquet.hadoop.ParquetFileReader")
        return closing(reader.open(stored.fromPath(self._path_class(path), self._configuration)))

    def _locate(self, path: str) -> tuple[Any, Any]:
        located = self._path_class(path)
        system = located.getFileSystem(self._configuration)
        if system.getUri().getScheme() == "file":
            # Hadoop's hidden .crc twins would make a file unreadable once its owner had edited it.
            system = system.getRawFileSystem()
        return system, located


def _entry(status: Any) -> Entry:
    path = str(status.getPath().toString())
    return Entry(path, status.getLen(), status.isDirectory(), status.getModificationTime())


def _local_entries(folder: Path, address: str) -> list[Entry]:
    """As Hadoop lists them, without five calls to the JVM for each."""
    entries = []
    for child in folder.iterdir():
        with suppress(FileNotFoundError):  # a broken link, or a file that has just gone
            status, path = child.stat(), f"{address.rstrip('/')}/{child.name}"
            entries.append(Entry(path, status.st_size, stat.S_ISDIR(status.st_mode), status.st_mtime_ns // 1_000_000))
    return sorted(entries, key=lambda entry: entry.path)


def _sorted_entries(statuses: Any) -> list[Entry]:
    return sorted(map(_entry, statuses), key=lambda entry: entry.path)
