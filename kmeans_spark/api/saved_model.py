"""The folder of a saved model: what goes in it, how it is checked, and opening and saving it with no Spark."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn, TypeAlias
from uuid import uuid4

import numpy as np

from kmeans_spark import __version__
from kmeans_spark.api.fit_request import feature_options
from kmeans_spark.api.group_format import groups_from_lines, groups_to_lines
from kmeans_spark.api.groups import Contents, GroupedContents, models_in
from kmeans_spark.api.model_format import (
    FORMAT_VERSION,
    ModelContents,
    from_lines,
    params_metadata,
    saved_params,
    to_lines,
)
from kmeans_spark.errors import InputError
from kmeans_spark.features.encoding import FeatureOptions

Folders: TypeAlias = dict[str, list[list[str]]]  # by folder, the lines of each of its files
ReadLines: TypeAlias = Callable[[str], list[str]]  # from a folder to the lines of its files; none if it is absent

MLLIB_MODEL = "org.apache.spark.ml.clustering.KMeansModel"
_CHARACTERS_PER_FILE = 22_000_000  # so that no step holds a whole large model once more


def open_model(path: str | os.PathLike[str]) -> tuple[Contents, dict[str, Any]]:
    """The contents and the set parameters of a saved model, or of the output folder of a fit, on this machine.

    The contents read the columns that the parameters name. It needs neither pyspark nor Java.
    """
    root = Path(path).expanduser()
    if not root.exists():
        hint = " Without Spark, only this machine's files can be read: copy the folder here." * ("://" in str(path))
        raise InputError(f"There is no saved model at {path}: it does not exist.{hint}")
    folder = str(root / "model" if (root / "model/metadata").exists() else root)
    with refusing_damage(folder):
        metadata = read_metadata(folder, _local_lines)
        if metadata["class"] == MLLIB_MODEL:
            raise InputError(f"{folder} holds MLlib's model. In Spark, open it with KMeansModel.load and save that.")
        check_format(folder, metadata, has_contents=True)
        params = saved_params(metadata)
        return renamed(read_contents(folder, metadata, _local_lines), params), params


def save_model(path: str | os.PathLike[str], contents: Contents, given: Mapping[str, Any], overwrite: bool) -> None:
    """Write on this machine what `KMeansModel.save` writes. Only a saved model is ever replaced."""
    target = Path(path).expanduser().resolve()
    if "://" in str(path):
        raise InputError(f"Without Spark, a model can be saved only on this machine, and not at {path}.")
    if replacing := target.is_file() or any(target.glob("*")):
        if not (target / "metadata").is_dir() or {entry.name for entry in target.iterdir()} - {"data", "metadata"}:
            raise FileExistsError(f"Path {path} already exists, and holds something other than a model.")
        if not overwrite:
            raise FileExistsError(f"Path {path} already exists. To replace it, use save(path, overwrite=True).")
    header = {"class": "kmeans_spark.KMeansModel", "uid": f"KMeans_{uuid4().hex[:12]}", "defaultParamMap": {}}
    target.parent.mkdir(parents=True, exist_ok=True)
    # The new model is whole, beside the old one, before the old one goes.
    with TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
        for name, content in files_of(to_folders(header, given, contents)):
            (file := Path(scratch, "new", name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        if replacing:
            target.rename(Path(scratch, "old"))
        Path(scratch, "new").replace(target)


def renamed(contents: Contents, given: Mapping[str, Any]) -> Contents:
    """The contents with the columns that the parameters name, which replace the fit's in order."""
    if isinstance(contents, GroupedContents) != bool(given.get("groupCol")):
        raise InputError("Only a new fit can give a model groups or take them away. Set groupCol and fit again.")
    wanted = feature_options(given)
    if isinstance(contents, GroupedContents):
        models = {group: _renamed(model, wanted) for group, model in contents.models.items()}
        return GroupedContents(given["groupCol"], models)
    return _renamed(contents, wanted)


def _renamed(contents: ModelContents, wanted: FeatureOptions) -> ModelContents:
    encoding, names = contents.preparation.encoding, wanted.names
    if len(wanted.location) != len(encoding.location):
        refuse_other_preparation()
    if len(names) != len(encoding.columns):
        raise InputError(f"The model was fitted on {len(encoding.columns)} columns, and is now given {len(names)}.")
    if tuple(names) == contents.preparation.columns:
        return contents
    columns = (replace(column, name=name) for column, name in zip(encoding.columns, names, strict=True))
    preparation = replace(contents.preparation, encoding=replace(encoding, columns=tuple(columns)))
    return replace(contents, preparation=preparation)


def refuse_other_preparation() -> NoReturn:
    """Raise the error for a change that only a new fit can make."""
    raise InputError("A model's distance, limits and preparation of features cannot change. Set them and fit again.")


def to_folders(header: Mapping[str, Any], given: Mapping[str, Any], contents: Contents | None) -> Folders:
    """A model or, with no contents, an estimator. `header`: the class, uid and defaults that pyspark.ml expects."""
    metadata = {**header, "version": __version__, "timestamp": int(time.time() * 1000)}
    metadata |= params_metadata(given, models_in(contents)[0] if contents else None)
    if given.get("groupCol") or isinstance(contents, GroupedContents):
        metadata["formatVersion"] = 2  # so that release 1.0, which knows of no groups, refuses it
    folders = {}
    if contents:
        saved = groups_to_lines(contents) if isinstance(contents, GroupedContents) else to_lines(contents)
        metadata["model"], lines = saved
        ends = np.cumsum([len(line) for line in lines]) // _CHARACTERS_PER_FILE
        folders["data"] = [lines[first:end] for first, end in pairwise([0, *np.flatnonzero(np.diff(ends)) + 1, None])]
    folders["metadata"] = [[json.dumps(metadata, default=np.ndarray.tolist)]]
    return folders


def files_of(folders: Folders) -> Iterator[tuple[str, bytes]]:
    """The path of each file within the model's folder, and its content."""
    for name, parts in folders.items():
        for number, lines in enumerate(parts):
            yield f"{name}/part-{number:05}", "\n".join([*lines, ""]).encode()


def read_metadata(path: str, read_lines: ReadLines) -> dict[str, Any]:
    """The metadata of the model or estimator at `path`."""
    if not (head := read_lines(f"{path}/metadata")):
        raise InputError(f"There is no saved model at {path}.")
    metadata: dict[str, Any] = json.loads(head[0])
    return metadata


def check_format(path: str, metadata: Mapping[str, Any], has_contents: bool) -> None:
    """Refuse a newer format, another library's stage, and a model for an estimator or the reverse."""
    is_foreign = "formatVersion" not in metadata and metadata["class"].startswith(("org.apache", "pyspark"))
    if not is_foreign and metadata["formatVersion"] > FORMAT_VERSION:
        raise InputError(
            f"The model at {path} has format version {metadata['formatVersion']}, and kmeans-spark "
            f"{__version__} reads up to {FORMAT_VERSION}. Upgrade kmeans-spark."
        )
    if is_foreign or ("model" in metadata) != has_contents:
        raise InputError(f"{path} holds a {metadata['class']}. Load it with that class.")


def read_contents(path: str, metadata: Mapping[str, Any], read_lines: ReadLines) -> Contents:
    """What the fit of the model at `path` learned."""
    parse = groups_from_lines if "groups" in metadata["model"] else from_lines
    return parse(metadata["model"], read_lines(f"{path}/data"))


@contextmanager
def refusing_damage(path: str) -> Iterator[None]:
    """Turn what goes wrong in reading a model's text into one plain error."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(f"The model at {path} is damaged: {cause}. Restore it, or fit again.") from None


def _local_lines(folder: str) -> list[str]:
    parts = sorted(Path(folder).glob("part-*"))
    return [line for part in parts for line in part.read_text("utf-8", errors="replace").splitlines()]
