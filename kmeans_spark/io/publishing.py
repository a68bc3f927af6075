"""The output folder holds the earlier result or the new one, whole, wherever a run is cut short.

A run writes its result under `_work/`, and commits by listing those files in a `_SUCCESS` beside them.
Publishing then takes the old `_SUCCESS` away, deletes the files that it lists, moves the new entries in,
and moves their `_SUCCESS` in last. Each step can be repeated, so the next run finishes what was cut.
A run that takes the lock over deletes what is staged, so a result is published only if it is still whole.
"""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from kmeans_spark.errors import InputError
from kmeans_spark.io import lock
from kmeans_spark.io.checkpoints import CheckpointFolder
from kmeans_spark.io.filesystem import Files, display

SUMMARY = "summary.json"
CENTROIDS = "centroids.csv"
CENTROIDS_PARQUET = "centroids.parquet"
PROFILES = "profiles.csv"
ASSIGNMENTS = "assignments"
ASSIGNMENTS_CSV = "assignments.csv"
MODEL = "model"
REPORT = "report.html"
SUCCESS = "_SUCCESS"
WORK = "_work"

_ENTRIES = (SUMMARY, CENTROIDS, CENTROIDS_PARQUET, PROFILES, ASSIGNMENTS, ASSIGNMENTS_CSV, MODEL, REPORT)
_WRITER = "kmeans-spark"
_STAGE_PREFIX = "kmeans-staged-"
_STARTED = "started"  # the first file of a staging folder: without it, the folder was deleted and made again


@dataclass(frozen=True)
class Stage:
    """Where a run writes its result before anyone sees it."""

    files: Files
    folder: str
    checkpoints: CheckpointFolder
    finished_earlier_publish: bool

    def path(self, entry: str) -> str:
        """Where an entry of the result is staged."""
        return f"{self.folder}/{entry}"

    def write(self, entry: str, content: bytes) -> None:
        """Stage one file."""
        self.files.write(self.path(entry), content)


@contextmanager
def publishing(files: Files, output: str, *, overwrite: bool) -> Iterator[Stage]:
    """Lock the output, and publish what the block stages if it ends without an error."""
    folder = _OutputFolder(files, files.qualify(output).rstrip("/"))
    with folder.locked() as is_ours:
        finished = folder.recover()
        folder.check_replaceable(overwrite)
        staging = f"{folder.work}/{_STAGE_PREFIX}{uuid.uuid4().hex}"
        try:
            folder.start(staging)
            yield Stage(files, staging, CheckpointFolder(files, folder.checkpoints), finished)
            if not is_ours():
                raise OSError(f"another run took over {display(folder.path)}; this one published nothing")
            folder.check_replaceable(overwrite)  # a long fit leaves time for files to appear
        except BaseException:
            with suppress(OSError):
                files.delete(staging)
            raise
        folder.commit(staging)
        if not folder.is_whole(staging):
            files.delete(staging)
            raise OSError(f"files were deleted from {display(folder.work)} during the run, so it published nothing")
        folder.publish(staging)
        files.delete(folder.checkpoints)


def refuse_overlap(files: Files, output: str, sources: Iterable[str], role: str) -> None:
    """An output may neither contain what is read nor lie within it."""
    target = files.resolve(output)
    for source in sources:
        read = files.resolve(source)
        if _within(read, target) or _within(target, read):
            relation = "is" if read == target else "contains" if _within(read, target) else "lies within"
            raise InputError(
                f"the output {output} {relation} the {role} {display(source)}: give --output a folder apart from it"
            )


def _within(inner: str, outer: str) -> bool:
    return f"{inner}/".startswith(outer.rstrip("/") + "/")


class _OutputFolder:
    def __init__(self, files: Files, path: str) -> None:
        self.files, self.path = files, path
        self.work = f"{path}/{WORK}"
        self.checkpoints = f"{self.work}/kmeans-checkpoints"
        self._success = f"{path}/{SUCCESS}"
        self._replaced = f"{self.work}/kmeans-replaced"

    @contextmanager
    def locked(self) -> Iterator[Callable[[], bool]]:
        release = ExitStack()
        with self._writing():
            found = self.files.entry(self.path)
            if found is not None and not found.is_folder:
                raise InputError(f"the output {display(self.path)} is a file: give --output a folder")
            try:
                is_ours = lock.acquire(self.files, f"{self.work}/kmeans-lock", release)
            except BlockingIOError:
                raise InputError(
                    f"another run is writing to {display(self.path)}: wait for it, or choose another --output"
                ) from None
        try:
            yield is_ours
        finally:
            with suppress(OSError):  # tidying up must not hide why the run ended
                release.close()
                self.files.delete_if_empty(self.work)
                if found is None:
                    self.files.delete_if_empty(self.path)

    def start(self, staging: str) -> None:
        """Make the staging folder. This also shows, before any work, that files can be written and deleted."""
        with self._writing():
            self.files.write(f"{staging}/probe", b"?")
            self.files.delete(f"{staging}/probe")
            self.files.write(f"{staging}/{_STARTED}", b"")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as failure:
            raise InputError(
                f"cannot write to {display(self.path)} ({failure.strerror or failure}): choose another --output"
            ) from None

    def recover(self) -> bool:
        """Finish a publish that was cut short, if there is one, and drop what was never committed."""
        finished = False
        for entry in self.files.children(self.work):
            if entry.name.startswith(_STAGE_PREFIX):
                if self.is_whole(entry.path):
                    self.publish(entry.path)
                    finished = True
                else:
                    self.files.delete(f"{entry.path}/{_STARTED}")  # first, as an object store deletes file by file
                    self.files.delete(entry.path)
        return finished

    def check_replaceable(self, overwrite: bool) -> None:
        ours = self._listed(self._success)
        if ours is not None and not overwrite:
            raise InputError(
                f"{display(self.path)} already holds a result: add --overwrite, or choose another --output"
            )
        known = set() if ours is None else {*ours, SUCCESS}
        for name in self._file_names(self.path, (*_ENTRIES, SUCCESS)):
            # Hidden files, such as a file browser leaves, are no part of any result, and stay.
            if name not in known and "/." not in name:
                raise InputError(
                    f"{display(self.path)}/{name} is in the way, and kmeans-spark did not write it: "
                    "move it, or choose another --output"
                )

    def commit(self, staging: str) -> None:
        """List the staged files in a _SUCCESS, unless some may have been deleted."""
        names = self._file_names(staging, _ENTRIES)
        if self.files.exists(f"{staging}/{_STARTED}"):
            listing = {"writer": _WRITER, "run": staging.rpartition(_STAGE_PREFIX)[2], "files": names}
            self.files.write(f"{staging}/{SUCCESS}", json.dumps(listing, indent=1).encode())

    def is_whole(self, staging: str) -> bool:
        """Whether the result was committed, and each of its files is still staged or has been moved in."""
        listed = self._listed(f"{staging}/{SUCCESS}")
        if listed is None:
            return False
        missing = set(listed).difference(self._file_names(staging, _ENTRIES))
        if missing and not self._holds_earlier_result(staging) and not self.files.exists(self._replaced):
            missing.difference_update(self._file_names(self.path, _ENTRIES))
        return not missing

    def _holds_earlier_result(self, staging: str) -> bool:
        # An object store moves by copying, so a cut can leave the new _SUCCESS in both places.
        files = self.files
        return files.exists(self._success) and files.read(self._success) != files.read(f"{staging}/{SUCCESS}")

    def publish(self, staging: str) -> None:
        files, committed = self.files, f"{staging}/{SUCCESS}"
        if self._holds_earlier_result(staging):
            self._move(self._success, self._replaced)
        self._delete_replaced()
        for entry in files.children(staging):
            if entry.name in _ENTRIES:
                self._move(entry.path, f"{self.path}/{entry.name}")
        self._move(committed, self._success)
        files.delete(staging)

    def _delete_replaced(self) -> None:
        listed = set(self._listed(self._replaced) or ())
        for entry in _ENTRIES if listed else ():
            present = self._file_names(self.path, (entry,))
            stale = [entry] if listed.issuperset(present) else listed.intersection(present)
            for name in stale:
                self.files.delete(f"{self.path}/{name}")
        self.files.delete(self._replaced)

    def _move(self, source: str, target: str) -> None:
        """Rename, or merge into a folder that is already there."""
        occupant = self.files.entry(target)
        if occupant is not None and occupant.is_folder:
            for child in self.files.children(source):
                self._move(child.path, f"{target}/{child.name}")
            return
        if occupant is not None:
            self.files.delete(target)
        self.files.rename(source, target)

    def _file_names(self, folder: str, entries: tuple[str, ...]) -> list[str]:
        """The files in or under these entries of the folder, relative to it."""
        names = []
        for entry in self.files.children(folder):
            if entry.name in entries:
                found = self.files.walk(entry.path) if entry.is_folder else [entry.path]
                names += [entry.name + path.removeprefix(entry.path) for path in found]
        return names

    def _listed(self, path: str) -> list[str] | None:
        """The files that a _SUCCESS lists; None unless it is there, whole and ours."""
        if not self.files.exists(path):
            return None
        with suppress(ValueError):
            match json.loads(self.files.read(path)):
                case {"writer": writer, "files": list(names)} if writer == _WRITER:
                    return names
        return None
