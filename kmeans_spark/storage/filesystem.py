"""Files on any file system that Spark reads, through Hadoop's FileSystem."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_CHUNK_BYTES = 8 << 20  # py4j holds several copies of whatever one call carries


@dataclass(frozen=True)
class Entry:
    path: str  # with its scheme, and not percent-encoded
    size: int
    is_folder: bool

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Files:
    """Paths are strings. One with no scheme is on Spark's default file system."""

    def __init__(self, spark: SparkSession) -> None:
        context: Any = spark.sparkContext
        self._jvm = context._jvm
        self._configuration = context._jsc.hadoopConfiguration()
        self._path_class = getattr(self._jvm, "org.apache.hadoop.fs.Path")

    def qualify(self, path: str) -> str:
        """The absolute path, with its scheme."""
        system, located = self._locate(path)
        return str(system.makeQualified(located).toString())

    def exists(self, path: str) -> bool:
        system, located = self._locate(path)
        return bool(system.exists(located))

    def entry(self, path: str) -> Entry | None:
        """What is at exactly this path, with no glob expanded."""
        system, located = self._locate(path)
        return _entry(system.getFileStatus(located)) if system.exists(located) else None

    def glob(self, pattern: str) -> list[Entry]:
        system, located = self._locate(pattern)
        return _sorted_entries(system.globStatus(located) or ())

    def children(self, folder: str) -> list[Entry]:
        system, located = self._locate(folder)
        return _sorted_entries(system.listStatus(located))

    def walk(self, folder: str) -> Iterator[Entry]:
        """Every file under the folder, hidden ones too, depth first and by name."""
        for child in self.children(folder):
            if child.is_folder:
                yield from self.walk(child.path)
            else:
                yield child

    def read(self, path: str) -> bytes:
        system, located = self._locate(path)
        with closing(system.open(located)) as stream:
            return b"".join(iter(lambda: bytes(stream.readNBytes(_CHUNK_BYTES)), b""))

    def head(self, path: str, limit: int) -> bytes:
        """The first `limit` bytes, decompressed if the name ends as a Hadoop codec's files do."""
        system, located = self._locate(path)
        codec = self._codec(located)
        with closing(system.open(located)) as stored:
            if codec is None:
                return bytes(stored.readNBytes(limit))
            with closing(codec.createInputStream(stored)) as stream:
                return bytes(stream.readNBytes(limit))

    def is_compressed(self, path: str) -> bool:
        return self._codec(self._path_class(path)) is not None

    def write(self, path: str, content: bytes) -> None:
        """Create or replace a file, and the folders above it."""
        system, located = self._locate(path)
        with closing(system.create(located, True)) as stream:
            for start in range(0, len(content), _CHUNK_BYTES):
                stream.write(bytearray(content[start : start + _CHUNK_BYTES]))

    def concatenate(self, sources: list[str], target: str, prefix: bytes = b"") -> None:
        """Write `prefix` and then the sources into one file. Their bytes never enter Python."""
        system, located = self._locate(target)
        with closing(system.create(located, True)) as stream:
            stream.write(bytearray(prefix))
            for source in sources:
                source_system, source_path = self._locate(source)
                with closing(source_system.open(source_path)) as part:
                    part.transferTo(stream)

    def rename(self, source: str, target: str) -> None:
        """Move to a path that is free: Hadoop would move *into* a folder that stood there."""
        system, located = self._locate(source)
        if not system.rename(located, self._path_class(target)):
            raise OSError(f"could not move {source} to {target}")

    def delete(self, path: str) -> None:
        """Remove a file or a whole folder, if it is there."""
        system, located = self._locate(path)
        if not system.delete(located, True) and system.exists(located):
            raise OSError(f"could not delete {path}")

    def _locate(self, path: str) -> tuple[Any, Any]:
        located = self._path_class(path)
        system = located.getFileSystem(self._configuration)
        if system.getUri().getScheme() == "file":
            # Hadoop's hidden .crc twins would make a file unreadable once its owner had edited it.
            system = system.getRawFileSystem()
        return system, located

    def _codec(self, located: Any) -> Any:
        factory = getattr(self._jvm, "org.apache.hadoop.io.compress.CompressionCodecFactory")
        return factory(self._configuration).getCodec(located)


def _entry(status: Any) -> Entry:
    return Entry(str(status.getPath().toString()), int(status.getLen()), bool(status.isDirectory()))


def _sorted_entries(statuses: Any) -> list[Entry]:
    return sorted(map(_entry, statuses), key=lambda entry: entry.path)
