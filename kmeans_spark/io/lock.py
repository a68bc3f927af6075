"""One run at a time on an output folder. A lock ends with its run, however that run ends."""

import errno
import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kmeans_spark.io.filesystem import Files

BEAT_SECONDS = 3.0
_BEATS_UNTIL_DEAD = 5


def acquire(files: Files, path: str, release: ExitStack) -> Callable[[], bool]:
    """Lock until `release` closes, and return a test that the lock is still ours. BlockingIOError if it is held."""
    local = files.local_path(path)
    if local is not None and sys.platform != "win32":
        try:
            return release.enter_context(_kernel_lock(local))
        except OSError as failure:
            if failure.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):  # some mounts have no locks
                raise
    return release.enter_context(_heartbeat(files, path))


@contextmanager
def _kernel_lock(path: Path) -> Iterator[Callable[[], bool]]:
    import fcntl

    def is_ours() -> bool:
        return path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno()))

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not is_ours():  # its last holder removed the file between our opening and locking it
            raise BlockingIOError
        yield is_ours
        if is_ours():
            path.unlink()


@contextmanager
def _heartbeat(files: Files, path: str) -> Iterator[Callable[[], bool]]:
    """The lock names its holder, who keeps rewriting a second file. A rival watches both, so no clocks need agree.

    The lock itself is written once: on HDFS, a file that is being rewritten is briefly empty.
    """
    token, released, beats = uuid.uuid4().hex.encode(), threading.Event(), f"{path}-beat"

    def is_ours() -> bool:
        return files.exists(path) and files.read(path) == token

    def beat() -> None:
        while not released.wait(BEAT_SECONDS):
            with suppress(OSError):  # a store that is briefly away must not end the heartbeat
                if is_ours():
                    files.write(beats, uuid.uuid4().hex.encode())

    _wait_until_free(files, path, beats)
    files.write(path, token)
    beater = threading.Thread(target=beat, daemon=True)
    beater.start()
    yield is_ours
    released.set()
    beater.join()
    if is_ours():
        files.delete(beats)
        files.delete(path)


def _wait_until_free(files: Files, path: str, beats: str) -> None:
    """Return once the lock is gone or its holder has long been silent. BlockingIOError at any sign of life."""
    first = _content(files, path), _content(files, beats)
    for _ in range(_BEATS_UNTIL_DEAD):
        if not files.exists(path):
            return
        time.sleep(BEAT_SECONDS)
        if (_content(files, path), _content(files, beats)) != first and files.exists(path):
            raise BlockingIOError


def _content(files: Files, path: str) -> bytes | None:
    """None for a file that is absent, or that cannot be read because its writer has not closed it."""
    with suppress(OSError):
        return files.read(path)
    return None
