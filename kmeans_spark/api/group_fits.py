"""Fitting one model per group in memory, and adding up what the fits found. Nothing here needs Spark."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from kmeans_spark.api.fit_request import FitRequest
from kmeans_spark.api.groups import GroupedContents, rows_by_group
from kmeans_spark.api.memory_fit import fit_in_memory
from kmeans_spark.api.model_format import ModelContents
from kmeans_spark.api.training import FitResult
from kmeans_spark.errors import InputError
from kmeans_spark.features.in_memory.categories import in_natural_order
from kmeans_spark.option_names import option

MAX_GROUPS = 100_000
_NOTHING_TO_FIT = re.compile("There are no rows to cluster.*|Column .* is empty, so it has no categories.")
_GROUPS_NAMED = 3


@dataclass(frozen=True)
class GroupFit:
    """One group's model, and how its fit went."""

    contents: ModelContents
    iterations: int
    converged: bool
    unusable_rows: int
    is_short_of_rows: bool  # it has fewer clusters than were asked for

    @classmethod
    def of(cls, result: FitResult) -> "GroupFit":
        """The part of a result that is small enough to keep for every group."""
        found = result.clustering
        is_short = len(found.sizes) < result.options.ks[0]
        return cls(result.contents, len(found.history), found.converged, result.unusable_rows, is_short)


@dataclass(frozen=True)
class GroupedResult:
    """All that the fits of the groups found."""

    column: str
    fits: Mapping[str, GroupFit]
    rows: int  # with those that have no group, or whose group has no model
    without_model: tuple[str, ...]  # groups that have nothing to fit

    @classmethod
    def of(cls, column: str, fits: Mapping[str, GroupFit | None], rows: int) -> "GroupedResult":
        """With the groups in their natural order. None stands for a group that has nothing to fit."""
        order = in_natural_order(fits)
        if not (fitted := {group: fit for group in order if (fit := fits[group])}):
            cause = f"no group of column '{column}' has a usable row" if rows else "the input is empty"
            raise InputError(f"There are no rows to cluster: {cause}.")
        return cls(column, fitted, rows, tuple(group for group in order if group not in fitted))

    @cached_property
    def contents(self) -> GroupedContents:
        """The part that a model keeps."""
        return GroupedContents(self.column, {group: fit.contents for group, fit in self.fits.items()})

    @property
    def cost(self) -> float:
        """The sum of the groups' costs, each in its own units."""
        return sum(fit.contents.training.cost for fit in self.fits.values())

    @property
    def unusable_rows(self) -> int:
        """The rows that get no cluster."""
        return self.rows - sum(fit.contents.training.rows - fit.unusable_rows for fit in self.fits.values())

    def notices(self) -> Iterator[str]:
        """A notice for each way in which some fits did not go as asked."""
        if short := [group for group, fit in self.fits.items() if fit.is_short_of_rows]:
            yield f"Groups with fewer distinct rows than k have fewer clusters: {_some(short)}."
        if stopped := [group for group, fit in self.fits.items() if fit.iterations and not fit.converged]:
            yield f"Groups that stopped without converging: {_some(stopped)}. Raise {option('--max-iter')} to go on."
        if self.without_model:
            empty = _some(list(self.without_model))
            yield f"Groups with no usable row, or with an empty categorical column, have no model: {empty}."
        if count := self.unusable_rows:
            yield f"{count:,} of the rows got no cluster, for lack of a group or of usable features."


def check_grouping(column: str, request: FitRequest) -> None:
    """Refuse what has no meaning with one model per group."""
    groups = option("--group-column")
    if request.start or request.match:
        raise InputError(f"{groups} cannot be used with an earlier model ({option('--init')} or {option('--match')}).")
    if column.casefold() in map(str.casefold, [*request.features.names, request.weight or ""]):
        raise InputError(f"Column '{column}' is the {groups}, so it cannot also be a feature or the weights.")


def check_group_count(column: str, count: int) -> None:
    """Refuse more groups than a model can hold."""
    if count > MAX_GROUPS:
        raise InputError(
            f"Column '{column}' has over {MAX_GROUPS:,} groups, which is the limit. Check {option('--group-column')}."
        )


@contextmanager
def naming_group(group: str) -> Iterator[None]:
    """Say in which group bad input was found. A group with nothing to fit is no error: the block just ends."""
    try:
        yield
    except InputError as error:
        if not _NOTHING_TO_FIT.fullmatch(str(error)):
            raise InputError(f"In the group '{group}': {error}") from None


def fit_group(group: str, arrays: Mapping[str, pa.Array], request: FitRequest, cores: int) -> GroupFit | None:
    """The fit of one group's rows, or None if there is nothing to fit."""
    with naming_group(group):
        return GroupFit.of(fit_in_memory(arrays, request, cores))
    return None


def fit_groups_in_memory(arrays: Mapping[str, pa.Array], column: str, request: FitRequest, cores: int) -> GroupedResult:
    """A fit for each group. `arrays` holds the column of groups too, as text."""
    check_grouping(column, request)
    check_group_count(column, len(arrays[column].unique().drop_null()))
    fits = {
        group: fit_group(group, {name: array.take(rows) for name, array in arrays.items()}, request, cores)
        for group, rows in rows_by_group(arrays[column])
    }
    return GroupedResult.of(column, fits, len(arrays[column]))


def _some(groups: list[str]) -> str:
    more = f" and {len(groups) - _GROUPS_NAMED:,} more" if len(groups) > _GROUPS_NAMED else ""
    return ", ".join(f"'{group}'" for group in groups[:_GROUPS_NAMED]) + more
