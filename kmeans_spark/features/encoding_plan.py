"""From the options and a look at the columns to an encoding. The columns may be Spark's or in memory."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import NoReturn, Protocol

from kmeans_spark.errors import InputError
from kmeans_spark.features.encoding import EncodedColumn, Encoding, FeatureOptions
from kmeans_spark.option_names import option

MAX_CATEGORIES = 10_000
_MAX_FEATURES = 1 << 24


class Columns(Protocol):
    """What planning asks of the input."""

    def holds_arrays(self, name: str) -> bool:
        """True of arrays and vectors, and false of numbers and booleans. Any other type is refused."""

    def first_length(self, name: str) -> int | None:
        """The length of the first array that is not null. The others are checked as they are decoded."""

    def categories(self, names: Sequence[str], weight: str | None) -> list[list[str]]:
        """Each column's distinct values as text, less those with only weights of 0. It may stop past the limit."""


def plan(columns: Columns, options: FeatureOptions, weight: str | None) -> Encoding:
    """The encoding that the options give these columns."""
    _check(options)
    # Rows of weight 0 add no category, unless an unseen one would be an error when they are labelled.
    categories = _categories(columns, options.categorical, None if options.missing == "error" else weight)
    encoded = []
    for name in options.names:
        if name in categories:
            encoded.append(EncodedColumn(name, "category", len(categories[name]), categories[name]))
        elif name in options.location:
            is_latitude = name == options.location[0]
            encoded.append(EncodedColumn(name, "latitude") if is_latitude else EncodedColumn(name, "longitude", 2))
        elif columns.holds_arrays(name):
            encoded.append(EncodedColumn(name, "array", _width(columns, name), logged=name in options.logged))
        else:
            encoded.append(EncodedColumn(name, "number", logged=name in options.logged))
    encoding = Encoding(tuple(encoded), options.missing)
    if encoding.width > _MAX_FEATURES:
        raise InputError(f"There are {encoding.width:,} features; the limit is {_MAX_FEATURES:,}.")
    return encoding


def refuse_absent(name: str, known: Collection[str]) -> NoReturn:
    """Raise the error for a column that the input lacks."""
    similar = get_close_matches(name, known, 1)
    hint = f"Did you mean '{similar[0]}'?" if similar else f"The columns are: {', '.join(list(known)[:30])}."
    raise InputError(f"There is no column '{name}'. {hint}")


def refuse_type(name: str, type_name: str) -> NoReturn:
    """Raise the error for a column whose type cannot be a feature."""
    raise InputError(
        f"Column '{name}' is of type {type_name}; a feature must be a number, a boolean, an array "
        f"of numbers or a vector. To one-hot encode it, use {option('--categorical', [name])}."
    )


def check_kind(column: EncodedColumn, holds_arrays: bool, type_name: str) -> None:
    """Refuse arrays where the encoding has a number, and the reverse."""
    if holds_arrays != (column.kind == "array"):
        raise InputError(
            f"Column '{column.name}' is of type {type_name}, not a plain {'number' if holds_arrays else 'array'}."
        )


def _check(options: FeatureOptions) -> None:
    if not options.names:
        raise InputError("There are no features to cluster on: name numeric, array or vector columns.")
    if options.location and not len(options.location) == len({*options.location} - {*options.categorical}) == 2:
        raise InputError(
            f"{option('--location')} takes two columns of degrees, latitude and then longitude, that are not in "
            f"{option('--categorical')}; it has {', '.join(options.location)}."
        )
    for name in options.logged:
        if name not in options.columns or name in options.categorical + options.location:
            raise InputError(f"Column '{name}' is in {option('--log')} but is not a plain numeric feature.")


def _width(columns: Columns, name: str) -> int:
    if (length := columns.first_length(name)) is None:
        raise InputError(f"There are no rows to cluster: the input is empty, or column '{name}' is all null.")
    if not length:
        raise InputError(f"Column '{name}' has an array of length 0, so there are no features in it.")
    return length


def _categories(columns: Columns, names: Sequence[str], weight: str | None) -> dict[str, tuple[str, ...]]:
    if not (names := list(dict.fromkeys(names))):
        return {}
    found = {name: tuple(sorted(values)) for name, values in zip(names, columns.categories(names, weight), strict=True)}
    for name, categories in sorted(found.items(), key=lambda item: -len(item[1])):
        if len(categories) > MAX_CATEGORIES:
            raise InputError(f"Column '{name}' has over {MAX_CATEGORIES:,} categories, too many to one-hot encode.")
        if not categories:
            raise InputError(f"Column '{name}' is empty, so it has no categories.")
    return found
