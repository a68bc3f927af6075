"""One model per group. A group is known by the text of its value, as a category is. Nothing here needs Spark."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from kmeans_spark.api.model_format import ModelContents
from kmeans_spark.api.output_columns import OutputColumns
from kmeans_spark.errors import InputError
from kmeans_spark.features.encoding import EncodedColumn
from kmeans_spark.features.in_memory.categories import CategoryFinder
from kmeans_spark.kernels.arrays import Ints

_ROWS_PER_GROUP, _MAX_BATCH_VALUES = 500, 1 << 22
_MAX_PREPARED_WIDTH = 8192  # a batch of Spark's 10,000 rows then takes 650 MB

# From one array per input column to one array per output.
OutputFunction: TypeAlias = Callable[[Sequence[pa.Array]], list[pa.Array]]


@dataclass(frozen=True)
class GroupedContents:
    """What a fit learned of each group. Each has its own centroids, categories and scaling."""

    column: str
    models: Mapping[str, ModelContents]

    @cached_property
    def columns(self) -> tuple[EncodedColumn, ...]:
        """The feature columns, with the categories of all the groups; then the column of groups."""
        merged = []
        for versions in zip(*(model.preparation.encoding.columns for model in self.models.values()), strict=True):
            categories = tuple(sorted({category for column in versions for category in column.categories}))
            merged.append(replace(versions[0], categories=categories, width=len(categories) or versions[0].width))
        return (*merged, EncodedColumn(self.column, "category", len(self.models), tuple(self.models)))

    def model_of(self, value: Any) -> ModelContents:
        """The model of one group, given its value or the text of that."""
        if (group := self._find_groups(pa.array([value]))[0].as_py()) is None:
            raise InputError(f"There is no model for the group {value!r} of column '{self.column}'.")
        return self.models[group]

    @cached_property
    def _find_groups(self) -> CategoryFinder:
        return CategoryFinder(self.column, list(self.models))


Contents: TypeAlias = ModelContents | GroupedContents


def single(contents: Contents) -> ModelContents:
    """The contents of an ordinary model. All that has no meaning for groups is refused here."""
    if isinstance(contents, GroupedContents):
        raise InputError(
            f"This needs a single model, and there is one for each group of column '{contents.column}'. "
            "Take one with model.group(value)."
        )
    return contents


def grouped(contents: Contents) -> GroupedContents:
    """The contents of a model that has groups."""
    if not isinstance(contents, GroupedContents):
        raise InputError("This model has no groups: it was fitted without groupCol.")
    return contents


def group_names(contents: Contents) -> list[str]:
    """The groups that have a model; none for an ordinary model."""
    return list(contents.models) if isinstance(contents, GroupedContents) else []


def models_in(contents: Contents) -> list[ModelContents]:
    """The model of each group, or the only one."""
    return list(contents.models.values()) if isinstance(contents, GroupedContents) else [contents]


def input_columns(contents: Contents) -> tuple[EncodedColumn, ...]:
    """The columns that a model reads, in the order in which its `output_function` takes them."""
    return contents.columns if isinstance(contents, GroupedContents) else contents.preparation.encoding.columns


def output_function(contents: Contents, outputs: Sequence[str], params: Mapping[str, Any]) -> OutputFunction:
    """The function that gives a batch of rows these outputs."""
    if isinstance(contents, GroupedContents):
        return _ByGroup({group: output_function(model, outputs, params) for group, model in contents.models.items()})
    if "prepared" in outputs and (width := contents.preparation.encoding.width) > _MAX_PREPARED_WIDTH:
        raise InputError(f"preparedCol is dense, so it takes up to {_MAX_PREPARED_WIDTH:,} features, not {width:,}.")
    return OutputColumns(contents.preparation, contents.assigner, outputs, params["overlap"], params["nearest"])


def batch_rows(contents: Contents) -> int:
    """How many rows `output_function` should get at once. It takes a step for each group that is among them."""
    models = models_in(contents)
    values_per_row = max(sum(model.centroids.shape) for model in models)  # its features, and an output per cluster
    return min(_ROWS_PER_GROUP * (len(models) - 1), _MAX_BATCH_VALUES // values_per_row)


def rows_by_group(groups: pa.StringArray) -> Iterator[tuple[str, Ints]]:
    """Each group with the indices of its rows, in their order. A row whose group is null is in none."""
    encoded = groups.dictionary_encode()
    codes = np.asarray(encoded.indices.fill_null(-1))
    order = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[order], np.arange(len(encoded.dictionary)))
    return zip(encoded.dictionary.to_pylist(), np.split(order, starts)[1:], strict=True)


@dataclass(frozen=True)
class _ByGroup:
    """Hands each group's rows to its own function. Rows of any other group get nulls."""

    functions: Mapping[str, OutputFunction]

    def __call__(self, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        *features, groups = arrays
        found = [(group, rows) for group, rows in rows_by_group(groups.cast(pa.string())) if group in self.functions]
        found = found or [(next(iter(self.functions)), np.zeros(0, np.int64))]  # for the types of the outputs
        order = np.concatenate([rows for _, rows in found])
        features, parts, start = [array.take(order) for array in features], [], 0
        for group, rows in found:
            parts.append(self.functions[group]([array.slice(start, len(rows)) for array in features]))
            start += len(rows)
        picks = np.full(len(groups), -1)
        picks[order] = np.arange(len(order))
        return [pa.concat_arrays(pieces).take(pa.array(picks, mask=picks < 0)) for pieces in zip(*parts, strict=True)]
