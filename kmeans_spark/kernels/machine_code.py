"""Where compiled kernels are kept. Loading one runs it, so none is taken from a place that others can write."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from importlib import resources
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_IN_PACKAGE = "compiled"
_LOCK, _DRAFT = ".lock", ".draft"


class MachineCode:
    """Files that belong to one `key`, which stands for all that machine code depends on.

    They are written to a folder of the user's own. The package may hold a copy, which is as trusted as its source.
    """

    def __init__(self, key: str, preferred_root: str) -> None:
        self._key, self._preferred_root = key, preferred_root

    @cached_property
    def folder(self) -> Path | None:
        """The first that is ours alone and takes a file. An executor may have only its application's scratch space."""
        roots = [
            self._preferred_root,
            os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"),  # noqa: PTH111 (never raises)
            os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0],
        ]
        for root in filter(os.path.isabs, roots):
            folder = Path(root, "kmeans-spark", self._key)
            with suppress(OSError):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                if _is_ours_alone(folder.stat()):
                    tempfile.TemporaryFile(dir=folder).close()
                    return folder
        return None

    def read(self, name: str) -> bytes | None:
        """A file, from the package or else from the folder."""
        packaged = resources.files(__package__) / _IN_PACKAGE / self._key / name
        with suppress(OSError):
            if packaged.is_file():
                return packaged.read_bytes()
        if self.folder is not None:
            # The open file is checked too, since whoever can write above the folder can put another in its place.
            with suppress(OSError), (self.folder / name).open("rb") as file:
                return file.read() if _is_ours_alone(os.fstat(file.fileno())) else None
        return None

    def write(self, name: str, content: bytes) -> None:
        """Keep a file whole, or not at all: a full disk costs only compiling again."""
        if self.folder is not None:
            with suppress(OSError):
                with tempfile.NamedTemporaryFile(suffix=_DRAFT, dir=self.folder, delete=False) as draft:
                    draft.write(content)
                Path(draft.name).replace(self.folder / name)

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """Wait for any other process that holds this name, where the system has locks."""
        with ExitStack() as held:
            if self.folder is not None and sys.platform != "win32":
                with suppress(OSError):
                    fcntl.flock(held.enter_context((self.folder / (name + _LOCK)).open("a")), fcntl.LOCK_EX)
            yield

    def copy_into_package(self) -> Path:
        """Add the folder's files to the package, in place of any for another key. Returns where they now are."""
        if self.folder is None:
            raise OSError("there is no folder to compile into: name one with NUMBA_CACHE_DIR")
        target = Path(__file__).with_name(_IN_PACKAGE) / self._key
        target.mkdir(parents=True, exist_ok=True)
        for other in set(target.parent.iterdir()) - {target}:
            shutil.rmtree(other)
        for file in self.folder.iterdir():
            if file.suffix not in (_LOCK, _DRAFT) and (content := self.read(file.name)) is not None:
                (target / file.name).write_bytes(content)
        return target


def _is_ours_alone(status: os.stat_result) -> bool:
    if sys.platform == "win32":  # where a user's folders are private, and modes mean nothing
        return True
    return status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
