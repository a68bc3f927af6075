"""The cache that a stored block keeps on disk, within a budget. This runs on the workers."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from kmeans_spark.kmeans.data.cache import BlockCache
from kmeans_spark.spark import memory
from kmeans_spark.spark.block_files import Files, Packed, discard, pack, size_of

REPLACEMENT = "replacement"  # the file that stands in for the block's rows

# With the rows themselves, a block takes at most twice their bytes and this much per row. docs/cluster.md promises it.
BYTES_PER_ROW = 96
_BYTES_PER_BLOCK = 1 << 14  # for headers and padding
_ROW_EXTRAS = 16  # of those per row, what the file of the rows holds besides: a hash and a weight


@dataclass(frozen=True)
class FileCache(BlockCache):
    """The files in one folder. Renames are atomic, which settles races between attempts of a task."""

    files: Files
    folder: Path
    row_count: int
    row_bytes: int  # of the block as it was loaded
    on_replaced: Callable[[], None]
    known: dict[str, Any]  # entries that need not be read again in this task
    _taken: list[tuple[Any, Path]] = field(default_factory=list)
    _prefix: str = ""

    def get(self, name: str) -> Any | None:
        if (key := self._prefix + name) not in self.known:
            with suppress(FileNotFoundError):
                self.known[key] = self.files.load(self._path(name))
        return self.known.get(key)

    def put(self, name: str, value: Any) -> None:
        self.known[self._prefix + name] = value
        self._dump_if_room(pack(value), name)

    def take(self, name: str) -> Any | None:
        claimed = self._path(uuid4().hex)
        try:
            self._path(name).rename(claimed)
        except FileNotFoundError:
            return None
        self._taken.append((self.files.load(claimed), claimed))
        return self._taken[-1][0]

    def give_back(self, name: str, value: Any) -> None:
        taken, claimed = self._taken.pop() if self._taken else (None, None)
        if claimed and taken is value and self.files.changes_in_place:
            claimed.replace(self._path(name))
            return
        if claimed:
            discard(claimed)
        self._dump_if_room(pack(value), name)

    def replacement(self) -> Any | None:
        return self.known.get(REPLACEMENT) or memory.private.get(self.folder)

    def replace_rows(self, value: Any) -> None:
        packed = pack(value)
        if size_of(packed) <= self.row_bytes + _ROW_EXTRAS * self.row_count + _BYTES_PER_BLOCK:
            self.files.dump(packed, self.folder / REPLACEMENT)
            self.known[REPLACEMENT] = self.files.load(self.folder / REPLACEMENT)
            self.on_replaced()
        else:  # float64 points of float32 rows, which are made again when memory cannot keep them
            memory.private.put(self.folder, value, size_of(packed))

    def section(self, name: str) -> "FileCache":
        return replace(self, _prefix=f"{self._prefix}{name}.")

    def close(self) -> None:
        """Delete what was taken and not given back, and let go of the rest."""
        for _, claimed in self._taken:
            claimed.unlink(missing_ok=True)
        self._taken.clear()
        self.known.clear()

    def _dump_if_room(self, packed: Packed, name: str) -> None:
        used = sum(entry.stat().st_size for entry in os.scandir(self.folder) if entry.name != REPLACEMENT)
        room = self.row_bytes + (BYTES_PER_ROW - _ROW_EXTRAS) * self.row_count + _BYTES_PER_BLOCK
        if used + size_of(packed) <= room:
            self.files.dump(packed, self._path(name))

    def _path(self, name: str) -> Path:
        return self.folder / f"{self._prefix}{name}"
