"""The library's parameters under scikit-learn's names. They come from the table in `kmeans_spark.options`."""

import inspect
import re
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from kmeans_spark.errors import InputError
from kmeans_spark.options import BY_PARAM, MLLIB_ONLY

_SCIKIT_LEARN_NAMES = {"k": "n_clusters", "seed": "random_state"}
# The library's name of each local parameter.
LIBRARY_NAMES = {
    _SCIKIT_LEARN_NAMES.get(name) or re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name): name
    for name, option in BY_PARAM.items()
    if option not in MLLIB_ONLY
}
_LOCAL_NAMES = {library: local for local, library in LIBRARY_NAMES.items() if library not in ("k", local)}
# These two are here so that a program written for scikit-learn needs only another import.
_ALIASES = {"init": "as init_mode or, given an array, initial_centroids", "n_init": "as runs"}
DEFAULTS: dict[str, Any] = (
    {local: BY_PARAM[library].default for local, library in LIBRARY_NAMES.items()}
    | dict.fromkeys(_ALIASES)
    | {"n_clusters": 8, "random_state": None}
)


def signature() -> inspect.Signature:
    """That of the estimator's constructor, from which scikit-learn reads the parameters."""
    first, other = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    parameters = (
        inspect.Parameter(name, first if name == "n_clusters" else other, default=default)
        for name, default in DEFAULTS.items()
    )
    return inspect.Signature([inspect.Parameter("self", first), *parameters])


def parameter_list() -> str:
    """Every parameter with its default and its help, for a docstring."""
    helps = {local: in_local_words(BY_PARAM[library].help) for local, library in LIBRARY_NAMES.items()} | _ALIASES
    entries = (
        f"{name}={DEFAULTS[name]!r}\n{textwrap.indent(textwrap.fill(text, 90), '    ')}" for name, text in helps.items()
    )
    return "\n".join(["Parameters", "----------", *entries])


def library_params(values: Mapping[str, Any]) -> dict[str, Any]:
    """These local parameters by their names in the library, as plain Python values. None leaves one unset."""
    if unknown := [name for name in values if name not in LIBRARY_NAMES]:
        raise TypeError(f"There is no parameter '{unknown[0]}'.")
    params = {}
    for name, value in values.items():
        try:
            if value is not None:
                params[LIBRARY_NAMES[name]] = BY_PARAM[LIBRARY_NAMES[name]].type.convert(value)
        except TypeError as error:
            raise InputError(f"{name} {error}") from None
    return params


def estimator_params(values: Mapping[str, Any]) -> dict[str, Any]:
    """`library_params` for those of an estimator's parameters that differ from their defaults."""
    given = {name: value for name, value in values.items() if not _is_default(name, value)}
    if "initial_centroids" not in given:  # which would otherwise say how many clusters there are
        given["n_clusters"] = values["n_clusters"]
    meanings = {"init": "init_mode" if isinstance(given.get("init"), str) else "initial_centroids", "n_init": "runs"}
    for alias, name in meanings.items():
        if alias in given and name in given:
            raise InputError(f"{alias} is another name for {name}: give only one of them.")
        if alias in given and not (isinstance(value := given.pop(alias), str) and value == "auto"):
            given[name] = value
    if isinstance(generator := given.get("random_state"), np.random.RandomState | np.random.Generator):
        given["random_state"] = int.from_bytes(generator.bytes(4))
    return library_params(given)


def _is_default(name: str, value: Any) -> bool:
    return value is None or (type(value) is type(DEFAULTS[name]) and value == DEFAULTS[name])


def in_local_words(message: str) -> str:
    """A message with the library's parameters under their local names. Quoted names of columns are left alone."""
    message = re.sub("^k(?= must| is)", "n_clusters", message)
    return re.sub(r"(?<!')\b[a-z]+[A-Z]\w+\b(?!')", lambda word: _LOCAL_NAMES.get(word[0], word[0]), message)


@contextmanager
def local_errors() -> Iterator[None]:
    """Have errors name parameters as this package does."""
    try:
        yield
    except InputError as error:
        raise InputError(in_local_words(str(error))) from None
