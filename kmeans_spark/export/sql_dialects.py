"""What the engines spell differently, and how users' names and text enter a query without becoming SQL."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from kmeans_spark.errors import InputError

_QUALIFIED_NAME = re.compile(r"\w+(\.\w+){1,2}")
# Spark fills in ${name} before it parses, even within quotes. An unset variable, which becomes nothing, breaks that up.
_VARIABLE, _BROKEN_VARIABLE = "${", "$${unset}{"


@dataclass(frozen=True)
class Dialect:
    """`element` and `length` are templates for an array; `index` counts from 0."""

    quote: str
    element: str
    length: str

    def name(self, name: str) -> str:
        """A column's name as an identifier, whatever it holds."""
        if "\0" in name:
            raise InputError(f"The name '{name}' holds a null character, which no query can. Rename it.")
        if self.quote == "`":
            name = name.replace(_VARIABLE, _BROKEN_VARIABLE)
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def table(self, name: str) -> str:
        """Plain words between dots, as in shop.customers, are a qualified name. Anything else is one name."""
        if not name:
            raise InputError("The table's name is empty.")
        return ".".join(map(self.name, name.split(".") if _QUALIFIED_NAME.fullmatch(name) else [name]))


DIALECTS = {
    "duckdb": Dialect('"', "{array}[{index} + 1]", "len({array})"),
    "sqlite": Dialect('"', "json_extract({array}, '$[{index}]')", "json_array_length({array})"),  # it has no arrays
    "spark": Dialect("`", "{array}[{index}]", "size({array})"),
}
# All three read backticks. Only DuckDB, whose text is VARCHAR, counts elements from 1.
_SHARED = Dialect("`", "{array}[{index} + CAST(typeof('') = 'VARCHAR' AS INT)]", "cardinality({array})")


def choose_dialect(engine: str | None, names: Iterable[str]) -> Dialect:
    """One engine's dialect or, with no engine, what they share, for a query that holds these names."""
    if engine is None:
        return _SHARED if all(map(_is_shared, names)) else replace(_SHARED, quote='"')  # which leaves Spark out
    if engine not in DIALECTS:
        raise InputError(f"dialect must be one of {', '.join(DIALECTS)}, not '{engine}'.")
    return DIALECTS[engine]


def _is_shared(name: str) -> bool:
    """Whether all engines read the name alike. Between backticks, DuckDB turns a no-break space into a plain one."""
    return _VARIABLE not in name and all(character.isascii() or character.isprintable() for character in name)


def number(value: float) -> str:
    """A float64 literal. Without an exponent it would be a decimal, and SQLite may misround under 17 digits."""
    if math.isnan(value):
        return "NULL"
    digits = f"{value:.17g}"
    return digits if "e" in digits else f"{digits}e0"


def text_cases(text: str, results: dict[str, str]) -> list[str]:
    """WHEN clauses that give each result where the SQL `text` equals its key."""
    keys: dict[tuple[str, str], list[str]] = {}
    for key, result in results.items():
        # The engines disagree on quotes and backslashes. So nothing is escaped: such text is compared as bytes.
        is_plain = key.isprintable() and not any(mark in key for mark in ("'", "\\", _VARIABLE))
        subject, literal = (text, key) if is_plain else (f"hex({text})", key.encode().hex().upper())
        keys.setdefault((subject, result), []).append(f"'{literal}'")
    return [f"WHEN {subject} IN ({', '.join(texts)}) THEN {result}" for (subject, result), texts in keys.items()]
