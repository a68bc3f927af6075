"""A fit's blocks on an executor's local disk. Everything here runs on the workers."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias
from uuid import uuid4

import pyarrow as pa

from kmeans_spark.errors import InputError
from kmeans_spark.kmeans.data.block import Block
from kmeans_spark.kmeans.data.blocks import as_block, gathered
from kmeans_spark.kmeans.data.cache import MemoryCache
from kmeans_spark.spark import janitor, memory
from kmeans_spark.spark.block_files import Files, discard, pack, size_of
from kmeans_spark.spark.file_cache import REPLACEMENT, FileCache
from kmeans_spark.spark.fingerprint import Fingerprint, fingerprint_of
from kmeans_spark.spark.memory import WorkerMemory

ToBlocks: TypeAlias = Callable[[pa.RecordBatch], Iterable[Block]]

_FOLDER = "kmeans-spark"
_last_load = ""


class StoredBlock(NamedTuple):
    """The size of a block."""

    rows: int
    bytes: int


@dataclass(frozen=True)
class Handle:
    """One reading of a partition. Errors travel as data, so that no stack trace is logged."""

    partition: int
    name: str = ""  # each reading has its own, since another may give other rows or another order
    blocks: tuple[StoredBlock, ...] = ()
    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    executor: str = ""  # equal for handles on one executor
    error: str | None = None

    @property
    def rows(self) -> int:
        """Their number."""
        return self.fingerprint.rows


@dataclass(frozen=True)
class BlockStore:
    """A folder for each load, within it one for each handle, and in that the blocks and their caches."""

    driver: str
    number: int  # of this load, in the driver's order
    live: frozenset[int]  # earlier loads that are still in use
    files: Files
    allowance: WorkerMemory
    takes_sums: bool  # for the fingerprints; they are of use only where an executor can be lost
    outlives_driver: bool  # else the folder goes with the application's scratch space
    stale: tuple[Handle, ...] = ()  # readings that were given up, whose files any task may delete

    def write(self, partition: int, to_blocks: ToBlocks, batches: Iterable[pa.RecordBatch]) -> Handle:
        """Store a partition."""
        self._sweep(before=self.number)
        self._enter()
        try:
            return self._write(partition, (block for batch in batches for block in to_blocks(batch)))
        except InputError as error:
            return Handle(partition, error=str(error))

    def _write(self, partition: int, pieces: Iterable[Block]) -> Handle:
        folder = self.made_folder(partition) / uuid4().hex
        folder.mkdir(mode=0o700)
        stored: list[StoredBlock] = []
        fingerprint = Fingerprint()
        for block in gathered(pieces, self.allowance.block_bytes):
            block = as_block(block.rows, block.weights, MemoryCache())  # so that it is hashed once
            self.files.dump(pack((block.rows, block.weights, block.hashes())), folder / str(len(stored)))
            stored.append(StoredBlock(len(block), size_of(pack(block.rows))))
            fingerprint += fingerprint_of(block, self.takes_sums)
            janitor.renew(folder.parent)
        return Handle(partition, folder.name, tuple(stored), fingerprint, executor=str(_roots()[0]))

    def blocks(self, handle: Handle, rows: slice = slice(None)) -> Iterator[Block]:
        """A run of a partition's rows. FileNotFoundError: they are not all on this executor."""
        self._enter()
        first, end, _ = rows.indices(handle.rows)
        for number, stored in enumerate(handle.blocks):
            part, first, end = slice(max(first, 0), min(end, stored.rows)), first - stored.rows, end - stored.rows
            if part.start < part.stop:
                yield from self._open(self._folder_of(handle) / str(number), stored, part)

    def _open(self, file: Path, stored: StoredBlock, part: slice) -> Iterator[Block]:
        """Part of a block, with a cache that is closed once the block has been used."""
        folder, count = file.with_name(f"{file.name}-{part.start}-{part.stop}"), part.stop - part.start
        folder.mkdir(mode=0o700, exist_ok=True)
        if (folder / REPLACEMENT).exists():
            # The raw rows may be gone. A pass that asked for them would fail, and not take the points for them.
            rows, weights, known = None, None, {REPLACEMENT: self.files.load(folder / REPLACEMENT)}
        else:
            rows, weights, hashes = self.files.load(file)
            if count < stored.rows:
                rows, weights, hashes = rows[part], None if weights is None else weights[part], hashes[part]
            known = {"hashes": hashes}
        on_replaced = partial(_discard_if_replaced, file, stored.rows)
        cache = FileCache(self.files, folder, count, stored.bytes * count // stored.rows, on_replaced, known)
        yield as_block(rows, weights, cache)
        cache.close()

    def claim(self, handle: Handle, token: str) -> bool:
        """Whether the partition is on this executor, and this is the first to ask for it under `token`."""
        folder = self._folder_of(handle)
        try:
            (folder / f"claim-{token}").touch(0o600, exist_ok=False)
        except OSError:
            return False
        for earlier in set(folder.glob("claim-*")) - {folder / f"claim-{token}"}:
            earlier.unlink(missing_ok=True)
        return True

    def made_folder(self, partition: int) -> Path:
        """The load's folder on a partition's disk, which only its owner can enter."""
        folder = self._folder(partition)
        is_new = not folder.exists()
        for level in (folder.parent, folder):
            level.mkdir(mode=0o700, exist_ok=True)
        if is_new and self.outlives_driver:
            janitor.watch(folder)
        return folder

    def remove(self) -> None:
        """Delete the blocks that are on this executor."""
        global _last_load
        _last_load = ""
        memory.mapped.reset(0)
        memory.private.reset(0)
        self._sweep(before=self.number + 1)

    def _enter(self) -> None:
        """What a task does before it uses the store."""
        global _last_load
        if self._name != _last_load:
            memory.mapped.reset(self.allowance.mapped_bytes())
            memory.private.reset(self.allowance.private_bytes())
            _last_load = self._name
        for handle in self.stale:
            discard(self._folder_of(handle))
        for root in _roots() if self.outlives_driver else ():
            janitor.renew(root / self._name)

    def _sweep(self, before: int) -> None:
        """Earlier loads too: a task cannot be aimed at every executor, so one may have been passed over."""
        for root in _roots():
            for folder in root.glob(f"{self.driver}-*"):
                number = int(folder.name.rpartition("-")[2])
                if number < before and number not in self.live:
                    discard(folder)

    @property
    def _name(self) -> str:
        return f"{self.driver}-{self.number}"

    def _folder(self, partition: int) -> Path:
        roots = _roots()
        return roots[partition % len(roots)] / self._name

    def _folder_of(self, handle: Handle) -> Path:
        return self._folder(handle.partition) / handle.name


def _discard_if_replaced(file: Path, rows: int) -> None:
    """Delete a block's raw rows, once the points of all its parts are stored."""
    parts = [found.parent.name.split("-") for found in file.parent.glob(f"{file.name}-*/{REPLACEMENT}")]
    if sum(int(stop) - int(start) for _, start, stop in parts) == rows:
        discard(file)


def _roots() -> Sequence[Path]:
    return [Path(root, _FOLDER) for root in os.environ["SPARK_LOCAL_DIRS"].split(",")]
