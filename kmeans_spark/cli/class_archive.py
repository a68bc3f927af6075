"""An archive of Spark's classes, ready for the JVM to map, which takes seconds off every local run.

Making one takes most of a minute, so a machine that runs once makes none. The second fit lists the classes that it
loads, and leaves behind a process of the lowest priority to archive them. The JVM itself passes over an archive that
does not match its jars.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from kmeans_spark.cli.arguments import Arguments
from kmeans_spark.kernels.machine_code import MachineCode
from kmeans_spark.machine import memory_bytes

_KEPT = 2  # archives, of about 200 MB each
_MIN_MEMORY, _MIN_FREE_DISK = 4 << 30, 2 << 30
_SECONDS_BETWEEN_TRIES = 7 * 24 * 3600
_SHAPING_THE_JVM = ("SPARK_HOME", "SPARK_CONF_DIR", "SPARK_DIST_CLASSPATH", "HADOOP_CONF_DIR", "PYSPARK_SUBMIT_ARGS")
# The JVM could crash on half an archive, so it gets its name only once it is whole.
_DUMP = 'key=$1; shift; "$@" && mv -f "$key.draft" "$key.jsa"; rm -f "$key.draft" "$key.classes"'


class ClassArchive:
    """That of this Java and this Spark. Its files are named KEY.seen, .tried, .classes, .draft and .jsa, in turn."""

    def __init__(self, arguments: Arguments) -> None:
        has_own_jvm = any(name.endswith(("JavaOptions", "ClassPath")) for name in arguments.spark_settings)
        self._folder = None if has_own_jvm or sys.platform == "win32" else archive_folder()
        self._may_list, self._is_listing = arguments.command != "predict", False  # a fit loads more classes
        self._key = _key()

    def java_option(self) -> str:
        """What the JVM of this run starts with: the archive, an order to list its classes, or nothing."""
        if self._folder is None or set(str(self._folder)) & set('"\\'):
            return ""
        with suppress(OSError):
            if self._file("jsa").exists():
                return f'"-XX:SharedArchiveFile={self._file("jsa")}"'
            if not self._file("seen").exists():
                self._file("seen").touch()
            elif self._may_list and self._claim():
                self._is_listing = True
                return f'"-XX:DumpLoadedClassList={self._file("classes")}"'
        return ""

    @contextmanager
    def made_afterwards(self, java_home: str, class_path: str) -> Iterator[None]:
        """If this run lists its classes and the block ends well, start archiving them."""
        try:
            yield
        except BaseException:
            for suffix in ("classes", "tried") if self._is_listing else ():
                self._file(suffix).unlink(missing_ok=True)
            raise
        if self._is_listing:
            with suppress(OSError):
                self._start_dump(java_home, class_path)

    def _claim(self) -> bool:
        """Only one run makes the archive. Where that fails, as with Java 8, it is seldom tried again."""
        tried = self._file("tried")
        if (memory_bytes() or _MIN_MEMORY) < _MIN_MEMORY or shutil.disk_usage(tried.parent).free < _MIN_FREE_DISK:
            return False
        if tried.exists() and tried.stat().st_mtime < time.time() - _SECONDS_BETWEEN_TRIES:
            tried.unlink()
        tried.touch(exist_ok=False)
        return True

    def _start_dump(self, java_home: str, class_path: str) -> None:
        classes = self._file("classes")
        listed = classes.read_bytes()
        classes.unlink()  # the JVM is still writing to it, and may be in the middle of a line
        classes.write_bytes(listed[: listed.rfind(b"\n") + 1])
        newest_first = sorted(classes.parent.glob("*.jsa"), key=lambda file: -file.stat().st_mtime)
        for old in newest_first[_KEPT - 1 :]:
            old.unlink()
        java = [f"{java_home}/bin/java", "-Xshare:dump", "-XX:+UseSerialGC", "-cp", class_path]
        java += [f"-XX:SharedClassListFile={classes}", f"-XX:SharedArchiveFile={self._file('draft')}"]
        command, quiet = ["nice", "-n", "19", "sh", "-c", _DUMP, "sh", self._key, *java], subprocess.DEVNULL
        subprocess.Popen(command, cwd=classes.parent, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)

    def _file(self, suffix: str) -> Path:
        assert self._folder is not None
        return self._folder / f"{self._key}.{suffix}"


def archive_folder() -> Path | None:
    """Beside the compiled kernels, and as private."""
    return MachineCode("java", preferred_root="").folder


def _key() -> str:
    """It changes when Java or Spark is replaced."""
    home, pyspark = os.environ.get("JAVA_HOME"), find_spec("pyspark")
    java = f"{home}/bin/java" if home else shutil.which("java")
    files = [java, pyspark and pyspark.origin, f"{os.environ.get('SPARK_HOME')}/jars"]
    stamps = [(Path(file).resolve(), Path(file).stat().st_mtime) for file in files if file and Path(file).exists()]
    return hashlib.sha256(repr((stamps, [*map(os.environ.get, _SHAPING_THE_JVM)])).encode()).hexdigest()[:16]
