"""Objects in files: plain ones, whose arrays are memory-mapped, or encrypted ones. This runs on the workers."""

import mmap
import os
import pickle
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, TypeAlias
from uuid import uuid4

import numpy as np

from kmeans_spark.kernels.arrays import aligned
from kmeans_spark.spark import memory

Packed: TypeAlias = list[bytes | memoryview]  # the contents of a file, in pieces

_ALIGNMENT = 64
_NONCE_BYTES, _TAG_BYTES = 12, 16
_CIPHER_BYTES = 1 << 18  # at a time, which stay in the CPU's cache


def pack(value: Any) -> Packed:
    """A pickle, and then its arrays, each on a cache line. They are not copied."""
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(value, 5, buffer_callback=buffers.append)
    arrays = [buffer.raw() for buffer in buffers]
    pieces: Packed = [pickle.dumps((outline, [len(array) for array in arrays]))]
    for array in arrays:
        pieces += [bytes(-len(pieces[-1]) % _ALIGNMENT), array]
    return pieces


def size_of(packed: Packed) -> int:
    """In bytes."""
    return sum(map(len, packed))


def _unpack(contents: memoryview) -> Any:
    """The value, whose arrays are views of `contents`. They are found from the end."""
    outline, sizes = pickle.loads(contents)
    end, arrays = len(contents), []
    for size in reversed(sizes):
        start = (end - size) // _ALIGNMENT * _ALIGNMENT
        arrays.append(contents[start : start + size])
        end = start
    return pickle.loads(outline, buffers=reversed(arrays))


class Files(ABC):
    """A way to keep objects on disk."""

    changes_in_place: ClassVar[bool]  # whether changes to the arrays of a loaded value go to its file

    def dump(self, packed: Packed, path: Path) -> None:
        """Write a file that only its owner can read. It appears whole or not at all."""
        draft = path.with_name(uuid4().hex)
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            self._write(packed, file)
        draft.replace(path)

    @abstractmethod
    def _write(self, packed: Packed, file: BinaryIO) -> None: ...

    @abstractmethod
    def read(self, path: Path) -> Any:
        """The value that was packed, in this process's own memory. FileNotFoundError: there is none."""

    def load(self, path: Path) -> Any:
        """As `read`, in the way that is fastest for a file that is used again and again."""
        return self.read(path)


class MappedFiles(Files):
    """Plain files. Mappings are kept while memory allows, as a new one must fault in every page again."""

    changes_in_place = True

    def _write(self, packed: Packed, file: BinaryIO) -> None:
        file.writelines(packed)

    def read(self, path: Path) -> Any:
        return _unpack(np.fromfile(path, np.uint8).data)

    def load(self, path: Path) -> Any:
        if (value := memory.mapped.get(_inode(path.stat()))) is None:
            with path.open("r+b") as file:
                contents = memoryview(mmap.mmap(file.fileno(), 0))
                memory.mapped.put(_inode(os.fstat(file.fileno())), value := _unpack(contents), len(contents))
        return value


def _inode(status: os.stat_result) -> tuple[int, int]:
    """A rename keeps it, and a live mapping reserves it."""
    return status.st_dev, status.st_ino


@dataclass(frozen=True)
class EncryptedFiles(Files):
    """Files under AES-GCM. The key is made for one fit, and travels with its tasks."""

    key: bytes = field(default_factory=lambda: os.urandom(32), repr=False)

    changes_in_place = False

    def _write(self, packed: Packed, file: BinaryIO) -> None:
        file.write(nonce := os.urandom(_NONCE_BYTES))
        encryptor = self._cipher(nonce).encryptor()
        for piece in packed:
            for start in range(0, len(piece), _CIPHER_BYTES):
                file.write(encryptor.update(piece[start : start + _CIPHER_BYTES]))
        file.write(encryptor.finalize() + encryptor.tag)

    def read(self, path: Path) -> Any:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size - _NONCE_BYTES - _TAG_BYTES
            decryptor = self._cipher(file.read(_NONCE_BYTES)).decryptor()
            contents = aligned((size + _ALIGNMENT,), np.uint8).data  # the cipher asks for room to spare
            for start in range(0, size, _CIPHER_BYTES):
                decryptor.update_into(file.read(min(_CIPHER_BYTES, size - start)), contents[start:])
            decryptor.finalize_with_tag(file.read())
        return _unpack(contents[:size])

    def _cipher(self, nonce: bytes) -> Any:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        return Cipher(algorithms.AES(self.key), modes.GCM(nonce))


def discard(path: Path) -> None:
    """Delete a file or a folder, and free the space even if an idle worker still maps it."""
    with suppress(OSError):  # another worker may be at it too
        if path.is_dir():
            for entry in path.iterdir():
                discard(entry)
            path.rmdir()
            return
        with path.open("r+b") as file:
            memory.mapped.drop(_inode(os.fstat(file.fileno())))
            path.unlink()
            file.truncate(0)
