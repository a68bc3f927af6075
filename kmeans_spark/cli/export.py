"""The `export` command. It needs neither Java nor pyspark."""

import shutil
import sys
from pathlib import Path
from uuid import uuid4

from kmeans_spark.api.groups import single
from kmeans_spark.api.saved_model import open_model
from kmeans_spark.cli.arguments import Arguments
from kmeans_spark.cli.session import SetupError
from kmeans_spark.errors import InputError
from kmeans_spark.export import to_onnx, to_sql


def run(arguments: Arguments) -> None:
    """Write the model as SQL or ONNX to the output file or, with none, to standard output."""
    path = None if arguments.output is None else _destination(arguments.output, arguments.overwrite)
    content = _exported(arguments)
    if path is None:
        sys.stdout.buffer.write(content)  # as bytes, since a name that the terminal cannot show must stay whole
        sys.stdout.buffer.flush()
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        (_replace if arguments.overwrite and path.exists() else _create)(path, content)
    except OSError as failure:
        raise SetupError(f"cannot write {arguments.output}: {failure.strerror}") from None


def _exported(arguments: Arguments) -> bytes:
    opened, params = open_model(arguments.model)
    contents = single(opened)
    if arguments.to == "sql":
        return to_sql(contents, params, arguments.table or "input", arguments.dialect, trim=True).encode()
    try:
        return bytes(to_onnx(contents, params).SerializeToString())
    except ModuleNotFoundError as failure:
        raise SetupError(str(failure)) from None


def _destination(output: str, overwrite: bool) -> Path:
    """The file to write, with links followed, if writing it would lose nothing that was not given up."""
    if "://" in output:
        raise InputError(f"--output {output} is not on this machine: export to a local file, and copy that")
    path = Path(output)
    if output.endswith("/") or (path.exists() and not path.is_file()):
        raise InputError(f"--output {output} is not a plain file: give the name of a file to write")
    if path.exists() and not overwrite:
        raise InputError(f"{output} already exists: pass --overwrite to replace it")
    return path.resolve()


def _create(path: Path, content: bytes) -> None:
    """Write a new file whole, or leave none."""
    path.touch(exist_ok=False)
    try:
        path.write_bytes(content)
    except BaseException:
        path.unlink()
        raise


def _replace(path: Path, content: bytes) -> None:
    """The new file is whole before the old one goes."""
    draft = path.with_name(f".kmeans-spark-{uuid4().hex[:8]}")
    _create(draft, content)
    try:
        shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
