"""One model per group as lines of text: a line for each group, which holds that model as `model_format` writes it."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from kmeans_spark.api.groups import GroupedContents
from kmeans_spark.api.model_format import from_lines, to_lines


def groups_to_lines(contents: GroupedContents) -> tuple[dict[str, Any], list[str]]:
    """The model's part of the metadata, and the lines of data."""
    lines = []
    for number, (group, model) in enumerate(contents.models.items()):
        description, data = to_lines(model)
        lines.append(json.dumps({"number": number, "group": group, "model": description, "data": data}))
    return {"column": contents.column, "groups": len(lines), "sha256": _checksum(lines)}, lines


def groups_from_lines(described: dict[str, Any], lines: Sequence[str]) -> GroupedContents:
    """The inverse of `groups_to_lines`, with the lines in any order. Damage raises ValueError or KeyError."""
    if _checksum(lines) != described["sha256"]:
        raise ValueError("its checksum does not match")
    saved = sorted(map(json.loads, lines), key=lambda line: line["number"])
    models = {line["group"]: from_lines(line["model"], line["data"]) for line in saved}
    return GroupedContents(described["column"], models)


def _checksum(lines: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()
