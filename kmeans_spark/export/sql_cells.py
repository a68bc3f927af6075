"""SQL that reads a column, whichever type the engine gave it when the table was loaded."""

import unicodedata

from kmeans_spark.export.formula import Source
from kmeans_spark.export.sql_dialects import Dialect, number, text_cases
from kmeans_spark.features.cells import BOOLEAN_WORDS, MISSING, TRUE_WORDS, numbers_among

TABLE_ALIAS = "t"  # SQLite takes an unknown "name" for a string, but never t."name"

_TEXT_TYPES = "('text', 'VARCHAR', 'string')"
_UNREADABLE = "1e99"  # too large for a feature
_BOOLEANS = {word: float(word in TRUE_WORDS) for word in BOOLEAN_WORDS}
_MAX_EXACT_INTEGER = 2**53


def read(source: Source, dialect: Dialect, trim: bool) -> list[str]:
    """The values of `formula.cells`, except that a NaN is not yet NULL."""
    column = source.column
    cell = f"{TABLE_ALIAS}.{dialect.name(column.name)}"
    if column.kind == "array":
        return _elements(cell, column.width, dialect)
    return [_category(cell, column.categories, trim) if column.kind == "category" else _number(cell, source)]


def _number(cell: str, source: Source) -> str:
    """A CSV file with NA among its numbers is loaded as text, and SQLite would cast any word to 0."""
    value, text = f"CAST({cell} AS DOUBLE)", f"trim({cell} || '')"
    booleans = {word: number(flag) for word, flag in _BOOLEANS.items() if source.may_be_boolean}
    cases = [
        f"WHEN {cell} IS NULL OR typeof({cell}) NOT IN {_TEXT_TYPES} THEN {value}",
        *text_cases(text, dict.fromkeys([*MISSING, *source.na], "NULL")),
        *text_cases(f"lower({text})", booleans),
        f"WHEN {value} = {text} THEN {value}",
    ]
    return f"CASE {' '.join(cases)} ELSE {_UNREADABLE} END"


def _elements(cell: str, width: int, dialect: Dialect) -> list[str]:
    first, *others = (f"CAST({dialect.element.format(array=cell, index=at)} AS DOUBLE)" for at in range(width))
    is_wrong = f"{cell} IS NOT NULL AND {dialect.length.format(array=cell)} <> {width}"
    return [f"CASE WHEN {is_wrong} THEN {_UNREADABLE} ELSE {first} END", *others]


def _category(cell: str, categories: tuple[str, ...], trim: bool) -> str:
    positions = {category: str(at) for at, category in enumerate(categories)}
    text = f"{cell} || ''"
    cases = text_cases(text, positions) if not trim or any(key != key.strip(" ") for key in positions) else []
    if trim:
        decomposed = {unicodedata.normalize("NFD", category): at for category, at in positions.items()}
        cases += text_cases(f"trim({text})", decomposed | positions)
    # Once loaded as a number or a boolean, 1.50 or yes is spelled differently, so it is known by its value.
    if values := _values_of(categories):
        by_value = " ".join(f"WHEN {number(value)} THEN {at}" for value, at in values.items())
        cases.append(f"WHEN typeof({cell}) NOT IN {_TEXT_TYPES} THEN CASE CAST({cell} AS DOUBLE) {by_value} END")
    return f"CASE {' '.join(cases)} END"


def _values_of(categories: tuple[str, ...]) -> dict[float, int]:
    """The position of each category by its value, if all are numbers or booleans. A shared value has none."""
    positions: dict[float, list[int]] = {}
    for at, category in enumerate(categories):
        values = [_BOOLEANS[category.lower()]] if category.lower() in _BOOLEANS else numbers_among([category], ".")
        if values and abs(values[0]) < _MAX_EXACT_INTEGER:
            positions.setdefault(values[0], []).append(at)
        elif category not in MISSING:
            return {}
    return {value: found[0] for value, found in positions.items() if len(found) == 1}
