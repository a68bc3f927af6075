"""Which files an input names, and what format they are in."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote

from kmeans_spark.errors import InputError
from kmeans_spark.io.filesystem import Entry, Files, display

MAGIC_BYTES = 4096
FORMAT_BY_SUFFIX = {"csv": "csv", "tsv": "csv", "json": "json", "jsonl": "json", "ndjson": "json"}
FORMAT_BY_SUFFIX |= {"parquet": "parquet", "orc": "orc", "xlsx": "excel", "xlsm": "excel", "npy": "npy"}

COMPRESSED = (".gz", ".bz2", ".deflate", ".lz4", ".snappy", ".zst")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password: save it as .xlsx with no password, or as CSV",
    b"\x1f\x8b": "compressed with gzip: end its name in .gz",
    b"\xfd7zXZ": "compressed with xz, which Spark does not read: unpack it",
}


@dataclass(frozen=True)
class Source:
    """The files of an input."""

    roots: tuple[Entry, ...]  # what the user named, with any glob expanded
    files: tuple[Entry, ...]  # by path, without hidden and empty ones

    @property
    def paths(self) -> tuple[str, ...]:
        """The files' paths."""
        return tuple(file.path for file in self.files)

    @property
    def name(self) -> str:
        """The input, for a message."""
        return display(self.roots[0].path)

    def partitions(self, paths: Sequence[str], taken: Sequence[str] = ()) -> dict[str, list[str]]:
        """The columns that name=value folders add, with the value for each of these files."""
        columns: dict[str, list[str]] = {}
        for file, path in enumerate(paths if len(self.roots) == 1 else ()):
            for folder in path.removeprefix(self.roots[0].path).split("/")[:-1]:
                name, is_partition, value = map(unquote, folder.partition("="))
                if name and is_partition:
                    columns.setdefault(name, [""] * len(paths))[file] = "" if value == _NULL_PARTITION else value
        return {name: values for name, values in columns.items() if name.lower() not in map(str.lower, taken)}


def find_source(files: Files, source: str) -> Source:
    """The files that a path or glob names."""
    if not source:
        raise InputError("the input's name is empty: give a file, folder, glob or table:NAME")
    with plain_failure(f"cannot read {source}"):
        named = files.entry(source)
        roots = [named] if named else [entry for entry in files.glob(source) if not _is_hidden(entry)]
        found = {file.path: file for root in roots for file in _data_files(files, root) if file.size}
    if named and not named.is_folder and _is_hidden(named):
        raise InputError(f"Spark skips files whose names begin with _ or a dot: rename {source}")
    if not roots:
        raise InputError(f"no such file or folder: {source!r}")
    if not found:
        raise InputError(f"{source} is empty: there are no rows to read")
    return Source(tuple(roots), tuple(found.values()))


def find_format(path: str, start: bytes, stated: str | None) -> str:
    """One of FORMATS or "zip", by the file's extension or first bytes. A stated format may lie in a zip archive."""
    name = path.lower()
    suffix = (name.rpartition(".")[0] if name.endswith(COMPRESSED) else name).rpartition(".")[2]
    by_name = stated or FORMAT_BY_SUFFIX.get(suffix)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        if suffix in ("ods", "xlsb", "numbers"):
            raise InputError(f"{display(path)} is an .{suffix} workbook: save it as .xlsx or CSV")
        is_workbook = by_name == "excel" or re.search(rb"\[Content_Types\]\.xml|docProps/|xl/work", start)
        return "excel" if is_workbook and suffix != "zip" else "zip"
    for magic, what in _UNREADABLE.items():
        if start.startswith(magic):
            raise InputError(f"{display(path)} is {what}")
    if by_name:
        return by_name
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith(b"ORC") and b"\0" in start[:16]:
        return "orc"
    return "json" if start.lstrip().startswith(b"{") else "csv"


def read_start(files: Files, path: str, limit: int) -> bytes:
    """The first `limit` bytes of a file, decompressed."""
    with plain_failure(f"cannot read {display(path)}"):
        return files.head(path, limit)


def _data_files(files: Files, entry: Entry) -> list[Entry]:
    if not entry.is_folder:
        return [entry]
    children = files.children(entry.path)
    if any(child.name in ("_delta_log", ".hoodie") for child in children):
        # Its folder also holds the files of rows that were since deleted or replaced.
        raise InputError(f"{display(entry.path)} is a Delta or Hudi table: read it as table:NAME")
    return [file for child in children if not _is_hidden(child) for file in _data_files(files, child)]


def _is_hidden(entry: Entry) -> bool:
    """Spark skips _ and a dot. Excel keeps a ~$ file beside each workbook that is open."""
    return entry.name.startswith((".", "_", "~$")) and "=" not in entry.name


def listed(names: Sequence[str], limit: int = 8) -> str:
    """The first few names, for a message."""
    return ", ".join(map(repr, names[:limit])) + ", ..." * (len(names) > limit)


@contextmanager
def unreadable_as(
    what: str, name: str, advice: str = "check that it is whole, or name its format with --format"
) -> Iterator[None]:
    """A library's refusal of a file, as one line. A damaged file can make a parser raise nearly anything."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"cannot read {name} as {what} ({reason}): {advice}") from None


@contextmanager
def plain_failure(what: str, may_show_rows: bool = True) -> Iterator[None]:
    """Spark's refusal of an input, as one line. Its innermost cause is the one that names the problem.

    A parser's message can quote the input. Without `may_show_rows`, only the kind of error is given.
    """
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import AnalysisException

    try:
        yield
    except (AnalysisException, OSError) as error:
        raise InputError(f"{what}: {str(error).strip().splitlines()[0]}") from None
    except Py4JJavaError as error:
        cause = error.java_exception
        while cause.getCause() is not None:
            cause = cause.getCause()
        if not may_show_rows:
            kind = cause.getClass().getSimpleName()
            raise InputError(f"{what}: {kind}. Its details are withheld, as they may show an excluded column") from None
        raise InputError(f"{what}: {' '.join(str(cause.getMessage()).split())[:300]}") from None
